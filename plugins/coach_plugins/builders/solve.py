"""Solves a guard's comparison: finds which value of the scenario it sees, and sets that value."""

import itertools
import re
from collections.abc import Generator, Iterator, Sequence
from functools import partial

from attrs import evolve

from coach_plugins.builders.repertoire import MOVES, extras_for
from coach_plugins.builders.site import Lead, Site
from coach_plugins.builders.slots import Slot, slots
from coach_plugins.builders.walk import apply, distance
from coverage_coach import (
    Bench,
    Candidate,
    Candidates,
    Comparison,
    Execution,
    Intervention,
    Repair,
    Scenario,
    Watch,
    hookimpl,
)

#: Longer texts make executions slow, and 16-bit lengths end just below this.
MAX_LENGTH = 70_000
#: Places to try when an operand's bytes occur several times in one value.
MAX_PLACES = 12
MAX_COMPARISONS = 6
MAX_SLOTS_NUDGED = 24
ROUNDS = 6


@hookimpl
def coach_build(intervention: Intervention, bench: Bench) -> Candidates | None:
    return _solve(Site(intervention, bench)) if intervention.kind == Repair.SOLVE else None


def _solve(site: Site) -> Candidates:
    everywhere = site.note("guard lines", lambda: frozenset(g.line for g in site.program.guards))
    watch = Watch(lines=_lines_to_watch(site) if site.guard else everywhere)
    nearer: Lead | None = None
    for turn in range(ROUNDS):
        witness = site.witness()
        lead = nearer or Lead(witness.scenario, witness)
        entry = lead.entry
        # A minimal witness may lack the very field or option that the guard reads.
        for _ in range(0 if nearer else min(turn, 3)):
            lead = (
                apply(site, lead, MOVES[Repair.COMBINE] if turn % 2 else extras_for(site)) or lead
            )
        execution = yield Candidate(lead.scenario, entry, watch)
        lead = site.lead(lead.scenario, entry, execution)
        seen = _relevant(site, execution)
        found = list(slots(site, lead))
        guesses = (
            slot.put(value)
            for comparison in seen
            for slot in found
            for value in _copied(slot.value, comparison)
        )
        for scenario in dict.fromkeys(filter(None, itertools.islice(guesses, 400))):
            yield Candidate(scenario, entry, watch, exploratory=True)
        nearer = yield from _extrapolate(site, lead, seen, found, watch)


def _lines_to_watch(site: Site) -> frozenset[int]:
    """The guard's line, the guards of a call whose result it tests, and those of its writes."""
    assert site.guard is not None and site.function is not None
    program, line = site.program, site.guard.line
    callees = program.blocks[site.guard.block].calls
    for block in program.blocks[max(0, site.guard.block - 2) : site.guard.block]:
        if block.function == site.function:
            callees += block.calls
    inner = (guard.line for callee in callees for guard in site.index.guards_of.get(callee, ()))
    # The call of strcmp or the like is often on the line before its test.
    earlier = (guard.line for guard in site.guards_at_writes)
    return frozenset((line, max(0, line - 1), *inner, *earlier))


def _relevant(site: Site, execution: Execution) -> list[Comparison]:
    """The latest distinct comparisons, those of the guard itself first."""
    guard = site.guard
    distinct = list({(c.line, c.left, c.right): c for c in execution.comparisons}.values())
    if guard is None:
        return site.rng.sample(distinct, min(MAX_COMPARISONS, len(distinct)))
    site.rng.shuffle(distinct)

    # A switch compares with all its cases, and the arm's label says which of them is wanted.
    arm = site.program.arms[site.bench.deficit.arm or 0]
    cases = {int(number) for number in re.findall(r"-?\d+", arm.label)}

    def nearness(seen: Comparison) -> tuple[bool, ...]:
        own = seen.right in guard.numbers or seen.right in guard.strings
        return seen.line == guard.line, seen.right in cases, isinstance(seen.left, bytes), own

    return sorted(distinct, key=nearness, reverse=True)[:MAX_COMPARISONS]


def _copied(value: int | bytes, seen: Comparison) -> Iterator[int | bytes]:
    """New values for a slot, supposing that one operand is a plain copy of it or of a part."""
    pairs = [(seen.left, seen.right)] + ([] if seen.constant else [(seen.right, seen.left)])
    for have, want in pairs:
        if isinstance(have, bytes) and isinstance(want, bytes):
            if isinstance(value, bytes):
                yield from _with_text(value, have, want)
        elif isinstance(have, int) and isinstance(want, int):
            if isinstance(value, bytes):
                yield from _with_number(value, have, want, seen.width)
            else:
                mask = (1 << 8 * seen.width) - 1
                if value in (have, have & mask):
                    yield from (want & mask, (want + 1) & mask, want - 1)


def _with_text(value: bytes, have: bytes, want: bytes) -> Iterator[bytes]:
    if have == want:
        yield from (value.replace(have, have[:-1] + b"~", 1),) if have and have in value else ()
    elif have and have in value:
        yield value.replace(have, want, 1)
        yield value.replace(have, have + want, 1)
    elif have.startswith(value) or not have:
        yield want
        yield value + want


def _with_number(value: bytes, have: int, want: int, width: int) -> Iterator[bytes]:
    if len(value) == have:
        yield from (
            _resized(value, size) for size in (want, want + 1, want - 1) if 0 <= size <= MAX_LENGTH
        )
    for size in (size for size in (1, 2, 4, 8) if size <= width):
        span = 1 << 8 * size
        if not all(-span // 2 <= number < span for number in (have, want)):
            continue
        for order in ("big", "little") if size > 1 else ("big",):
            old = (have % span).to_bytes(size, order)
            places = (at for at in range(len(value) + 1) if (value[at : at + size] or b"\0") == old)
            for at in itertools.islice(places, MAX_PLACES):
                for number in (want, want + 1) if have == want or size > 1 else (want,):
                    yield value[:at] + (number % span).to_bytes(size, order) + value[at + size :]


def _resized(value: bytes, size: int) -> bytes:
    """Padded with letters that differ, so that a later comparison shows which of them it reads."""
    padding = b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
    return (value + padding * (size // len(padding) + 1))[:size]


def _extrapolate(
    site: Site, lead: Lead, seen: Sequence[Comparison], found: Sequence[Slot], watch: Watch
) -> Generator[Candidate, Execution, Lead | None]:
    """Nudge each value by one. Where that moves an operand, go as far as the guard needs.

    Returns a scenario that came nearer than the lead, if one did.
    """
    numeric = [
        c for c in seen if isinstance(c.left, int) and (not site.guard or c.line == site.guard.line)
    ]
    if not numeric or lead.execution is None:
        return None
    nearer, least = None, distance(site, lead.execution)
    line = numeric[0].line
    before = _gaps(lead.execution, line)
    for slot in _with_last_bytes(found[:MAX_SLOTS_NUDGED]):
        size = slot.value if isinstance(slot.value, int) else len(slot.value)

        def put(number: int, slot: Slot = slot) -> Scenario | None:
            if isinstance(slot.value, int):
                return slot.put(number)
            return slot.put(_resized(slot.value, number)) if 0 <= number <= MAX_LENGTH else None

        if (nudged := put(size + 1)) is None:
            continue
        candidate = Candidate(nudged, lead.entry, watch, exploratory=True)
        after = _gaps((yield candidate), line)
        for key, gap in before.items():
            if slope := after.get(key, gap) - gap:
                root = size - gap // slope
                # The last guess covers an operand that is the value with some bits flipped.
                for number in dict.fromkeys(
                    (root, root + 1, root - 1, size ^ _flipped(numeric, key))
                ):
                    if (scenario := put(number)) is not None:
                        execution = yield evolve(candidate, scenario=scenario)
                        if (now := distance(site, execution)) < least:
                            nearer, least = Lead(scenario, lead.entry), now
    return nearer


def _with_last_bytes(found: Sequence[Slot]) -> Iterator[Slot]:
    """A text's length gets a sum near its goal, and its last byte does the rest."""

    def put_last(slot: Slot, text: bytes, byte: int) -> Scenario | None:
        return slot.put(text[:-1] + bytes([byte])) if 0 <= byte <= 0xFF else None

    yield from found
    for slot in found:
        if isinstance(slot.value, bytes) and slot.value:
            yield Slot(slot.value[-1], partial(put_last, slot, slot.value))


def _flipped(seen: Sequence[Comparison], constant: int | None) -> int:
    last = next((c for c in seen if c.right == constant), seen[0])
    assert isinstance(last.left, int) and isinstance(last.right, int)
    return (last.left ^ last.right) & ((1 << 8 * last.width) - 1)


def _gaps(execution: Execution, line: int) -> dict[int | None, int]:
    """How far apart the operands were last, for each constant that the line compares with."""
    return {
        seen.right if seen.constant else None: seen.left - seen.right
        for seen in execution.comparisons
        if seen.line == line and isinstance(seen.left, int) and isinstance(seen.right, int)
    }
