"""Reads the regions that users name: FILE:LINE, FILE or FUNCTION."""

import difflib
import re
from collections.abc import Collection, Iterable
from pathlib import PurePosixPath

from coverage_coach.errors import CoachError
lazy from coverage_coach.model.program import Program

_LOCATION = re.compile(r"(?P<file>.+?):(?P<line>[0-9]{1,9})(:[0-9]+)?:?")


def split_location(text: str) -> tuple[str, int] | None:
    """Also takes FILE:LINE:COLUMN, as compilers print it."""
    found = _LOCATION.fullmatch(text.strip())
    return (found["file"], int(found["line"])) if found else None


def match_file(name: str, files: Collection[str]) -> str | None:
    """The source file meant by a full path, a path from the source root, or an end of one."""
    name = PurePosixPath(name).as_posix()
    if name in files:
        return name
    matches = sorted(f for f in files if f.endswith(f"/{name}") or name.endswith(f"/{f}"))
    if len(matches) > 1:
        raise CoachError(f"{name} could be {' or '.join(matches)}")
    return matches[0] if matches else None


def unknown_name(what: str, name: str, known: Iterable[str]) -> CoachError:
    near = difflib.get_close_matches(name, list(known), n=1)
    return CoachError(
        f"this build has no {what} {name}" + (f"; did you mean {near[0]}?" if near else "")
    )


def not_executable(file: str, number: int, numbers: Iterable[int]) -> CoachError:
    nearest = min(numbers, key=lambda other: abs(other - number))
    return CoachError(f"{file}:{number} is not an executable line; the nearest is {file}:{nearest}")


class Regions:
    """A program's lines, by the names that users give them."""

    def __init__(self, program: Program) -> None:
        self._files: dict[str, dict[int, int]] = {}
        self._functions: dict[str, list[int]] = {}
        for index, line in enumerate(program.lines):
            self._files.setdefault(line.file, {})[line.number] = index
            self._functions.setdefault(program.functions[line.function].name, []).append(index)

    def lines(self, region: str) -> list[int]:
        files, functions = self._files, self._functions
        name, number = split_location(region) or (region.strip(), None)
        file = match_file(name, files)
        if number is None and name in functions:
            return list(functions[name])
        if file is None and number is None:
            raise unknown_name("file or function", name, [*files, *functions])
        if file is None:
            raise unknown_name("source file", name, files)
        if number is None:
            return list(files[file].values())
        if number not in files[file]:
            raise not_executable(file, number, files[file])
        return [files[file][number]]


def resolve_regions(program: Program, regions: Iterable[str]) -> list[int]:
    """The indexes of the lines that the regions name."""
    known = Regions(program)
    return list({line: 0 for region in regions for line in known.lines(region)})
