"""Reads whatever `--corpus` names: fuzzers' folders, archives, captures, scenarios, raw bytes."""

from pathlib import Path

from coverage_coach import Input, Skipped, Subject, hookimpl
lazy from coach_plugins.importers.reading import read_corpus


@hookimpl(trylast=True)
def coach_import(path: Path, subject: Subject) -> list[Input | Skipped]:
    return read_corpus(path, subject)
