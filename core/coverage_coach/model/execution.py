"""What one play of a scenario yields. A crash or a time-out is a value, not an exception."""

from collections.abc import Sequence
from enum import StrEnum
from typing import NamedTuple

from attrs import frozen

from coverage_coach.model.program import Coverage
from coverage_coach.model.scenario import Fault

#: Step numbers are indexes into `Scenario.steps`. The start-up comes before them, and the
#: shutdown has the number `len(steps)`.
START_UP = -1


class Ending(StrEnum):
    #: It served, and exited by itself or when told to.
    FINISHED = "finished"
    #: It exited before it first waited for a client, as on a bad config. Its coverage counts.
    REFUSED_TO_START = "refused to start"
    CRASHED = "crashed"
    TIMED_OUT = "timed out"
    TOOL_FAILED = "the tool failed"

    @property
    def counts(self) -> bool:
        """Whether a plain build would have written its counters."""
        return self in (Ending.FINISHED, Ending.REFUSED_TO_START)


@frozen
class Watch:
    """What to record besides coverage. Each costs time, so ask only for what you will read."""

    #: Lines whose comparisons to record, of integers and of strings.
    lines: frozenset[int] = frozenset()
    #: Every string comparison that the server's own code makes, on whatever line.
    strings: bool = False
    #: Every call of a library function that can be made to fail.
    calls: bool = False
    #: Every file, folder, module, host, user and variable that the server asks for by name.
    lookups: bool = False


class Comparison(NamedTuple):
    """Two operands. Integers are signed, of `width` bytes; strings have width 0.

    When the compiler knew one operand, that is `right` and `constant` is true.
    """

    step: int
    line: int
    left: int | bytes
    right: int | bytes
    width: int
    constant: bool

    def __str__(self) -> str:
        sides = (self.left, self.right)
        return " vs ".join(str(s) if isinstance(s, int) else repr(s[:32])[1:] for s in sides)


class Call(NamedTuple):
    """A library call, and the faults that would fail this very call in each usual way."""

    step: int
    #: The calling line first, then its callers, a few deep.
    stack: tuple[int, ...]
    faults: tuple[Fault, ...]


class Lookup(NamedTuple):
    step: int
    #: read, write, folder, module, host, user or variable
    kind: str
    name: str


class Reply(NamedTuple):
    """Bytes that the server sent. Empty when it closed the connection."""

    step: int
    connection: str
    data: bytes


class Address(NamedTuple):
    """An instruction in an executable or a library, numbered as in that file."""

    file: str
    offset: int
    #: The function around it, if the file exports that.
    symbol: str = ""


@frozen
class Execution:
    ending: Ending
    coverage: Coverage
    replies: Sequence[Reply] = ()
    #: Each distinct one once for each step, in order.
    comparisons: Sequence[Comparison] = ()
    calls: Sequence[Call] = ()
    lookups: Sequence[Lookup] = ()
    #: How many sockets the server listened on when it was first idle.
    listeners: int = 0
    unfired_faults: int = 0
    #: For endings other than FINISHED: the signal, the exit status or what went wrong.
    detail: str = ""
    #: What the server printed. Replays have it; searches do not.
    log: str = ""
    #: Where it crashed, innermost first. For a time-out, the calls that were not returning.
    stack: Sequence[Address] = ()
