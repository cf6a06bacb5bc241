"""Combines the classifiers' evidence into one blocker for each arm and each line."""

from collections.abc import Callable, Mapping, Sequence

from attrs import frozen

from coverage_coach.drivers import Subject
from coverage_coach.execution import Execution, Watch
from coverage_coach.program import Coverage
from coverage_coach.records import Blocker, Evidence
from coverage_coach.scenario import Scenario


@frozen
class Case:
    """What a classifier is shown."""

    subject: Subject
    arm: int


@frozen
class Diagnosis:
    """Predictions for everything that the baseline leaves uncovered, by index in the program."""

    arms: Mapping[int, Blocker]
    lines: Mapping[int, Blocker]


def diagnose(
    subject: Subject,
    corpus: Sequence[Scenario],
    baseline: Coverage,
    classify: Callable[[Case], Sequence[Evidence]],
    play: Callable[[Scenario, Watch | None], Execution],
    probe_seconds: float,
) -> Diagnosis:
    """Predict, relative to the starting corpus, with at most `probe_seconds` of experiments."""
    return Diagnosis({}, {})
