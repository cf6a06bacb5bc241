"""Code that its owner says is not worth covering, in an ignore file or in the source's comments."""

import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path

import structlog

from coach_plugins.scope.comments import marked_in_comments
from coverage_coach import (
    CoachError,
    Exclusion,
    Program,
    Regions,
    Settings,
    Subject,
    hookimpl,
    read_text,
)

IGNORE_FILE = ".coachignore"
MAX_IGNORE_BYTES = 1 << 20

_ENTRY = re.compile(r"(?P<region>[^\s#]+?):?(?:[\s#]+(?:[-:#]+\s+)?(?P<reason>.*))?")
_RANGE = re.compile(r"(?P<file>.+):(?P<first>[0-9]{1,9})-(?P<last>[0-9]{1,9})")


@hookimpl
def coach_exclude(settings: Settings, subject: Subject) -> Iterator[Exclusion]:
    usual = (folder / IGNORE_FILE for folder in (Path(), settings.source) if folder)
    if path := settings.ignore or next(filter(Path.is_file, usual), None):
        yield from listed_in(path, subject.program)
    yield from marked_in_comments(subject.program, subject.build.source_root)


def listed_in(path: Path, program: Program) -> Iterator[Exclusion]:
    text = read_text(path, MAX_IGNORE_BYTES).encode(errors="replace").decode()
    known = Regions(program)
    for number, row in enumerate(text.splitlines(), 1):
        if not (entry := _ENTRY.fullmatch(" ".join(row.split()))):  # a blank line or a comment
            continue
        place, region = f"{path}:{number}", entry["region"]
        if not entry["reason"]:
            raise CoachError(f"{place}: give a reason after the region, as in `{region}  WHY`")
        try:
            lines = _lines_of(region, program, known)
        except CoachError as error:
            # The file serves every build of the source, and this one may lack the feature.
            structlog.get_logger().warning(f"{place} excludes nothing: {error}")
        else:
            yield from (Exclusion(line, f"{entry['reason']} ({place})", "region") for line in lines)


def _lines_of(region: str, program: Program, known: Regions) -> list[int]:
    region = region.replace("\\", "/")
    if span := _RANGE.fullmatch(region):
        numbers = range(int(span["first"]), int(span["last"]) + 1)
        in_file = known.lines(span["file"])
        lines = [index for index in in_file if program.lines[index].number in numbers]
    elif region.endswith("/") or set(region) & set("*?["):
        pattern = region.removeprefix("./").removeprefix("/") + "*" * region.endswith("/")
        is_path = "/" in pattern or "." in pattern
        matching = {
            index
            for index, function in enumerate(program.functions)
            if fnmatchcase(function.name, pattern)
            or (is_path and fnmatchcase(f"/{function.file}", f"*/{pattern}"))
        }
        lines = [index for index, line in enumerate(program.lines) if line.function in matching]
    else:
        return known.lines(region)
    if not lines:
        raise CoachError(f"this build has no executable line in {region}")
    return lines
