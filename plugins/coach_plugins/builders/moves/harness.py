"""What one connection cannot express: more clients, time, signals, and how sockets behave."""

from attrs import evolve

from coach_plugins.builders.editing import (
    client_tls,
    connection_names,
    open_connections,
    over,
    pick_place,
    pick_send,
    renamed,
    send_at,
    with_steps,
)
from coach_plugins.builders.site import Lead, Site
from coverage_coach import (
    Close,
    ConnectionStep,
    Open,
    Scenario,
    Send,
    Signal,
    Source,
    Stall,
    Step,
    Wait,
)

#: Around the intervals that servers commonly use. A long wait costs a server real work.
WAITS = (1, 2, 6, 6, 11, 16, 31, 31, 61, 61, 91, 301, 1801, 3700, 7300, 90_000)
MAX_HINTED_WAIT = 10_000_000
CROWDS = (2, 2, 3, 3, 4, 6, 11)
#: Enough to fill a stalled socket's buffers several times over.
FLOOD_BYTES = 20_000


def _insert_clients(site: Site, lead: Lead, steps: list[Step]) -> Scenario:
    scenario = lead.scenario
    fresh = renamed(steps, connection_names(scenario.steps))
    if framed := next((s for s in scenario.steps if type(s) is Open and s.framing), None):
        fresh = [evolve(framed, connection=s.connection) if type(s) is Open else s for s in fresh]
    at = 0 if site.chance(0.25) else pick_place(site, lead)
    return with_steps(scenario, at, at, *over(client_tls(site, scenario), fresh))


def add_conversation(site: Site, lead: Lead) -> Scenario:
    return _insert_clients(site, lead, site.grammar.conversation(site.rng, site.hints))


def add_client(site: Site, lead: Lead) -> Scenario:
    opening = site.grammar.generate_opening(site.rng, site.hints)
    messages = (opening, *site.grammar.exchange(site.rng, site.hints, opening))
    steps: list[Step] = [Open("a"), *(Send("a", message) for message in messages)]
    return _insert_clients(site, lead, [*steps, Close("a")] if site.chance(0.5) else steps)


def _one_client(site: Site, lead: Lead) -> list[Step]:
    """One connection's steps, from an opening on."""
    steps = lead.scenario.steps
    starts = [at for at, step in enumerate(steps) if type(step) is Open]
    if not starts:
        return []
    first, *rest = steps[site.rng.choice(starts) :]
    assert isinstance(first, Open)
    own: list[Step] = [first]
    for step in rest:
        if isinstance(step, ConnectionStep) and step.connection == first.connection:
            if type(step) is Open:
                break
            own.append(step)
    return own


def clone_client(site: Site, lead: Lead) -> Scenario | None:
    """The same client again, or several that differ in one text field of the opening."""
    own = _one_client(site, lead)
    if len(own) < 2 or not isinstance(first := own[1], Send):
        return None
    own = own[: site.rng.randint(2, len(own))] if site.chance(0.5) else own
    texts = [f for f in site.grammar.fields(first.message) if isinstance(f.value, bytes)]
    if not texts or site.chance(0.3):
        return _insert_clients(site, lead, own)
    path, value, *_ = site.rng.choice(texts[:3])
    assert isinstance(value, bytes)
    if site.hints.words and site.chance(0.2):
        named = site.grammar.with_field(first.message, path, site.rng.choice(site.hints.words))
        return _insert_clients(site, lead, [own[0], evolve(first, message=named or first.message)])
    crowd = site.count((1, 1, *CROWDS))
    steps: list[Step] = []
    for number in range(crowd):
        opening = site.grammar.with_field(first.message, path, value + b"%d" % number)
        clone = [
            own[0],
            evolve(first, message=opening or first.message),
            *own[2 : 2 if crowd > 6 else None],
        ]
        steps += renamed(clone, connection_names(steps))
    return _insert_clients(site, lead, steps)


def reconnect(site: Site, lead: Lead) -> Scenario | None:
    at = pick_place(site, lead)
    scenario = lead.scenario
    openings = open_connections(site, scenario.steps[:at])
    if not openings:
        return None
    name, opening = site.rng.choice(list(openings.items()))
    away: list[Step] = [Close(name, "reset" if site.chance(0.2) else "drain")]
    if site.chance(0.4):
        away.append(_wait(site, lead))
    if site.chance(0.3):
        opening = site.grammar.mutate(opening, site.rng, site.hints)
    back = Open(name, tls=client_tls(site, scenario)), Send(name, opening)
    return with_steps(scenario, at, at, *away, *back)


def _wait(site: Site, lead: Lead) -> Wait:
    """Often just longer than an interval that the scenario or the guard mentions."""
    intervals = list(site.hints.numbers)
    if (at := pick_send(site, lead)) is not None and site.chance(0.5):
        fields = site.grammar.fields(send_at(lead.scenario, at).message)
        intervals = [f.value for f in fields if isinstance(f.value, int) and not f.computed]
    intervals = [each for each in intervals if 1 < each <= MAX_HINTED_WAIT]
    if intervals and site.chance(0.4):
        interval = site.rng.choice(intervals)
        return Wait(site.rng.choice((interval + 1, interval + 2, interval * 2)))
    return Wait(site.rng.choice(WAITS))


def wait(site: Site, lead: Lead) -> Scenario:
    at = len(lead.scenario.steps) if site.chance(0.2) else pick_place(site, lead)
    changed = with_steps(lead.scenario, at, at, _wait(site, lead))
    return outlasting(site, changed) if site.chance(0.3) else changed


def wait_before_message(site: Site, lead: Lead) -> Scenario | None:
    """The connection lives on, and the message comes late; often for the second time."""
    if (at := pick_send(site, lead)) is None:
        return None
    step = send_at(lead.scenario, at)
    pause = Wait(site.rng.choice(WAITS[-3:])) if site.chance(0.4) else _wait(site, lead)
    if site.grammar.is_opening(step.message):
        first = max(0, at - 1)
        return with_steps(lead.scenario, first, first, pause)
    before = [step] if site.chance(0.6) else []
    after = [step] if site.chance(0.2) else []
    return outlasting(site, with_steps(lead.scenario, at, at + 1, *before, pause, step, *after))


def outlasting(site: Site, scenario: Scenario) -> Scenario:
    """With openings that keep the server from dropping a client during any wait."""
    grammar, silence = site.grammar, sum(s.seconds for s in scenario.steps if type(s) is Wait)
    steps = (
        evolve(step, message=grammar.patient(step.message, silence))
        if type(step) is Send and grammar.is_opening(step.message)
        else step
        for step in scenario.steps
    )
    return Scenario(scenario.launch, tuple(steps))


def pick_signal(site: Site) -> Signal:
    """Mostly one that the guard seems to depend on, or else the first that the adapter lists."""
    named = [
        o.name for o in (site.origin, *site.origins) if o and o.source is Source.SIGNAL and o.name
    ]
    known = site.target.signals or ("SIGTERM",)
    if named and site.chance(0.7):
        return Signal(named[0])
    return Signal(known[0] if site.chance(0.6) else site.rng.choice(known))


def signal(site: Site, lead: Lead) -> Scenario:
    at = pick_place(site, lead)
    return with_steps(lead.scenario, at, at, pick_signal(site))


def stall(site: Site, lead: Lead) -> Scenario | None:
    """One client stops reading; a later message grows, so that its buffers may fill."""
    scenario = lead.scenario
    if (at := pick_send(site, lead)) is None:
        return None
    openings = open_connections(site, scenario.steps[:at])
    if not openings:
        return None
    name, step = site.rng.choice(list(openings)), send_at(scenario, at)
    texts = [field for field in site.grammar.fields(step.message) if isinstance(field.value, bytes)]
    grown = (
        site.grammar.with_field(step.message, texts[-1].path, b"x" * FLOOD_BYTES) if texts else None
    )
    flood = evolve(step, message=grown or step.message, times=site.rng.choice((2, 5, 25)))
    after = [Stall(name, stalled=False)] if site.chance(0.5) else []
    return with_steps(scenario, at, at + 1, Stall(name), flood, *after)


def split(site: Site, lead: Lead) -> Scenario | None:
    if (at := pick_send(site, lead)) is None:
        return None
    step = send_at(lead.scenario, at)
    size = len(site.grammar.encode(step.message))
    if size < 2:
        return None
    cut = site.rng.choice((1, min(2, size - 1), size - 1, site.rng.randrange(1, size)))
    return with_steps(lead.scenario, at, at + 1, evolve(step, split_at=cut))


def hang_up(site: Site, lead: Lead) -> Scenario | None:
    names = connection_names(lead.scenario.steps)
    if not names:
        return None
    at = pick_place(site, lead)
    how = Close(site.rng.choice(names), "reset" if site.chance(0.6) else "drain")
    return with_steps(lead.scenario, at, at, how)


def stay_connected(site: Site, lead: Lead) -> Scenario:
    return Scenario(
        lead.scenario.launch, tuple(s for s in lead.scenario.steps if type(s) is not Close)
    )


def connect_silently(site: Site, lead: Lead) -> Scenario:
    """A client that sends nothing, or that ignores the listener's TLS."""
    changed = _insert_clients(site, lead, [Open("a")])
    return Scenario(changed.launch, over(None, changed.steps)) if site.chance(0.2) else changed


def other_listener(site: Site, lead: Lead) -> Scenario | None:
    opens = [(at, step) for at, step in enumerate(lead.scenario.steps) if type(step) is Open]
    listeners = lead.execution.listeners if lead.execution else 0
    if not opens or listeners < 2:
        return None
    at, step = site.rng.choice(opens)
    return with_steps(
        lead.scenario, at, at + 1, evolve(step, listener=site.rng.randrange(listeners))
    )
