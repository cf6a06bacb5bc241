"""The baseline harness: a fresh broker, one connection, send, half-close, drain, SIGTERM."""

import socket
import subprocess
import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path

from processes import interrupted

from coverage_coach import CoachError

#: A broker notices SIGTERM up to 100 ms late, so several run at once. gcov locks its files.
BROKERS_AT_ONCE = 8
#: An input takes milliseconds; this allows for a busy machine.
PATIENCE_SECONDS = 10


def config(port: int) -> str:
    # `user` matters only to a broker that starts as root, which could not write counters otherwise.
    return f"listener {port} 127.0.0.1\nallow_anonymous true\nuser root\n"


def replay(broker: Path, inputs: Sequence[Path]) -> int:
    """Returns how many inputs crashed or hung their broker, which then wrote no counters."""
    with ThreadPoolExecutor(BROKERS_AT_ONCE) as pool:
        return list(pool.map(partial(_exits_cleanly, broker), inputs)).count(False)


def _exits_cleanly(broker: Path, test_case: Path) -> bool:
    if interrupted.is_set():
        raise KeyboardInterrupt
    with socket.socket() as reservation, tempfile.NamedTemporaryFile("w") as config_file:
        # A bound socket that does not listen keeps the port from others, yet lets the broker bind.
        reservation.bind(("127.0.0.1", 0))
        reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        address = reservation.getsockname()
        print(config(address[1]), file=config_file, flush=True)
        with subprocess.Popen([broker, "-c", config_file.name], stderr=subprocess.PIPE) as process:
            try:
                if not any(line.endswith(b" running\n") for line in process.stderr):
                    raise CoachError(f"{broker} did not start")
                _converse(address, test_case.read_bytes())
                process.terminate()
                process.communicate(timeout=PATIENCE_SECONDS)
            except subprocess.TimeoutExpired:
                return False
            finally:
                process.kill()
        return process.returncode == 0


def _converse(address: tuple[str, int], data: bytes) -> None:
    # The broker is free to drop the connection at any byte.
    with socket.create_connection(address, PATIENCE_SECONDS) as connection, suppress(OSError):
        connection.sendall(data)
        connection.shutdown(socket.SHUT_WR)
        while connection.recv(1 << 16):
            pass
