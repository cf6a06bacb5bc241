"""Writes the page to a file, whole or not at all."""

import os
from pathlib import Path

from coach_plugins.report.page import render
from coverage_coach import CampaignReader, CoachError, Subject

_MARK = b'<meta name="generator" content="Coverage Coach">'
_MARK_WITHIN_BYTES = 512


def write_report(
    campaign: CampaignReader, destination: Path, subject: Subject | None = None
) -> None:
    """It replaces an earlier report, and no other file."""
    try:
        path = destination.resolve()
        if path.is_dir():
            raise CoachError(f"{destination} is a folder; name a file, such as report.html")
        if path.exists() and not _may_replace(path):
            raise CoachError(f"{destination} exists and is not a report; choose another name")
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = path.with_name(f".report-{os.getpid()}.html")
        try:
            draft.write_text(render(campaign, subject), encoding="utf-8")
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise CoachError(f"cannot write {destination}: {error.strerror}") from None


def _may_replace(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        start = file.read(_MARK_WITHIN_BYTES)
    return not start or _MARK in start
