"""Triage at the end of a run, in what is left of its budget."""

from collections.abc import Iterator

from coverage_coach import CampaignReader, Settings, Subject, hookimpl
lazy from coach_plugins.findings import text
lazy from coach_plugins.findings.store import Store
lazy from coach_plugins.findings.triage import triage

#: Left for the plugins that come after, such as the report.
LEFT_FOR_OTHERS_SECONDS, LEFT_FOR_OTHERS_SHARE = 2.0, 0.015


@hookimpl(tryfirst=True)
def coach_finish(
    campaign: CampaignReader, settings: Settings, subject: Subject, deadline: float
) -> Iterator[str]:
    deadline -= min(LEFT_FOR_OTHERS_SECONDS, LEFT_FOR_OTHERS_SHARE * settings.budget)
    if campaign.stop_reason() == "interrupted":
        deadline = 0
    triage(campaign, subject, settings.sanitize, deadline, settings.jobs)
    yield from text.remarks(Store(campaign), settings.campaign)
