"""Which rung a scenario stands on, relative to the starting corpus and the baseline harness."""

from collections.abc import Iterable

from coverage_coach.model.records import BlockerClass
from coverage_coach.model.scenario import (
    Accept,
    Close,
    Fault,
    Launch,
    Message,
    Open,
    Reconfigure,
    Restart,
    Scenario,
    Send,
    WriteFile,
)

#: The one connection of the baseline harness.
CONNECTION = "a"


def in_baseline_harness(launch: Launch, messages: Iterable[Message]) -> Scenario:
    """Open one connection, send, half-close and drain."""
    sends = (Send(CONNECTION, message) for message in messages)
    return Scenario(launch, (Open(CONNECTION), *sends, Close(CONNECTION)))


def first_message(scenario: Scenario) -> Message | None:
    return next((step.message for step in scenario.steps if type(step) is Send), None)


class Ladder:
    def __init__(self, launch: Launch, corpus: Iterable[Scenario]) -> None:
        self.launch = launch
        #: The first messages of the starting corpus.
        self.openings = tuple(dict.fromkeys(filter(None, map(first_message, corpus))))

    def rung(self, scenario: Scenario) -> BlockerClass:
        steps = scenario.steps
        if scenario.launch != self.launch or any(
            isinstance(step, Accept | Fault | Reconfigure | Restart | WriteFile)
            or (isinstance(step, Open) and step.tls)
            for step in steps
        ):
            return BlockerClass.ENVIRONMENT
        name = getattr(steps[0], "connection", "") if steps else ""
        sends = [s for s in steps if type(s) is Send and s.connection == name and not s.split_at]
        if steps != (Open(name), *sends, Close(name)):
            return BlockerClass.HARNESS
        if sum(send.times for send in sends) > 2:
            return BlockerClass.STATE
        if sends and sends[0].message in self.openings:
            return BlockerClass.GRAMMAR
        return BlockerClass.SEED
