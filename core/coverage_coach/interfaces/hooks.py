"""The hooks to which many plugins contribute. An implementation names only the arguments it needs.

`own_settings` is an instance of the plugin's `SETTINGS`, an attrs class, or None if it has none.
"""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import pluggy

lazy from coverage_coach.interfaces.bench import Bench, Candidates, Goal
lazy from coverage_coach.interfaces.case import Case
lazy from coverage_coach.interfaces.drivers import Subject
lazy from coverage_coach.model.inputs import Exclusion, Input, MeasuredInput, Skipped
lazy from coverage_coach.model.records import Evidence, Intervention
lazy from coverage_coach.settings import Settings
lazy from coverage_coach.storage.reader import CampaignReader

PROJECT = "coverage_coach"
#: Rises with each change that breaks plugins. A plugin states its own as `COACH_INTERFACE`.
INTERFACE = 1
hookspec = pluggy.HookspecMarker(PROJECT)
hookimpl = pluggy.HookimplMarker(PROJECT)


@hookspec
def coach_start(settings: Settings, own_settings: Any) -> None:
    """Called before a run builds or writes anything. Raise CoachError to refuse it."""


@hookspec
def coach_import(
    path: Path, subject: Subject, own_settings: Any
) -> Iterable[Input | Skipped] | None:
    """Read one `--corpus` path, or return None if it is not this importer's kind."""


@hookspec
def coach_review(
    inputs: Sequence[MeasuredInput], subject: Subject, own_settings: Any
) -> Iterable[str] | None:
    """Say, a sentence at a time, how far the starting inputs get."""


@hookspec
def coach_select(settings: Settings, subject: Subject, own_settings: Any) -> Iterable[int] | None:
    """Give the lines to work on, beside any `--region`; or None to leave the choice alone."""


@hookspec
def coach_exclude(
    settings: Settings, subject: Subject, own_settings: Any
) -> Iterable[Exclusion] | None:
    """Give the lines that are not worth working on."""


@hookspec
def coach_classify(case: Case, own_settings: Any) -> Iterable[Evidence] | None:
    """Give evidence of why one arm of one guard has not been taken."""


@hookspec
def coach_plan(goal: Goal, own_settings: Any) -> Iterable[Intervention] | None:
    """Say what might get past the goal's guard. Asked again after each rejection."""


@hookspec
def coach_build(intervention: Intervention, bench: Bench, own_settings: Any) -> Candidates | None:
    """Yield candidates, or return None if this builder does not serve the intervention."""


@hookspec
def coach_observe(event: Mapping[str, object], own_settings: Any) -> None:
    """See each event of a run. `event["event"]` is its name."""


@hookspec
def coach_start_worker(own_settings: Any) -> None:
    """Called in each worker before it leaves the machine's network for its own."""


@hookspec
def coach_finish(
    campaign: CampaignReader,
    settings: Settings,
    subject: Subject,
    deadline: float,
    own_settings: Any,
) -> Iterable[str] | None:
    """Work on what a run has recorded. Gives sentences for the run's summary.

    The budget ends at `deadline`, on the clock of `time.monotonic`.
    """
