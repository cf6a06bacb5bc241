"""What planners and builders are given."""

from collections.abc import Callable, Generator, Sequence
from pathlib import Path
from random import Random
from typing import Any

from attrs import field, frozen

from coverage_coach.interfaces.drivers import Subject
from coverage_coach.model.execution import Execution, Watch
from coverage_coach.model.program import Coverage
from coverage_coach.model.records import Blocker, Deficit, Intervention, Verdict
from coverage_coach.model.rungs import Ladder
from coverage_coach.model.scenario import Scenario


@frozen
class Attempt:
    intervention: Intervention
    verdict: Verdict


@frozen
class Goal:
    """A deficit, and the guard to get past next. Further guards may lie between the two."""

    subject: Subject
    deficit: Deficit
    #: The diagnosis of `deficit.arm`, or of the region if no guard is in the way.
    blocker: Blocker
    #: Earlier attempts at this guard, oldest first.
    attempts: Sequence[Attempt] = ()
    #: What the previous plan held that still waits for its first turn.
    untried: Sequence[Intervention] = ()


@frozen(eq=False)
class Entry:
    """A stored scenario: one of the starting corpus, or one that replay has verified."""

    id: str
    scenario: Scenario
    coverage: Coverage
    injects_fault: bool
    #: Whether it belongs to the starting corpus.
    starting: bool = False


@frozen
class Candidate:
    """A scenario that nothing has verified yet."""

    scenario: Scenario
    #: What it was derived from; the verifier uses this as the control.
    parent: Entry | None = None
    watch: Watch | None = None
    #: True if it is played to learn something, or as part of a sweep that should not be cut
    #: short. It then uses the attempt's time but not its count of candidates.
    exploratory: bool = False


#: A builder yields candidates and is sent each one's execution in return. The core stops asking
#: when the region is reached or the attempt's budget is spent.
type Candidates = Generator[Candidate, Execution]


@frozen(eq=False)
class Bench:
    """One attempt's view of the campaign."""

    subject: Subject
    deficit: Deficit
    #: The probes that a scenario runs when it gets as far as the guard; 0 if nothing leads there.
    doorstep: Coverage
    rng: Random
    #: Oldest first.
    corpus: Sequence[Entry]
    #: What the corpus covers without injected faults.
    covered: Coverage
    ladder: Ladder
    #: Memory for builders, kept between attempts in the same worker. Keep it bounded.
    notes: dict[str, Any]
    #: The campaign's folder. Open it in a new process only: SQLite does not survive a fork.
    campaign: Path | None = None
    #: For a builder that waits on something slow: whether the run is ending.
    out_of_time: Callable[[], bool] = lambda: False
    #: A builder adds why a proposal from outside was no scenario. Each becomes a rejection.
    malformed: list[str] = field(factory=list)

    def witnesses(self, probes: Coverage) -> list[Entry]:
        """The entries that run any of `probes`. Those with a fault only if there are no others."""
        found = [entry for entry in self.corpus if entry.coverage & probes]
        return [entry for entry in found if not entry.injects_fault] or found
