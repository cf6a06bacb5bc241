"""Reads the coverage reports of other tools: gcovr JSON, lcov, Cobertura and llvm-cov export."""

import json
import re
from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree import ElementTree

from attrs import define, field

from coverage_coach import CoachError, read_text

MAX_REPORT_BYTES = 512 << 20
_FORMATS = "gcovr JSON, lcov, Cobertura or llvm-cov export"


@define
class FileReport:
    """What a report says about one source file."""

    path: str
    #: For each line with code, whether it ran.
    lines: dict[int, bool] = field(factory=dict)
    #: For each line, whether each of its branches was taken.
    branches: dict[int, dict[object, bool]] = field(factory=dict)
    #: The MD5 of a line's text, in hex or base64.
    checksums: dict[int, str] = field(factory=dict)
    #: Each function's first line and name.
    functions: list[tuple[int, str]] = field(factory=list)

    def add_line(self, number: int, count: float, checksum: str | None = None) -> None:
        self.lines[number] = self.lines.get(number, False) or count > 0
        if checksum:
            self.checksums[number] = checksum

    def add_branch(self, number: int, branch: object, count: float) -> None:
        taken = self.branches.setdefault(number, {})
        taken[branch] = taken.get(branch, False) or count > 0

    def absorb(self, other: FileReport) -> None:
        for number, ran in other.lines.items():
            self.add_line(number, ran, other.checksums.get(number))
        for number, branches in other.branches.items():
            for branch, taken in branches.items():
                self.add_branch(number, branch, taken)
        self.functions += other.functions


def read_report(path: Path) -> list[FileReport]:
    text = read_text(path, MAX_REPORT_BYTES).strip()
    try:
        if text.startswith("{"):
            data = json.loads(text)
            files = list(_llvm(data) if "data" in data else _gcovr(data))
        else:
            files = list(_cobertura(text) if text.startswith("<") else _lcov(text))
    except (ValueError, OverflowError, ElementTree.ParseError, RecursionError) as error:
        raise CoachError(f"--coverage {path}: truncated or damaged: {error}") from None
    except KeyError, TypeError, IndexError, AttributeError:
        files = []
    if not any(file.lines for file in files):
        raise CoachError(f"--coverage {path}: not a {_FORMATS} report with counts for single lines")
    return files


def _gcovr(data: Any) -> Iterator[FileReport]:
    for entry in data["files"]:
        file = FileReport(str(entry["file"]))
        for line in entry["lines"]:
            if not line.get("gcovr/noncode"):
                number = int(line["line_number"])
                file.add_line(number, line["count"], str(line.get("gcovr/md5") or ""))
                for index, branch in enumerate(line.get("branches", ())):
                    file.add_branch(number, index, branch["count"])
        for function in entry.get("functions", ()):
            if "lineno" in function and "name" in function:
                file.functions.append((int(function["lineno"]), str(function["name"])))
        yield file


def _lcov(text: str) -> Iterator[FileReport]:
    file = None
    for number, row in enumerate(text.splitlines(), 1):
        key, _, value = row.strip().partition(":")
        fields = value.split(",")
        if key == "SF":
            file = FileReport(value)
        elif file is None:
            continue
        elif key == "end_of_record":
            yield file
            file = None
        else:
            try:
                _add_lcov_row(file, key, fields)
            except ValueError, IndexError:
                raise ValueError(f"line {number} is not a valid {key} record") from None
    if file:
        raise ValueError(f"it ends within the record for {file.path}")


def _add_lcov_row(file: FileReport, key: str, fields: Sequence[str]) -> None:
    if key == "DA":
        file.add_line(int(fields[0]), float(fields[1]), "".join(fields[2:]))
    elif key == "BRDA":
        file.add_branch(int(fields[0]), tuple(fields[1:-1]), fields[-1] not in ("-", "0"))
    elif key == "FN":
        file.functions.append((int(fields[0]), fields[-1]))


def _cobertura(text: str) -> Iterator[FileReport]:
    root = ElementTree.fromstring(text)
    folders = [(source.text or "").strip() for source in root.iterfind("sources/source")]
    for entry in root.iter("class"):
        name = entry.attrib["filename"]
        file = FileReport(str(Path(folders[0], name)) if len(folders) == 1 else name)
        for line in entry.iterfind("lines/line"):
            number = int(line.attrib["number"])
            file.add_line(number, float(line.attrib["hits"]))
            # It says how many branches were taken, such as "50% (1/2)", but not which.
            if share := re.search(r"\((\d+)/(\d+)\)", line.get("condition-coverage", "")):
                file.add_branch(number, "all", share[1] == share[2])
        yield file


class _Segment(NamedTuple):
    """From this place up to the next segment, the code has run so many times."""

    line: int
    column: int
    runs: int
    has_count: bool
    starts_region: bool
    is_gap: bool = False


def _llvm(data: Any) -> Iterator[FileReport]:
    for export in data["data"]:
        files = {entry["filename"]: _llvm_file(entry) for entry in export["files"]}
        for function in export.get("functions", ()):
            if file := files.get(function["filenames"][0]):
                file.functions.append((int(function["regions"][0][0]), str(function["name"])))
        yield from files.values()


def _llvm_file(entry: Any) -> FileReport:
    """A line ran if the region that runs into it did, or any that starts on it."""
    file = FileReport(str(entry["filename"]))
    running: _Segment | None = None
    segments = (_Segment(*values[:6]) for values in entry["segments"])
    for number, group in groupby(segments, key=lambda segment: int(segment.line)):
        here = list(group)
        counts = [s.runs for s in here if s.has_count and s.starts_region and not s.is_gap]
        if running and running.has_count:
            for between in range(running.line + 1, number):
                file.add_line(between, running.runs)
            counts.append(running.runs)
        is_skipped = here[0].starts_region and not here[0].has_count
        if counts and not is_skipped:
            file.add_line(number, max(counts))
        running = here[-1]
    branches = [(values[0], values) for values in entry.get("branches", ())]
    for macro in entry.get("expansions", ()):
        branches += ((macro["source_region"][0], values) for values in macro.get("branches", ()))
    for index, (number, values) in enumerate(branches):
        file.add_branch(number, (index, True), values[4])
        file.add_branch(number, (index, False), values[5])
    return file
