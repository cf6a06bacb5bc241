"""Leaves a page in the campaign at the end of each run."""

from collections.abc import Iterator

from coverage_coach import CampaignReader, CoachError, Subject, hookimpl
lazy from coach_plugins.report.writing import write_report

REPORT_FILE = "report.html"


@hookimpl
def coach_finish(campaign: CampaignReader, subject: Subject) -> Iterator[str]:
    destination = campaign.folder / REPORT_FILE
    try:
        write_report(campaign, destination, subject)
    except CoachError as error:
        # The run itself is safely on record, and its summary is still due.
        yield f"No report was written: {error}"
    else:
        yield f"The report is in {destination}"
