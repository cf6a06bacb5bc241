"""The baseline harness: a fresh broker, one connection, send, half-close, drain, SIGTERM.

It uses none of this project's executor, so it also checks what the project says of its exports.
"""

import re
import shutil
import socket
import subprocess
import tempfile
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path

from coverage_coach import CoachError

CONFIG_NAME = "broker.conf"
#: `user` matters only to a broker that starts as root, which could not write counters otherwise.
CONFIG = "listener 1883 127.0.0.1\nallow_anonymous true\nuser root\n"
#: The port that a config listens on, and the one that an exported bridge dials.
PORTS = (1883, 11884)
#: A broker notices SIGTERM up to 100 ms late, so several run at once. gcov locks its files.
BROKERS_AT_ONCE = 8
#: An input takes milliseconds; this allows for a busy machine.
PATIENCE_SECONDS = 10
_RETRY_SECONDS = 0.005


def replay(broker: Path, home: Path, inputs: Sequence[Path]) -> int:
    """Each broker runs in a fresh copy of `home`, which has its config and files.

    Returns how many inputs crashed or hung their broker, which then wrote no counters.
    """
    with ThreadPoolExecutor(BROKERS_AT_ONCE) as pool:
        return list(pool.map(partial(_exits_cleanly, broker, home), inputs)).count(False)


def scratch_copy(home: Path, stack: ExitStack) -> Path:
    """In memory, since a broker may sync files to disk each time that it stops."""
    folder = stack.enter_context(tempfile.TemporaryDirectory(dir="/dev/shm"))
    inputs = shutil.ignore_patterns("seeds", "replayable")
    return Path(shutil.copytree(home, folder, ignore=inputs, dirs_exist_ok=True))


def _exits_cleanly(broker: Path, home: Path, test_case: Path) -> bool:
    with ExitStack() as stack:
        config = scratch_copy(home, stack) / CONFIG_NAME
        free = {b"%d" % port: _reserve(stack) for port in PORTS}
        named = rb"\b(%s)\b" % b"|".join(free)
        config.write_bytes(re.sub(named, lambda port: b"%d" % free[port[0]], config.read_bytes()))
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        process = subprocess.Popen([broker, "-c", CONFIG_NAME], cwd=config.parent, **quiet)
        stack.enter_context(process)
        stack.callback(process.kill)
        connection = stack.enter_context(_connect(process, next(iter(free.values()))))
        # The broker is free to drop the connection at any byte.
        with suppress(OSError):
            connection.sendall(test_case.read_bytes())
            connection.shutdown(socket.SHUT_WR)
            while connection.recv(1 << 16):
                pass
        process.terminate()
        with suppress(subprocess.TimeoutExpired):
            process.wait(PATIENCE_SECONDS)
        return process.returncode == 0


def _reserve(stack: ExitStack) -> int:
    """A bound socket that does not listen keeps its port from others, yet lets the broker bind."""
    reservation = stack.enter_context(socket.socket())
    reservation.bind(("127.0.0.1", 0))
    reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    return reservation.getsockname()[1]


def _connect(process: subprocess.Popen, port: int) -> socket.socket:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while process.poll() is None and time.monotonic() < deadline:
        time.sleep(_RETRY_SECONDS)
        with suppress(ConnectionRefusedError):
            return socket.create_connection(("127.0.0.1", port), PATIENCE_SECONDS)
    raise CoachError(f"{process.args[0]} did not start")
