"""The records that data flows through: Deficit, Blocker, Intervention and Verdict."""

from collections.abc import Mapping
from enum import StrEnum

from attrs import field, frozen

from coverage_coach.scenario import Json


class BlockerClass(StrEnum):
    """The rungs, lowest first. Each includes those before it."""

    GRAMMAR = "grammar"
    SEED = "seed"
    STATE = "state"
    HARNESS = "harness"
    ENVIRONMENT = "environment"
    UNKNOWN = "unknown"

    @property
    def rung(self) -> int:
        return _RUNGS[self]


_RUNGS = {blocker_class: rung for rung, blocker_class in enumerate(BlockerClass)}


@frozen
class Evidence:
    """One classifier's reason to believe in one class."""

    blocker_class: BlockerClass
    subtype: str
    #: From 0 to 1.
    weight: float
    #: One plain sentence: why the guard has not gone this way.
    reason: str
    #: What an input would need, as a phrase.
    needs: str = ""
    #: FILE:LINE
    location: str = ""
    #: Filled in by the core.
    plugin: str = ""


@frozen
class Blocker:
    blocker_class: BlockerClass
    subtype: str
    confidence: float
    reason: str
    needs: str = ""
    evidence: tuple[Evidence, ...] = ()
    #: True only with an argument, which is then the `reason`. Failing to reach is no argument.
    unreachable: bool = False

    @property
    def prediction(self) -> str:
        return "unreachable" if self.unreachable else self.blocker_class.value
