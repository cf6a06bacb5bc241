"""`--coverage`: leaves alone what a report from another tool shows as covered."""

import posixpath
from collections.abc import Iterator, Mapping
from pathlib import Path

from coach_plugins.scope.places import line_indexes
from coverage_coach import (
    CoachError,
    Exclusion,
    Settings,
    Subject,
    hookimpl,
    match_file,
    source_lines,
)
lazy from coach_plugins.scope.mismatch import first_mismatch
lazy from coach_plugins.scope.reports import FileReport, read_report


@hookimpl
def coach_exclude(settings: Settings, subject: Subject) -> Iterator[Exclusion]:
    if settings.coverage is None:
        return
    indexes = line_indexes(subject.program)
    reason = f"covered elsewhere, according to {settings.coverage}"
    for name, report in _reports_by_file(settings.coverage, subject, indexes).items():
        for number, index in indexes[name].items():
            if report.lines.get(number):
                is_done = all(report.branches.get(number, {}).values())
                yield Exclusion(index, reason, "line" if is_done else "statement")


def _reports_by_file(
    path: Path, subject: Subject, indexes: Mapping[str, Mapping[int, int]]
) -> dict[str, FileReport]:
    """Files that this build lacks, such as tests and system headers, are left out."""
    reports = read_report(path)
    merged: dict[str, FileReport] = {}
    for report in reports:
        if name := match_file(_without_dots(report.path), indexes):
            merged.setdefault(name, FileReport(name)).absorb(report)
    refusal = f"--coverage {path}: the report is for other source"
    if not merged:
        raise CoachError(f"{refusal}; this build has none of its files, such as {reports[0].path}")
    for name, report in merged.items():
        source = source_lines(subject.build.source_root, name)
        if mismatch := first_mismatch(report, source, indexes[name].keys()):
            raise CoachError(
                f"{refusal}; the first mismatch is {name}:{mismatch[0]}: {mismatch[1]}"
            )
    return merged


def _without_dots(path: str) -> str:
    """A build in one folder names its neighbour's files like `../lib/net.c`."""
    parts = posixpath.normpath(path.replace("\\", "/")).split("/")
    return "/".join(part for part in parts if part != "..")
