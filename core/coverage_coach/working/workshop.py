"""A worker's own state: its executor, its copy of the corpus, and what builders have learned."""

from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path
from random import Random
from typing import Any

from coverage_coach.composing.composition import Composition
from coverage_coach.errors import CoachError
from coverage_coach.interfaces.bench import Bench, Candidates, Entry
from coverage_coach.interfaces.drivers import Executor, Subject
from coverage_coach.model.execution import Ending, Execution, Watch
from coverage_coach.model.program import Coverage
from coverage_coach.model.records import Deficit, Intervention
from coverage_coach.model.rungs import Ladder
from coverage_coach.model.scenario import Scenario
from coverage_coach.repairing.minimiser import Minimiser
from coverage_coach.repairing.verifier import Verifier
from coverage_coach.working.clock import budget_clock

#: How far one execution moves the estimate of the median duration. An average would follow a
#: slow kind of scenario, such as one with TLS, and so never show that it is slow.
_MEDIAN_STEP = 1.002
#: The first executions move it further, since the very first includes starting up.
_SETTLING_EXECUTIONS = 2


class Player:
    """An executor that counts and times its executions."""

    def __init__(self, executor: Executor, counting: bool) -> None:
        """With `counting`, its clock counts executions."""
        self.executor = executor
        self.count = 0
        self._taken = 0
        self.now = budget_clock((lambda: self.count) if counting else None)
        self.typical_seconds = 0.0

    def search(self, scenario: Scenario, watch: Watch | None = None) -> Execution:
        started = self.now()
        self.count += 1
        try:
            execution = self.executor.search(scenario, watch)
        except CoachError as refusal:
            # One candidate that the executor will not play must not cost an attempt its finds.
            return Execution(Ending.TOOL_FAILED, 0, detail=str(refusal))
        if execution.ending.counts:
            seconds, typical = self.now() - started, self.typical_seconds
            step = _MEDIAN_STEP + _SETTLING_EXECUTIONS / self.count
            self.typical_seconds = min(max(seconds, typical / step), typical * step) or seconds
        return execution

    def replay(self, scenario: Scenario, binary: Path | None = None) -> Execution:
        self.count += 1
        return self.executor.replay(scenario, binary)

    def take_count(self) -> int:
        """The executions since the last call."""
        taken, self._taken = self._taken, self.count
        return self.count - taken


class Workshop:
    def __init__(
        self,
        composition: Composition,
        subject: Subject,
        interrupted: Callable[[], bool],
        counting: bool = False,
    ) -> None:
        self._counting = counting
        self.composition = composition
        self.subject = subject
        self.interrupted = interrupted
        self.minimiser = Minimiser(subject.grammar, subject.target.baseline())
        self.corpus: list[Entry] = []
        self.covered: Coverage = 0
        self.covered_without_faults: Coverage = 0
        #: Probes that the search saw and replay did not confirm: once, and then again.
        self.doubted: Coverage = 0
        self.unstable: Coverage = 0
        #: What crashes, and what time-outs, have run so far.
        self.died_with: dict[Ending, Coverage] = {Ending.CRASHED: 0, Ending.TIMED_OUT: 0}
        self.died_at: set[tuple[object, ...]] = set()
        self._notes: dict[str, Any] = {}

    @cached_property
    def player(self) -> Player:
        return Player(self.composition.executor(self.subject), self._counting)

    @cached_property
    def _start(self) -> list[Entry]:
        return [entry for entry in self.corpus if entry.starting]

    @cached_property
    def ladder(self) -> Ladder:
        return Ladder(self.subject.target.baseline(), (entry.scenario for entry in self._start))

    @cached_property
    def verifier(self) -> Verifier:
        baseline = 0
        for entry in self._start:
            baseline |= entry.coverage
        return Verifier(self.subject, self.player.replay, baseline)

    def learn(self, entries: Sequence[Entry]) -> None:
        for entry in entries:
            self.corpus.append(entry)
            self.covered |= entry.coverage
            if not entry.injects_fault:
                self.covered_without_faults |= entry.coverage

    def build(
        self,
        intervention: Intervention,
        deficit: Deficit,
        doorstep: Coverage,
        seed: str,
        **more: Any,
    ) -> tuple[str, Candidates] | None:
        """The candidates of one of the builders that serve the intervention, and its name.

        `more` gives the optional fields of `Bench`.
        """
        rng = Random(seed)
        bench = Bench(
            self.subject,
            deficit,
            doorstep,
            rng,
            self.corpus,
            self.covered_without_faults,
            self.ladder,
            self._notes,
            **more,
        )
        offers = self.composition.plugins.offers(intervention, bench)
        return rng.choice(offers) if offers else None

    def close(self) -> None:
        if "player" in vars(self):
            self.player.executor.close()
