"""Runs the probes: experiments on every rung by turns, each find then taken apart."""

from collections.abc import Callable, Hashable, Sequence
from random import Random

from coverage_coach.interfaces.drivers import Subject
from coverage_coach.model.execution import Execution, Watch
from coverage_coach.model.program import Coverage
from coverage_coach.model.records import BlockerClass
from coverage_coach.model.rungs import Ladder
from coverage_coach.model.scenario import Scenario
from coverage_coach.probes.experiments import Experiments
from coverage_coach.probes.ingredients import Ingredient, hardest_ingredient, reductions, sends
from coverage_coach.probes.observations import Notebook
from coverage_coach.repairing.minimiser import Minimiser

#: Each rung's share of the time. The environment is what remains when the others fail, and each
#: of its probes has to start the server anew, so it gets the least.
SHARES = {
    BlockerClass.GRAMMAR: 0.16,
    BlockerClass.SEED: 0.30,
    BlockerClass.STATE: 0.21,
    BlockerClass.HARNESS: 0.28,
    BlockerClass.ENVIRONMENT: 0.05,
}
#: How far each rung starts ahead of the next, as a share of its own time.
HEAD_START = 0.08
#: How many probes go by before the lines to watch are chosen again.
REVIEW_EVERY = 300
#: A short find makes a clear reason, and is quick to build on. Shortening one gets this many
#: plays, if there is time for so many in all.
SHORTENING, PLENTY = 8, 5000


class Prober:
    def __init__(
        self,
        subject: Subject,
        corpus: Sequence[Scenario],
        play: Callable[[Scenario, Watch | None], Execution],
        now: Callable[[], float],
        seed: int = 0,
    ) -> None:
        self._grammar, self._play, self._now = subject.grammar, play, now
        self._ladder = Ladder(subject.target.baseline(), corpus)
        self._experiments = Experiments(subject, self._ladder, corpus, Random(seed))
        self._minimiser = Minimiser(subject.grammar, self._ladder.launch)
        self._notebook = Notebook(subject)
        self._reduced: set[Hashable] = set()
        self._watch: Watch | None = None
        self._played = self._next_review = 0
        self._started = self._deadline = 0.0

    def run(self, seconds: float) -> Notebook:
        self._started = self._now()
        self._deadline = self._started + seconds
        series = {rung: self._experiments.on(rung) for rung in SHARES}
        # The lower rungs go first, so that what a higher one finds is mostly its own.
        spent = {rung: rung.rung * HEAD_START * seconds for rung in SHARES}
        while spent and (before := self._now()) < self._deadline:
            rung = min(spent, key=spent.__getitem__)
            if (scenario := next(series[rung], None)) is None:
                del spent[rung]
            else:
                self._try(scenario)
                spent[rung] += (self._now() - before) / SHARES[rung]
        return self._notebook

    def _is_over(self) -> bool:
        return self._now() >= self._deadline

    def _has_plenty(self) -> bool:
        return self._played * (self._deadline - self._started) > PLENTY * (
            self._now() - self._started
        )

    def _try(self, scenario: Scenario) -> None:
        if self._played >= self._next_review:
            self._next_review = self._played + REVIEW_EVERY
            self._watch = Watch(self._notebook.lines_to_watch())
        execution = self._play(scenario, self._watch)
        self._played += 1
        if not execution.ending.counts:
            return
        ingredient = hardest_ingredient(scenario, self._ladder)
        new = execution.coverage & ~self._notebook.covered_with(ingredient)
        if new and ingredient > Ingredient.OPENING and self._has_plenty():
            self._record(*self._shortened(scenario, execution, new))
        self._record(scenario, execution)

    def _shortened(
        self, scenario: Scenario, execution: Execution, wanted: Coverage
    ) -> tuple[Scenario, Execution]:
        ceiling, last = hardest_ingredient(scenario, self._ladder), self._played + SHORTENING

        def holds(shorter: Scenario) -> bool:
            nonlocal execution
            if hardest_ingredient(shorter, self._ladder) > ceiling:
                return False
            self._played += 1
            played = self._play(shorter, None)
            if kept := played.ending.counts and not wanted & ~played.coverage:
                execution = played
            return kept

        short = self._minimiser.minimise(
            scenario, holds, lambda: self._played >= last or self._is_over()
        )
        return short, execution

    def _record(self, scenario: Scenario, execution: Execution) -> None:
        ingredient = hardest_ingredient(scenario, self._ladder)
        if not self._notebook.note(scenario, ingredient, execution):
            return
        self._experiments.keep(scenario, ingredient.rung, execution)
        # Only what goes missing without the hardest ingredient is down to that ingredient.
        own = self._experiments.own_names
        for simpler in reductions(scenario, ingredient, self._grammar, self._ladder, own):
            if not self._is_over() and self._is_new(simpler, ingredient):
                self._try(simpler)

    def _is_new(self, scenario: Scenario, reduced_from: Ingredient) -> bool:
        if reduced_from > Ingredient.CLIENTS:
            return True
        key = tuple((self._grammar.encode(step.message), step.times) for step in sends(scenario))
        known = key in self._reduced
        self._reduced.add(key)
        return not known
