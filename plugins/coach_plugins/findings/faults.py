"""Which call an injected fault fails, and how to keep it on that call when a scenario changes."""

from collections.abc import Iterator
from typing import NamedTuple

from attrs import evolve

from coverage_coach import START_UP, Call, Fault, Lab, Scenario, Watch


class Injection(NamedTuple):
    fault: Fault
    #: Its own place among the steps, and the step that it applies to. START_UP in a launch.
    position: int
    step: int


def injections(scenario: Scenario) -> Iterator[Injection]:
    if scenario.launch.fault:
        yield Injection(scenario.launch.fault, START_UP, START_UP)
    steps = scenario.steps
    for position, step in enumerate(steps):
        if isinstance(step, Fault):
            later = (n for n in range(position, len(steps)) if not isinstance(steps[n], Fault))
            yield Injection(step, position, next(later, len(steps)))


def with_nth(scenario: Scenario, injection: Injection, nth: int) -> Scenario:
    fault, at = evolve(injection.fault, nth=nth), injection.position
    if at == START_UP:
        return evolve(scenario, launch=evolve(scenario.launch, fault=fault))
    return evolve(scenario, steps=(*scenario.steps[:at], fault, *scenario.steps[at + 1 :]))


def _calls(lab: Lab, scenario: Scenario, injection: Injection) -> list[Call]:
    (execution,) = lab.search([scenario], Watch(calls=True))
    return [
        call
        for call in execution.calls
        if call.step == injection.step and call.faults[0].function == injection.fault.function
    ]


def failed_call(lab: Lab, scenario: Scenario, injection: Injection) -> tuple[int, ...]:
    """The lines of the call's stack, innermost first; empty if the executor did not record it."""
    calls = _calls(lab, scenario, injection)
    return next((call.stack for call in calls if call.faults[0].nth == injection.fault.nth), ())


def aimed_at(lab: Lab, scenario: Scenario, stack: tuple[int, ...]) -> Scenario:
    """With its last fault on a call from `stack`. Removing an option moves every later call."""
    *_, injection = None, *injections(scenario)
    if injection is None or not stack:
        return scenario
    unfailed = with_nth(scenario, injection, 2**31 - 1)
    found = [call.faults[0].nth for call in _calls(lab, unfailed, injection) if call.stack == stack]
    wanted = injection.fault.nth
    return with_nth(scenario, injection, min(found, key=lambda n: abs(n - wanted), default=wanted))
