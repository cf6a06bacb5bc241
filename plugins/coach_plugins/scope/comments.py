"""The exclusion comments of lcov and gcovr, such as LCOV_EXCL_LINE and GCOVR_EXCL_BR_START."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import structlog

from coach_plugins.scope.places import line_indexes
from coverage_coach import Exclusion, Function, Program, source_lines

_MARKER = re.compile(r"[GL]COVR?_EXCL_(?P<branches>BR_)?(?P<action>LINE|START|STOP|FUNCTION)\b")
#: The rest of the marker's comment, without the punctuation around it.
_REMARK = re.compile(r"[\s:,-]*(.*?)\s*(?:\*/|$)")


class _Marked(NamedTuple):
    numbers: range
    only_branches: bool
    reason: str


def marked_in_comments(program: Program, root: Path) -> Iterator[Exclusion]:
    for file, lines in line_indexes(program).items():
        source = source_lines(root, file)
        if "_EXCL_" in "".join(source):
            functions = [function for function in program.functions if function.file == file]
            for marked in _marked(file, source, functions):
                yield from (
                    Exclusion(
                        lines[n], marked.reason, "branches" if marked.only_branches else "line"
                    )
                    for n in marked.numbers
                    if n in lines
                )


def _marked(file: str, source: Sequence[str], functions: Sequence[Function]) -> Iterator[_Marked]:
    started: dict[bool, list[tuple[int, str]]] = {False: [], True: []}
    for number, text in enumerate(source, 1):
        for marker in _MARKER.finditer(text):
            only_branches = bool(marker["branches"])
            remark = _REMARK.findall(text, marker.end())[0]
            origin = f"{marker[0]} at {file}:{number}"
            reason = f"{remark} ({origin})" if remark else origin
            match marker["action"]:
                case "LINE":
                    yield _Marked(range(number, number + 1), only_branches, reason)
                case "FUNCTION":
                    spans = (range(each.first_line, each.last_line + 1) for each in functions)
                    yield from (_Marked(s, only_branches, reason) for s in spans if number in s)
                case "START":
                    started[only_branches].append((number, reason))
                case "STOP" if started[only_branches]:
                    # For lcov and gcovr alike, the line that stops a section is outside it.
                    first, reason = started[only_branches].pop()
                    yield _Marked(range(first, number), only_branches, reason)
    for first, _ in (*started[False], *started[True]):
        structlog.get_logger().warning(f"{file}:{first} excludes nothing: its START has no STOP")
