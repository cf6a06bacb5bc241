"""How far a scenario got, judged by when the server answered and when it hung up."""

from collections.abc import Sequence

from attrs import evolve

from coverage_coach.interfaces.grammar import Grammar
from coverage_coach.model.execution import Reply
from coverage_coach.model.inputs import Reach
from coverage_coach.model.scenario import Accept, Open, Scenario, Send

#: Fuzzers pad inputs with up to a megabyte that no server reads. Builders copy and edit stored
#: scenarios all the time, so one with more undelivered messages than this is stored without them.
MAX_UNDELIVERED = 1000


def _undelivered(scenario: Scenario, replies: Sequence[Reply]) -> set[int]:
    """The sends that come after the server has closed their connection."""
    hang_ups: dict[int, list[str]] = {}
    for reply in replies:
        if not reply.data:
            hang_ups.setdefault(reply.step, []).append(reply.connection)
    closed: set[str] = set()
    lost = set()
    for number, step in enumerate(scenario.steps):
        if type(step) is Send:
            if step.connection in closed:
                lost.add(number)
        elif isinstance(step, Open | Accept):
            closed.discard(step.connection)
        if number in hang_ups:
            closed.update(hang_ups[number])
    return lost


def reach_of(scenario: Scenario, replies: Sequence[Reply], grammar: Grammar) -> Reach:
    lost = _undelivered(scenario, replies)
    kinds, delivered, dialects = set(), set(), set()
    opened: set[str] = set()
    for number, step in enumerate(scenario.steps):
        if type(step) is Send:
            kinds.add(step.message.kind)
            if number not in lost:
                delivered.add(step.message.kind)
            if step.connection in opened:
                opened.remove(step.connection)
                dialects.add(grammar.dialect(step.message))
        elif type(step) is Open:
            opened.add(step.connection)
    answered = {(step, connection) for step, connection, data in replies if data}
    hung_up = {(step, connection) for step, connection, data in replies if not data}
    return Reach(
        bool(answered - hung_up), frozenset(kinds), frozenset(delivered), frozenset(dialects - {""})
    )


def without_long_dead_end(scenario: Scenario, replies: Sequence[Reply]) -> Scenario:
    lost = _undelivered(scenario, replies)
    if len(lost) <= MAX_UNDELIVERED:
        return scenario
    steps = (step for number, step in enumerate(scenario.steps) if number not in lost)
    return evolve(scenario, steps=tuple(steps))
