"""Notices a coverage report that was made from other source.

A report from the same source may well count other lines than this build does, since compilers,
optimisation and build options all change them. So the report is held against the source's text.
"""

import hashlib
import re
from base64 import b64encode
from collections.abc import Iterator, Sequence, Set

from coach_plugins.scope.reports import FileReport

_HEX_SIZE, _BASE64_SIZE = 32, 22
#: A preprocessor condition, or the first or last line of a C function.
_BORDER = re.compile(r"\s*#\s*(if|el|endif)|[{}]")
_NO_CODE = re.compile(r"\s*($|//|#\s|/\*(?!.*\*/\s*\S)|\*(\s|/|$))")


def first_mismatch(
    report: FileReport, source: Sequence[str], executable: Set[int]
) -> tuple[int, str] | None:
    """A line's number, and what is wrong there. `executable` has this build's lines with code."""
    found = [
        *_bad_checksums(report, source),
        *_moved_functions(report, source),
        *_lines_without_code(report, source, executable),
    ]
    return min(found, default=None)


def _bad_checksums(report: FileReport, source: Sequence[str]) -> Iterator[tuple[int, str]]:
    for number, checksum in report.checksums.items():
        text = source[number - 1] if 0 < number <= len(source) else ""
        # Tools differ on how they decode a line, and on whether a carriage return is part of it.
        if len(checksum) in (_HEX_SIZE, _BASE64_SIZE) and text.isascii():
            digests = (
                hashlib.md5(f"{text}{end}".encode(), usedforsecurity=False) for end in ("", "\r")
            )
            if not any(
                checksum in (each.hexdigest(), b64encode(each.digest()).decode()[:_BASE64_SIZE])
                for each in digests
            ):
                yield number, "the report's checksum is that of other text"
                return


def _moved_functions(report: FileReport, source: Sequence[str]) -> Iterator[tuple[int, str]]:
    """gcc places a function at its name, and clang at the brace a line or a few further on."""
    words = set(re.findall(r"\w+", "\n".join(source)))
    for number, full_name in report.functions:
        # clang puts the file before the name of a static function.
        name = full_name.rpartition(":")[2]
        if name in words and name not in _paragraph_up_to(source, number):
            yield number, f"the report has the function {name} there"


def _paragraph_up_to(source: Sequence[str], number: int) -> str:
    start = number = min(number, len(source))
    while start > 0 and source[start - 1].strip():
        start -= 1
    return "\n".join(source[start:number])


def _lines_without_code(
    report: FileReport, source: Sequence[str], executable: Set[int]
) -> Iterator[tuple[int, str]]:
    """llvm-cov counts blank lines too, but then it leaves out none of the code around them."""
    for number in report.lines:
        if not 0 < number <= len(source):
            yield number, "the report has code there, but the file ends before"
        elif _NO_CODE.match(source[number - 1]) and not all(
            other in report.lines for other in _code_around(number, source, executable)
        ):
            yield number, "the report has code there, but the source has none"


def _code_around(number: int, source: Sequence[str], executable: Set[int]) -> set[int]:
    """The nearest line with code on either side, unless a build option may lie in between."""
    found = set()
    for others in (range(number, 0, -1), range(number, len(source) + 1)):
        for other in others:
            if other in executable:
                found.add(other)
            if other in executable or _BORDER.match(source[other - 1]):
                break
    return found
