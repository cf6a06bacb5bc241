"""The hooks to which many plugins contribute."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

import pluggy

if TYPE_CHECKING:
    from coverage_coach.diagnosis import Case
    from coverage_coach.records import Evidence

PROJECT = "coverage_coach"
hookspec = pluggy.HookspecMarker(PROJECT)
hookimpl = pluggy.HookimplMarker(PROJECT)


@hookspec
def coach_classify(case: "Case") -> "Iterable[Evidence] | None":
    """Give evidence of why one arm of one guard has not been taken."""
