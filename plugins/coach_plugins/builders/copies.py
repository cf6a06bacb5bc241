"""New values for a slot, supposing that an operand is a plain copy of it or of a part of it."""

import itertools
import re
from collections.abc import Iterator

from coach_plugins.builders.slots import MAX_LENGTH, resized
from coverage_coach import Comparison

#: Places to try when an operand's bytes occur several times in one value.
MAX_PLACES = 12
#: The start of a text, the end, and what follows a separator.
_WORD_START = re.compile(rb"^|$|(?<=[^0-9A-Za-z])")
#: The last few are tried. A payload may be a mebibyte long, so only its tail is searched.
MAX_WORD_STARTS, TAIL_BYTES = 3, 4096


def copied(value: int | bytes, seen: Comparison) -> Iterator[int | bytes]:
    pairs = [(seen.left, seen.right)] + ([] if seen.constant else [(seen.right, seen.left)])
    for have, want in pairs:
        if isinstance(have, bytes) and isinstance(want, bytes):
            if isinstance(value, bytes):
                yield from _with_text(value, have, want)
        elif isinstance(have, int) and isinstance(want, int):
            if isinstance(value, bytes):
                yield from _with_number(value, have, want, seen.width)
                yield from _with_digits(value, have, want)
            else:
                mask = (1 << 8 * seen.width) - 1
                if value in (have, have & mask):
                    yield from (want & mask, (want + 1) & mask, want - 1)


def _with_text(value: bytes, have: bytes, want: bytes) -> Iterator[bytes]:
    if have == want:
        yield from (value.replace(have, have[:-1] + b"~", 1),) if have and have in value else ()
    elif have and have in value:
        yield value.replace(have, want, 1)
        yield value.replace(have, have + want, 1)
    elif have.startswith(value) or not have:
        yield want
        yield value + want


def _with_number(value: bytes, have: int, want: int, width: int) -> Iterator[bytes]:
    if len(value) == have:
        sizes = [size for size in (want, want + 1, want - 1) if 0 <= size <= MAX_LENGTH]
        # What it holds now may be valid only as it is, as a wildcard is.
        yield from (resized(start, size) for start in (value, b"") for size in sizes)
    for size in (size for size in (1, 2, 4, 8) if size <= width):
        span = 1 << 8 * size
        if not all(-span // 2 <= number < span for number in (have, want)):
            continue
        for order in ("big", "little") if size > 1 else ("big",):
            old = (have % span).to_bytes(size, order)
            for at in itertools.islice(_places(value, old), MAX_PLACES):
                for number in (want, want + 1) if have == want or size > 1 else (want,):
                    yield value[:at] + (number % span).to_bytes(size, order) + value[at + size :]


def _places(value: bytes, part: bytes) -> Iterator[int]:
    """A single zero is also found at the end, where C puts one."""
    text, at = value + b"\0" if part == b"\0" else value, -1
    while (at := text.find(part, at + 1)) >= 0:
        yield at


def _with_digits(value: bytes, have: int, want: int) -> Iterator[bytes]:
    """The number is spelled out in the text. A parser gives zero where it finds none."""
    if not value or abs(want) < 10:
        return
    for form in (b"%d", b"%x"):
        if form % have in value.lower():
            old = re.compile(re.escape(form % have), re.IGNORECASE)
            yield from (old.sub(form % number, value, 1) for number in (want, want + 1))
    if not have:
        tail = _WORD_START.finditer(value, max(0, len(value) - TAIL_BYTES))
        starts = [found.start() for found in tail][-MAX_WORD_STARTS:]
        yield from (b"%s%d" % (value[:at], want + more) for at in starts for more in (0, 1))
