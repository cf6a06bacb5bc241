"""Tells the runtime what to fail and what to record, and reads back what it left on the board."""

import errno
import struct
from collections.abc import Iterator, Sequence
from ctypes import sizeof
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from coach_plugins.execution.board import (
    STACK_DEPTH,
    Board,
    CallRecord,
    ComparisonRecord,
    LookupKind,
    LookupRecord,
    PlannedFault,
    Watching,
)
from coach_plugins.execution.fallible import FALLIBLE
from coach_plugins.execution.server import Server
from coverage_coach import (
    START_UP,
    Call,
    CoachError,
    Comparison,
    Coverage,
    Fault,
    Lookup,
    Scenario,
    Watch,
)

_FUNCTIONS = list(FALLIBLE)
_KINDS = [kind.name.lower() for kind in LookupKind]
_MOST_FAULTS = Board.faults.size // sizeof(PlannedFault)
_LINES, _STRINGS, _CALLS, _LOOKUPS = map(
    int, (Watching.LINES, Watching.STRINGS, Watching.CALLS, Watching.LOOKUPS)
)
#: Looking up the line of a byte of code takes twenty bytes of memory for a moment.
_MAPPED_AT_ONCE = 1 << 18


def check_size(board: Board, spans: Sequence[tuple[int, int]], code: range) -> None:
    for what, size, most in (
        ("bytes of machine code", len(code), len(board.line_at)),
        ("coverage counters", sum(count for _, count in spans), len(board.counters) - 1),
        ("separate runs of coverage counters", len(spans), len(board.spans)),
    ):
        if size > most:
            raise CoachError(
                f"the server has {size:,} {what}, and at most {most:,} can be measured; "
                "leave features out of its build, or link its libraries as prebuilt ones"
            )


class Observer:
    def __init__(self, server: Server) -> None:
        if server.meter and server.meter.spans:
            try:
                check_size(server.board, server.meter.spans, server.code)
            except CoachError:
                server.close()
                raise
        self._server, self._board = server, server.board
        self._counters = np.frombuffer(
            server.memory, np.uint32, Board.counters.size // 4, Board.counters.offset
        ).reshape(-1, 2)
        self._flags = np.ctypeslib.as_array(self._board.watched)
        self._watched: frozenset[int] = frozenset()

    def map_lines(self) -> None:
        """Give the runtime the line of every address, so that it can filter as it goes."""
        meter, code = self._server.meter, self._server.code
        if meter and meter.spans and not self._board.code_size:
            table = np.ctypeslib.as_array(self._board.line_at)
            for at in range(0, len(code), _MAPPED_AT_ONCE):
                part = code[at : at + _MAPPED_AT_ONCE]
                addresses = np.arange(part.start, part.stop, dtype=np.uint32)
                table[at : at + len(part)] = meter.lines_at(addresses)
            self._board.code_start, self._board.code_size = code.start, len(code)

    def watch(self, watch: Watch) -> None:
        self.map_lines()
        lines = watch.lines
        if lines and lines is not self._watched:
            if min(lines) < 0 or max(lines) >= len(self._flags):
                raise CoachError("a line to watch is not one of the program's")
            self._flags[list(self._watched)] = 0
            self._flags[list(lines)] = 1
            self._watched = lines
        self._board.watching = (
            _LINES * bool(lines)
            | _STRINGS * watch.strings
            | _CALLS * watch.calls
            | _LOOKUPS * watch.lookups
        )

    def plan_faults(self, scenario: Scenario) -> None:
        planned = [(START_UP, scenario.launch.fault)] if scenario.launch.fault else []
        applies_to = len(scenario.steps)
        for number in reversed(range(applies_to)):
            step = scenario.steps[number]
            if type(step) is Fault:
                planned.append((applies_to, step))
            else:
                applies_to = number
        if len(planned) > _MOST_FAULTS:
            raise CoachError(f"a scenario can inject at most {_MOST_FAULTS} faults")
        for index, (number, fault) in enumerate(planned):
            self._board.faults[index] = _planned(number, fault)
        self._board.fault_count = len(planned)

    def coverage(self, folder: Path) -> Coverage:
        board, meter = self._board, self._server.meter
        if meter is None:
            return 0
        harvests = [
            self._counters[rows.first : rows.first + rows.count]
            for rows in board.harvests[: board.harvest_count]
        ]
        return meter.read(folder, harvests)

    def comparisons(self) -> list[Comparison]:
        board, text, new = self._board, self._text(), tuple.__new__
        size = board.comparison_count * sizeof(ComparisonRecord)
        return [
            new(Comparison, (step, line, left, right, width, constant))
            if width
            else new(Comparison, (step, line, _cut(text, left), _cut(text, right), 0, constant))
            for step, line, left, right, width, constant in self._rows(
                "<iiqqi?3x", Board.comparisons.offset, size
            )
        ]

    def calls(self) -> list[Call]:
        calls = []
        size = self._board.call_count * sizeof(CallRecord)
        rows = self._rows(f"<{4 + STACK_DEPTH}i", Board.calls.offset, size)
        for step, function, first, last, *lines in rows:
            stack = tuple(lines[: lines.index(-1)] if -1 in lines else lines)
            calls.append(Call(step, stack, _faults(function, first)))
            if last != first:
                calls.append(Call(step, stack, _faults(function, last)))
        return calls

    def lookups(self) -> list[Lookup]:
        text, size = self._text(), self._board.lookup_count * sizeof(LookupRecord)
        return [
            Lookup(step, _KINDS[kind], _cut(text, name).decode(errors="surrogateescape"))
            for step, kind, name in self._rows("<iiq", Board.lookups.offset, size)
        ]

    def _rows(self, layout: str, offset: int, size: int) -> Iterator[tuple[Any, ...]]:
        return struct.iter_unpack(layout, self._server.memory[offset : offset + size])

    def _text(self) -> bytes:
        return self._server.memory[Board.text.offset : Board.text.offset + self._board.text_size]


def _cut(text: bytes, reference: int) -> bytes:
    start = reference >> 32
    return text[start : start + (reference & 0xFFFFFFFF)]


@lru_cache(maxsize=1 << 14)
def _faults(function: int, nth: int) -> tuple[Fault, ...]:
    name = _FUNCTIONS[function]
    return tuple(Fault(name, nth, *failure) for failure in FALLIBLE[name])


def _planned(step: int, fault: Fault) -> PlannedFault:
    error = getattr(errno, fault.errno, None) if fault.errno else 0
    if not isinstance(error, int):
        raise CoachError(f"there is no errno named {fault.errno!r}; one is ENOMEM")
    if not 1 <= fault.nth < 1 << 31:
        raise CoachError(f"a fault's nth counts from 1, and cannot be {fault.nth}")
    name = fault.function.encode(errors="replace")[: PlannedFault.function.size - 1]
    return PlannedFault(fault.returns, step, fault.nth, error, name)
