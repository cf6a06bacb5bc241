"""Names uncovered regions, and binds them to their source."""

from collections import Counter
from functools import cached_property
from pathlib import Path

from attrs import evolve

from coverage_coach.diagnosing.frontier import Gap
from coverage_coach.interfaces.drivers import Subject
from coverage_coach.model.program import Function
from coverage_coach.model.records import Deficit, DeficitKind
from coverage_coach.model.serial import digest


def source_lines(root: Path, file: str) -> list[str]:
    # Only a newline ends a line for a compiler; str.splitlines also breaks at form feeds.
    return (root / file).read_text(errors="replace").split("\n")


def source_hash(lines: list[str], function: Function) -> str:
    return digest(*lines[function.first_line - 1 : function.last_line])


class DeficitMaker:
    def __init__(self, subject: Subject) -> None:
        self._subject = subject
        self._program = subject.program
        self._sources: dict[str, list[str]] = {}
        self._hashes: dict[int, str] = {}
        self._made: dict[tuple[DeficitKind, int], Deficit] = {}

    def text(self, line: int) -> str:
        found = self._program.lines[line]
        source = self._source(found.file)
        return source[found.number - 1].strip() if found.number <= len(source) else ""

    def _source(self, file: str) -> list[str]:
        if file not in self._sources:
            self._sources[file] = source_lines(self._subject.build.source_root, file)
        return self._sources[file]

    def for_line(self, line: int) -> Deficit:
        return self._make(DeficitKind.LINE, line, line, self._program.lines[line].probes)

    def for_gap(self, gap: Gap) -> Deficit:
        return evolve(self.region(gap), arm=gap.arm, payoff=len(gap.claimed))

    def region(self, gap: Gap) -> Deficit:
        """What a gap leads straight to: a function, else a line, else the arm itself."""
        program = self._program
        if gap.handler is not None:
            line = next(i for i in gap.claimed if program.lines[i].function == gap.handler)
            entry = program.blocks[program.functions[gap.handler].entry]
            return self._make(DeficitKind.HANDLER, gap.handler, line, entry.probes)
        if gap.claimed and (gap.arm is None or gap.claimed[0] in program.blocks[gap.target].lines):
            return self.for_line(gap.claimed[0])
        if gap.arm is None:
            return self.for_line(gap.behind[0])
        arm = program.arms[gap.arm]
        return self._make(DeficitKind.BRANCH, gap.arm, program.guards[arm.guard].line, (arm.probe,))

    def _make(self, kind: DeficitKind, index: int, line: int, probes: tuple[int, ...]) -> Deficit:
        if (kind, index) not in self._made:
            found = self._program.lines[line]
            function = self._program.functions[found.function]
            if found.function not in self._hashes:
                self._hashes[found.function] = source_hash(self._source(function.file), function)
            name: tuple[object, ...] = (kind, found.file, function.name)
            if kind is not DeficitKind.HANDLER:
                name += self._line_names[line]
            if kind is DeficitKind.BRANCH:
                name += (self._arm_ordinals[index],)
            self._made[kind, index] = Deficit(
                digest(*name, length=10),
                kind,
                found.file,
                found.number,
                function.name,
                probes,
                self._hashes[found.function],
                self._subject.build.id,
                call_chain=self._call_chain(index) if kind is DeficitKind.HANDLER else (),
            )
        return self._made[kind, index]

    @cached_property
    def _line_names(self) -> dict[int, tuple[str, int]]:
        """Each line's text without spacing, and which of its function's such lines it is."""
        lines = self._program.lines
        names, counts = {}, Counter[tuple[str, str, str]]()
        for index in sorted(range(len(lines)), key=lambda index: lines[index].number):
            text = "".join(self.text(index).split())
            key = (lines[index].file, self._program.functions[lines[index].function].name, text)
            names[index] = (text, counts[key])
            counts[key] += 1
        return names

    @cached_property
    def _arm_ordinals(self) -> list[int]:
        ordinals, counts = [], Counter[int]()
        for arm in self._program.arms:
            line = self._program.guards[arm.guard].line
            ordinals.append(counts[line])
            counts[line] += 1
        return ordinals

    @cached_property
    def _nearest_callers(self) -> dict[int, int | None]:
        """For each function, the caller on a shortest path from one that nothing calls."""
        callees: list[list[int]] = [[] for _ in self._program.functions]
        for block in self._program.blocks:
            callees[block.function] += block.calls
        called = {callee for group in callees for callee in group}
        roots = [index for index in range(len(callees)) if index not in called]
        callers: dict[int, int | None] = dict.fromkeys(roots)
        # The root that calls the most is the program's entry; dead code must not take its paths.
        for root in sorted(roots, key=lambda root: -len(callees[root])):
            queue = [root]
            for function in queue:
                for callee in callees[function]:
                    if callee not in callers:
                        callers[callee] = function
                        queue.append(callee)
        return callers

    def _call_chain(self, function: int | None) -> tuple[str, ...]:
        chain = []
        while function is not None:
            chain.append(self._program.functions[function].name)
            function = self._nearest_callers.get(function)
        return tuple(reversed(chain))
