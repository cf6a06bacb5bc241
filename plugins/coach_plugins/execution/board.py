"""The memory that the player shares with the runtime. The C header is generated from this file."""

import ctypes
from ctypes import Structure, c_char, c_int32, c_int64, c_uint8, c_uint32, c_uint64
from enum import IntEnum, IntFlag

from coverage_coach import EPOCH, MODULES_FOLDER, PEER_PORT


class Descriptor(IntEnum):
    """Ours sit high, so that the server's own get the numbers that they would get without us."""

    ORDERS = 700
    REPORTS = 701
    BOARD = 702
    LIFELINE = 703
    FIRST_FREE = 704


class Order(IntEnum):
    """The byte with which the player hands the turn to the server."""

    BEGIN = 1
    RUN = 2
    WAIT = 3
    #: Signal 0 ends the server as SIGKILL would, but with its counters.
    SIGNAL = 4
    STALL = 5
    UNSTALL = 6


class Report(IntEnum):
    """The byte with which the turn comes back."""

    IDLE = 1
    #: The server exited or crashed, and its process is ready to play again.
    REWOUND = 2
    #: The process is gone, and its snapshots with it. Another has taken its place.
    REPLACED = 3


class Watching(IntFlag):
    LINES = 1
    STRINGS = 2
    CALLS = 4
    LOOKUPS = 8
    #: Only note which lines make a comparison at all.
    SITES = 16


class LookupKind(IntEnum):
    READ = 0
    WRITE = 1
    FOLDER = 2
    MODULE = 3
    HOST = 4
    USER = 5
    VARIABLE = 6


class Trait(IntFlag):
    """How the runtime is to treat one program."""

    #: Play again and again in one process.
    RESIDENT = 1
    #: Set up all of OpenSSL before the first play.
    WARM_TLS = 2
    #: A sanitizer reserves terabytes of address space.
    SANITIZED = 4
    #: The user's own build, which may write its counters anywhere.
    FOREIGN = 8
    #: An interpreter, which loads its own extension modules.
    INTERPRETED = 16
    #: Overwrite new and freed memory.
    SCRIBBLED = 32


#: Launches kept at their first idle moment. A search alternates between a few at a time.
SNAPSHOTS = 24
#: In the place of a listener's index: a connection that the server made to the peer.
DIALLED = 255
STACK_DEPTH = 4


class Listener(Structure):
    #: The port is 0 for a unix socket, and the path is empty too once it is closed.
    #: `named_port` is the one that the server asked for.
    _fields_ = (
        ("port", c_int32),
        ("named_port", c_int32),
        ("connections", c_int32),
        ("path", c_char * 112),
    )


class PlannedFault(Structure):
    _fields_ = (
        ("returns", c_int64),
        ("step", c_int32),
        ("nth", c_int32),
        ("error", c_int32),
        ("function", c_char * 108),
    )


class Span(Structure):
    _fields_ = (("offset", c_uint64), ("count", c_uint64))


class Rows(Structure):
    _fields_ = (("first", c_uint32), ("count", c_uint32))


class Counter(Structure):
    _fields_ = (("position", c_uint32), ("count", c_uint32))


class ComparisonRecord(Structure):
    #: A string operand is `offset << 32 | length` in `Board.text`.
    _fields_ = (
        ("step", c_int32),
        ("line", c_int32),
        ("left", c_int64),
        ("right", c_int64),
        ("width", c_int32),
        ("constant", c_int32),
    )


class CallRecord(Structure):
    _fields_ = (
        ("step", c_int32),
        ("function", c_int32),
        ("first", c_int32),
        ("last", c_int32),
        ("stack", c_int32 * STACK_DEPTH),
    )


class LookupRecord(Structure):
    _fields_ = (("step", c_int32), ("kind", c_int32), ("name", c_int64))


class Tally(Structure):
    """A slot of a hash table that is never cleared: one from an earlier play counts as free."""

    _fields_ = (("key", c_uint64), ("play", c_uint32), ("value", c_uint32))


class Board(Structure):
    """The big arrays cost nothing until they are touched. Records that do not fit are dropped."""

    _fields_ = (
        # Zeroed before each play.
        ("elapsed_ns", c_int64),
        ("starts", c_int32),
        ("watching", c_int32),
        ("fault_count", c_int32),
        ("faults_fired", c_int32),
        ("wrote", c_int32),
        ("dials", c_int32),
        ("harvest_lock", c_uint32),
        ("harvest_count", c_uint32),
        ("counter_count", c_uint32),
        ("comparison_count", c_uint32),
        ("call_count", c_uint32),
        ("lookup_count", c_uint32),
        ("text_size", c_uint32),
        ("stack_size", c_uint32),
        # Zeroed before each start.
        ("pid", c_int32),
        ("status", c_int32),
        ("fatal_signal", c_int32),
        ("served", c_int32),
        ("listener_count", c_int32),
        ("resume_from", c_int32),
        ("keep_as", c_int32),
        ("kept", c_int32),
        ("compared_count", c_uint32),
        # What an order comes with.
        ("step", c_int32),
        ("argument", c_int64),
        ("play", c_uint32),
        ("argument_count", c_int32),
        ("variable_count", c_int32),
        ("replacements", c_int32),
        # What has ever happened to the program.
        ("conducted", c_int32),
        ("rewound", c_int32),
        ("cannot_reside", c_int32),
        # Set once.
        ("traits", c_int32),
        ("peer_port", c_int32),
        ("closed_port", c_int32),
        ("span_count", c_int32),
        ("code_start", c_uint32),
        ("code_size", c_uint32),
        ("scratch", c_char * 512),
        ("coverage_folder", c_char * 512),
        ("failure", c_char * 256),
        ("stack", c_char * (1 << 15)),
        ("harvests", Rows * 256),
        ("listeners", Listener * 64),
        ("faults", PlannedFault * 64),
        # Arguments and then variables; the names of fallible functions. Each ends with a NUL.
        ("words", c_uint8 * (1 << 16)),
        ("fallible", c_uint8 * (1 << 15)),
        ("spans", Span * (1 << 16)),
        ("counters", Counter * (1 << 21)),
        ("comparisons", ComparisonRecord * (1 << 17)),
        ("calls", CallRecord * (1 << 15)),
        ("lookups", LookupRecord * (1 << 12)),
        ("text", c_uint8 * (1 << 22)),
        ("tallies", Tally * (1 << 18)),
        ("compared", c_int32 * (1 << 16)),
        # Indexed by line.
        ("watched", c_uint8 * (1 << 21)),
        # Indexed by offset from `code_start`.
        ("line_at", c_int32 * (1 << 26)),
    )


_C_TYPES: dict[type, str] = {
    c_char: "char",
    c_uint8: "uint8_t",
    c_int32: "int32_t",
    c_uint32: "uint32_t",
    c_int64: "int64_t",
    c_uint64: "uint64_t",
}


def c_header() -> str:
    lines = ["#include <stdint.h>", f'#define MODULES_FOLDER "{MODULES_FOLDER}"']
    numbers = {
        "EPOCH": EPOCH,
        "PEER_PORT": PEER_PORT,
        "SNAPSHOTS": SNAPSHOTS,
        "DIALLED": DIALLED,
        "STACK_DEPTH": STACK_DEPTH,
    }
    for enum in (Descriptor, Order, Report, Watching, LookupKind, Trait):
        prefix = enum.__name__.removesuffix("Kind").upper()
        numbers |= {f"{prefix}_{name}": int(value) for name, value in enum.__members__.items()}
    lines += [f"#define {name} {value}" for name, value in numbers.items()]
    return "\n".join([*lines, *_declarations(Board), ""])


def _declarations(structure: type[Structure]) -> list[str]:
    earlier, members = [], []
    for name, kind, *_ in structure._fields_:
        member = name
        if issubclass(kind, ctypes.Array):
            member, kind = f"{name}[{kind._length_}]", kind._type_  # type: ignore[assignment]
        if issubclass(kind, Structure):
            earlier += _declarations(kind)
        members.append(f"{_C_TYPES.get(kind, kind.__name__)} {member};")
    return [*earlier, f"typedef struct {{ {' '.join(members)} }} {structure.__name__};"]
