"""Solves for an operand that is computed from a value, by seeing how the one moves the other."""

import itertools
from collections.abc import Generator, Iterator, Sequence

from coach_plugins.builders.site import Lead, Site
from coach_plugins.builders.slots import Slot, as_number, last_bytes, tallies
from coach_plugins.builders.walk import distance
from coverage_coach import Candidate, Comparison, Execution, Watch

MAX_SLOTS_NUDGED = 24
MAX_UNITS = 2
#: A division rounds, so a guess from a slope may need correcting.
MAX_CORRECTIONS = 3
#: How often a slot that a step of one does not show in is moved by its stride as well.
STRIDE_CHANCE = 0.5

#: How far apart the operands were last, for each constant that the line compares with.
Gaps = dict[int | None, int]


def extrapolate(
    site: Site, lead: Lead, seen: Sequence[Comparison], found: Sequence[Slot], watch: Watch
) -> Generator[Candidate, Execution, Lead | None]:
    """Nudge each value. Where that moves an operand, go as far as the guard needs.

    Returns a scenario that came nearer than the lead, if one did.
    """
    numeric = [
        c for c in seen if isinstance(c.left, int) and (not site.guard or c.line == site.guard.line)
    ]
    if not numeric or lead.execution is None:
        return None
    line, striding = numeric[0].line, site.chance(STRIDE_CHANCE)
    before = _gaps(lead.execution, line)
    nearer, least = None, distance(site, lead.execution)

    def play(slot: Slot, number: int) -> Generator[Candidate, Execution, Gaps]:
        nonlocal nearer, least
        if number not in played and (scenario := slot.put(number)):
            execution = yield Candidate(scenario, lead.entry, watch, exploratory=True)
            if (now := distance(site, execution)) < least:
                nearer, least = Lead(scenario, lead.entry), now
            played[number] = _gaps(execution, line)
        return played.get(number, {})

    for slot in _numbers(found[:MAX_SLOTS_NUDGED], lead.execution):
        size = int(slot.value)
        played: dict[int, Gaps] = {}
        for nudge in dict.fromkeys((1, slot.stride if striding else 1)):
            after = yield from play(slot, size + nudge)
            rises = {k: after[k] - gap for k, gap in before.items() if after.get(k, gap) != gap}
            if rises:
                break
        for key, rise in rises.items():
            root, gap = size, before[key]
            for _ in range(MAX_CORRECTIONS):
                root -= gap * nudge // rise
                if not (gap := (yield from play(slot, root)).get(key, 0)):
                    break
            # The last guess covers an operand that is the value with some bits flipped.
            step = max(1, nudge // abs(rise))
            for number in (root + step, root - step, size ^ _flipped(numeric, key)):
                yield from play(slot, number)
    return nearer


def _numbers(found: Sequence[Slot], execution: Execution) -> Iterator[Slot]:
    yield from map(as_number, found)
    for unit in itertools.islice(dict.fromkeys(_separators(execution)), MAX_UNITS):
        yield from tallies(found, unit)
    yield from last_bytes(found)


def _separators(execution: Execution) -> Iterator[bytes]:
    """Punctuation that the watched lines look for, letter by letter or with strchr."""
    for seen in execution.comparisons:
        sought = seen.right
        if isinstance(sought, int):
            sought = bytes([sought]) if seen.width == 1 and sought > 0 else b""
        if seen.constant and len(sought) == 1 and b" " <= sought <= b"~" and not sought.isalnum():
            yield sought


def _flipped(seen: Sequence[Comparison], constant: int | None) -> int:
    last = next((c for c in seen if c.right == constant), seen[0])
    assert isinstance(last.left, int) and isinstance(last.right, int)
    return (last.left ^ last.right) & ((1 << 8 * last.width) - 1)


def _gaps(execution: Execution, line: int) -> Gaps:
    return {
        seen.right if seen.constant else None: seen.left - seen.right
        for seen in execution.comparisons
        if seen.line == line and isinstance(seen.left, int) and isinstance(seen.right, int)
    }
