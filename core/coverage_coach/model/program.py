"""The neutral model of a program: what can be covered, and what decides whether it is.

A coverage reader supplies the shape (lines, blocks, guards). An analyser, where there is one,
adds the calls and what each guard depends on. Records refer to each other by their index in the
`Program`, so that a model is cheap to cache and to share between processes.
"""

from collections.abc import Iterable, Iterator
from enum import StrEnum
from itertools import islice

from attrs import frozen

#: A set of probes, one bit each. A probe is whatever the reader counts, such as an arc. A line,
#: block or arm ran if any of its probes did.
type Coverage = int

#: Results and states are numbered no higher than this.
_LARGEST_CODE = 255
#: Setting a bit copies the whole integer, so any more than these are set in bytes first.
_FEW_PROBES = 16


def coverage_of(probes: Iterable[int]) -> Coverage:
    coverage, remaining = 0, iter(probes)
    for probe in islice(remaining, _FEW_PROBES):
        coverage |= 1 << probe
    if rest := list(remaining):
        bits = bytearray(max(rest) // 8 + 1)
        for probe in rest:
            bits[probe >> 3] |= 1 << (probe & 7)
        coverage |= int.from_bytes(bits, "little")
    return coverage


def probes_in(coverage: Coverage) -> Iterator[int]:
    bits = f"{coverage:b}"[::-1]
    probe = bits.find("1")
    while probe >= 0:
        yield probe
        probe = bits.find("1", probe + 1)


class Source(StrEnum):
    """Where a value can come from."""

    MESSAGE = "message"  # a field of the message being handled
    OPENING = "opening"  # a session field written only while handling the opening
    HISTORY = "history"  # a list, table or counter written while handling earlier messages
    OTHER_CLIENT = "other-client"  # another connection, or an earlier one of the same client
    CLOCK = "clock"
    SIGNAL = "signal"  # name: the signal, such as SIGHUP
    SOCKET = "socket"  # how the other end reads, writes or closes
    OPTION = "option"  # name: the config option
    FILE = "file"  # the contents of a side file; name: the option that names it, if known
    FLAG = "flag"  # name: the command-line flag
    VARIABLE = "variable"  # name: the environment variable
    RESTART = "restart"  # state that an earlier process saved
    PEER = "peer"  # a connection that the server made
    TLS = "tls"
    FRAMING = "framing"  # a PROXY header or WebSocket frames around the messages
    MODULE = "module"
    CALL = "call"  # the failure of a library call; name: the function


@frozen
class Origin:
    """A hypothesis about what could make a guard take an arm."""

    source: Source
    name: str = ""
    #: The variable or field through which the guard sees it, as the source spells it.
    through: str = ""
    #: The line that writes or produces the value.
    line: int | None = None
    #: From 0 to 1: how direct and how certain the dependence is.
    weight: float = 1.0
    #: Whether that line writes a constant which takes the arm, so that running it is enough.
    exact: bool = False


@frozen
class Line:
    """An executable line. `file` is relative to the source root."""

    file: str
    number: int
    function: int
    probes: tuple[int, ...]

    def __str__(self) -> str:
        return f"{self.file}:{self.number}"


@frozen
class Function:
    name: str
    file: str
    first_line: int
    last_line: int
    entry: int
    #: Whether a loaded module may call it.
    exported: bool = False
    #: If it is called only through a pointer: what it takes beyond reaching the call.
    origins: tuple[Origin, ...] = ()


@frozen
class Block:
    """Straight-line code. `calls` lists the functions that it may call, through pointers too."""

    function: int
    lines: tuple[int, ...]
    probes: tuple[int, ...]
    successors: tuple[int, ...]
    calls: tuple[int, ...] = ()
    #: The argument that no input reaches this block, if the analyser has one.
    unreachable: str = ""


@frozen
class Guard:
    """A branch at the end of a block. One line can hold several."""

    block: int
    line: int
    arms: tuple[int, ...]
    #: This branch's own test, in the source's words, such as `msg->qos > 2`.
    condition: str = ""
    #: Constants that the test involves, directly or through a call such as strcmp.
    numbers: tuple[int, ...] = ()
    strings: tuple[bytes, ...] = ()
    #: Part of a library macro's expansion, such as a hash table's insides.
    boilerplate: bool = False

    @property
    def awaits_a_value(self) -> bool:
        """Whether it tests for a string or a quantity, and not for a flag or a named code."""
        last = self.condition.rpartition(" ")[2]
        quantity = last.isdigit() and int(last) > 1
        return quantity or bool(self.strings) or any(n > _LARGEST_CODE for n in self.numbers)


@frozen
class Arm:
    """One way out of a guard: what coverage tools count as a branch."""

    guard: int
    target: int
    probe: int
    #: `true`, `false`, `case 3` or `default`; empty when the model cannot tell.
    label: str = ""
    #: Most likely first.
    origins: tuple[Origin, ...] = ()
    #: The argument that no input takes this arm, if the analyser has one.
    unreachable: str = ""
    #: Whether defaults and calls that succeed can take it, once its guard is reached.
    usual: bool = False


@frozen(eq=False)
class Program:
    lines: tuple[Line, ...]
    functions: tuple[Function, ...]
    blocks: tuple[Block, ...]
    guards: tuple[Guard, ...]
    arms: tuple[Arm, ...]
    probe_count: int
