"""The place that one attempt works on, and what is known about it."""

from collections import OrderedDict
from collections.abc import Callable, Hashable, Sequence
from functools import cached_property

from attrs import frozen

from coverage_coach import (
    Bench,
    Coverage,
    Entry,
    Execution,
    Guard,
    Hints,
    Intervention,
    Origin,
    Program,
    Restart,
    Scenario,
    Send,
    Source,
    Watch,
    coverage_of,
)

#: Constants from elsewhere in the program, mixed in beside the guard's own.
STRAY_HINTS = 4
#: Witnesses are drawn as the simplest of this many, so that most of them are short.
TOURNAMENT = 3
#: A TLS handshake or a restart takes as long as this many plain steps.
SLOW_STEP = 25
#: Longer scenarios are slow to play and to minimise, and seldom needed.
MAX_STEPS = 48
#: Of a client or a message, where each copy takes steps of its own.
MAX_COPIES = 130
LINES_BEFORE_WRITE = 2

_LAUNCH_SOURCES = (Source.OPTION, Source.FLAG, Source.VARIABLE)


@frozen(eq=False)
class Lead:
    """A scenario to build on."""

    scenario: Scenario
    #: The stored scenario that it descends from.
    entry: Entry | None = None
    execution: Execution | None = None
    #: The steps during which the guard ran, if that is known.
    focus: Sequence[int] = ()

    def received(self, connection: str) -> bytes:
        replies = self.execution.replies if self.execution else ()
        return b"".join(reply.data for reply in replies if reply.connection == connection)


def effort(scenario: Scenario) -> float:
    """Roughly how long it takes to play, in steps."""
    total: float = len(scenario.steps) + len(scenario.launch.options)
    for step in scenario.steps:
        if type(step) is Send:
            total += step.times / 4
        elif type(step) is Restart or getattr(step, "tls", None):
            total += SLOW_STEP
    return total


@frozen
class _Index:
    guards_of: dict[int, list[Guard]]
    lines_of: dict[int, list[int]]
    #: Strings and numbers that guards compare, other than those that select a launch setting.
    words: list[bytes]
    numbers: list[int]


def _index(program: Program) -> _Index:
    index = _Index({}, {}, [], [])
    for number, line in enumerate(program.lines):
        index.lines_of.setdefault(line.function, []).append(number)
    for guard in program.guards:
        # A hash table's insides tell nothing, but for the key that is looked up.
        if guard.strings or not guard.boilerplate:
            index.guards_of.setdefault(program.blocks[guard.block].function, []).append(guard)
            first = [o.source for arm in guard.arms for o in program.arms[arm].origins[:1]]
            if not any(source in _LAUNCH_SOURCES for source in first):
                index.words.extend(guard.strings)
                index.numbers.extend(guard.numbers)
    return _Index(index.guards_of, index.lines_of, sorted({*index.words}), sorted({*index.numbers}))


class Site:
    def __init__(self, intervention: Intervention, bench: Bench) -> None:
        self.bench, self.intervention, self.rng = bench, intervention, bench.rng
        subject = bench.subject
        self.grammar, self.target, self.program = subject.grammar, subject.target, subject.program
        self.baseline = bench.ladder.launch
        self.origin = intervention.origin
        arm = bench.deficit.arm if intervention.aimed else None
        self.guard = None if arm is None else self.program.guards[self.program.arms[arm].guard]
        self.origins: Sequence[Origin] = () if arm is None else self.program.arms[arm].origins
        self.doorstep = bench.doorstep if intervention.aimed else 0
        self.index = self.note("index", lambda: _index(self.program))
        self.function = (
            None if self.guard is None else self.program.blocks[self.guard.block].function
        )

    def note[T](self, name: str, make: Callable[[], T]) -> T:
        """Made once in each worker."""
        if name not in self.bench.notes:
            self.bench.notes[name] = make()
        note: T = self.bench.notes[name]
        return note

    def recent[T](self, name: str, key: Hashable, make: Callable[[], T], most: int) -> T:
        """Like `note`, for the `most` keys that were asked for last."""
        memory: OrderedDict[Hashable, T] = self.note(name, OrderedDict)
        if key in memory:
            memory.move_to_end(key)
        else:
            memory[key] = make()
            if len(memory) > most:
                memory.popitem(last=False)
        return memory[key]

    def chance(self, probability: float) -> bool:
        return self.rng.random() < probability

    def count(self, usual: Sequence[int], most: int = MAX_COPIES) -> int:
        """How many of something: often at or just past a number that is compared nearby."""
        hinted = [number for number in self.hints.numbers if 1 < number < most]
        if hinted and self.chance(0.4):
            return self.rng.choice(hinted) + self.rng.choice((-1, 0, 1))
        return self.rng.choice(usual)

    @cached_property
    def max_steps(self) -> int:
        """A guard that counts gets room for that many clients."""
        counted = (n for n in (self.guard.numbers if self.guard else ()) if n < MAX_COPIES)
        return MAX_STEPS + 2 * max((0, *counted))

    @cached_property
    def guards_at_writes(self) -> list[Guard]:
        """Those that decide, just before, what is written where the guard's operands come from."""
        lines, found = self.program.lines, []
        for written in {origin.line: 0 for origin in self.origins[:3] if origin.line is not None}:
            found += [
                guard
                for guard in self.index.guards_of.get(lines[written].function, ())
                if 0 <= lines[written].number - lines[guard.line].number <= LINES_BEFORE_WRITE
            ]
        return found

    @cached_property
    def hints(self) -> Hints:
        """The guard's own constants count most, then those near it, then any."""
        rng, index = self.rng, self.index
        words = rng.sample(index.words, min(STRAY_HINTS, len(index.words)))
        numbers = rng.sample(index.numbers, min(STRAY_HINTS, len(index.numbers)))
        if self.guard and self.function is not None:
            near = index.guards_of.get(self.function, [])
            drawn = rng.sample(near, min(STRAY_HINTS, len(near)))
            for guard in (*[self.guard] * 3, *self.guards_at_writes, *drawn):
                words += guard.strings
                numbers += guard.numbers
            words += {word: 0 for guard in near for word in guard.strings if len(near) < 60}
        return Hints(words, numbers)

    @cached_property
    def watch(self) -> Watch | None:
        """The guard and those just before it: tests of pointers report no operands."""
        if self.guard is None or self.function is None:
            return None
        line = self.guard.line
        before = [g.line for g in self.index.guards_of.get(self.function, ()) if g.line < line]
        return Watch(lines=frozenset((line, *sorted(before)[-3:])))

    @cached_property
    def witnesses(self) -> Sequence[Entry]:
        """Stored scenarios that get as far as the guard, oldest first."""
        return self.bench.witnesses(self.doorstep) or self.bench.witnesses(-1)

    def runs_line(self, line: int | None) -> list[Entry]:
        if line is None:
            return []
        return self.bench.witnesses(self._one_way_through(line))

    def _one_way_through(self, line: int) -> Coverage:
        """A line may compute what it writes, so a rare path through it is as good as the usual."""
        arms = (arm for g in self.guards_at_writes if g.line == line for arm in g.arms)
        ways = [1 << self.program.arms[arm].probe for arm in arms]
        ways = [way for way in ways if way & self.bench.covered]
        return self.rng.choice(ways) if ways else coverage_of(self.program.lines[line].probes)

    @cached_property
    def _prepared(self) -> Sequence[Entry]:
        """Witnesses that also run the write on which the guard seems to depend."""
        origins = [o for o in (self.origin, *self.origins) if o and o.line is not None]
        if not origins:
            return ()
        line = self.rng.choice(origins[:3]).line
        assert line is not None
        probes = self._one_way_through(line)
        return [entry for entry in self.witnesses if entry.coverage & probes]

    def pick(self, entries: Sequence[Entry]) -> Entry:
        """Often the oldest, which was minimised for reaching just this; otherwise any."""
        roll = self.rng.random()
        if roll < 0.2:
            return entries[0]
        rivals = self.rng.choices(entries, k=TOURNAMENT if roll < 0.7 else 1)
        return min(rivals, key=lambda entry: effort(entry.scenario))

    def witness(self) -> Entry:
        return self.pick(self._prepared if self.chance(0.4) and self._prepared else self.witnesses)

    def lead(self, scenario: Scenario, entry: Entry | None, execution: Execution) -> Lead:
        seen = execution.comparisons
        at_guard = [c for c in seen if self.guard and c.line == self.guard.line] or seen
        return Lead(scenario, entry, execution, tuple({c.step: 0 for c in at_guard}))
