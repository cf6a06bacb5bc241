"""What a classifier is shown: one arm of one guard, and what analysis and probes found there."""

from collections.abc import Mapping

from attrs import field, frozen

from coverage_coach.interfaces.drivers import Subject
from coverage_coach.model.program import Arm, Coverage, Guard, Origin, coverage_of
from coverage_coach.model.records import BlockerClass
from coverage_coach.model.scenario import Scenario


@frozen(eq=False)
class Probe:
    """One experiment. It runs on the fast path, so it informs a prediction and proves nothing."""

    scenario: Scenario
    rung: BlockerClass
    #: The hardest ingredient, such as `time` or `config`. Empty on the first three rungs.
    subtype: str
    #: What it does, as a phrase; and the same without the messages' fields.
    summary: str
    outline: str


@frozen
class Observation:
    """What the probes saw at a guard."""

    #: How many probes on each rung got as far as the guard, lowest rung first. No count is zero.
    visits: Mapping[BlockerClass, int] = field(factory=dict)
    #: The simplest probe that took the arm.
    taken_by: Probe | None = None
    #: The simplest probe that gave the guard other operands than it had seen at first.
    moved_by: Probe | None = None
    #: The first operands and, if they moved, those of `moved_by`. Each reads like `1 vs 57`.
    operands: tuple[str, ...] = ()


@frozen(eq=False)
class Case:
    """An arm that the starting corpus does not take.

    A function that only a pointer or a module leads to is shown too, as a guard on its first line
    that lists no arms.
    """

    subject: Subject
    guard: Guard
    arm: Arm
    #: The guard's line of source.
    text: str
    observation: Observation
    #: What the starting corpus covers.
    baseline: Coverage
    #: For each line that a probe ran, the lowest rung on which one did.
    rungs: Mapping[int, BlockerClass]

    @property
    def origins(self) -> tuple[Origin, ...]:
        """Where the guard's operands may come from, most likely first. Empty without analysis."""
        return self.arm.origins

    @property
    def location(self) -> str:
        """The guard's FILE:LINE."""
        return str(self.subject.program.lines[self.guard.line])

    @property
    def function(self) -> str:
        program = self.subject.program
        return program.functions[program.blocks[self.guard.block].function].name

    @property
    def test(self) -> str:
        """The guard's test in the source's words, for use in a sentence."""
        condition = self.guard.condition
        return f"`{condition if condition and '...' not in condition else self.text}`"

    @property
    def goal(self) -> str:
        """What has to come true, as a clause."""
        if not self.guard.arms:
            return f"{self.function} is called"
        if self.arm.label == "default":
            return f"{self.test} matches no case"
        return f"{self.test} is {self.arm.label.removeprefix('case ') or 'decided the other way'}"

    def in_baseline(self, line: int) -> bool:
        """Whether the starting corpus runs a line, such as an origin's."""
        return bool(self.baseline & coverage_of(self.subject.program.lines[line].probes))
