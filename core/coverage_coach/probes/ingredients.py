"""What a probe is made of, and the same probe with one ingredient less."""

from collections.abc import Callable, Iterator, Sequence
from enum import IntEnum
from itertools import groupby

from attrs import evolve

from coverage_coach.interfaces.grammar import Grammar
from coverage_coach.model.records import BlockerClass
from coverage_coach.model.rungs import CONNECTION, Ladder
from coverage_coach.model.scenario import (
    Close,
    Launch,
    Message,
    Open,
    Scenario,
    Send,
    Signal,
    Stall,
    Step,
    Wait,
)
from coverage_coach.probes.own_names import OwnNames

#: A summary names this many messages, the last ones.
_NAMED = 6


class Ingredient(IntEnum):
    """The rungs, with the harness taken apart. A probe has the hardest that it holds."""

    MESSAGE = 0
    OPENING = 1
    HISTORY = 2
    CLIENTS = 3
    TIME = 4
    SOCKET = 5
    SIGNAL = 6
    LAUNCH = 7

    @property
    def rung(self) -> BlockerClass:
        return _RUNGS[self]


_RUNGS = (
    *(BlockerClass.GRAMMAR, BlockerClass.SEED, BlockerClass.STATE),
    *(BlockerClass.HARNESS,) * 4,
    BlockerClass.ENVIRONMENT,
)


def hardest_ingredient(scenario: Scenario, ladder: Ladder) -> Ingredient:
    rung = ladder.rung(scenario)
    if rung is BlockerClass.HARNESS:
        return max(map(_ingredient, scenario.steps), default=Ingredient.CLIENTS)
    return Ingredient(_RUNGS.index(rung))


def _ingredient(step: Step) -> Ingredient:
    match step:
        case Signal():
            return Ingredient.SIGNAL
        case Stall() | Close(how="reset"):
            return Ingredient.SOCKET
        case Send() if step.split_at:
            return Ingredient.SOCKET
        case Wait():
            return Ingredient.TIME
    return Ingredient.CLIENTS


def sends(scenario: Scenario) -> list[Send]:
    return [step for step in scenario.steps if type(step) is Send]


def on_one_connection(
    launch: Launch, grammar: Grammar, opening: Message, rest: Sequence[Send]
) -> Scenario:
    adapted = (Send(CONNECTION, grammar.adapt(s.message, opening), s.times) for s in rest)
    steps = (Open(CONNECTION), Send(CONNECTION, opening), *adapted, Close(CONNECTION))
    return Scenario(launch, steps)


def reductions(
    scenario: Scenario,
    ingredient: Ingredient,
    grammar: Grammar,
    ladder: Ladder,
    own_names: OwnNames,
) -> Iterator[Scenario]:
    """The scenario without its hardest ingredient, in each way that may keep its effect."""
    launch, said = ladder.launch, sends(scenario)
    if ingredient is Ingredient.LAUNCH:
        yield Scenario(launch, scenario.steps)
    elif ingredient > Ingredient.CLIENTS:
        kept = (
            step if _ingredient(step) is not ingredient else _plain(step) for step in scenario.steps
        )
        yield Scenario(launch, tuple(step for step in kept if step))
    elif ingredient is Ingredient.CLIENTS:
        rest = [step for step in said if not grammar.is_opening(step.message)]
        for first in said:
            if grammar.is_opening(first.message):
                own = [step for step in rest if step.connection == first.connection]
                yield on_one_connection(launch, grammar, first.message, own)
                yield on_one_connection(launch, grammar, first.message, rest)
    elif ingredient is Ingredient.HISTORY:
        yield on_one_connection(launch, grammar, said[0].message, ())
        for step in said[1:]:
            # What earlier messages set up, the server may have already under another name.
            for message in (step.message, *own_names.put_into(step.message)):
                yield on_one_connection(launch, grammar, said[0].message, [Send("", message)])
    elif ingredient is Ingredient.OPENING and said:
        for opening in ladder.openings[:3]:
            yield on_one_connection(launch, grammar, opening, said[-1:])


def _plain(step: Step) -> Step | None:
    if type(step) is Send:
        return evolve(step, split_at=0)
    return Close(step.connection) if type(step) is Close else None


def subtype(scenario: Scenario, ingredient: Ingredient, baseline: Launch) -> str:
    if ingredient is Ingredient.LAUNCH:
        launch = scenario.launch
        if launch.variables != baseline.variables:
            return "variable"
        return "config" if launch.files == baseline.files else "file"
    if ingredient is Ingredient.CLIENTS and _connections(scenario) < 2:
        return "socket"
    return ingredient.name.lower() if ingredient >= Ingredient.CLIENTS else ""


def summary(
    scenario: Scenario, ingredient: Ingredient, describe: Callable[[Message], str], baseline: Launch
) -> str:
    said, steps, launch = sends(scenario), scenario.steps, scenario.launch
    if ingredient <= Ingredient.OPENING:
        shown = said[-1:] if ingredient is Ingredient.MESSAGE else said
        return ", then ".join(describe(step.message) for step in shown) or "silence"
    if ingredient is Ingredient.HISTORY:
        kinds = groupby(said[1:], lambda step: step.message.kind)
        runs = [(kind, sum(step.times for step in run)) for kind, run in kinds]
        names = [kind if times == 1 else f"{kind} {times} times" for kind, times in runs]
        return ", ".join(["..."] * (len(names) > _NAMED) + names[-_NAMED:]) + " on one connection"
    if ingredient is Ingredient.LAUNCH:
        added = [f"{o.name} {o.value}".strip() for o in launch.options if o not in baseline.options]
        added += [f"{name}={value}" for name, value in launch.variables]
        return "a launch with " + ", ".join(f"`{each}`" for each in added[:_NAMED])
    parts = [f"{count} connections"] if (count := _connections(scenario)) > 1 else []
    if seconds := sum(step.seconds for step in steps if type(step) is Wait):
        parts.append(f"{seconds} s of waiting")
    for step in steps:
        if type(step) is Signal:
            parts.append(step.name)
        elif _ingredient(step) is Ingredient.SOCKET:
            parts.append(_SOCKET_HABITS[type(step)])
    return " and ".join(dict.fromkeys(parts)) or "a connection that stays open"


_SOCKET_HABITS: dict[type[Step], str] = {
    Stall: "a client that stops reading",
    Close: "a connection that is reset",
    Send: "a message that arrives in two parts",
}


def _connections(scenario: Scenario) -> int:
    return sum(type(step) is Open for step in scenario.steps)
