"""Where coverage stops: the executed code next to uncovered code, and what lies behind it."""

from collections.abc import Iterable, Iterator
from functools import cached_property, lru_cache
from itertools import compress, count, islice

from attrs import define

from coverage_coach.model.program import Coverage, Program, probes_in

#: How many blocks behind a gap count toward its size. In a large server many gaps lead into most
#: of the code, and following each to the end would take the square of its size.
HORIZON = 4000


@define(eq=False)
class Gap:
    """One way from executed code into code that has not run."""

    #: The untaken arm. None if no guard is in the way: a call through a pointer, a call that
    #: never returned, or a function that nothing calls.
    arm: int | None
    #: The executed block that it leaves, if any, and the block that it leads to.
    doorstep: int | None
    target: int
    #: The uncovered lines that it may lead to, across calls, nearest first. Beyond the horizon,
    #: only those that it claims.
    behind: list[int]
    #: Its share of those. Each line goes to the gap with the most behind it, so that a feature
    #: which several guards shut off is still one finding.
    claimed: list[int]
    #: A function, never entered, into which it leads with no further guard.
    handler: int | None = None

    @property
    def key(self) -> tuple[int | None, int]:
        return self.arm, self.target


@lru_cache(maxsize=1)
def _marks(program: Program) -> list[list[int]]:
    """For each probe, what it shows to have run: lines, blocks and arms, numbered in that order."""
    marks: list[list[int]] = [[] for _ in range(program.probe_count)]
    probes = (
        *(line.probes for line in program.lines),
        *(block.probes for block in program.blocks),
        *((arm.probe,) for arm in program.arms),
    )
    for index, own in enumerate(probes):
        for probe in own:
            marks[probe].append(index)
    return marks


class Frontier:
    """Follows a growing coverage."""

    def __init__(self, program: Program) -> None:
        self._program = program
        self.coverage: Coverage = 0
        self.lines = bytearray(len(program.lines))
        self.arms = bytearray(len(program.arms))
        self._blocks = bytearray(len(program.blocks))
        self._probes = bytearray(program.probe_count)
        self._marks = _marks(program)

    def add(self, coverage: Coverage) -> tuple[list[int], int]:
        """Returns the lines that are new, and how many arms are."""
        new_lines, new_arms = [], 0
        first_block = len(self.lines)
        first_arm = first_block + len(self._blocks)
        for probe in probes_in(coverage & ~self.coverage):
            self._probes[probe] = 1
            for index in self._marks[probe]:
                if index >= first_arm:
                    self.arms[index - first_arm] = 1
                    new_arms += 1
                elif index >= first_block:
                    self._blocks[index - first_block] = 1
                elif not self.lines[index]:
                    self.lines[index] = 1
                    new_lines.append(index)
        self.coverage |= coverage
        return new_lines, new_arms

    def ran_any(self, probes: Iterable[int]) -> bool:
        """Unlike a test of `coverage`, it costs no more in a larger program."""
        return any(self._probes[probe] for probe in probes)

    @cached_property
    def _onward(self) -> list[tuple[int, ...]]:
        entries = [function.entry for function in self._program.functions]
        return [
            block.successors + tuple(entries[callee] for callee in block.calls)
            for block in self._program.blocks
        ]

    def gaps(self) -> list[Gap]:
        """Every gap, the largest first. Between them they claim every uncovered line."""
        taken, explored = bytearray(self.lines), set[int]()

        def claim(gap: Gap) -> None:
            # All that lies behind a block which an earlier gap has explored is taken.
            gap.claimed = self._lines_in(self._explore(gap.target, explored), taken)
            for line in gap.claimed:
                taken[line] = 1
            if gap.claimed:
                gap.behind = list(dict.fromkeys(gap.behind + gap.claimed))
                gap.handler = self._handler(gap)

        gaps = [
            Gap(arm, doorstep, target, self._behind(target), [])
            for arm, doorstep, target in self._ways_in()
        ]
        # An arm that cannot be taken gets only the lines to which no other leads.
        gaps.sort(key=lambda gap: (self._is_dead(gap), -len(gap.behind)))
        for gap in gaps:
            claim(gap)
        for target in self._orphans():
            if target not in explored and not all(taken[at] for at in self._first_lines(target)):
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
        guarded = set()
        for guard in program.guards:
            if ran[guard.block]:
                guarded.add(guard.block)
                for arm in guard.arms:
                    if not self.arms[arm]:
                        yield arm, guard.block, program.arms[arm].target
        seen = set()
        for block in compress(count(), ran):
            arms = len(program.blocks[block].successors) if block in guarded else 0
            for target in self._onward[block][arms:]:
                if not ran[target] and target not in seen:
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
        return self._lines_in(islice(self._explore(start, set()), HORIZON), self.lines)

    def _explore(self, start: int, seen: set[int]) -> Iterator[int]:
        """The blocks from here on, nearest first, short of any that has run or has been seen."""
        ran, onward = self._blocks, self._onward
        queue = [] if ran[start] or start in seen else [start]
        seen.update(queue)
        for block in queue:
            yield block
            for target in onward[block]:
                if not ran[target] and target not in seen:
                    seen.add(target)
                    queue.append(target)

    def _lines_in(self, blocks: Iterable[int], but: bytearray) -> list[int]:
        table = self._program.blocks
        return list({line: 0 for block in blocks for line in table[block].lines if not but[line]})
