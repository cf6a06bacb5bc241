"""Ranks the ways in which each arm could be taken."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from coach_plugins.gimple.causes import FACILITIES, FAULT, HARNESS, LAUNCH, WIRE, Cause
from coach_plugins.gimple.facts import Fact
from coach_plugins.gimple.influence import Influence
from coach_plugins.gimple.ir import Edge, Routine, spelling
from coach_plugins.gimple.join import Joined
from coach_plugins.gimple.spans import ANY
from coach_plugins.gimple.zones import Zones
from coverage_coach import Origin, Source

#: The search tries them all, so each further one costs it time.
MOST_ORIGINS = 6
#: A source's further origins come after the first of every other source.
_REPEATED = 0.6
#: Each field that a value passes through may belong to another object than the one read.
_PER_HOP = 0.8
#: A value that may be anything is weaker than a constant that satisfies the arm.
_VAGUE = 0.85
_DOUBTFUL = 0.3
#: For each easier level that would also do.
_PER_EASIER_LEVEL = 0.8


class _Lead(NamedTuple):
    """An origin in the making. Most lose to another."""

    source: Source
    name: str
    line: int | None
    weight: float
    fact: Fact


def explain(
    edge: Edge, influence: Influence, zones: Zones, joined: Joined
) -> tuple[tuple[Origin, ...], bool]:
    """An arm's origins, and whether it can be taken with no more than it takes to get there."""
    branch, here = edge.source.statements[-1], influence.within.get(edge.source)
    if here is None or branch not in influence.operands:
        return (), here is not None
    ways = []
    usual = False
    for side, slot in enumerate(influence.operands[branch]):
        # Once messages can give an operand any value, no other source adds one.
        open_from = FAULT
        for fact in influence.facts[slot]:
            if (other := next(influence.partners(edge, side, fact), None)) is not None:
                needs = influence.needs(edge, fact.cause)
                usual |= _adds_nothing(needs, here) and _adds_nothing(other.cause, here)
                if needs.source:
                    ways.append((needs, fact, other.cause, needs.level > max(open_from, WIRE)))
                    if fact.value == ANY and needs.level < HARNESS:
                        open_from = min(open_from, needs.level)
    levels = sorted({needs.level for needs, *_ in ways if not needs.doubtful})
    best: dict[tuple[Source, str, int | None], _Lead] = {}
    for needs, fact, partner, redundant in ways:
        easier = sum(level < needs.level for level in levels)
        weight = _PER_HOP ** max(fact.hops - 1, 0) * _PER_EASIER_LEVEL**easier
        weight *= _DOUBTFUL if needs.doubtful or partner.doubtful else 1
        weight *= _VAGUE if fact.hops and fact.value[:1] != fact.value[1:] else 1
        weight *= _DOUBTFUL if redundant or partner.level > needs.level else 1
        for lead in _leads(needs, fact, weight, joined):
            key = (lead.source, lead.name, None if lead.name else lead.line)
            if key not in best or lead.weight > best[key].weight:
                best[key] = lead
    option = here if here.name else influence.reached[edge.source]
    if option.source is Source.OPTION and option.name and edge.source.routine in zones.only_config:
        own = _Lead(
            Source.OPTION, option.name, joined.line_of(branch), 1.0, Fact(ANY, option, None)
        )
        best.setdefault((Source.OPTION, option.name, None), own)
    return tuple(map(_origin, _ranked(list(best.values())))), usual


def triggers(routine: Routine, influence: Influence, joined: Joined) -> tuple[Origin, ...]:
    """What it takes for a function that is called through a pointer to be the one called."""
    if (found := influence.triggers.get(routine)) is None:
        return ()
    needs, mention = found
    return tuple(map(_origin, _leads(needs, Fact(ANY, needs, mention), 1, joined)))


def _adds_nothing(needs: Cause, here: Cause) -> bool:
    return not needs.doubtful and (not needs.level or (needs.level > WIRE and needs == here))


def _leads(needs: Cause, fact: Fact, weight: float, joined: Joined) -> Iterator[_Lead]:
    line = joined.line_of(fact.site) if fact.site else None
    if needs.source in (Source.OPTION, Source.FLAG) and not fact.stored:
        line = None  # all that there is to point at is the call that reads the text
    if needs.source is Source.CLOCK:
        weight = max(weight, _PER_HOP) if fact.cause.level <= WIRE else weight

    def lead(source: Source, name: str, share: float) -> _Lead:
        return _Lead(source, name, line, round(weight * share, 3), fact)

    if needs.source in FACILITIES and needs.source:
        yield lead(needs.source, needs.name if needs.source is Source.FILE else "", 1)
        if needs.name:
            yield lead(Source.OPTION, needs.name, _VAGUE)
    elif needs.source:
        yield lead(needs.source, needs.name, 1)
        if needs.within and needs.level == LAUNCH:
            yield lead(needs.within, "", _VAGUE)


def _origin(lead: _Lead) -> Origin:
    source, name, line, weight, fact = lead
    literal = fact.site is not None and any(isinstance(each, int) for each in fact.site.operands)
    exact = literal and fact.hops == 1 and fact.value[:1] == fact.value[1:]
    return Origin(source, name, spelling(fact.through), line, weight, exact)


def _ranked(leads: list[_Lead]) -> list[_Lead]:
    named = {lead.source for lead in leads if lead.name}
    seen: Counter[Source] = Counter()
    scored = []
    for lead in sorted(leads, key=lambda lead: -lead.weight):
        if lead.name or lead.source not in named:
            scored.append((lead.weight * _REPEATED ** seen[lead.source], lead))
            seen[lead.source] += 1
    kept = [lead for _, lead in sorted(scored, key=lambda pair: -pair[0])[:MOST_ORIGINS]]
    return sorted(kept, key=lambda lead: -lead.weight)
