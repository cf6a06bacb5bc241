"""Solves a guard's comparison: finds which value of the scenario it sees, and sets that value."""

import itertools
import re
from collections.abc import Iterator, Sequence

from attrs import evolve

from coach_plugins.builders.copies import copied
from coach_plugins.builders.editing import with_launch
from coach_plugins.builders.moves.harness import wait_before_message
from coach_plugins.builders.moves.options import put_option
from coach_plugins.builders.repertoire import MOVES, extras_for
from coach_plugins.builders.site import Lead, Site
from coach_plugins.builders.slopes import extrapolate
from coach_plugins.builders.slots import Slot, slots, twins
from coach_plugins.builders.walk import apply
from coverage_coach import (
    Bench,
    Candidate,
    Candidates,
    Comparison,
    Execution,
    Intervention,
    Repair,
    Scenario,
    Source,
    Wait,
    Watch,
    hookimpl,
)

MAX_COMPARISONS = 6
MAX_GUESSES = 400
ROUNDS = 6
#: Origins whose ingredients are added to a witness that lacks them, the likeliest first.
EQUIPPED_ORIGINS = 3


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
        if not nearer and site.chance(0.7):
            lead = _equipped(site, lead)
        execution = yield Candidate(lead.scenario, entry, watch)
        lead = site.lead(lead.scenario, entry, execution)
        seen = _relevant(site, execution)
        found = list(slots(site, lead))
        found = [*twins(site, lead, found), *found]
        for scenario in _guesses(seen, found):
            yield Candidate(scenario, entry, watch, exploratory=True)
        nearer = yield from extrapolate(site, lead, seen, found, watch)


def _guesses(seen: Sequence[Comparison], found: Sequence[Slot]) -> Iterator[Scenario]:
    """One at a time, and texts are remembered by their hash: each may be a mebibyte long."""
    values = (
        (at, value)
        for comparison in seen
        for at, slot in enumerate(found)
        for value in copied(slot.value, comparison)
    )
    tried = set()
    for at, value in itertools.islice(values, MAX_GUESSES):
        if (key := (at, value if isinstance(value, int) else hash(value))) not in tried:
            tried.add(key)
            if scenario := found[at].put(value):
                yield scenario


def _equipped(site: Site, lead: Lead) -> Lead:
    """With the settings and the wait that the operands come from. What is absent has no slot."""
    for origin in site.origins[:EQUIPPED_ORIGINS]:
        scenario, name = lead.scenario, origin.name
        options, variables = scenario.launch.options, scenario.launch.variables
        if origin.source is Source.OPTION and name and all(o.name != name for o in options):
            scenario = put_option(site, lead, name)
        elif origin.source is Source.VARIABLE and name and name not in dict(variables):
            scenario = with_launch(scenario, variables=tuple(sorted((*variables, (name, "7")))))
        elif origin.source is Source.CLOCK and Wait not in map(type, scenario.steps):
            return apply(site, lead, {wait_before_message: 1}) or lead
        lead = evolve(lead, scenario=scenario)
    return lead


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
