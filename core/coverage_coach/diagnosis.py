"""Combines the classifiers' evidence into one blocker for each arm and each line.

A line's class is that of the hardest guard on the easiest route to it, across calls. Whatever the
starting corpus has taken costs nothing.
"""

import heapq
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache
from itertools import count
from typing import TYPE_CHECKING, NamedTuple

from attrs import evolve, frozen

from coverage_coach.case import Case
from coverage_coach.deficits import DeficitMaker
from coverage_coach.drivers import Subject
from coverage_coach.execution import Execution, Watch
from coverage_coach.program import Arm, Coverage, Guard, Origin, Source, probes_in
from coverage_coach.records import NO_DIAGNOSIS, Blocker, BlockerClass, Evidence
from coverage_coach.scenario import Scenario

if TYPE_CHECKING:
    from coverage_coach.observations import Notebook

#: A blocker keeps this much evidence of its own, the weightiest first.
MOST_EVIDENCE = 4
#: A usual arm that this many probes have passed by takes something after all.
USUAL_UNTIL = 20


@frozen
class Diagnosis:
    """Predictions for everything that the baseline leaves uncovered, by index in the program."""

    arms: Mapping[int, Blocker]
    lines: Mapping[int, Blocker]


def diagnose(
    subject: Subject,
    corpus: Sequence[Scenario],
    baseline: Coverage,
    classify: Callable[[Case], Sequence[Evidence]],
    play: Callable[[Scenario, Watch | None], Execution],
    probe_seconds: float,
    now: Callable[[], float] = time.monotonic,
) -> Diagnosis:
    """Predict, relative to the starting corpus, with `probe_seconds` of experiments by `now`."""
    # Imported late: it brings numpy, and most commands only read a diagnosis.
    from coverage_coach.probing import Prober

    notebook = Prober(subject, corpus, play, now).run(probe_seconds)
    return predict(subject, baseline, classify, notebook)


def predict(
    subject: Subject,
    baseline: Coverage,
    classify: Callable[[Case], Sequence[Evidence]],
    notebook: "Notebook",
) -> Diagnosis:
    routes = _Routes(subject, baseline, classify, notebook)
    return Diagnosis(dict(routes.arm_blockers()), dict(routes.line_blockers()))


def combine(evidence: Sequence[Evidence]) -> Blocker:
    """The weightiest evidence decides. Agreement adds to the confidence, and dissent lowers it."""
    ranked = sorted(
        (each for each in evidence if each.weight > 0),
        key=lambda each: (-each.weight, each.blocker_class.rung),
    )
    if not ranked:
        return NO_DIAGNOSIS
    best = ranked[0]
    agreeing = [each for each in ranked if each.blocker_class is best.blocker_class]
    doubt = 1.0
    for each in agreeing:
        doubt *= 1 - min(each.weight, 1)
    dissent = next((e.weight for e in ranked if e.blocker_class is not best.blocker_class), 0)
    confidence = (1 - doubt) * (1 - dissent * (1 - min(best.weight, 1)))
    return Blocker(
        best.blocker_class,
        next((each.subtype for each in agreeing if each.subtype), ""),
        round(confidence, 2),
        best.reason,
        next((each.needs for each in agreeing if each.needs), ""),
        tuple(ranked[:MOST_EVIDENCE]),
    )


def _height(blocker: Blocker) -> int:
    """An injected fault is the last resort, since the coverage that needs one counts apart."""
    return blocker.blocker_class.rung + (blocker.subtype == "fault")


class _Route(NamedTuple):
    """A way from what the baseline runs."""

    #: The hardest of its guards that have an answer, and the last of them.
    hardest: Blocker | None = None
    last: Blocker | None = None
    #: Why the first of its guards that has no answer has none.
    unknown: Blocker | None = None
    guards: int = 0

    @property
    def cost(self) -> tuple[bool, int, int]:
        return bool(self.unknown), _height(self.hardest) if self.hardest else -1, self.guards

    def past(self, own: Blocker, decisive: bool) -> "_Route":
        """A guard that is not `decisive` takes no more than reaching it does."""
        hardest, last, unknown, guards = self
        if own.blocker_class is BlockerClass.UNKNOWN:
            return _Route(hardest, last, unknown or own, guards + 1)
        if not hardest or _height(own) + decisive > _height(hardest):
            return _Route(own, hardest, unknown, guards + 1)
        return _Route(hardest, own, unknown, guards + 1)


def _blocker(route: _Route) -> Blocker:
    hardest, other = route.hardest, route.last
    # No rung is above the environment, so there a guard without an answer changes nothing.
    if not hardest or (route.unknown and hardest.blocker_class is not BlockerClass.ENVIRONMENT):
        return route.unknown or NO_DIAGNOSIS
    return _joined(hardest, other) if other else hardest


def _joined(hardest: Blocker, other: Blocker) -> Blocker:
    needs = ", and ".join(dict.fromkeys(filter(None, (hardest.needs, other.needs))))
    evidence = tuple(dict.fromkeys((*hardest.evidence, *other.evidence[:1])))
    return evolve(hardest, needs=needs, evidence=evidence)


class _Routes:
    """The easiest route to every block, by Dijkstra's method."""

    def __init__(
        self,
        subject: Subject,
        baseline: Coverage,
        classify: Callable[[Case], Sequence[Evidence]],
        notebook: "Notebook",
    ) -> None:
        self._subject, self._program = subject, subject.program
        self._baseline, self._classify, self._notebook = baseline, classify, notebook
        self._text = DeficitMaker(subject).text
        self._covered = set(probes_in(baseline))
        self._probed = self._covered | set(probes_in(notebook.coverage))
        self._guards = {guard.block: guard for guard in self._program.guards}
        self._blocks: dict[int, _Route] = {}
        self._arms: dict[int, _Route] = {}
        self._queue: list[tuple[tuple[bool, int, int], int, int, _Route]] = []
        self._order = count()
        self._blocker = cache(_blocker)
        self._search()

    def _search(self) -> None:
        program = self._program
        for index, block in enumerate(program.blocks):
            if not self._covered.isdisjoint(block.probes):
                self._offer(index, _Route())
        called = {callee for block in program.blocks for callee in block.calls}
        for index, function in enumerate(program.functions):
            if function.exported:
                self._enter(index, _Route(), (Origin(Source.MODULE, function.name),))
            elif index not in called:
                self._enter(index, _Route(), function.origins)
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
            if function.origins:
                self._enter(callee, route, function.origins)
            else:
                self._offer(function.entry, route, probed)
        guard = self._guards.get(index)
        for number in guard.arms if guard else ():
            arm = program.arms[number]
            if guard and arm.probe not in self._covered and not self._is_dead(arm):
                self._arms[number] = self._past(route, guard, arm)
                self._offer(arm.target, self._arms[number], arm.probe in self._probed)
        for successor in () if guard else block.successors:
            self._offer(successor, route, probed)

    def _offer(self, index: int, route: _Route, probed: bool = True) -> None:
        """Where probes have been, only the ways that they took count."""
        if index not in self._blocks and (
            probed or self._probed.isdisjoint(self._program.blocks[index].probes)
        ):
            heapq.heappush(self._queue, (route.cost, next(self._order), index, route))

    def _enter(self, index: int, route: _Route, origins: tuple[Origin, ...]) -> None:
        function = self._program.functions[index]
        entry = block = self._program.blocks[function.entry]
        while not block.lines and len(block.successors) == 1:
            block = self._program.blocks[block.successors[0]]
        if function.entry in self._blocks or not (block.lines and entry.probes):
            return
        probe = next((each for each in entry.probes if each in self._probed), entry.probes[0])
        if probe not in self._covered and not entry.unreachable:
            guard = Guard(function.entry, block.lines[0], (), f"{function.name} is called")
            arm = Arm(-1, function.entry, probe, origins=origins)
            self._offer(function.entry, self._past(route, guard, arm))

    def _past(self, route: _Route, guard: Guard, arm: Arm) -> _Route:
        seen = self._notebook.observation(guard, arm)
        case = Case(self._subject, guard, arm, self._text(guard.line), seen, self._baseline)
        own = combine(self._classify(case))
        if seen.taken_by and own is not NO_DIAGNOSIS:
            # The probe has shown what the whole route takes.
            if route.hardest and route.hardest.blocker_class is not own.blocker_class:
                route = _Route(guards=route.guards)
            agreed = any(e.blocker_class is own.blocker_class for e in own.evidence[1:])
            decisive = agreed and not arm.usual
            hardest = own if decisive or not route.hardest else route.hardest
            return _Route(hardest, own if hardest is not own else None, None, route.guards)
        if arm.usual and sum(seen.visits.values()) < USUAL_UNTIL:
            return route
        return route.past(own, decisive=True)

    def _is_dead(self, arm: Arm) -> bool:
        return bool(arm.unreachable) and arm.probe not in self._probed

    def arm_blockers(self) -> Iterator[tuple[int, Blocker]]:
        program = self._program
        for index, arm in enumerate(program.arms):
            if route := self._arms.get(index):
                yield index, self._blocker(route)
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
                yield line, self._blocker(min(routes, key=lambda route: route.cost))


def _unreachable(argument: str) -> Blocker:
    return Blocker(BlockerClass.UNKNOWN, "", 1.0, argument, unreachable=True)
