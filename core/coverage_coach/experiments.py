"""The probes to try on each rung: the plainest first, then one change at a time to any find."""

from collections.abc import Iterator, Sequence
from itertools import chain, zip_longest
from random import Random
from typing import TypeVar

from attrs import evolve

from coverage_coach.drivers import Subject
from coverage_coach.grammar import Hints
from coverage_coach.ingredients import on_one_connection, sends
from coverage_coach.program import Source
from coverage_coach.records import BlockerClass
from coverage_coach.rungs import CONNECTION, Ladder, in_baseline_harness
from coverage_coach.scenario import (
    Close,
    Launch,
    Message,
    Open,
    Option,
    Scenario,
    Send,
    Signal,
    Stall,
    Step,
    Wait,
)

T = TypeVar("T")

#: Each side of the windows and limits that servers commonly have.
REPEATS = (2, 2, 3, 3, 6, 12, 22, 25, 110)
#: In seconds: from a timer's tick to a long expiry.
WAITS = (2, 12, 12, 100, 100, 4000)
CROWDS = (3, 12)
#: Between them they suit a switch, a number and a name.
SETTINGS = ("true", "1", "false", "10")
#: How many of the program's own constants each change may draw on.
HINTS = 4

_ON_THE_WIRE = (Source.MESSAGE, Source.OPENING, Source.HISTORY, Source.OTHER_CLIENT)


class Experiments:
    def __init__(self, subject: Subject, ladder: Ladder, rng: Random) -> None:
        self._grammar, self._target, self._program = (
            subject.grammar,
            subject.target,
            subject.program,
        )
        self._launch, self._rng = ladder.launch, rng
        self._known = list(ladder.openings)
        self._finds: dict[BlockerClass, list[Scenario]] = {rung: [] for rung in BlockerClass}
        arms = self._program.arms
        guards = [
            guard
            for guard in self._program.guards
            if any(o.source in _ON_THE_WIRE for arm in guard.arms for o in arms[arm].origins[:1])
        ]
        self._words = sorted({word for guard in guards for word in guard.strings})
        self._numbers = sorted({n for guard in guards for n in guard.numbers if n > 1})

    def keep(self, scenario: Scenario, rung: BlockerClass) -> None:
        """A find, to make further changes to."""
        if sends(scenario):
            self._finds[rung].append(scenario)

    def on(self, rung: BlockerClass) -> Iterator[Scenario]:
        """Probes meant for a rung. The odd one turns out to stand on another."""
        if rung is BlockerClass.GRAMMAR:
            return self._messages()
        if rung is BlockerClass.SEED:
            return self._openings()
        if rung is BlockerClass.STATE:
            return self._histories()
        return self._harnesses() if rung is BlockerClass.HARNESS else self._launches()

    def _say(self, *messages: Message) -> Scenario:
        return in_baseline_harness(self._launch, messages)

    def _hints(self) -> Hints:
        words, numbers, sample = self._words, self._numbers, self._rng.sample
        return Hints(
            sample(words, min(HINTS, len(words))), sample(numbers, min(HINTS, len(numbers)))
        )

    def _find(self, *rungs: BlockerClass) -> Scenario:
        pools = [self._finds[rung] for rung in rungs if self._finds[rung]]
        if not pools:
            return self._say(self._grammar.openings()[0])
        return self._rng.choice(self._rng.choice(pools))

    def _changes(self, message: Message) -> Iterator[Message]:
        grammar = self._grammar
        return _by_turns(grammar.variants(message, self._hints()), grammar.malformations(message))

    def _around_finds(self, rung: BlockerClass) -> Iterator[Scenario]:
        """Every change to the last message of each find, by turns; and random ones between."""
        rng, grammar, finds = self._rng, self._grammar, self._finds[rung]
        series: list[tuple[list[Message], Iterator[Message]]] = []
        begun = 0
        while True:
            for find in finds[begun:]:
                *before, last = (step.message for step in sends(find))
                if before or rung is BlockerClass.SEED:
                    series.append((before, self._changes(last)))
            begun = len(finds)
            for entry in rng.sample(series, min(2, len(series))):
                if changed := next(entry[1], None):
                    yield self._say(*entry[0], changed)
                else:
                    series.remove(entry)
            opening, *rest = (step.message for step in sends(self._find(rung)))
            if rung is BlockerClass.SEED and rng.random() < 0.5:
                opening = self._other_opening(opening)
                yield self._say(opening, *(grammar.adapt(each, opening) for each in rest))
            elif rest and rng.random() < 0.7:
                yield self._say(opening, grammar.mutate(rest[0], rng, self._hints()))
            else:
                yield self._say(opening, grammar.generate(rng, self._hints(), opening))

    def _other_opening(self, opening: Message) -> Message:
        rng, roll = self._rng, self._rng.random()
        if roll < 0.4:
            return self._grammar.mutate(opening, rng, self._hints())
        if roll < 0.6:
            return self._grammar.generate_opening(rng, self._hints())
        return sends(self._find(BlockerClass.SEED))[0].message

    def _catalogues(self, openings: Sequence[Message]) -> Iterator[Scenario]:
        """The catalogue of each dialect, after the first opening that speaks it."""
        dialects: list[tuple[Message, Sequence[Message]]] = []
        for opening in filter(self._grammar.is_opening, openings):
            catalogue = self._grammar.catalogue(opening)
            if all(catalogue != other for _, other in dialects):
                dialects.append((opening, catalogue))
        pairs = ([(opening, message) for message in listed] for opening, listed in dialects)
        return (self._say(*pair) for pair in _by_turns(*map(iter, pairs)))

    def _messages(self) -> Iterator[Scenario]:
        yield from (self._say(opening) for opening in self._known[:1])
        yield from self._catalogues(self._known)
        if self._finds[BlockerClass.GRAMMAR]:
            yield from self._around_finds(BlockerClass.GRAMMAR)

    def _openings(self) -> Iterator[Scenario]:
        openings = self._grammar.openings()
        others = [opening for opening in openings if opening not in self._known]
        too_early = (self._say(message) for message in self._grammar.catalogue(openings[0])[:20])
        yield from _by_turns(map(self._say, others), self._catalogues(others), too_early)
        yield self._say()
        yield from self._around_finds(BlockerClass.SEED)

    def _histories(self) -> Iterator[Scenario]:
        rng, grammar = self._rng, self._grammar
        while True:
            roll = rng.random()
            if roll < 0.3:
                opening = sends(self._find(BlockerClass.GRAMMAR, BlockerClass.SEED))[0].message
                if not grammar.is_opening(opening):
                    opening = grammar.generate_opening(rng, self._hints())
                yield self._say(opening, *grammar.exchange(rng, self._hints(), opening))
            elif roll < 0.45:
                # What several clients say to each other, one can often say to itself.
                said = sends(self._conversation())
                rest = [step for step in said if not grammar.is_opening(step.message)]
                yield on_one_connection(self._launch, grammar, said[0].message, rest)
            else:
                start = self._find(BlockerClass.STATE, BlockerClass.STATE, BlockerClass.GRAMMAR)
                yield self._changed(self._changed(start) if roll < 0.7 else start)

    def _changed(self, scenario: Scenario) -> Scenario:
        """With one message changed, repeated, added or left out."""
        rng, grammar, steps = self._rng, self._grammar, list(scenario.steps)
        places = [at for at, step in enumerate(steps) if type(step) is Send]
        if not places:
            return scenario
        step = steps[at := rng.choice(places)]
        assert type(step) is Send
        opening = next(s.message for s in sends(scenario) if s.connection == step.connection)
        roll = rng.random()
        if roll < 0.3:
            steps[at] = evolve(step, message=grammar.mutate(step.message, rng, self._hints()))
        elif roll < 0.65 or step.message is opening:
            lender = self._find(BlockerClass.GRAMMAR, BlockerClass.SEED, BlockerClass.STATE)
            message = grammar.adapt(rng.choice(sends(lender)[1:] or [step]).message, opening)
            steps.insert(at + 1, Send(step.connection, message))
        elif roll < 0.75:
            steps[at] = evolve(step, times=rng.choice(REPEATS))
        elif roll < 0.92:
            again = (
                grammar.mutate(step.message, rng, self._hints()) if roll < 0.85 else step.message
            )
            later = rng.choice([place for place in places if place >= at])
            steps.insert(later + 1, Send(step.connection, again))
        else:
            del steps[at]
        return evolve(scenario, steps=tuple(steps))

    def _conversation(self) -> Scenario:
        return Scenario(self._launch, tuple(self._grammar.conversation(self._rng, self._hints())))

    def _harnesses(self) -> Iterator[Scenario]:
        return _by_turns(self._plain_harnesses(), self._random_harnesses())

    def _plain_harnesses(self) -> Iterator[Scenario]:
        """Each thing that one connection cannot do, before each kind of message."""
        grammar, opening = self._grammar, self._grammar.openings()[0]
        joined = (Open(CONNECTION), Send(CONNECTION, opening))
        extras: list[tuple[Step, ...]] = [(Wait(WAITS[1]),), self._crowd(CROWDS[0])]
        extras += [(Signal(name),) for name in self._target.signals]
        yield from (Scenario(self._launch, (*joined, *extra)) for extra in extras)
        kinds = {message.kind: message for message in reversed(grammar.catalogue(opening))}
        for message in reversed(kinds.values()):
            for extra in extras[:2]:
                sent = Send(CONNECTION, message)
                yield Scenario(self._launch, (*joined, *extra, sent, *extra[:1], sent))

    def _crowd(self, size: int) -> tuple[Step, ...]:
        steps: list[Step] = []
        for number in range(size):
            opening = self._grammar.generate_opening(self._rng, Hints())
            steps += (Open(f"crowd{number}"), Send(f"crowd{number}", opening))
        return tuple(steps)

    def _random_harnesses(self) -> Iterator[Scenario]:
        rng = self._rng
        while True:
            roll = rng.random()
            if roll < 0.4:
                yield self._conversation()
            elif roll < 0.65:
                yield self._changed(self._find(BlockerClass.HARNESS))
            else:
                lower = (BlockerClass.SEED, BlockerClass.STATE)
                yield self._disturbed(self._find(BlockerClass.HARNESS, rng.choice(lower)))

    def _disturbed(self, scenario: Scenario) -> Scenario:
        """With one more thing that the baseline harness never does."""
        rng, steps = self._rng, list(scenario.steps)
        said, at = rng.choice(sends(scenario)), rng.randint(1, len(steps))
        name, roll = said.connection, rng.random()
        own = [step for step in sends(scenario) if step.connection == name]
        if roll < 0.3:
            steps.insert(at, Wait(rng.choice(WAITS)))
        elif roll < 0.45 and self._target.signals:
            steps.insert(at, Signal(rng.choice(self._target.signals)))
        elif roll < 0.75:
            again = [Open(twin := f"again{len(steps)}"), *(evolve(s, connection=twin) for s in own)]
            at = rng.choice((at, len(steps)))
            steps[at:at] = again[: rng.choice((2, len(again)))]
        elif roll < 0.8:
            steps[at:at] = self._crowd(rng.choice(CROWDS))
        elif roll < 0.85:
            steps[steps.index(said)] = evolve(said, split_at=rng.randint(1, 3))
        else:
            steps.insert(at, rng.choice((Stall(name), Close(name), Close(name, "reset"))))
        return evolve(scenario, steps=tuple(steps))

    def _launches(self) -> Iterator[Scenario]:
        for launch in _by_turns(self._facilities(), self._settings()):
            yield Scenario(launch, self._find(BlockerClass.STATE, BlockerClass.HARNESS).steps)

    def _facilities(self) -> Iterator[Launch]:
        base = self._launch
        for plain in (True, False, False):
            for facility in self._target.facilities:
                setup = self._target.setup(facility, self._rng, plain)
                yield evolve(
                    base, options=base.options + setup.options, files=base.files + setup.files
                )

    def _settings(self) -> Iterator[Launch]:
        base = self._launch
        named = {(o.source, o.name): 0 for arm in self._program.arms for o in arm.origins if o.name}
        for value in SETTINGS:
            for source, name in named:
                if source is Source.OPTION:
                    yield evolve(base, options=(*base.options, Option(name, value)))
                elif source is Source.VARIABLE:
                    yield evolve(base, variables=(*base.variables, (name, value)))


def _by_turns(*series: Iterator[T]) -> Iterator[T]:
    return (item for item in chain.from_iterable(zip_longest(*series)) if item is not None)
