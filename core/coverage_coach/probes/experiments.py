"""The probes to try on each rung: the plainest first, then one change at a time to any find."""

from collections.abc import Iterator, Sequence
from itertools import chain, zip_longest
from random import Random

from attrs import define, evolve

from coverage_coach.interfaces.drivers import Subject
from coverage_coach.interfaces.grammar import Hints
from coverage_coach.model.execution import Execution
from coverage_coach.model.program import Source
from coverage_coach.model.records import BlockerClass
from coverage_coach.model.rungs import CONNECTION, Ladder, in_baseline_harness
from coverage_coach.model.scenario import (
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
from coverage_coach.probes.ingredients import on_one_connection, sends
from coverage_coach.probes.own_names import OwnNames

#: Each side of the windows and limits that servers commonly have.
REPEATS = (2, 2, 3, 3, 6, 12, 22, 25, 110)
#: In seconds: from a timer's tick to a long expiry.
WAITS = (2, 12, 12, 100, 100, 4000)
USUAL_MESSAGES = 40
CROWDS = (3, 12)
#: Between them they suit a switch, a number and a name.
SETTINGS = ("true", "1", "false", "10")
#: How many of the program's own constants each change may draw on.
HINTS = 4
#: A find to build on is the largest of this many.
RIVALS = (1, 1, 2, 8)


_ON_THE_WIRE = (Source.MESSAGE, Source.OPENING, Source.HISTORY, Source.OTHER_CLIENT)


@define(eq=False)
class _Find:
    #: How much of the program it runs.
    size: int
    scenario: Scenario
    #: The changes to its last message that are still to try.
    changes: Iterator[Message] | None = None


class Experiments:
    def __init__(
        self, subject: Subject, ladder: Ladder, corpus: Sequence[Scenario], rng: Random
    ) -> None:
        self._grammar, self._target, self._program = (
            subject.grammar,
            subject.target,
            subject.program,
        )
        self._launch, self._corpus, self._rng = ladder.launch, corpus, rng
        self.own_names = OwnNames(subject.grammar)
        self._option_names = subject.build.option_names
        self._known = list(ladder.openings)
        self._finds: dict[BlockerClass, list[_Find]] = {rung: [] for rung in BlockerClass}
        arms = self._program.arms
        guards = [
            guard
            for guard in self._program.guards
            if any(o.source in _ON_THE_WIRE for arm in guard.arms for o in arms[arm].origins[:1])
        ]
        self._words = sorted({word for guard in guards for word in guard.strings})
        self._numbers = sorted({n for guard in guards for n in guard.numbers if n > 1})

    def keep(self, scenario: Scenario, rung: BlockerClass, execution: Execution) -> None:
        """A find, to make further changes to."""
        if said := sends(scenario):
            self._finds[rung].append(_Find(execution.coverage.bit_count(), scenario))
            if rung is BlockerClass.GRAMMAR:
                self.own_names.listen(said[0].message, said[-1].message, execution.replies)

    def on(self, rung: BlockerClass) -> Iterator[Scenario]:
        """Probes meant for a rung. The odd one turns out to stand on another."""
        if rung is BlockerClass.GRAMMAR:
            return self._messages()
        if rung is BlockerClass.SEED:
            return self._openings()
        if rung is BlockerClass.STATE:
            return filter(self._is_affordable, self._histories())
        series = self._harnesses() if rung is BlockerClass.HARNESS else self._launches()
        return filter(self._is_affordable, series)

    def _is_affordable(self, scenario: Scenario) -> bool:
        """The more messages beyond the usual, the less often it is played."""
        return self._rng.random() * sum(step.times for step in sends(scenario)) < USUAL_MESSAGES

    def _say(self, *messages: Message) -> Scenario:
        return in_baseline_harness(self._launch, messages)

    def _hints(self) -> Hints:
        words, numbers, sample = (
            self._words + self.own_names.prefixes,
            self._numbers,
            self._rng.sample,
        )
        return Hints(
            sample(words, min(HINTS, len(words))), sample(numbers, min(HINTS, len(numbers)))
        )

    def _find(self, *rungs: BlockerClass) -> Scenario:
        pools = [self._finds[rung] for rung in rungs if self._finds[rung]]
        if not pools:
            return self._say(self._grammar.openings()[0])
        return self._pick(self._rng.choice(pools)).scenario

    def _pick(self, finds: Sequence[_Find]) -> _Find:
        """Often one that runs much of the program, since there a change meets more guards."""
        rivals = self._rng.choices(finds, k=self._rng.choice(RIVALS))
        return max(rivals, key=lambda find: find.size)

    def _changes(self, message: Message) -> Iterator[Message]:
        grammar = self._grammar
        return _by_turns(grammar.variants(message, self._hints()), grammar.malformations(message))

    def _around_finds(self, rung: BlockerClass) -> Iterator[Scenario]:
        """Every change to the last message of each find, by turns; and random ones between."""
        rng, grammar, finds = self._rng, self._grammar, self._finds[rung]
        while finds:
            for find in (self._pick(finds), self._pick(finds)):
                *before, last = (step.message for step in sends(find.scenario))
                find.changes = find.changes or self._changes(last)
                if (before or rung is BlockerClass.SEED) and (changed := next(find.changes, None)):
                    yield self._say(*before, changed)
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
        yield from self._around_finds(BlockerClass.GRAMMAR)

    def _openings(self) -> Iterator[Scenario]:
        openings = self._grammar.openings()
        others = [opening for opening in openings if opening not in self._known]
        too_early = (self._say(message) for message in self._grammar.catalogue(openings[0])[:20])
        yield from _by_turns(map(self._say, others), self._catalogues(others), too_early)
        yield self._say()
        yield from self._around_finds(BlockerClass.SEED)

    def _histories(self) -> Iterator[Scenario]:
        return _by_turns(iter(self._corpus), self._random_histories())

    def _random_histories(self) -> Iterator[Scenario]:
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
        return chain(self._plain_harnesses(), self._random_harnesses())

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
        grammar, steps = self._grammar, list[Step]()
        for number in range(1, size + 1):
            opening, *_ = grammar.decode(grammar.encode(grammar.openings()[0], copy=number))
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
        named |= {(Source.OPTION, name): 0 for name in self._option_names}
        for value in SETTINGS:
            for source, name in named:
                if source is Source.OPTION:
                    yield evolve(base, options=(*base.options, Option(name, value)))
                elif source is Source.VARIABLE:
                    yield evolve(base, variables=(*base.variables, (name, value)))


def _by_turns[T](*series: Iterator[T]) -> Iterator[T]:
    return (item for item in chain.from_iterable(zip_longest(*series)) if item is not None)
