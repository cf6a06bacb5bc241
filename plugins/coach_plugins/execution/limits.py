"""When a server has taken too long. Processor time decides, so a loaded machine changes nothing."""

import os
import resource
from pathlib import Path

from attrs import frozen

#: How long the player waits for its turn before it looks at what the server is doing.
LOOK_UP_MILLISECONDS = 50


@frozen
class Limits:
    #: For one turn: time on the processor, and time asleep somewhere other than in its wait.
    busy_seconds: float
    asleep_seconds: float
    #: Wall time for a whole scenario: the last resort.
    play_seconds: float
    #: Resident memory. The runtime also limits the address space, except under a sanitizer.
    mebibytes: int = 2048
    #: For the copies of one repeated message, and for all replies. The player holds them all.
    flood_mebibytes: int = 1024
    reply_mebibytes: int = 256


#: The slowest honest turn of a native server, a TLS start-up, takes some tens of milliseconds.
#: A server that talks to itself without end is never slow in any one turn.
#: The memory leaves room for one message of 256 MiB.
SEARCH = Limits(
    busy_seconds=0.25,
    asleep_seconds=0.3,
    play_seconds=1,
    mebibytes=384,
    flood_mebibytes=32,
    reply_mebibytes=32,
)
#: A verdict is worth waiting for, and a sanitizer slows everything down.
REPLAY = Limits(busy_seconds=3, asleep_seconds=2, play_seconds=60)
#: An interpreter under a coverage tool takes seconds to start.
INTERPRETED = Limits(busy_seconds=30, asleep_seconds=10, play_seconds=180)


class Overtime(Exception):
    """The server ran out of time."""


class Stopwatch:
    """Follows one slow turn."""

    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._busy = self._asleep = 0.0
        self._last: tuple[int, float] = (0, 0.0)

    def check(self, pid: int, conducted: bool) -> bool:
        """Raises Overtime, or tells whether the process is still there."""
        try:
            fields = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()
        except FileNotFoundError, ProcessLookupError:
            return False
        state, threads, pages = fields[0], int(fields[17]), int(fields[21])
        if pages * resource.getpagesize() > self._limits.mebibytes << 20:
            raise Overtime(f"it used more than {self._limits.mebibytes} MiB of memory")
        used = (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")
        (last_pid, last_used), self._last = self._last, (pid, used)
        if pid == last_pid:
            self._busy += used - last_used
            # The state is that of the first thread, which says nothing of the others.
            if used == last_used and state in (b"S", b"T") and not (conducted and threads > 1):
                self._asleep += LOOK_UP_MILLISECONDS / 1000
        if self._busy > self._limits.busy_seconds:
            raise Overtime(f"it computed for more than {self._limits.busy_seconds:g} s in one step")
        if self._asleep > self._limits.asleep_seconds:
            raise Overtime("it blocked outside its event loop")
        return state != b"Z" or threads > 1
