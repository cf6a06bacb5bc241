"""The hooks to which many plugins contribute."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

import pluggy

if TYPE_CHECKING:
    from coverage_coach.bench import Bench, Candidates, Goal
    from coverage_coach.diagnosis import Case
    from coverage_coach.drivers import Subject
    from coverage_coach.records import Evidence, Intervention
    from coverage_coach.scenario import Scenario

PROJECT = "coverage_coach"
hookspec = pluggy.HookspecMarker(PROJECT)
hookimpl = pluggy.HookimplMarker(PROJECT)


@hookspec
def coach_import(path: Path, subject: "Subject") -> "Iterable[Scenario] | None":
    """Read one `--corpus` path, or return None if it is not this importer's kind."""


@hookspec
def coach_classify(case: "Case") -> "Iterable[Evidence] | None":
    """Give evidence of why one arm of one guard has not been taken."""


@hookspec
def coach_plan(goal: "Goal") -> "Iterable[Intervention] | None":
    """Say what might get past the goal's guard. Asked again after each rejection."""


@hookspec
def coach_build(intervention: "Intervention", bench: "Bench") -> "Candidates | None":
    """Yield candidates, or return None if this builder does not serve the intervention."""


@hookspec
def coach_observe(event: Mapping[str, object]) -> None:
    """See each event of a run. `event["event"]` is its name."""
