"""Makes a scenario's strings long. Minimising for coverage leaves them too short to overflow."""

from attrs import evolve

from coverage_coach import Coverage, Ending, Lab, Scenario, Send

#: Past the usual fixed buffers of up to 256 bytes, and short of most limits.
PADDING = b"A" * 300
#: What a scenario was kept for usually happens in its last messages.
LAST_MESSAGES = 3


def stretched(lab: Lab, scenario: Scenario, reaching: Coverage) -> Scenario:
    """With each string padded that can be, as long as it runs the same code or crashes."""
    grammar = lab.subject.grammar
    sends = [at for at, step in enumerate(scenario.steps) if isinstance(step, Send)]
    for at in sends[-LAST_MESSAGES:]:
        send = scenario.steps[at]
        assert isinstance(send, Send)
        for field in grammar.fields(send.message) if send.times == 1 else ():
            if isinstance(field.value, int) or len(field.value) >= len(PADDING):
                continue
            if message := grammar.with_field(send.message, field.path, field.value + PADDING):
                longer = evolve(send, message=message)
                steps = (*scenario.steps[:at], longer, *scenario.steps[at + 1 :])
                (execution,) = lab.search([Scenario(scenario.launch, steps)])
                if execution.ending is Ending.CRASHED:
                    return Scenario(scenario.launch, steps)
                if execution.ending.counts and execution.coverage & reaching == reaching:
                    scenario, send = Scenario(scenario.launch, steps), longer
    return scenario
