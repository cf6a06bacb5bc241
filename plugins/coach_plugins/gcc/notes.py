"""The .gcno file: each function's flow graph, as gcc instrumented it (see gcc's gcov-io.h)."""

import os
import struct
from pathlib import Path
from typing import NamedTuple

from attrs import field, frozen

from coverage_coach import CoachError

#: Every function's first two blocks. Neither holds code.
ENTRY, EXIT = 0, 1

#: The first release to record the compile directory and where a function ends.
OLDEST_GCC = 9
#: From this release lengths count bytes, not words, strings are not padded, and the header has a
#: checksum.
_BYTE_LENGTHS_GCC = 12

_MAGIC = 0x67636E6F
_FUNCTION, _BLOCKS, _ARCS, _LINES = 0x01000000, 0x01410000, 0x01430000, 0x01450000
_ON_TREE, _FAKE = 1, 2
_WORD = struct.Struct("=I")


class Arc(NamedTuple):
    source: int
    target: int
    #: An arc on the spanning tree has no counter: its count follows from the others.
    on_tree: bool
    #: Stands for a call that does not return, or that returns twice.
    fake: bool


@frozen
class FunctionNotes:
    name: str
    #: Made by the compiler. gcov leaves these out.
    artificial: bool
    #: As the compiler spelt it: absolute, or relative to the compile directory.
    file: str
    first_line: int
    last_line: int
    #: For each block, its runs of lines as (file, numbers).
    blocks: list[list[tuple[str, list[int]]]] = field(factory=list)
    #: Those that are off the tree are in the order of their counters.
    arcs: list[Arc] = field(factory=list)

    @property
    def counter_count(self) -> int:
        return sum(not arc.on_tree for arc in self.arcs)


@frozen
class Notes:
    directory: Path
    functions: list[FunctionNotes]


class _Cursor:
    """Reads a notes file from just after its header."""

    def __init__(self, path: Path) -> None:
        self.data = path.read_bytes()
        self.at = 0
        if len(self.data) < 12 or self.word() != _MAGIC:
            raise CoachError(f"{path} is not a gcc notes file")
        # gcc 12.2 writes "B22*": a letter for the tens, then the units and the minor version.
        tens, units = self.word().to_bytes(4, "big")[:2]
        release = (tens - ord("A")) * 10 + units - ord("0")
        if release < OLDEST_GCC:
            raise CoachError(f"{path} was not written by gcc {OLDEST_GCC} or newer")
        self.unit = 1 if release >= _BYTE_LENGTHS_GCC else 4
        self.words(2 if release >= _BYTE_LENGTHS_GCC else 1)  # the stamp and the checksum
        start = self.at
        self.directory = Path(self.string())
        self.directory_bytes = slice(start, self.at)
        self.word()  # whether unexecuted blocks are marked

    def word(self) -> int:
        self.at += 4
        value: int = _WORD.unpack_from(self.data, self.at - 4)[0]
        return value

    def words(self, count: int) -> tuple[int, ...]:
        self.at += 4 * count
        return struct.unpack_from(f"={count}I", self.data, self.at - 4 * count)

    def string(self) -> str:
        size = self.word() * self.unit
        self.at += size
        return self.data[self.at - size : self.at].rstrip(b"\0").decode(errors="surrogateescape")


def source_name(root: Path, directory: Path, file: str) -> str:
    """The path from `root` of a file as spelt in `directory`; empty if it is outside, or gone."""
    path = Path(os.path.normpath(directory / file))
    return str(path.relative_to(root)) if path.is_relative_to(root) and path.is_file() else ""


def compile_directory(path: Path) -> Path:
    return _Cursor(path).directory


def notes_moved_to(directory: Path, path: Path) -> bytes:
    """The notes as if compiled in `directory`, which is where reports look for the source."""
    cursor = _Cursor(path)
    name = bytes(directory)
    name += bytes(cursor.unit - len(name) % cursor.unit)
    data = bytearray(cursor.data)
    data[cursor.directory_bytes] = _WORD.pack(len(name) // cursor.unit) + name
    return bytes(data)


def read_notes(path: Path) -> Notes:
    try:
        cursor = _Cursor(path)
        functions: list[FunctionNotes] = []
        while cursor.at < len(cursor.data) and (tag := cursor.word()):
            size = cursor.word() * cursor.unit
            end = cursor.at + size
            if tag == _FUNCTION:
                functions.append(_read_function(cursor))
            elif tag == _BLOCKS:
                functions[-1].blocks.extend([] for _ in range(cursor.word()))
            elif tag == _ARCS:
                source, *rest = cursor.words(size // 4)
                functions[-1].arcs.extend(
                    Arc(source, target, bool(flags & _ON_TREE), bool(flags & _FAKE))
                    for target, flags in zip(rest[::2], rest[1::2], strict=True)
                )
            elif tag == _LINES:
                _read_lines(cursor, functions[-1].blocks[cursor.word()])
            cursor.at = end
    except (struct.error, IndexError, ValueError) as error:
        raise CoachError(f"{path} is damaged: delete its build from the cache") from error
    return Notes(cursor.directory, functions)


def _read_function(cursor: _Cursor) -> FunctionNotes:
    cursor.words(3)  # an id and two checksums
    name, artificial, file = cursor.string(), bool(cursor.word()), cursor.string()
    first_line, _column, last_line = cursor.words(3)
    return FunctionNotes(name, artificial, file, first_line, last_line)


def _read_lines(cursor: _Cursor, runs: list[tuple[str, list[int]]]) -> None:
    while True:
        if number := cursor.word():
            runs[-1][1].append(number)
        elif file := cursor.string():
            runs.append((file, []))
        else:
            return
