"""Changes to what one connection sends."""

from attrs import evolve

from coach_plugins.builders.editing import (
    open_connections,
    pick_place,
    pick_send,
    send_at,
    sends,
    spliced,
    with_message,
    with_steps,
)
from coach_plugins.builders.site import Lead, Site
from coverage_coach import Message, Scenario, Send

#: Just past the limits that servers commonly set on windows, queues and tables.
REPEATS = (2, 2, 3, 5, 11, 21, 21, 33, 101, 350)
MAX_REPEATS = 1100


def mutate_message(site: Site, lead: Lead) -> Scenario | None:
    if (at := pick_send(site, lead)) is None:
        return None
    message = site.grammar.mutate(send_at(lead.scenario, at).message, site.rng, site.hints)
    return with_message(site, lead.scenario, at, message)


def malform_message(site: Site, lead: Lead) -> Scenario | None:
    if (at := pick_send(site, lead)) is None:
        return None
    step = send_at(lead.scenario, at)
    defects = site.recent(
        "malformations", step.message, lambda: list(site.grammar.malformations(step.message)), 32
    )
    if not defects:
        return None
    return with_steps(lead.scenario, at, at + 1, evolve(step, message=site.rng.choice(defects)))


def change_opening(site: Site, lead: Lead) -> Scenario | None:
    grammar, scenario = site.grammar, lead.scenario
    places = [at for at in sends(scenario) if grammar.is_opening(send_at(scenario, at).message)]
    if not places:
        return None
    at = site.rng.choice(places)
    old, roll = send_at(scenario, at).message, site.rng.random()
    other = site.rng.choice(grammar.openings())
    if roll < 0.45 or other.kind != old.kind:
        new = grammar.mutate(old, site.rng, site.hints)
    elif roll < 0.6:
        new = grammar.adapt(old, other)
    else:
        new = other if roll < 0.75 else grammar.generate_opening(site.rng, site.hints)
    return with_message(site, scenario, at, new)


def _speaker(site: Site, lead: Lead) -> tuple[int, str, Message] | None:
    at = pick_place(site, lead)
    openings = open_connections(site, lead.scenario.steps[:at])
    return (at, *site.rng.choice(list(openings.items()))) if openings else None


def _insert(lead: Lead, at: int, connection: str, messages: list[Message]) -> Scenario:
    return with_steps(lead.scenario, at, at, *(Send(connection, message) for message in messages))


def insert_message(site: Site, lead: Lead) -> Scenario | None:
    if not (speaker := _speaker(site, lead)):
        return None
    at, connection, opening = speaker
    if site.chance(0.25):
        message = site.rng.choice(site.grammar.catalogue(opening))
    else:
        message = site.grammar.generate(site.rng, site.hints, opening)
    changed = _insert(lead, at, connection, [message])
    return (site.chance(0.5) and _share_field(site, changed, at)) or changed


def insert_exchange(site: Site, lead: Lead) -> Scenario | None:
    if not (speaker := _speaker(site, lead)):
        return None
    at, connection, opening = speaker
    return _insert(lead, at, connection, site.grammar.exchange(site.rng, site.hints, opening))


def answer(site: Site, lead: Lead) -> Scenario | None:
    if not (speaker := _speaker(site, lead)):
        return None
    at, connection, opening = speaker
    answers = site.grammar.answers(lead.received(connection), opening)
    return _insert(lead, at, connection, [site.rng.choice(answers[:4])]) if answers else None


def _share_field(site: Site, scenario: Scenario, at: int) -> Scenario | None:
    """Give a field the value that it has in another message: state is found by such keys."""
    grammar, message = site.grammar, send_at(scenario, at).message
    others = [other for other in sends(scenario) if other != at]
    if not others:
        return None
    theirs = dict(
        field[:2] for field in grammar.fields(send_at(scenario, site.rng.choice(others)).message)
    )
    texts = [value for value in theirs.values() if isinstance(value, bytes)]
    ours = [field for field in grammar.fields(message) if not field.computed]
    pairs = [(f.path, theirs[f.path]) for f in ours if theirs.get(f.path, f.value) != f.value]
    pairs += [
        (f.path, site.rng.choice(texts)) for f in ours if texts and isinstance(f.value, bytes)
    ]
    changed = grammar.with_field(message, *site.rng.choice(pairs)) if pairs else None
    return with_message(site, scenario, at, changed) if changed else None


def share_field(site: Site, lead: Lead) -> Scenario | None:
    at = pick_send(site, lead)
    return None if at is None else _share_field(site, lead.scenario, at)


def repeat_message(site: Site, lead: Lead) -> Scenario | None:
    if (at := pick_send(site, lead)) is None:
        return None
    step = send_at(lead.scenario, at)
    if site.grammar.is_opening(step.message):
        return None
    times = site.count(REPEATS, MAX_REPEATS)
    return with_steps(lead.scenario, at, at + 1, evolve(step, times=times))


def repeat_with_new_keys(site: Site, lead: Lead) -> Scenario | None:
    """Copies that differ in one text field, and so fill a table instead of one entry."""
    if (at := pick_send(site, lead)) is None:
        return None
    grammar, step = site.grammar, send_at(lead.scenario, at)
    texts = [field for field in grammar.fields(step.message) if isinstance(field.value, bytes)]
    if not texts or grammar.is_opening(step.message):
        return None
    path, value, *_ = site.rng.choice((texts[0], *texts))
    assert isinstance(value, bytes)
    keys = (b"%d%s" % (number, value) for number in range(site.count(REPEATS[:6])))
    copies = filter(None, (grammar.with_field(step.message, path, key) for key in keys))
    return _insert(lead, at, step.connection, list(copies))


def resend_message(site: Site, lead: Lead) -> Scenario | None:
    """The same message again, or nearly, on any connection that is open then."""
    if (source := pick_send(site, lead)) is None or not (speaker := _speaker(site, lead)):
        return None
    at, connection, opening = speaker
    message = site.grammar.adapt(send_at(lead.scenario, source).message, opening)
    if site.chance(0.6):
        message = site.grammar.mutate(message, site.rng, site.hints)
    return _insert(lead, at, connection, [message])


def drop_step(site: Site, lead: Lead) -> Scenario | None:
    if not lead.scenario.steps:
        return None
    at = site.rng.randrange(len(lead.scenario.steps))
    return with_steps(lead.scenario, at, at + 1)


def move_step(site: Site, lead: Lead) -> Scenario | None:
    steps = lead.scenario.steps
    if len(steps) < 4:
        return None
    source, place = site.rng.randrange(2, len(steps)), site.rng.randrange(2, len(steps))
    rest = spliced(steps, source, source + 1)
    return Scenario(lead.scenario.launch, spliced(rest, place, place, [steps[source]]))
