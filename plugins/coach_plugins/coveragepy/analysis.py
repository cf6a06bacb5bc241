"""coverage.py's own view of a file."""

from pathlib import Path
from typing import NamedTuple

lazy from coverage import Coverage
lazy from coverage.plugin import FileReporter
lazy from coverage.python import PythonFileReporter


class FileProbes(NamedTuple):
    """The probe of each statement and of each branch. A branch that returns ends below zero."""

    lines: dict[int, int]
    branches: dict[tuple[int, int], int]


def file_reporter(path: Path) -> FileReporter:
    """With the default settings, whatever config file the working directory holds."""
    reporter = PythonFileReporter(str(path), Coverage(data_file=None, config_file=False))
    reporter.arcs()  # Until it has these, it does not translate jumps out of `with` blocks.
    return reporter
