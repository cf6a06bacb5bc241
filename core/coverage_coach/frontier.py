"""Where coverage stops: the executed code next to uncovered code, and what lies behind it."""

from collections.abc import Iterator

from attrs import define

from coverage_coach.program import Coverage, Program, probes_in


@define(eq=False)
class Gap:
    """One way from executed code into code that has not run."""

    #: The untaken arm. None if no guard is in the way: a call through a pointer, a call that
    #: never returned, or a function that nothing calls.
    arm: int | None
    #: The executed block that it leaves, if any, and the block that it leads to.
    doorstep: int | None
    target: int
    #: The uncovered lines that it may lead to, across calls, nearest first.
    behind: list[int]
    #: Its share of those. Each line goes to the gap with the most behind it, so that a feature
    #: which several guards shut off is still one finding.
    claimed: list[int]
    #: A function, never entered, into which it leads with no further guard.
    handler: int | None = None

    @property
    def key(self) -> tuple[int | None, int]:
        return self.arm, self.target


class Frontier:
    """Follows a growing coverage."""

    def __init__(self, program: Program) -> None:
        self._program = program
        self.coverage: Coverage = 0
        self.lines = bytearray(len(program.lines))
        self.arms = bytearray(len(program.arms))
        self._blocks = bytearray(len(program.blocks))
        self._marks: list[list[tuple[bytearray, int]]] = [[] for _ in range(program.probe_count)]
        for index, line in enumerate(program.lines):
            for probe in line.probes:
                self._marks[probe].append((self.lines, index))
        for index, block in enumerate(program.blocks):
            for probe in block.probes:
                self._marks[probe].append((self._blocks, index))
        for index, arm in enumerate(program.arms):
            self._marks[arm.probe].append((self.arms, index))
        guarded = {guard.block for guard in program.guards}
        entries = [function.entry for function in program.functions]
        self._onward = [
            (*block.successors, *(entries[callee] for callee in block.calls))
            for block in program.blocks
        ]
        self._unguarded = [
            (index, target)
            for index, block in enumerate(program.blocks)
            for target in self._onward[index][len(block.successors) if index in guarded else 0 :]
        ]

    def add(self, coverage: Coverage) -> tuple[list[int], int]:
        """Returns the lines that are new, and how many arms are."""
        new_lines, new_arms = [], 0
        for probe in probes_in(coverage & ~self.coverage):
            for table, index in self._marks[probe]:
                if not table[index]:
                    table[index] = 1
                    if table is self.lines:
                        new_lines.append(index)
                    new_arms += table is self.arms
        self.coverage |= coverage
        return new_lines, new_arms

    def gaps(self) -> list[Gap]:
        """Every gap, the largest first. Between them they claim every uncovered line."""
        gaps = [
            Gap(arm, doorstep, target, self._behind(target), [])
            for arm, doorstep, target in self._ways_in()
        ]
        # An arm that cannot be taken gets only the lines to which no other leads.
        gaps.sort(key=lambda gap: (self._is_dead(gap), -len(gap.behind)))
        taken = bytearray(self.lines)

        def claim(gap: Gap) -> None:
            gap.claimed = [line for line in gap.behind if not taken[line]]
            for line in gap.claimed:
                taken[line] = 1
            gap.handler = self._handler(gap) if gap.claimed else None

        for gap in gaps:
            claim(gap)
        for target in self._orphans():
            if not all(taken[line] for line in self._first_lines(target)):
                gaps.append(Gap(None, None, target, self._behind(target), []))
                claim(gaps[-1])
        return sorted(gaps, key=lambda gap: -len(gap.claimed))

    def _handler(self, gap: Gap) -> int | None:
        program = self._program
        block = program.blocks[gap.target]
        is_entry = program.functions[block.function].entry == gap.target
        owners = {program.lines[line].function for line in gap.claimed}
        for function in (block.function,) if is_entry else block.calls:
            if function in owners and not self._blocks[program.functions[function].entry]:
                return function
        return None

    def _is_dead(self, gap: Gap) -> bool:
        return gap.arm is not None and bool(self._program.arms[gap.arm].unreachable)

    def _ways_in(self) -> Iterator[tuple[int | None, int, int]]:
        program, ran = self._program, self._blocks
        for guard in program.guards:
            if ran[guard.block]:
                for arm in guard.arms:
                    if not self.arms[arm]:
                        yield arm, guard.block, program.arms[arm].target
        seen = set()
        for block, target in self._unguarded:
            if ran[block] and not ran[target] and target not in seen:
                seen.add(target)
                if self._first_lines(target):
                    yield None, block, target

    def _orphans(self) -> Iterator[int]:
        """Where else uncovered code may start: functions that nothing calls come first."""
        program = self._program
        called = {callee for block in program.blocks for callee in block.calls}
        order = sorted(range(len(program.functions)), key=called.__contains__)
        entries = (program.functions[function].entry for function in order)
        yield from (entry for entry in entries if not self._blocks[entry])
        yield from (index for index, ran in enumerate(self._blocks) if not ran)

    def _first_lines(self, start: int) -> list[int]:
        """The uncovered lines of the first block from here on that has any lines."""
        block = self._program.blocks[start]
        if not block.lines and len(block.successors) == 1:
            block = self._program.blocks[block.successors[0]]
        return [line for line in block.lines if not self.lines[line]]

    def _behind(self, start: int) -> list[int]:
        ran, blocks = self._blocks, self._program.blocks
        if ran[start]:
            return []
        queue, seen = [start], {start}
        for block in queue:
            for onward in self._onward[block]:
                if not ran[onward] and onward not in seen:
                    seen.add(onward)
                    queue.append(onward)
        covered = self.lines
        return list(
            {line: 0 for block in queue for line in blocks[block].lines if not covered[line]}
        )
