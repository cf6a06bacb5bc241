"""Joins a scenario that reaches a guard with one that writes what the guard reads."""

from collections.abc import Sequence

from attrs import evolve

from coach_plugins.builders.editing import (
    client_tls,
    connection_names,
    merged_options,
    open_connections,
    over,
    pick_place,
    renamed,
    with_files,
)
from coach_plugins.builders.site import SLOW_STEP, Lead, Site, effort
from coverage_coach import Close, Entry, Open, Scenario, Send, Step


def _joined(site: Site, ours: Sequence[Step], theirs: Sequence[Step]) -> list[Step] | None:
    """Their client stays connected, and goes on to say what one of ours said."""
    kept = [step for step in theirs if type(step) is not Close]
    openings, clients = (
        open_connections(site, kept),
        [s.connection for s in ours if type(s) is Open],
    )
    if not openings or not clients:
        return None
    name, opening = site.rng.choice(list(openings.items()))
    client = site.rng.choice(clients)
    greeted = False
    for step in ours:
        if getattr(step, "connection", None) != client:
            kept.append(step)
        elif type(step) is Send and site.grammar.is_opening(step.message):
            kept += [Send(name, opening)] if greeted else []
            greeted = True
        elif type(step) is Send:
            kept.append(
                evolve(step, connection=name, message=site.grammar.adapt(step.message, opening))
            )
        elif greeted:
            kept.append(evolve(step, connection=name))  # type: ignore[call-arg]
    return kept


def combined(site: Site, lead: Lead, donor: Scenario) -> Scenario:
    scenario, roll = lead.scenario, site.rng.random()
    ours = scenario.steps
    theirs = renamed(donor.steps, connection_names(ours))
    steps: Sequence[Step] | None = None
    if roll < 0.25 and donor.launch != scenario.launch:
        steps = ours or theirs
    elif roll < 0.55:
        steps = _joined(site, ours, theirs)
    elif roll < 0.7:
        steps = _joined(site, theirs, ours)
    if steps is None:
        at = 0 if site.chance(0.5) else pick_place(site, lead)
        staying = site.chance(0.5)
        inserted = [step for step in theirs if not (staying and type(step) is Close)]
        steps = (*ours[:at], *inserted, *ours[at:])
    launch = scenario.launch
    if donor.launch not in (launch, site.baseline):
        launch = evolve(
            with_files(launch, donor.launch.files),
            options=merged_options(site, launch.options, donor.launch.options),
            arguments=max(launch.arguments, donor.launch.arguments, key=len),
            variables=tuple(sorted(dict((*launch.variables, *donor.launch.variables)).items())),
            fault=launch.fault or donor.launch.fault,
        )
    tls = client_tls(site, donor) or client_tls(site, scenario)
    return Scenario(launch, over(tls, steps))


def _donors(site: Site) -> list[Entry]:
    lines = [origin.line for origin in site.origins if origin.line is not None]
    if site.origin and site.origin.line is not None and site.chance(0.8):
        lines = [site.origin.line]
    if not lines:
        return []
    line = site.rng.choice(lines)
    key = line, len(site.bench.corpus), site.rng.randrange(3)
    return site.recent("donors", key, lambda: site.runs_line(line), 16)


def combine_with_writer(site: Site, lead: Lead) -> Scenario:
    donors = _donors(site)
    return (
        combined(site, lead, site.pick(donors).scenario) if donors else combine_with_any(site, lead)
    )


def combine_with_any(site: Site, lead: Lead) -> Scenario:
    """The best of three at random: many stored scenarios only show a launch being refused."""
    rivals = site.rng.choices(site.witnesses if site.chance(0.3) else site.bench.corpus, k=3)
    donor = max(
        rivals,
        key=lambda e: (not e.injects_fault, bool(e.scenario.steps), effort(e.scenario) < SLOW_STEP),
    )
    return lead.scenario if donor.injects_fault else combined(site, lead, donor.scenario)
