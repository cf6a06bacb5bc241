"""Keeps every reply small enough for a model's context."""

from collections.abc import Iterable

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


def pages_of(lines: Iterable[str], size: int = PAGE_CHARACTERS) -> list[list[str]]:
    """Nothing is left out: a line that is longer than a page goes on over several."""
    pages: list[list[str]] = [[]]
    room = size
    for line in map(printable, lines):
        for start in range(0, len(line) or 1, size - 1):
            piece = line[start : start + size - 1]
            if len(piece) >= room:
                pages.append([])
                room = size
            pages[-1].append(piece)
            room -= len(piece) + 1
    return pages


def page_note(page: int, count: int, narrower: str = "") -> str:
    """What follows a page. Raises CoachError if there is no such page."""
    if not 1 <= page <= count:
        raise CoachError(f"page must be from 1 to {count} for this request")
    if page == count:
        return f"[page {page} of {count}]" if count > 1 else ""
    advice = f", or {narrower}" if narrower else ""
    return f"[page {page} of {count}: ask for page={page + 1}{advice}]"


def paged(lines: Iterable[str], page: int, narrower: str = "") -> str:
    pages = pages_of(lines)
    note = page_note(page, len(pages), narrower)
    return "\n".join((*pages[page - 1], note)).rstrip()
