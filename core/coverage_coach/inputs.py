"""What users bring to a campaign, as plugins hand it to the core."""

from collections.abc import Sequence

from attrs import frozen

from coverage_coach.execution import Ending, Reply
from coverage_coach.scenario import Scenario


@frozen
class Input:
    """One starting input. `name` tells the user which, such as a path."""

    name: str
    scenario: Scenario


@frozen
class MeasuredInput:
    name: str
    scenario: Scenario
    ending: Ending
    replies: Sequence[Reply]
    #: Whether it runs anything that no earlier input does.
    adds_coverage: bool


@frozen
class Exclusion:
    """A line that is not worth working on, by its index in the program."""

    line: int
    reason: str
