"""One intervention on one deficit: build candidates, play them, minimise and verify what is new."""

import math
from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path

from attrs import define, evolve, field, frozen

from coverage_coach.errors import CoachError
from coverage_coach.interfaces.bench import Candidate, Candidates, Entry
from coverage_coach.model.execution import Comparison, Ending, Execution, Watch
from coverage_coach.model.program import Coverage, coverage_of
from coverage_coach.model.records import Closest, Deficit, Intervention, Reason, Verdict
from coverage_coach.model.scenario import Scenario
from coverage_coach.model.serial import scenario_id
from coverage_coach.repairing.verifier import FAILURES, REPLAYS, Replays, Trace
from coverage_coach.working.workshop import Workshop

#: Each find renews an attempt's patience, up to this many times, so one attempt cannot keep
#: the plan from being revised.
MAX_RENEWALS = 12
#: A candidate may cost this many typical executions before the attempt is cut short.
COST_ALLOWANCE = 3
#: For servers that take seconds to start.
MAX_SECONDS = 8.0
#: Executions for minimising. People read accepted scenarios; kept ones mostly serve as parents.
MINIMISE_ACCEPTED, MINIMISE_KEPT = 80, 24
MINIMISE_SECONDS = 2.0
#: On a slow server, minimising what is only kept would take more executions than the search.
MINIMISE_KEPT_SECONDS = 0.2
SHOWN_OPERANDS = 3
#: Enough to get past the C library's own frames above an abort.
TELLING_FRAMES = 10


@frozen
class Find:
    """A scenario that replay has shown to add coverage."""

    replays: Replays
    parent: str = ""
    plugins: tuple[str, ...] = ()


@define
class Report:
    verdict: Verdict | None = None
    builder: str = ""
    finds: list[Find] = field(factory=list)
    #: Whatever else backs the verdict.
    traces: list[Trace] = field(factory=list)
    scenarios: dict[str, Scenario] = field(factory=dict)
    #: Crashes and time-outs that are unlike those before. Their scenarios are in `scenarios`.
    failures: list[Trace] = field(factory=list)
    #: Why each proposal that the builder could not use was no scenario.
    malformed: list[str] = field(factory=list)
    #: Whether the builder had nothing more to offer.
    exhausted: bool = False
    #: Whether too little of the budget was left to go on, and so for any further attempt.
    out_of_time: bool = False
    executions: int = 0
    seconds: float = 0.0


def failure_place(execution: Execution) -> tuple[object, ...]:
    """A bug of order, such as a use after free, runs nothing new but dies somewhere new."""
    # Where in a loop a time-out struck is chance.
    innermost = execution.ending is Ending.TIMED_OUT
    return execution.ending, *execution.stack[innermost:TELLING_FRAMES]


class BuilderFailed(Exception):
    pass


def play_all(
    shop: Workshop, candidates: Candidates, admit: Callable[[Scenario], bool] = lambda _: True
) -> Iterator[tuple[Candidate, Execution]]:
    """Play each candidate, and hand its execution back to the builder."""
    execution = None
    with closing(candidates):
        while True:
            try:
                candidate = candidates.send(execution)  # type: ignore[arg-type]
                admitted = admit(candidate.scenario)
            except StopIteration:
                return
            except CoachError as error:
                raise BuilderFailed(str(error)) from error
            if admitted:
                execution = shop.player.search(candidate.scenario, candidate.watch)
            else:
                execution = Execution(Ending.TOOL_FAILED, 0, detail="not on this rung")
            yield candidate, execution


def minimise(
    shop: Workshop,
    scenario: Scenario,
    holds: Callable[[Scenario, Coverage], bool],
    executions: int,
    deadline: float,
    parent: Entry | None = None,
) -> Scenario:
    last = shop.player.count + executions
    until = min(deadline, shop.player.now() + MINIMISE_SECONDS)

    def still_holds(simpler: Scenario) -> bool:
        execution = shop.player.search(simpler)
        return execution.ending.counts and holds(simpler, execution.coverage)

    def spent() -> bool:
        return shop.player.count >= last or shop.player.now() > until

    return shop.minimiser.minimise(
        scenario, still_holds, spent, parent.scenario if parent else None
    )


@frozen(eq=False)
class Order:
    """A task for a worker."""

    deficit: Deficit
    intervention: Intervention
    doorstep: Coverage
    #: How many candidates in a row may find nothing.
    patience: int
    #: What is left of the run's budget.
    seconds: float
    seed: str
    campaign: Path | None = None

    def __call__(self, shop: Workshop) -> Report:
        started = shop.player.now()
        report = _Attempt(shop, self).run()
        report.executions = shop.player.take_count()
        report.seconds = shop.player.now() - started
        return report


class _Attempt:
    def __init__(self, shop: Workshop, order: Order) -> None:
        self.shop, self.order, self.report = shop, order, Report()
        self.deadline = shop.player.now() + order.seconds
        program, deficit = shop.subject.program, order.deficit
        self.region = coverage_of(deficit.probes)
        arm = None if deficit.arm is None else program.arms[deficit.arm]
        self.guard_line = None if arm is None else program.guards[arm.guard].line
        self.aim = self.region | (0 if arm is None else 1 << arm.probe)
        #: Indexed by whether a scenario injects a fault: it is new only if nothing else has it.
        self.known = [shop.covered_without_faults, shop.covered]
        self.leads: list[tuple[Candidate, Execution]] = []
        self.closest: tuple[Candidate, Execution] | None = None
        self.candidates = 0

    def run(self) -> Report:
        order, report = self.order, self.report
        offer = self.shop.build(
            order.intervention,
            order.deficit,
            order.doorstep,
            order.seed,
            campaign=order.campaign,
            out_of_time=self._out_of_time,
            malformed=report.malformed,
        )
        if offer is None:
            return report
        report.builder, candidates = offer
        failure = ""
        try:
            self._search(candidates)
        except BuilderFailed as error:
            failure, report.exhausted = f"the builder {report.builder} failed: {error}", True
        self._verify_leads()
        if report.verdict is None:
            report.verdict = self._rejection(failure)
        elif report.verdict.reason is not Reason.REACHED:
            report.verdict = evolve(report.verdict, closest=self._how_close())
        return report

    def _out_of_time(self, reserve: float = 0) -> bool:
        left = self.deadline - self.shop.player.now()
        return left < reserve * self.shop.player.typical_seconds or self.shop.interrupted()

    def _search(self, candidates: Candidates) -> None:
        order, player = self.order, self.shop.player
        unseen = [~(known | (self.shop.unstable & ~self.aim)) for known in self.known]
        best_rank: tuple[float, ...] = ()
        left, since = order.patience, player.now()
        for candidate, execution in play_all(self.shop, candidates):
            self.candidates += 1
            left -= not candidate.exploratory
            faulty = candidate.scenario.injects_fault
            if execution.ending.counts and (new := execution.coverage & unseen[faulty]):
                self.leads.append((candidate, execution))
                unseen[True] &= ~new
                unseen[faulty] &= ~new
                if new & self.aim:
                    self.closest = candidate, execution
                    return
                if len(self.leads) <= MAX_RENEWALS:
                    left, since = order.patience, player.now()
            if execution.ending in self.shop.died_with:
                self._note_failure(candidate.scenario, execution)
            if (rank := self._rank(execution)) >= best_rank:
                best_rank, self.closest = rank, (candidate, execution)
            allowance = min(MAX_SECONDS, order.patience * player.typical_seconds * COST_ALLOWANCE)
            allowance = order.intervention.seconds or allowance
            overdue = self.candidates > 1 and player.now() - since > allowance
            self.report.out_of_time = self._out_of_time(reserve=2 * REPLAYS)
            if left <= 0 or overdue or self.report.out_of_time:
                return
        self.report.exhausted = True

    def _note_failure(self, scenario: Scenario, execution: Execution) -> None:
        died_with = self.shop.died_with
        place = scenario.injects_fault, *failure_place(execution)
        if execution.coverage & ~died_with[execution.ending] or place not in self.shop.died_at:
            self.shop.died_at.add(place)
            died_with[execution.ending] |= execution.coverage
            identity = scenario_id(scenario)
            self.report.scenarios[identity] = scenario
            self.report.failures.append(Trace.of(execution, identity))

    def _rank(self, execution: Execution) -> tuple[float, ...]:
        """Higher is closer: died in the region, got to the guard, operands near each other."""
        died_there = not execution.ending.counts and execution.coverage & self.region
        distances = [
            abs(seen.left - seen.right)
            for seen in self._at_guard(execution)
            if isinstance(seen.left, int) and isinstance(seen.right, int)
        ]
        reached = execution.coverage & self.order.doorstep
        return bool(died_there), bool(reached), -min(distances, default=float("inf"))

    def _at_guard(self, execution: Execution) -> list[Comparison]:
        return [seen for seen in execution.comparisons if seen.line == self.guard_line]

    def _verify_leads(self) -> None:
        def new_in(lead: tuple[Candidate, Execution]) -> Coverage:
            return lead[1].coverage & ~self.known[lead[0].scenario.injects_fault]

        def worth(lead: tuple[Candidate, Execution]) -> tuple[bool, int]:
            new = new_in(lead)
            return bool(new & self.region), new.bit_count()

        # The richest first: it often makes several others needless.
        while self.leads and not (self._out_of_time() and self.report.finds):
            lead = max(self.leads, key=worth)
            self.leads = [other for other in self.leads if other is not lead]
            if new := new_in(lead) & ~(self.shop.unstable & ~self.aim):
                self._verify(lead[0], new)

    def _verify(self, candidate: Candidate, new: Coverage) -> None:
        shop, report, parent = self.shop, self.report, candidate.parent
        aimed = bool(new & self.region) and report.verdict is None
        affordable = math.ceil(MINIMISE_KEPT_SECONDS / max(shop.player.typical_seconds, 1e-6))
        scenario = minimise(
            shop,
            candidate.scenario,
            lambda _, coverage: coverage & new == new,
            MINIMISE_ACCEPTED if aimed else min(MINIMISE_KEPT, affordable),
            self.deadline,
            parent,
        )
        replays = shop.verifier.replay(scenario)
        if aimed:
            control = shop.verifier.control(parent.scenario) if parent else None
            report.verdict = shop.verifier.judge(self.order.deficit, replays, control)
            report.traces += (*replays.traces, *(control.traces[:1] if control else ()))
            report.scenarios[replays.id] = scenario
        unconfirmed = new & ~replays.always
        shop.unstable |= shop.doubted & unconfirmed
        shop.doubted |= unconfirmed
        if replays.always & ~self.known[scenario.injects_fault]:
            report.finds.append(Find(replays, parent.id if parent else ""))
            self.known[True] |= replays.always
            self.known[scenario.injects_fault] |= replays.always

    def _how_close(self) -> Closest:
        if not self.closest or self.guard_line is None:
            return Closest(self.candidates)
        candidate, execution = self.closest
        if not execution.coverage & self.order.doorstep:
            return Closest(self.candidates)
        watched = candidate.watch and self.guard_line in candidate.watch.lines
        if not watched and execution.ending.counts and not self._out_of_time(reserve=1):
            watch = Watch(lines=frozenset({self.guard_line}))
            execution = self.shop.player.search(candidate.scenario, watch)
        program = self.shop.subject.program
        assert self.order.deficit.arm is not None
        guard = program.guards[program.arms[self.order.deficit.arm].guard]
        seen = self._at_guard(execution)
        # A line may hold several guards; its constants tell this one's comparisons from the rest.
        own = [c for c in seen if c.right in guard.numbers or c.right in guard.strings] or seen
        operands = dict.fromkeys(map(str, reversed(own)))
        place = str(program.lines[self.guard_line])
        return Closest(self.candidates, place, tuple(operands)[:SHOWN_OPERANDS])

    def _rejection(self, failure: str) -> Verdict:
        closest, report = self._how_close(), self.report
        tried = f"{closest.candidates} candidate{'' if closest.candidates == 1 else 's'}"
        reason, identity = Reason.DID_NOT_REACH, ""
        passed = [find.replays.id for find in report.finds if find.replays.always & self.aim]
        if passed:
            detail = f"scenario {passed[0]} got past the guard at {closest.guard}, but no further"
        elif closest.guard:
            operands = f" with {', '.join(closest.operands)}" if closest.operands else ""
            detail = f"{tried}; the closest came to the guard at {closest.guard}{operands}"
        elif closest.candidates:
            detail = f"{tried}; none came to the {'guard' if self.guard_line else 'region'}"
        else:
            detail = "the builder found nothing to try"
        if self.closest:
            candidate, execution = self.closest
            identity = scenario_id(candidate.scenario)
            report.scenarios[identity] = candidate.scenario
            report.traces.append(Trace.of(execution, identity))
            if not execution.ending.counts:
                reason = FAILURES[execution.ending]
                detail = f"{execution.detail or 'the closest candidate'}; {detail}"
        if failure:
            reason, detail = Reason.TOOL_FAILED, failure
        backing = tuple(trace.id for trace in report.traces)
        return Verdict(
            self.order.deficit.id, reason, f"{reason}: {detail}", identity, backing, closest
        )
