"""Reading and changing the parts of a scenario."""

from collections.abc import Iterable, Sequence
from typing import Any

from attrs import evolve

from coach_plugins.builders.site import Lead, Site
from coverage_coach import (
    Accept,
    Close,
    ConnectionStep,
    File,
    Launch,
    Message,
    Open,
    Option,
    Restart,
    Scenario,
    Send,
    Step,
    Tls,
)


def spliced[T](items: Sequence[T], start: int, end: int, new: Iterable[T] = ()) -> tuple[T, ...]:
    return (*items[:start], *new, *items[end:])


def with_steps(scenario: Scenario, start: int, end: int, *new: Step) -> Scenario:
    return Scenario(scenario.launch, spliced(scenario.steps, start, end, new))


def with_launch(scenario: Scenario, **changes: Any) -> Scenario:
    return Scenario(evolve(scenario.launch, **changes), scenario.steps)


def with_files(launch: Launch, files: Iterable[File]) -> Launch:
    """A file replaces a file or folder of the same name."""
    new = {file.name: file for file in files}
    kept = (file for file in launch.files if file.name.partition("/")[0] not in new)
    return evolve(launch, files=tuple(({file.name: file for file in kept} | new).values()))


def added_options(site: Site, launch: Launch) -> list[int]:
    return [at for at, option in enumerate(launch.options) if option not in site.baseline.options]


def merged_options(
    site: Site, ours: Sequence[Option], theirs: Sequence[Option]
) -> tuple[Option, ...]:
    """Theirs join ours, and take the place of those of ours that have the same names."""
    fixed = site.baseline.options
    first_fixed = next((at for at, option in enumerate(theirs) if option in fixed), 0)
    front = [option for option in theirs[:first_fixed] if option not in ours]
    rest = [option for option in theirs[first_fixed:] if option not in fixed]
    names = {option.name for option in rest}
    clashes = [at for at, option in enumerate(ours) if option.name in names and option not in fixed]
    kept = [option for at, option in enumerate(ours) if at not in clashes]
    place = clashes[0] if clashes else len(kept)
    return (*front, *spliced(kept, place, place, rest))


def sends(scenario: Scenario) -> list[int]:
    return [at for at, step in enumerate(scenario.steps) if type(step) is Send]


def send_at(scenario: Scenario, at: int) -> Send:
    step = scenario.steps[at]
    assert isinstance(step, Send)
    return step


def pick_send(site: Site, lead: Lead) -> int | None:
    """Mostly a message that the server was handling when the guard ran."""
    found = sends(lead.scenario)
    focused = [at for at in lead.focus if at in found]
    if focused and site.chance(0.7):
        return site.rng.choice(focused)
    return site.rng.choice(found) if found else None


def pick_place(site: Site, lead: Lead) -> int:
    """Where to insert steps: often just before the guard runs, or before the final closes."""
    steps, roll = lead.scenario.steps, site.rng.random()
    if lead.focus and roll < 0.35:
        return min(max(0, site.rng.choice(lead.focus)), len(steps))
    end = len(steps)
    while roll < 0.65 and end and type(steps[end - 1]) is Close:
        end -= 1
    return end if roll < 0.75 else site.rng.randint(min(2, end), end)


def open_connections(site: Site, steps: Sequence[Step]) -> dict[str, Message]:
    """The connections that are open after these steps, each with its opening."""
    openings: dict[str, Message] = {}
    for step in steps:
        if type(step) is Send:
            if step.connection not in openings and site.grammar.is_opening(step.message):
                openings[step.connection] = step.message
        elif isinstance(step, Open | Accept | Close):
            openings.pop(step.connection, None)
        elif type(step) is Restart:
            openings.clear()
    return openings


def with_message(site: Site, scenario: Scenario, at: int, message: Message) -> Scenario:
    """If it is an opening, the rest of its connection changes to the same dialect."""
    steps = list(scenario.steps)
    changed = steps[at] = evolve(send_at(scenario, at), message=message)
    if site.grammar.is_opening(message):
        for later, step in enumerate(steps[at + 1 :], at + 1):
            if isinstance(step, ConnectionStep) and step.connection == changed.connection:
                if isinstance(step, Open | Accept):
                    break
                if type(step) is Send and not site.grammar.is_opening(step.message):
                    steps[later] = evolve(step, message=site.grammar.adapt(step.message, message))
    return Scenario(scenario.launch, tuple(steps))


def connection_names(steps: Iterable[Step]) -> list[str]:
    return list({step.connection: 0 for step in steps if isinstance(step, ConnectionStep)})


def renamed(steps: Sequence[Step], taken: Iterable[str]) -> list[Step]:
    """The same steps, on connections whose names are not taken."""
    used = set(taken)
    names = {}
    for name in connection_names(steps):
        names[name] = next(
            free for n in range(len(used) + 1) if (free := _connection_name(n)) not in used
        )
        used.add(names[name])
    return [
        evolve(step, connection=names[step.connection])
        if isinstance(step, ConnectionStep)
        else step
        for step in steps
    ]


def _connection_name(number: int) -> str:
    return chr(ord("a") + number % 26) + (str(number // 26) if number >= 26 else "")


def client_tls(site: Site, scenario: Scenario) -> Tls | None:
    """How clients connect under this launch."""
    for step in scenario.steps:
        if type(step) is Open:
            return step.tls
    known: dict[object, Tls] = site.note("client tls", dict)
    return next((known[file] for file in scenario.launch.files if file in known), None)


def over(tls: Tls | None, steps: Iterable[Step]) -> tuple[Step, ...]:
    """The same steps, with clients connecting in the given way."""
    return tuple(evolve(s, tls=tls) if type(s) is Open and s.tls != tls else s for s in steps)
