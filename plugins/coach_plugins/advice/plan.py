"""The tuned groups, kept in the campaign's folder so that advice, exports and the report agree."""

import hashlib
import json
from contextlib import suppress
from pathlib import Path

import structlog
from attrs import frozen

from coach_plugins.advice.groups import Group
from coach_plugins.advice.survey import Survey
from coach_plugins.advice.tuning import Tuner
from coach_plugins.stored import code_id
from coverage_coach import from_json, to_data

PLAN_NAME = "advice.json"


@frozen
class _Plan:
    key: str
    groups: tuple[Group, ...]


def _key(survey: Survey) -> str:
    parts = (code_id(Path(__file__).parent), survey.subject.build.id, *survey.needs)
    return hashlib.sha256(" ".join(parts).encode()).hexdigest()


def stored_groups(survey: Survey) -> list[Group] | None:
    """None unless they were made for the campaign as it is now."""
    # It is only a cache: whatever is wrong with it, it is made again.
    with suppress(Exception):
        plan = from_json((survey.campaign.folder / PLAN_NAME).read_text(), _Plan)
        if plan.key == _key(survey):
            return list(plan.groups)
    return None


def tuned_groups(survey: Survey) -> list[Group]:
    if groups := stored_groups(survey):
        return groups
    structlog.get_logger().info("merging configs and replaying seeds")
    with survey.campaign.lab(survey.subject) as lab:
        groups = list(Tuner(survey, lab).groups())
    with suppress(OSError):  # The campaign may be read-only.
        plan = _Plan(_key(survey), tuple(groups))
        (survey.campaign.folder / PLAN_NAME).write_text(json.dumps(to_data(plan)))
    return groups
