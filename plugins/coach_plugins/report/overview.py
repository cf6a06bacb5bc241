"""What the first screen says: totals, advice and crashes."""

import json

from attrs import asdict

from coach_plugins.advice import advise
from coach_plugins.findings import stored_findings
from coach_plugins.findings.store import Store
from coach_plugins.findings.text import tally
from coach_plugins.report.secrets import shown_config
from coach_plugins.report.tables import Scrub
from coach_plugins.report.timeline import timeline
from coverage_coach import CampaignReader, CoachError, Outcome, Reason, Record, Subject, cached_only
from coverage_coach.commands import command_line

_RUNS = "SELECT started, settings, reason FROM runs LEFT JOIN stops ON run = id ORDER BY id"
_REASONS = """
SELECT reason, sum(times) FROM (
    SELECT reason, count(*) AS times FROM decisions GROUP BY arm, reason  -- as an index has them
) GROUP BY 1 ORDER BY 2 DESC
"""
_FINDING_FIELDS = (
    *("id", "kind", "stacks", "scenario", "minimised", "replays", "reproduced", "occurrences"),
    *("seconds", "build", "sanitizers", "plain", "needs_fault", "needs_config"),
)


def overview(
    campaign: CampaignReader, status: Record, subject: Subject | None, scrub: Scrub
) -> Record:
    settings, store = campaign.settings, Store(campaign)
    return {
        "status": status | {"notes": list(map(scrub, status["notes"]))},
        "source": settings.source and str(settings.source),
        "build_arguments": settings.build_arguments,
        "around_command": command_line("\0", campaign.folder).split("\0"),
        "runs": [_run(*row) for row in campaign.rows(_RUNS)],
        "timeline": timeline(campaign),
        "advice": _advice(campaign, subject, scrub),
        "rejections": [
            (reason, count)
            for reason, count in campaign.rows(_REASONS)
            if Reason(reason).outcome is Outcome.REJECTED
        ],
        "findings": [_finding(found, scrub) for found in stored_findings(campaign)],
        "findings_in_words": tally(finding.symptom.kind for finding in store.findings()),
        "unexamined": [failure._asdict() for failure in store.failures()],
        "dismissals": store.dismissals(),
    }


def _run(started: str, stored: str, stop_reason: str | None) -> Record:
    settings = json.loads(stored)
    shown = {name: settings[name] for name in ("jobs", "seed", "regions", "plugins")}
    return {"started": started, "stop_reason": stop_reason, **shown}


def _finding(found: Record, scrub: Scrub) -> Record:
    """Its launch and its steps are shown with its scenario."""
    shown = {name: found[name] for name in _FINDING_FIELDS}
    return shown | {"title": scrub(found["title"]), "needs": list(map(scrub, found["needs"]))}


def _advice(campaign: CampaignReader, subject: Subject | None, scrub: Scrub) -> list[Record] | None:
    """None if the build is gone. Nobody who asks for a page expects to wait for a compiler."""
    try:
        with cached_only():
            subject = subject or campaign.subject(analyse=False)
    except CoachError:
        return None
    return [
        asdict(advice) | {"detail": scrub(shown_config(advice.detail))}
        for advice in advise(campaign, subject)
    ]
