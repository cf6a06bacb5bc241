"""What a worker and a conversation say to each other."""

from pathlib import Path

from attrs import field, frozen

from coach_plugins.agents.settings import LlmSettings
from coverage_coach import Deficit, Scenario


@frozen
class Errand:
    """The worker's first word. Its others only say, after each `Proposed`, to go on."""

    settings: LlmSettings
    key: str = field(repr=False)
    campaign: Path
    deficit: Deficit
    #: Where the conversation is written down.
    record: Path


@frozen
class Proposed:
    scenario: Scenario
    #: The id of what it was built on, if anything.
    base: str


@frozen
class Malformed:
    why: str


@frozen
class Ended:
    #: Empty if the model gave up or a cap was reached.
    failure: str = ""
