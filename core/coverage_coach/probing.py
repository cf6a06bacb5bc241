"""Runs the probes: experiments on every rung by turns, each find then taken apart."""

from collections.abc import Callable, Hashable, Sequence
from random import Random

from coverage_coach.drivers import Subject
from coverage_coach.execution import Execution, Watch
from coverage_coach.experiments import Experiments
from coverage_coach.ingredients import Ingredient, hardest_ingredient, reductions, sends
from coverage_coach.observations import Notebook
from coverage_coach.records import BlockerClass
from coverage_coach.rungs import Ladder
from coverage_coach.scenario import Scenario

#: Each rung's share of the time. The environment is what remains when the others fail, and each
#: of its probes has to start the server anew, so it gets the least.
SHARES = {
    BlockerClass.GRAMMAR: 0.14,
    BlockerClass.SEED: 0.24,
    BlockerClass.STATE: 0.24,
    BlockerClass.HARNESS: 0.32,
    BlockerClass.ENVIRONMENT: 0.06,
}
#: How far each rung starts ahead of the next, as a share of its own time.
HEAD_START = 0.08
#: Operands are recorded in one probe of this many, since that slows it.
WATCH_EVERY = 3
#: How many probes go by before the lines to watch are chosen again.
REVIEW_EVERY = 300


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
        self._deadline = 0.0
        self._ladder = Ladder(subject.target.baseline(), corpus)
        self._experiments = Experiments(subject, self._ladder, Random(seed))
        self.notebook = Notebook(subject)
        self._reduced: set[Hashable] = set()
        self._played = 0
        self._watch: Watch | None = None

    def run(self, seconds: float) -> Notebook:
        self._deadline = self._now() + seconds
        series = {rung: self._experiments.on(rung) for rung in SHARES}
        # The lower rungs go first, so that what a higher one finds is mostly its own.
        spent = {rung: rung.rung * HEAD_START * seconds for rung in SHARES}
        while spent and (started := self._now()) < self._deadline:
            rung = min(spent, key=spent.__getitem__)
            if (scenario := next(series[rung], None)) is None:
                del spent[rung]
            else:
                self._try(scenario)
                spent[rung] += (self._now() - started) / SHARES[rung]
        return self.notebook

    def _try(self, scenario: Scenario) -> None:
        if self._played % REVIEW_EVERY == 0:
            self._watch = Watch(self.notebook.lines_to_watch())
        execution = self._play(scenario, None if self._played % WATCH_EVERY else self._watch)
        self._played += 1
        ingredient = hardest_ingredient(scenario, self._ladder)
        if execution.ending.counts and self.notebook.note(scenario, ingredient, execution):
            self._experiments.keep(scenario, ingredient.rung)
            # Only what goes missing without the hardest ingredient is down to that ingredient.
            for simpler in reductions(scenario, ingredient, self._grammar, self._ladder):
                if self._now() < self._deadline and self._is_new(simpler, ingredient):
                    self._try(simpler)

    def _is_new(self, scenario: Scenario, reduced_from: Ingredient) -> bool:
        if reduced_from > Ingredient.CLIENTS:
            return True
        key = tuple((self._grammar.encode(step.message), step.times) for step in sends(scenario))
        known = key in self._reduced
        self._reduced.add(key)
        return not known
