"""What users bring to a campaign, as plugins hand it to the core."""

from typing import Literal

from attrs import frozen

from coverage_coach.interfaces.drivers import Subject
from coverage_coach.model.execution import Ending
from coverage_coach.model.rungs import in_baseline_harness
from coverage_coach.model.scenario import Scenario

#: In the campaign's folder: what became of each file of the starting corpus.
INPUT_LIST = "starting-inputs.tsv"


@frozen
class Input:
    """One starting input. `name` tells the user which, such as a path."""

    name: str
    #: A scenario, or the bytes that the client of the baseline harness sends. Bytes are decoded
    #: only while they are played, so that a large corpus takes little more memory than disk.
    content: Scenario | bytes

    def scenario(self, subject: Subject) -> Scenario:
        if isinstance(self.content, Scenario):
            return self.content
        return in_baseline_harness(subject.target.baseline(), subject.grammar.decode(self.content))


@frozen
class Skipped:
    """A file, or a part of one, that is no usable input. The reason never quotes a secret."""

    name: str
    reason: str


@frozen
class Reach:
    """How far one input gets."""

    #: Whether the server answers on some connection, and keeps it open.
    past_opening: bool
    #: The kinds of its messages, and of those that are sent before the server hangs up.
    kinds: frozenset[str]
    delivered: frozenset[str]
    #: The dialects that its openings ask for.
    dialects: frozenset[str]


@frozen
class MeasuredInput:
    name: str
    ending: Ending
    reach: Reach
    #: Whether it runs anything that no earlier input does.
    adds_coverage: bool


@frozen
class Exclusion:
    """A line that is not worth working on, by its index in the program."""

    line: int
    reason: str
    #: `statement` leaves the line's branches wanted, and `branches` the line itself. `line` is
    #: both. `region` also gives up any deficit that is named after the line, with all behind it.
    extent: Literal["statement", "branches", "line", "region"] = "line"
