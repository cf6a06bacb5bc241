"""For a plugin's own tests: a conformance suite for each kind, and fixtures. It needs pytest.

    class TestConformance(ClassifierSuite):
        name = "my-classifier"

Tests added to that class can use the suite's fixtures. These work on a toy server, which needs no
build; override the fixture `subject` to use a real one.
"""

import pytest

pytest.register_assert_rewrite(*(f"{__name__}.{each}" for each in ("driver_suites", "hook_suites")))

from coverage_coach.testing.driver_suites import (  # noqa: E402
    AnalyserSuite,
    ExecutorSuite,
    ExporterSuite,
    ProtocolSuite,
    ReaderSuite,
    TargetSuite,
)
from coverage_coach.testing.fixtures import make_bench, make_case, make_goal  # noqa: E402
from coverage_coach.testing.hook_suites import (  # noqa: E402
    BuilderSuite,
    ClassifierSuite,
    ImporterSuite,
    ObserverSuite,
    PlannerSuite,
    ScopeSuite,
)
from coverage_coach.testing.toy import toy_campaign, toy_play, toy_subject  # noqa: E402

__all__ = [
    "AnalyserSuite",
    "BuilderSuite",
    "ClassifierSuite",
    "ExecutorSuite",
    "ExporterSuite",
    "ImporterSuite",
    "ObserverSuite",
    "PlannerSuite",
    "ProtocolSuite",
    "ReaderSuite",
    "ScopeSuite",
    "TargetSuite",
    "make_bench",
    "make_case",
    "make_goal",
    "toy_campaign",
    "toy_play",
    "toy_subject",
]
