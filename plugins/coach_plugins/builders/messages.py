"""Builds changes to what one connection sends: systematic sweeps first, then a random walk."""

from collections.abc import Iterator
from itertools import islice

from attrs import define, evolve

from coach_plugins.builders.editing import (
    open_connections,
    send_at,
    sends,
    with_message,
    with_steps,
)
from coach_plugins.builders.repertoire import MOVES, extras_for
from coach_plugins.builders.site import Site
from coach_plugins.builders.walk import observe, walk
from coverage_coach import (
    Bench,
    Candidate,
    Candidates,
    Entry,
    Hints,
    Intervention,
    Message,
    Repair,
    Scenario,
    Send,
    Source,
    hookimpl,
)

#: Sweeps to remember, finished or not, so that the next attempt goes on where one was cut short.
REMEMBERED_SWEEPS = 4096

_SERVED = (
    Repair.SET_FIELD,
    Repair.MALFORM,
    Repair.CHANGE_OPENING,
    Repair.INSERT_MESSAGES,
    Repair.REPEAT,
)


@hookimpl
def coach_build(intervention: Intervention, bench: Bench) -> Candidates | None:
    return _build(Site(intervention, bench)) if intervention.kind in _SERVED else None


@define
class _Sweep:
    """Enough to go on with one. A suspended generator would keep its whole attempt alive."""

    entry: Entry
    at: int
    hints: Hints
    reads_any_message: bool
    played: int = 0
    finished: bool = False


def _build(site: Site) -> Candidates:
    kind = site.intervention.kind
    lead = yield from observe(site)
    places = sends(lead.scenario)
    if at := next((at for at in reversed(lead.focus) if at in places), places and places[-1]):
        message = send_at(lead.scenario, at).message
        # Messages with the same fields sweep alike, as long as the same code handles them.
        shape = tuple(field.path for field in site.grammar.fields(message))
        key = kind, message.kind, hash(shape) if kind in _SERVED[:2] else 0, site.function
        assert lead.entry
        fresh = _Sweep(lead.entry, at, site.hints, _reads_any_message(site))
        sweep = site.recent("sweeps", key, lambda: fresh, REMEMBERED_SWEEPS)
        if not sweep.finished:
            for scenario in islice(_swept(site, sweep), sweep.played, None):
                sweep.played += 1
                yield Candidate(scenario, sweep.entry, exploratory=True)
            sweep.finished = True
    yield from walk(site, MOVES[kind], extras_for(site), lead)


def _swept(site: Site, sweep: _Sweep) -> Iterator[Scenario]:
    grammar, scenario, at = site.grammar, sweep.entry.scenario, sweep.at
    step = send_at(scenario, at)
    opening = open_connections(site, scenario.steps[: at + 1]).get(step.connection)
    kind = site.intervention.kind
    # The guard reads any message, but so far only an opening has come to it.
    if kind == Repair.SET_FIELD and step.message is opening and sweep.reads_any_message:
        yield from _insertions(site, scenario, at + 1, step.connection, step.message)
    match kind:
        case Repair.SET_FIELD:
            for message in grammar.variants(step.message, sweep.hints):
                yield with_message(site, scenario, at, message)
        case Repair.MALFORM:
            for message in grammar.malformations(step.message):
                yield with_steps(scenario, at, at + 1, evolve(step, message=message))
        case Repair.CHANGE_OPENING if opening:
            first = next(
                i
                for i in reversed(sends(scenario))
                if i <= at and send_at(scenario, i).message is opening
            )
            for message in grammar.openings():
                if message.kind == opening.kind:
                    yield with_message(site, scenario, first, message)
        case Repair.INSERT_MESSAGES if opening:
            place = at + 1 if step.message is opening else at
            yield from _insertions(site, scenario, place, step.connection, opening)


def _reads_any_message(site: Site) -> bool:
    return not site.origins or site.origins[0].source is Source.MESSAGE


def _insertions(
    site: Site, scenario: Scenario, at: int, connection: str, opening: Message
) -> Iterator[Scenario]:
    for message in site.grammar.catalogue(opening):
        yield with_steps(scenario, at, at, Send(connection, message))
