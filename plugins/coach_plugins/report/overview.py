"""What the first screen says: totals, advice and crashes."""

import json

from attrs import asdict

from coach_plugins.advice import advise
from coach_plugins.report.secrets import shown_config
from coach_plugins.report.timeline import timeline
from coverage_coach import CampaignReader, CoachError, Record, Subject, cached_only
from coverage_coach.commands import command_line

_RUNS = "SELECT started, settings, reason FROM runs LEFT JOIN stops ON run = id ORDER BY id"
_REJECTIONS = """
SELECT reason, count(*) FROM decisions WHERE outcome = 'rejected' GROUP BY 1 ORDER BY 2 DESC
"""
_FAILURES = """
SELECT scenario, ending, detail, seconds FROM failures JOIN executions ON executions.id = execution
ORDER BY seconds
"""


def overview(campaign: CampaignReader, subject: Subject | None) -> Record:
    settings = campaign.settings
    return {
        "status": campaign.status(),
        "source": settings.source and str(settings.source),
        "build_arguments": settings.build_arguments,
        "around_command": command_line("\0", campaign.folder).split("\0"),
        "runs": [_run(*row) for row in campaign.rows(_RUNS)],
        "timeline": timeline(campaign),
        "advice": _advice(campaign, subject),
        "rejections": list(map(tuple, campaign.rows(_REJECTIONS))),
        "failures": list(map(dict, campaign.rows(_FAILURES))),
    }


def _run(started: str, stored: str, stop_reason: str | None) -> Record:
    settings = json.loads(stored)
    shown = {name: settings[name] for name in ("jobs", "seed", "regions", "plugins")}
    return {"started": started, "stop_reason": stop_reason, **shown}


def _advice(campaign: CampaignReader, subject: Subject | None) -> list[Record] | None:
    """None if the build is gone. Nobody who asks for a page expects to wait for a compiler."""
    try:
        with cached_only():
            subject = subject or campaign.subject(analyse=False)
    except CoachError:
        return None
    return [
        asdict(advice) | {"detail": shown_config(advice.detail)}
        for advice in advise(campaign, subject)
    ]
