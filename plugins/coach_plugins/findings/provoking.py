"""Variants of a scenario that run the same code in the ways that bring out memory errors.

Minimising for coverage takes away just what those need: long strings, and clients that have left.
"""

from collections.abc import Iterator, Sequence

from attrs import evolve

from coverage_coach import Accept, Close, Coverage, Ending, Lab, Open, Scenario, Send, Step

#: Past the usual fixed buffers of up to 256 bytes, and short of most limits.
PADDING = b"A" * 300
#: What a scenario was kept for usually happens in its last messages.
LAST_MESSAGES = 3


def provocations(lab: Lab, scenario: Scenario, reaching: Coverage) -> Iterator[Scenario]:
    """Each still runs the probes `reaching`, or crashes."""
    stretched = _stretched(lab, scenario, reaching)
    # The second round meets whatever the first round's clients have left behind.
    twice = evolve(
        stretched, steps=(*stretched.steps, *_closing(stretched.steps), *stretched.steps)
    )
    yield twice if _is_worth_playing(lab, twice, reaching) else stretched
    for at, send in _last_sends(scenario):
        before, after = scenario.steps[:at], scenario.steps[at:]
        if leaving := [step for step in _closing(before) if step.connection != send.connection]:
            deserted = evolve(scenario, steps=(*before, *leaving, *after))
            if _is_worth_playing(lab, deserted, reaching):
                yield deserted


def _is_worth_playing(lab: Lab, scenario: Scenario, reaching: Coverage) -> bool:
    (execution,) = lab.search([scenario])
    reached = execution.ending.counts and execution.coverage & reaching == reaching
    return reached or execution.ending is Ending.CRASHED


def _last_sends(scenario: Scenario) -> list[tuple[int, Send]]:
    sends = [(at, step) for at, step in enumerate(scenario.steps) if isinstance(step, Send)]
    return sends[-LAST_MESSAGES:]


def _closing(steps: Sequence[Step]) -> list[Close]:
    """For each connection that the steps leave open."""
    last = {step.connection: step for step in steps if isinstance(step, Open | Accept | Close)}
    return [Close(name) for name, step in last.items() if not isinstance(step, Close)]


def _stretched(lab: Lab, scenario: Scenario, reaching: Coverage) -> Scenario:
    grammar = lab.subject.grammar
    for at, send in _last_sends(scenario):
        for field in grammar.fields(send.message) if send.times == 1 else ():
            if isinstance(field.value, int) or len(field.value) >= len(PADDING):
                continue
            if message := grammar.with_field(send.message, field.path, field.value + PADDING):
                longer = evolve(send, message=message)
                steps = (*scenario.steps[:at], longer, *scenario.steps[at + 1 :])
                if _is_worth_playing(lab, evolve(scenario, steps=steps), reaching):
                    scenario, send = evolve(scenario, steps=steps), longer
    return scenario
