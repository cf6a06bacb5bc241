"""Every value in a scenario that a guard might end up comparing, and how to change it."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

from attrs import evolve

from coach_plugins.builders.editing import (
    spliced,
    with_files,
    with_launch,
    with_message,
    with_steps,
)
from coach_plugins.builders.moves.harness import MAX_HINTED_WAIT, outlasting
from coach_plugins.builders.moves.messages import MAX_REPEATS
from coach_plugins.builders.site import Lead, Site
from coverage_coach import File, Option, Scenario, Send, Wait

_NUMBER = re.compile(r"-?[0-9]{1,18}")
#: Longer texts make executions slow, and 16-bit lengths end just below this.
MAX_LENGTH = 70_000
#: Servers divide by minutes, hours and block sizes, and then no step of one shows.
STRIDE, WAIT_STRIDE = 256, 7200
MAX_TWINS = 4


class Slot(NamedTuple):
    value: int | bytes
    #: The scenario with another value of the same type here, or None if that cannot be.
    put: Callable[..., Scenario | None]
    #: A change to its number or its length that is large enough to survive a division.
    stride: int = STRIDE


def slots(site: Site, lead: Lead) -> Iterator[Slot]:
    """Those of the steps during which the guard ran come first."""
    steps = lead.scenario.steps
    for at in sorted(range(len(steps)), key=lambda at: (at not in lead.focus, -at)):
        yield from _in_step(site, lead.scenario, at)
    yield from _in_launch(site, lead.scenario)


def twins(site: Site, lead: Lead, found: Sequence[Slot]) -> Iterator[Slot]:
    """Values that are equal, changed together: an earlier guard may want them to stay so."""
    places: defaultdict[int | bytes, list[int]] = defaultdict(list)
    for at, slot in enumerate(found):
        if slot.value not in (b"", 0, 1):
            places[slot.value].append(at)

    def put_all(equal: Sequence[int], value: int | bytes) -> Scenario | None:
        current = found
        for at in equal:
            if len(current) != len(found) or (scenario := current[at].put(value)) is None:
                return None
            current = list(slots(site, evolve(lead, scenario=scenario)))
        return scenario

    for value, equal in places.items():
        if 1 < len(equal) <= MAX_TWINS:
            yield Slot(value, partial(put_all, equal))


def last_bytes(found: Iterable[Slot]) -> Iterator[Slot]:
    """A text's length gets a sum near its goal, and its last byte does the rest."""

    def put(slot: Slot, text: bytes, byte: int) -> Scenario | None:
        return slot.put(text[:-1] + bytes([byte])) if 0 <= byte <= 0xFF else None

    for slot in found:
        if isinstance(slot.value, bytes) and slot.value:
            yield Slot(slot.value[-1], partial(put, slot, slot.value), stride=1)


def tallies(found: Iterable[Slot], unit: bytes) -> Iterator[Slot]:
    """How often `unit` occurs in each text, as when a server counts separators."""

    def put(slot: Slot, text: bytes, count: int) -> Scenario | None:
        if not 0 <= count <= MAX_LENGTH // (len(unit) + 1):
            return None
        parts = text.split(unit)[: count + 1]
        return slot.put(unit.join([*parts, *[b"a"] * (count + 1 - len(parts))]))

    for slot in found:
        if isinstance(slot.value, bytes) and slot.value:
            yield Slot(slot.value.count(unit), partial(put, slot, slot.value), stride=1)


def resized(value: bytes, size: int) -> bytes:
    """Padded with letters that differ, so that a later comparison shows which of them it reads."""
    padding = b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
    return (value + padding * (size // len(padding) + 1))[:size]


def as_number(slot: Slot) -> Slot:
    """A text stands for its length."""
    text = slot.value
    if isinstance(text, int):
        return slot
    return Slot(len(text), lambda n: slot.put(resized(text, n)) if 0 <= n <= MAX_LENGTH else None)


def _in_step(site: Site, scenario: Scenario, at: int) -> Iterator[Slot]:
    step = scenario.steps[at]

    def put_field(path: str, value: int | bytes) -> Scenario | None:
        assert isinstance(step, Send)
        message = site.grammar.with_field(step.message, path, value)
        return with_message(site, scenario, at, message) if message else None

    def put_count(name: str, most: int, value: int) -> Scenario | None:
        if not 0 < value <= most:
            return None
        changed = with_steps(scenario, at, at + 1, evolve(step, **{name: value}))
        # A small nudge must change nothing else.
        return (
            outlasting(site, changed)
            if type(step) is Wait and value > step.seconds + 1
            else changed
        )

    if type(step) is Send:
        for field in sorted(site.grammar.fields(step.message), key=lambda field: field.computed):
            yield Slot(field.value, partial(put_field, field.path))
        if not site.grammar.is_opening(step.message):
            yield Slot(step.times, partial(put_count, "times", 20 * MAX_REPEATS), STRIDE // 4)
    elif type(step) is Wait:
        yield Slot(step.seconds, partial(put_count, "seconds", MAX_HINTED_WAIT), WAIT_STRIDE)


def _in_text(text: str, put: Callable[[str], Scenario]) -> Iterator[Slot]:
    def put_bytes(value: bytes) -> Scenario | None:
        return None if b"\0" in value or b"\n" in value else put(value.decode(errors="ignore"))

    def put_number(found: re.Match[str], value: int) -> Scenario:
        return put(f"{text[: found.start()]}{value}{text[found.end() :]}")

    for found in _NUMBER.finditer(text):
        yield Slot(int(found[0]), partial(put_number, found))
    yield Slot(text.encode(), put_bytes)


def _in_launch(site: Site, scenario: Scenario) -> Iterator[Slot]:
    launch = scenario.launch

    def put_part(part: str, at: int, make: Callable[[str], object], text: str) -> Scenario:
        return with_launch(
            scenario, **{part: spliced(getattr(launch, part), at, at + 1, [make(text)])}
        )

    def put_file(file: File, data: bytes) -> Scenario:
        return Scenario(with_files(launch, [evolve(file, data=data)]), scenario.steps)

    for at, (name, value) in enumerate(launch.variables):
        pair = partial(lambda name, text: (name, text), name)
        yield from _in_text(value, partial(put_part, "variables", at, pair))
    for at, option in reversed(list(enumerate(launch.options))):
        if option not in site.baseline.options or (site.origin and site.origin.name == option.name):
            yield from _in_text(
                option.value, partial(put_part, "options", at, partial(Option, option.name))
            )
    for at, argument in enumerate(launch.arguments):
        if argument not in site.baseline.arguments:
            yield from _in_text(argument, partial(put_part, "arguments", at, str))
    for file in launch.files:
        if not file.data.startswith(b"-----"):
            yield Slot(file.data, partial(put_file, file))
