"""From statements to the program's shape, and from V8's counts to coverage."""

import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from coach_aedes.v8.building import run_node
from coverage_coach import Arm, Block, Build, Coverage, Function, Guard, Line, Program

_OUTPUT = "v8.jsonl"


class V8Reader:
    def program(self, build: Build) -> Program:
        return _model(build.folder).program

    def meter(self, build: Build, command: Sequence[str]) -> V8Meter:
        return V8Meter(_model(build.folder).probes)


class _Model:
    """Each statement is a block. A line counts if a statement starts on it."""

    def __init__(self, shape: list[dict[str, Any]]) -> None:
        #: For each probe: its file, and the two offsets that shape.mjs describes.
        self.probes: list[tuple[str, int, int]] = []
        self._lines: dict[tuple[str, int], Line] = {}
        self._blocks: list[Block] = []
        self._guards: list[Guard] = []
        self._arms: list[Arm] = []
        self._named = defaultdict[str, list[int]](list)
        places = set[tuple[str, int]]()
        for index, function in enumerate(shape):
            self._named[function["name"]].append(index)
            places.update((function["file"], each["line"]) for each in function["statements"])
        self._line_at = {place: index for index, place in enumerate(sorted(places))}
        functions = tuple(self._add(index, function) for index, function in enumerate(shape))
        lines = tuple(self._lines[place] for place in self._line_at)
        tables = tuple(self._blocks), tuple(self._guards), tuple(self._arms)
        self.program = Program(lines, functions, *tables, len(self.probes))

    def _probe(self, file: str, offsets: Sequence[int]) -> int:
        self.probes.append((file, offsets[0], offsets[1]))
        return len(self.probes) - 1

    def _add(self, index: int, function: dict[str, Any]) -> Function:
        """Its exit block comes first, so that shape.mjs's -1 leads there."""
        file, first = function["file"], len(self._blocks) + 1
        self._blocks.append(Block(index, (), (), ()))
        for statement in function["statements"]:
            place, probe = (file, statement["line"]), self._probe(file, statement["probe"])
            line, targets = self._line_at[place], [first + each for each in statement["next"]]
            known = self._lines.get(place) or Line(*place, index, ())
            self._lines[place] = Line(*place, known.function, (*known.probes, probe))
            if "arms" in statement:
                self._add_guard(file, line, statement, targets)
            # Callbacks are not spelt as calls, so any use of a function's name counts as one.
            named = (each for name in statement["names"] for each in self._named.get(name, ()))
            calls = tuple(sorted({*named, *statement["defines"]}))
            self._blocks.append(Block(index, (line,), (probe,), tuple(targets), calls))
        span = function["first"], function["last"]
        return Function(function["name"], file, *span, entry=first + function["entry"])

    def _add_guard(
        self, file: str, line: int, statement: dict[str, Any], targets: list[int]
    ) -> None:
        arms = tuple(range(len(self._arms), len(self._arms) + len(targets)))
        for (label, offsets), target in zip(statement["arms"], targets, strict=True):
            self._arms.append(Arm(len(self._guards), target, self._probe(file, offsets), label))
        numbers = tuple(each for each in statement["constants"] if type(each) is int)
        texts = (each for each in statement["constants"] if type(each) is str)
        strings = tuple(text.encode(errors="replace") for text in texts)
        block, condition = len(self._blocks), statement["condition"]
        self._guards.append(Guard(block, line, arms, condition, numbers, strings))


@cache
def _model(folder: Path) -> _Model:
    return _Model(json.loads(run_node(folder / "shape.mjs", folder / "source")))


class V8Meter:
    spans: Sequence[tuple[int, int]] = ()

    def __init__(self, probes: Sequence[tuple[str, int, int]]) -> None:
        self._count = len(probes)
        rows = defaultdict(list)
        for probe, (file, *offsets) in enumerate(probes):
            rows[file].append((probe, *offsets))
        self._probes = {file: np.array(found) for file, found in rows.items()}
        self._coverage = lru_cache(maxsize=64)(self._translate)

    def variables(self, folder: Path) -> Mapping[str, str]:
        return {"COACH_COVERAGE_FILE": str(folder / _OUTPUT)}

    def read(self, folder: Path, harvests: object) -> Coverage:
        coverage, path = 0, folder / _OUTPUT
        if path.exists():
            # After the last newline there is nothing, or what a killed process left unfinished.
            for record in path.read_text().split("\n")[:-1]:
                coverage |= self._coverage(record)
            path.unlink()
        return coverage

    def _translate(self, record: str) -> Coverage:
        ran = np.zeros(self._count, bool)
        for file, ranges in json.loads(record).items():
            if (probes := self._probes.get(file)) is not None:
                # Inner ranges overwrite outer ones. The spare count at the end is that of -1.
                counts = np.zeros(max(probes.max(), *(end for _, end, _ in ranges)) + 2, np.int64)
                for start, end, count in sorted(ranges, key=lambda r: (r[0], -r[1])):
                    counts[start:end] = count
                ran[probes[:, 0]] = counts[probes[:, 1]] > counts[probes[:, 2]]
        return int.from_bytes(np.packbits(ran, bitorder="little").tobytes(), "little")

    def lines_at(self, addresses: NDArray[np.uint32]) -> NDArray[np.int32]:
        """The machine code is Node's own, so no address has a line."""
        return np.full(addresses.shape, -1, np.int32)
