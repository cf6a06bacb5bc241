"""Writes the page to a file, whole or not at all."""

from pathlib import Path

from coach_plugins.exporters.destination import replacing
from coach_plugins.report.page import render
from coverage_coach import CampaignReader, CoachError, Subject

_MARK = b'<meta name="generator" content="Coverage Coach">'


def write_report(
    campaign: CampaignReader, destination: Path, subject: Subject | None = None
) -> None:
    """It replaces an earlier report, and no other file."""
    try:
        with replacing(destination, _MARK) as draft:
            draft.write_text(render(campaign, subject), encoding="utf-8")
    except OSError as error:
        raise CoachError(f"cannot write {destination}: {error.strerror}") from None
