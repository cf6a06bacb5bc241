"""Switching on what the adapter can set up: side files, TLS, peers, modules and saved state."""

from attrs import evolve

from coach_plugins.builders.editing import (
    client_tls,
    connection_names,
    merged_options,
    over,
    pick_place,
    renamed,
    with_files,
    with_steps,
)
from coach_plugins.builders.site import Lead, Site
from coverage_coach import (
    Accept,
    Close,
    Open,
    Restart,
    Scenario,
    Send,
    Setup,
    Source,
    Step,
    Tls,
    Wait,
)

#: TLS settings to remember, by the files of their launches. Adapters have far fewer.
MAX_REMEMBERED = 4096
#: Long enough for a server to give up on a peer and dial again.
REDIAL_SECONDS = (6, 31, 31, 100)


def set_up(site: Site, scenario: Scenario, setup: Setup) -> Scenario:
    options = merged_options(site, scenario.launch.options, setup.options)
    if site.chance(0.1):
        options = (*scenario.launch.options, *setup.options)
    launch = with_files(evolve(scenario.launch, options=options), setup.files)
    steps = scenario.steps
    if setup.dials:
        accepted = {step.connection for step in steps if type(step) is Accept}
        if accepted and site.chance(0.7):
            steps = tuple(evolve(s, tls=setup.tls) if type(s) is Accept else s for s in steps)
        else:
            steps = tuple(s for s in steps if getattr(s, "connection", None) not in accepted)
            steps = (*_peer(site, steps, setup.tls, b""), *steps)
    elif setup.tls:
        known: dict[object, Tls] = site.note("client tls", dict)
        if len(known) < MAX_REMEMBERED:
            known.update(dict.fromkeys(setup.files, setup.tls))
        steps = over(setup.tls, steps)
    if setup.framing:
        steps = tuple(evolve(s, framing=setup.framing) if type(s) is Open else s for s in steps)
    return Scenario(launch, steps)


def switch_on(site: Site, lead: Lead, facility: Source) -> Scenario | None:
    if facility not in site.target.facilities:
        return None
    scenario = lead.scenario
    if site.chance(0.25) or not any(type(step) is Open for step in scenario.steps):
        # A witness is minimal, and so gives a new facility little to do.
        traffic = site.grammar.conversation(site.rng, site.hints)
        fresh = renamed(over(client_tls(site, scenario), traffic), connection_names(scenario.steps))
        scenario = Scenario(scenario.launch, (*scenario.steps, *fresh))
    changed = set_up(site, scenario, site.target.setup(facility, site.rng, site.chance(0.15)))
    if facility is Source.SOCKET:
        steps = (
            evolve(s, listener=site.rng.randrange(3)) if type(s) is Open else s
            for s in changed.steps
        )
        return Scenario(changed.launch, tuple(steps))
    return changed


def supply_files(site: Site, lead: Lead) -> Scenario | None:
    return switch_on(site, lead, Source.FILE)


def use_tls(site: Site, lead: Lead) -> Scenario | None:
    return switch_on(site, lead, Source.TLS)


def frame(site: Site, lead: Lead) -> Scenario | None:
    return switch_on(site, lead, Source.FRAMING)


def load_module(site: Site, lead: Lead) -> Scenario | None:
    return switch_on(site, lead, Source.MODULE)


def dial_peer(site: Site, lead: Lead) -> Scenario | None:
    return switch_on(site, lead, Source.PEER)


def add_listener(site: Site, lead: Lead) -> Scenario | None:
    return switch_on(site, lead, Source.SOCKET)


def save_state(site: Site, lead: Lead) -> Scenario | None:
    return switch_on(site, lead, Source.RESTART)


def restart(site: Site, lead: Lead) -> Scenario:
    """Restart with saving switched on, and often play the same clients again afterwards."""
    scenario = lead.scenario
    if Source.RESTART in site.target.facilities:
        plain = site.target.setup(Source.RESTART, site.rng, True)
        if not {*plain.options} <= {*scenario.launch.options}:
            scenario = set_up(site, scenario, plain)
    at = pick_place(site, lead)
    before = scenario.steps[:at]
    again = before[: site.rng.randint(0, len(before))] if site.chance(0.5) else before
    return with_steps(scenario, at, at, Restart(), *again)


def _peer(site: Site, others: tuple[Step, ...], tls: Tls | None, received: bytes) -> list[Step]:
    messages = site.grammar.peer_conversation(site.rng, site.hints, received)
    steps = [Accept("a", tls), *(Send("a", message) for message in messages)]
    return renamed(steps, connection_names(others))


def _accepted(site: Site, lead: Lead) -> tuple[int, Accept] | None:
    found = [(at, step) for at, step in enumerate(lead.scenario.steps) if type(step) is Accept]
    return site.rng.choice(found) if found else None


def answer_as_peer(site: Site, lead: Lead) -> Scenario | None:
    """A new conversation for the peer, in the dialect in which the server greeted it."""
    if not (found := _accepted(site, lead)):
        return None
    at, accept = found
    steps, name = lead.scenario.steps, accept.connection
    messages = site.grammar.peer_conversation(site.rng, site.hints, lead.received(name))
    rest = [step for step in steps[at + 1 :] if getattr(step, "connection", None) != name]
    said: list[Step] = [Send(name, message) for message in messages]
    cut = site.rng.randint(1, len(said))
    later = site.rng.randint(0, len(rest))
    mixed = (*said[:cut], *rest[:later], *said[cut:], *rest[later:])
    return with_steps(lead.scenario, at + 1, len(steps), *mixed)


def redial(site: Site, lead: Lead) -> Scenario | None:
    """The peer drops the server or stays silent, time passes, and it takes the next call."""
    if not (found := _accepted(site, lead)):
        return None
    start, accept = found
    at = max(start + 1, pick_place(site, lead))
    dropped = [Close(accept.connection)] if site.chance(0.7) else []
    again = _peer(site, lead.scenario.steps, accept.tls, lead.received(accept.connection))
    return with_steps(
        lead.scenario, at, at, *dropped, Wait(site.rng.choice(REDIAL_SECONDS)), *again
    )
