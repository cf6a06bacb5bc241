"""The easiest route to every block, across calls.

A line's class is that of the hardest guard on that route. Whatever the starting corpus has taken
costs nothing.
"""

import heapq
from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import count
from typing import NamedTuple

from attrs import define, evolve

from coverage_coach.interfaces.case import Observation
from coverage_coach.model.program import Arm, Coverage, Guard, Origin, Program, Source, probes_in
from coverage_coach.model.records import NO_DIAGNOSIS, Blocker, BlockerClass

#: A usual arm that the baseline or this many probes have passed by takes something after all.
USUAL_UNTIL = 20


class Finding(NamedTuple):
    """About one arm, whatever it takes to reach its guard."""

    blocker: Blocker
    seen: Observation


def _height(blocker: Blocker) -> int:
    """An injected fault is the last resort, since the coverage that needs one counts apart."""
    return blocker.blocker_class.rung + (blocker.subtype == "fault")


@define(eq=False)
class _Route:
    """A way on from what the baseline runs."""

    #: The hardest of its guards that have an answer, and the nearest one of another kind.
    hardest: Blocker | None = None
    other: Blocker | None = None
    #: The first of its guards that has no answer.
    unknown: Blocker | None = None
    #: How many of its guards no probe has passed.
    guesses: int = 0
    _blocker: Blocker | None = None

    @property
    def cost(self) -> tuple[bool, int, int]:
        return bool(self.unknown), _height(self.hardest) if self.hardest else -1, self.guesses

    def past(self, arm: Arm, finding: Finding) -> _Route:
        own, seen = finding
        if seen.taken_by and own.blocker_class is seen.taken_by.rung:
            return self._shown(arm, own)
        in_baseline = not self.hardest and not self.unknown
        passed_by = in_baseline or sum(seen.visits.values()) >= USUAL_UNTIL
        if arm.usual and not (seen.taken_by or passed_by):
            return self
        hardest, other, unknown = self.hardest, self.other, self.unknown
        if own.blocker_class is BlockerClass.UNKNOWN:
            unknown = unknown or own
        elif not hardest or _height(own) >= _height(hardest) or seen.taken_by:
            alike = hardest and _kind(hardest) == _kind(own)
            hardest, other = own, other if alike else hardest
        else:
            other = own
        return _Route(hardest, other, unknown, self.guesses + 1)

    def _shown(self, arm: Arm, own: Blocker) -> _Route:
        """A probe has shown what the whole route takes. It remains to say which guard is why."""
        before = self.hardest
        if not before or before.blocker_class is not own.blocker_class:
            return _Route(own)
        explained = sum(each.blocker_class is own.blocker_class for each in own.evidence) > 1
        if explained and not arm.usual:
            return _Route(own)
        return _Route(evolve(before, needs=own.needs, evidence=before.evidence[:1] + own.evidence))

    @property
    def blocker(self) -> Blocker:
        self._blocker = self._blocker or self._summed_up()
        return self._blocker

    def _summed_up(self) -> Blocker:
        hardest, other = self.hardest, self.other
        # No rung is above the environment, so there a guard without an answer changes nothing.
        if not hardest or (self.unknown and hardest.blocker_class is not BlockerClass.ENVIRONMENT):
            return self.unknown or NO_DIAGNOSIS
        if not other:
            return hardest
        needs = ", and ".join(filter(None, (hardest.needs, other.needs)))
        return evolve(hardest, needs=needs, evidence=hardest.evidence + other.evidence[:1])


def _kind(blocker: Blocker) -> tuple[BlockerClass, str]:
    has_kinds = blocker.blocker_class.rung >= BlockerClass.HARNESS.rung
    return blocker.blocker_class, blocker.subtype if has_kinds else ""


class Routes:
    """Found by Dijkstra's method, so an arm is examined only once its guard has a route."""

    def __init__(
        self,
        program: Program,
        baseline: Coverage,
        probed: Coverage,
        examine: Callable[[Guard, Arm], Finding],
    ) -> None:
        self._program, self._examine = program, examine
        self._covered = set(probes_in(baseline))
        self._probed = set(probes_in(baseline | probed))
        self._guards = {guard.block: guard for guard in program.guards}
        self._blocks: dict[int, _Route] = {}
        self._arms: dict[int, _Route] = {}
        self._queue: list[tuple[tuple[bool, int, int], int, int, _Route]] = []
        self._order = count()
        self._search()

    def _search(self) -> None:
        program, start = self._program, _Route()
        for index, block in enumerate(program.blocks):
            if not self._covered.isdisjoint(block.probes):
                self._offer(index, start)
        called = {callee for block in program.blocks for callee in block.calls}
        for index, function in enumerate(program.functions):
            if function.exported:
                self._enter(index, start, (Origin(Source.MODULE, function.name),))
            elif index not in called:
                self._enter(index, start, function.origins)
        while self._queue:
            *_, index, route = heapq.heappop(self._queue)
            if index not in self._blocks:
                self._blocks[index] = route
                self._leave(index, route)

    def _leave(self, index: int, route: _Route) -> None:
        program = self._program
        block = program.blocks[index]
        probed = not self._probed.isdisjoint(block.probes)
        for callee in block.calls:
            function = program.functions[callee]
            # If the baseline ran this block and not the callee, that is a callback of some kind.
            if function.origins or not self._covered.isdisjoint(block.probes):
                self._enter(callee, route, function.origins)
            else:
                self._offer(function.entry, route, probed)
        if not (guard := self._guards.get(index)):
            for successor in block.successors:
                self._offer(successor, route, probed)
            return
        for number in guard.arms:
            arm = program.arms[number]
            if arm.probe not in self._covered and not self._is_dead(arm):
                self._arms[number] = route.past(arm, self._examine(guard, arm))
                self._offer(arm.target, self._arms[number], arm.probe in self._probed)

    def _offer(self, index: int, route: _Route, probed: bool = True) -> None:
        """Where probes have been, only the ways that they took count."""
        if index not in self._blocks and (
            probed or self._probed.isdisjoint(self._program.blocks[index].probes)
        ):
            heapq.heappush(self._queue, (route.cost, next(self._order), index, route))

    def _enter(self, index: int, route: _Route, origins: tuple[Origin, ...]) -> None:
        """For a function that no plain call leads to, being called is a guard of its own."""
        function = self._program.functions[index]
        entry = block = self._program.blocks[function.entry]
        while not block.lines and len(block.successors) == 1:
            block = self._program.blocks[block.successors[0]]
        if function.entry in self._blocks or not (block.lines and entry.probes):
            return
        probe = next((each for each in entry.probes if each in self._probed), entry.probes[0])
        arm = Arm(-1, function.entry, probe, origins=origins, unreachable=entry.unreachable)
        if self._covered.isdisjoint(entry.probes) and not self._is_dead(arm):
            guard = Guard(function.entry, block.lines[0], ())
            self._offer(function.entry, route.past(arm, self._examine(guard, arm)))

    def _is_dead(self, arm: Arm) -> bool:
        return bool(arm.unreachable) and arm.probe not in self._probed

    def arm_blockers(self) -> Iterator[tuple[int, Blocker]]:
        for index, arm in enumerate(self._program.arms):
            if route := self._arms.get(index):
                yield index, route.blocker
            elif self._is_dead(arm):
                yield index, _unreachable(arm.unreachable)

    def line_blockers(self) -> Iterator[tuple[int, Blocker]]:
        program, blocks_of = self._program, defaultdict(list)
        for index, block in enumerate(program.blocks):
            for line in block.lines:
                blocks_of[line].append(index)
        for line, blocks in blocks_of.items():
            probes = program.lines[line].probes
            if not self._covered.isdisjoint(probes):
                continue
            arguments = [program.blocks[block].unreachable for block in blocks]
            if all(arguments) and self._probed.isdisjoint(probes):
                yield line, _unreachable(arguments[0])
            elif routes := [self._blocks[block] for block in blocks if block in self._blocks]:
                yield line, min(routes, key=lambda route: route.cost).blocker


def _unreachable(argument: str) -> Blocker:
    return Blocker(BlockerClass.UNKNOWN, "", 1.0, argument, unreachable=True)
