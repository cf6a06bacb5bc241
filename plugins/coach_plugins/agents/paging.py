"""Keeps every reply small enough for a model's context."""

from collections.abc import Iterable, Iterator
from math import inf

from coverage_coach import CoachError

#: Two or three thousand tokens: a long function, and a small share of any useful context.
PAGE_CHARACTERS = 8000
#: A mistake's message may quote the input, which can be of any size.
ERROR_CHARACTERS = 600


def printable(text: str) -> str:
    """Scenarios hold bytes that are not UTF-8 as lone surrogates, which no transport takes."""
    return text.encode(errors="backslashreplace").decode()


def clipped(text: str, most: int = ERROR_CHARACTERS) -> str:
    """Without its middle, since a cause tends to come last."""
    text = printable(text)
    return text if len(text) <= most else f"{text[: most // 2]} ... {text[-most // 2 :]}"


def _pages(lines: Iterable[str], size: int) -> Iterator[list[str]]:
    """Nothing is left out: a line that is longer than a page goes on over several."""
    page: list[str] = []
    room = size
    for line in map(printable, lines):
        for start in range(0, len(line) or 1, size - 1):
            piece = line[start : start + size - 1]
            if len(piece) >= room:
                yield page
                page, room = [], size
            page.append(piece)
            room -= len(piece) + 1
    yield page


def pages_of(lines: Iterable[str], size: int = PAGE_CHARACTERS) -> list[list[str]]:
    return list(_pages(lines, size))


def page_note(page: int, count: int, narrower: str = "", exact: bool = True) -> str:
    """What follows a page. Raises CoachError if there is no such page."""
    last = str(count) if exact else f"{count} or more"
    if not 1 <= page <= count:
        raise CoachError(f"page must be from 1 to {last} for this request")
    if page == count:
        return f"[page {page} of {count}]" if count > 1 else ""
    advice = f", or {narrower}" if narrower else ""
    return f"[page {page} of {last}: ask for page={page + 1}{advice}]"


def paged(lines: Iterable[str], page: int, narrower: str = "", ahead: float = inf) -> str:
    """Reads no more than `ahead` pages beyond the one that is wanted."""
    shown: list[str] = []
    for count, each in enumerate(_pages(lines, PAGE_CHARACTERS), 1):
        if count == page:
            shown = each
        if cut_short := count >= max(page, 1) + ahead:
            break
    return "\n".join((*shown, page_note(page, count, narrower, not cut_short))).rstrip()
