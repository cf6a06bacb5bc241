"""Runs inside a dask worker. A seat is one host process, held on a lease by one coordinator."""

import asyncio
import logging
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from multiprocessing import Pipe

#: No call takes longer, so each renews the lease and can bring word of a Ctrl-C.
CALL_SECONDS = 0.5
#: After this long without a call, the coordinator is taken for dead.
LEASE_SECONDS = 30
SHUTDOWN_SECONDS = 5

_seats: dict[str, _Seat] = {}

# dask would log a line for each task.
logging.getLogger("distributed.worker").addFilter(lambda record: record.args != ("exchange",))


class _Seat:
    def __init__(self, name: str) -> None:
        self._name = name
        self._pipe, theirs = Pipe()
        with theirs:
            self._host = subprocess.Popen(
                [sys.executable, "-P", "-m", "coach_plugins.cluster.host", str(theirs.fileno())],
                stdin=subprocess.PIPE,
                pass_fds=[theirs.fileno()],
            )
        self._thread = ThreadPoolExecutor(1)
        self._answer: asyncio.Future[bytes] | None = None
        self._lease = asyncio.get_running_loop().call_later(LEASE_SECONDS, self.close)

    def _ask(self, message: bytes) -> bytes:
        """Empty if the host has died."""
        with suppress(EOFError, OSError):
            self._pipe.send_bytes(message)
            return self._pipe.recv_bytes()
        return b""

    async def exchange(self, message: bytes | None) -> bytes | None:
        loop = asyncio.get_running_loop()
        self._lease.cancel()
        self._lease = loop.call_later(LEASE_SECONDS, self.close)
        if message:
            self._answer = loop.run_in_executor(self._thread, self._ask, message)
        if self._answer and (await asyncio.wait([self._answer], timeout=CALL_SECONDS))[0]:
            answer, self._answer = self._answer.result(), None
            return answer
        return None

    def interrupt(self) -> None:
        assert self._host.stdin
        self._host.stdin.close()

    def close(self) -> asyncio.Future[None]:
        del _seats[self._name]
        self._lease.cancel()
        self.interrupt()
        self._thread.submit(self._pipe.close)
        self._thread.shutdown(wait=False)
        return asyncio.get_running_loop().run_in_executor(None, self._reap)

    def _reap(self) -> None:
        with suppress(subprocess.TimeoutExpired):
            self._host.wait(SHUTDOWN_SECONDS)
        self._host.kill()
        self._host.wait()


async def take(name: str) -> None:
    _seats[name] = _Seat(name)


async def exchange(name: str, message: bytes | None, stop: bool) -> bytes | None:
    """Pass on a message, if any. Gives the answer: None if there is none yet, empty if never."""
    if name not in _seats:
        return b""
    if stop:
        _seats[name].interrupt()
    return await _seats[name].exchange(message)


async def leave(name: str) -> None:
    if name in _seats:
        await _seats[name].close()
