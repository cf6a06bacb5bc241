"""Builds changes to what one connection sends: systematic sweeps first, then a random walk."""

from collections.abc import Iterator

from attrs import evolve

from coach_plugins.builders.editing import (
    open_connections,
    send_at,
    sends,
    with_message,
    with_steps,
)
from coach_plugins.builders.repertoire import MOVES, extras_for
from coach_plugins.builders.site import Lead, Site
from coach_plugins.builders.walk import observe, walk
from coverage_coach import (
    Bench,
    Candidate,
    Candidates,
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


def _build(site: Site) -> Candidates:
    kind = site.intervention.kind
    lead = yield from observe(site)
    places = sends(lead.scenario)
    if at := next((at for at in reversed(lead.focus) if at in places), places and places[-1]):
        message = send_at(lead.scenario, at).message
        # Messages with the same fields sweep alike, as long as the same code handles them.
        shape = tuple(field.path for field in site.grammar.fields(message))
        key = kind, message.kind, shape if kind in _SERVED[:2] else (), site.function
        candidates = (
            Candidate(scenario, lead.entry, exploratory=True) for scenario in _sweep(site, lead, at)
        )
        # Not `yield from`, which would close the sweep along with this attempt.
        for candidate in site.recent("sweeps", key, lambda: candidates, REMEMBERED_SWEEPS):  # noqa: UP028
            yield candidate
    yield from walk(site, MOVES[kind], extras_for(site), lead)


def _sweep(site: Site, lead: Lead, at: int) -> Iterator[Scenario]:
    grammar, scenario = site.grammar, lead.scenario
    step = send_at(scenario, at)
    opening = open_connections(site, scenario.steps[: at + 1]).get(step.connection)
    kind = site.intervention.kind
    # The guard reads any message, but so far only an opening has come to it.
    if kind == Repair.SET_FIELD and step.message is opening and _reads_any_message(site):
        yield from _insertions(site, scenario, at + 1, step.connection, step.message)
    match kind:
        case Repair.SET_FIELD:
            for message in grammar.variants(step.message, site.hints):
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
