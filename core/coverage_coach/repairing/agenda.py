"""Decides what to try next, so that the budget goes where it pays best for each second."""

import heapq
import itertools
from array import array
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, MutableSequence, Sequence
from typing import Any

from attrs import define, field

from coverage_coach.composing.composition import Composition
from coverage_coach.interfaces.bench import Attempt, Goal
from coverage_coach.interfaces.drivers import Subject
from coverage_coach.model.records import Blocker, Deficit, Intervention, Repair
from coverage_coach.repairing.yields import Yield

#: Candidates in a row that a first attempt may play in vain. Each retry gets that many more.
PATIENCE = 40
#: After this many attempts with one intervention, a deficit is not going to yield to it.
MAX_TRIES = 20
#: A builder that ran out of candidates gets another turn only much later, with a new corpus.
EXHAUSTED_COUNTS_AS = 4
#: Plans of this weight are judged apart, so that many long shots of one kind cannot bury them.
CONFIDENT = 0.75


@define(eq=False)
class Prospect:
    """A deficit, by way of one gap."""

    deficit: Deficit
    blocker: Blocker
    #: As probes, since a coverage is as long as the program and there is a prospect for each gap.
    doorstep: tuple[int, ...]
    #: Reaching any of these probes ends the work on this gap.
    aim: tuple[int, ...]
    #: What getting through would be worth, in no particular unit.
    value: float
    #: True if an injected fault has been there already, so that another would add nothing.
    needs_clean_run: bool = False


@define(eq=False)
class _Progress:
    prospect: Prospect | None = None
    #: Their numbers in the ledger. The records themselves would pile up all night.
    attempts: MutableSequence[int] = field(factory=lambda: array("q"))
    tries: Counter[Hashable] = field(factory=Counter)
    planned: dict[Hashable, Item] = field(factory=dict)


@define(eq=False)
class _History(Sequence[Attempt]):
    """Reads from the ledger only those attempts that a planner looks at."""

    _decisions: Sequence[int]
    _recall: Callable[[int], Attempt]

    def __len__(self) -> int:
        return len(self._decisions)

    def __getitem__(self, at: Any) -> Any:
        chosen = self._decisions[at]
        return self._recall(chosen) if isinstance(chosen, int) else [*map(self._recall, chosen)]


@define(eq=False)
class Item:
    """An intervention that waits its turn."""

    progress: _Progress
    intervention: Intervention
    planner: str
    queued: bool = False
    #: Those of the line of work from which it was last taken.
    returns: Yield = field(factory=Yield)

    @property
    def prospect(self) -> Prospect:
        assert self.progress.prospect is not None
        return self.progress.prospect

    @property
    def tries(self) -> int:
        return self.progress.tries[_key(self.intervention)]

    @property
    def patience(self) -> int:
        return PATIENCE * (1 + self.tries)


def _neighbourhood(item: Item) -> Hashable:
    return item.intervention.kind, item.prospect.deficit.function


def _key(intervention: Intervention) -> Hashable:
    return intervention.kind, intervention.origin, str(intervention.details)


@define
class _Line:
    """A line of work: one kind of intervention, on one kind of blocker, at one stage."""

    queue: list[tuple[float, int, Item]] = field(factory=list)
    returns: Yield = field(factory=Yield)


class Agenda:
    def __init__(
        self,
        composition: Composition,
        subject: Subject,
        is_done: Callable[[Prospect], bool],
        recall: Callable[[int], Attempt],
        follow_yield: bool,
    ) -> None:
        """With `follow_yield`, coverage anywhere is success; without, only the plan counts."""
        self._composition = composition
        self._subject = subject
        self._is_done, self._recall = is_done, recall
        self._follow_yield = follow_yield
        self._progress: defaultdict[Hashable, _Progress] = defaultdict(_Progress)
        self._lines: defaultdict[tuple[str, str, object], _Line] = defaultdict(_Line)
        self._hits, self._misses = Counter[Hashable](), Counter[Hashable]()
        self._unserved = set(subject.cannot)
        self._order = itertools.count()
        self._spent = 0.0
        #: Prospects for which no builder serves any planned intervention. The caller empties it.
        self.unserved: list[tuple[Prospect, list[Item]]] = []
        #: Likewise, first choices that the target cannot run. Other interventions are still tried.
        self.impossible: list[tuple[Prospect, Item]] = []

    def remember(self, key: Hashable, decision: int, intervention: Intervention) -> None:
        """Take account of an attempt from an earlier run."""
        self._progress[key].attempts.append(decision)
        self._progress[key].tries[_key(intervention)] += 1

    def update(self, prospects: Iterable[tuple[Hashable, Prospect]]) -> None:
        """Replace the open prospects. Each key keeps its history."""
        current = dict(prospects)
        for key in self._progress.keys() - current.keys():
            self._progress[key].prospect, self._progress[key].planned = None, {}
        for key, prospect in current.items():
            progress = self._progress[key]
            earlier, progress.prospect = progress.prospect, prospect
            if earlier is None or earlier.deficit.id != prospect.deficit.id:
                self._plan(progress)

    def _plan(self, progress: _Progress) -> None:
        prospect = progress.prospect
        assert prospect is not None
        untried = [
            item.intervention
            for item in progress.planned.values()
            if not item.tries and item.intervention.kind not in self._unserved
        ]
        attempts = _History(progress.attempts[:], self._recall)
        goal = Goal(self._subject, prospect.deficit, prospect.blocker, attempts, untried)
        best: dict[Hashable, tuple[str, Intervention]] = {}
        for planner, intervention in self._composition.collect(
            "coach_plan", Intervention, goal=goal
        ):
            key = _key(intervention)
            if key not in best or best[key][1].weight < intervention.weight:
                best[key] = planner, intervention
        earlier, progress.planned = progress.planned, {}
        for key, (planner, intervention) in best.items():
            item = earlier.get(key)
            if item is None or item.intervention.weight < intervention.weight:
                item = Item(progress, intervention, planner)
            item.intervention = intervention
            progress.planned[key] = item
            self._enqueue(item)
        first = max(progress.planned.values(), key=lambda i: i.intervention.weight, default=None)
        if first and first.intervention.kind in self._subject.cannot:
            self.impossible.append((prospect, first))
        self._note_if_unserved(progress)

    def _enqueue(self, item: Item) -> None:
        kind = item.intervention.kind
        if not item.queued and item.tries < MAX_TRIES and kind not in self._unserved:
            item.queued = True
            blocker = item.prospect.blocker
            stage = "retry" if item.tries else item.intervention.weight >= CONFIDENT
            line = self._lines[kind, blocker.subtype or blocker.prediction, stage]
            heapq.heappush(line.queue, (-self._score(item), next(self._order), item))

    def _score(self, item: Item) -> float:
        # Other failures at this guard hint that it cannot be passed at all, and so do failures of
        # the same kind nearby, as in a switch with many cases that nothing selects.
        nearby = _neighbourhood(item)
        doubt = 1 + len(item.progress.attempts) / 4
        doubt += self._misses[nearby] / (1 + self._hits[nearby]) / 4
        return item.prospect.value * item.intervention.weight / ((1 + item.tries) ** 2 * doubt)

    def _note_if_unserved(self, progress: _Progress) -> None:
        items = list(progress.planned.values())
        if progress.prospect and all(item.intervention.kind in self._unserved for item in items):
            self.unserved.append((progress.prospect, items))

    def _is_current(self, item: Item) -> bool:
        prospect, intervention = item.progress.prospect, item.intervention
        return (
            prospect is not None
            and item.progress.planned.get(_key(intervention)) is item
            and not (prospect.needs_clean_run and intervention.kind == Repair.INJECT_FAULT)
            and not self._is_done(prospect)
        )

    def take(self) -> Item | None:
        """The next item. It stays off the agenda until `record` or `refuse`."""
        while waiting := [line for line in self._lines.values() if line.queue]:
            line = max(waiting, key=self._priority)
            negated_score, _, item = heapq.heappop(line.queue)
            item.queued = False
            if not self._is_current(item):
                continue
            # A score that has fallen is put right when it comes to the top.
            if self._score(item) < -negated_score * 0.9:
                self._enqueue(item)
                continue
            item.queued, item.returns = True, line.returns
            return item
        return None

    def _priority(self, line: _Line) -> float:
        promise = -line.queue[0][0]
        return line.returns.rate(promise, self._spent) if self._follow_yield else promise

    def record(
        self, item: Item, decision: int | None, gain: float, seconds: float, exhausted: bool
    ) -> None:
        """An attempt has no `decision` if another closed its deficit meanwhile."""
        progress = item.progress
        self._spent += seconds
        item.returns.record(gain, seconds, self._spent)
        if decision is not None:
            progress.attempts.append(decision)
        progress.tries[_key(item.intervention)] += EXHAUSTED_COUNTS_AS if exhausted else 1
        item.queued = False
        if prospect := progress.prospect:
            done = self._is_done(prospect)
            (self._hits if done else self._misses)[_neighbourhood(item)] += 1
            if not done:
                self._plan(progress)

    def refuse(self, item: Item) -> None:
        """No builder serves this kind of intervention."""
        kind = item.intervention.kind
        if kind not in self._unserved:
            self._unserved.add(kind)
            lines = [self._lines.pop(key) for key in list(self._lines) if key[0] == kind]
            waiting = [item, *(queued for line in lines for _, _, queued in line.queue)]
            for progress in dict.fromkeys(each.progress for each in waiting):
                self._note_if_unserved(progress)
