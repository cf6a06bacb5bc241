"""Sets of integers for proofs. Each operation's result holds every value that C could give."""

import re
from collections.abc import Iterable
from functools import cache, lru_cache

from coach_plugins.gimple.spans import ARITHMETIC, HUGE, OPPOSITE, Span, may_hold

#: Disjoint spans, in order.
type Values = tuple[Span, ...]

NONE: Values = ()
ALL: Values = ((-HUGE, HUGE),)
NULL: Values = ((0, 0),)
NOT_NULL: Values = ((-HUGE, -1), (1, HUGE))

#: More spans than a server has error codes become the one span that holds them all.
_MOST_SPANS = 32
#: Bit operations are worked out value by value for sets up to this size.
_ENUMERATED = 64
#: What every integer type but a bit-field can hold.
_SMALL: Span = (0, 127)
_SIZED = re.compile(r"_*(u?)int(8|16|32|64)_t")
_BITS = {"signed char": 8, "unsigned char": 8, "short int": 16, "short unsigned int": 16}
_BITS |= {"int": 32, "unsigned int": 32, "long int": 64, "long unsigned int": 64, "size_t": 64}


def one(number: int) -> Values:
    return ((number, number),)


def merged(spans: Iterable[Span]) -> Values:
    found: list[Span] = []
    for low, high in sorted(spans):
        if found and low <= found[-1][1] + 1:
            found[-1] = (found[-1][0], max(high, found[-1][1]))
        else:
            found.append((low, high))
    return tuple(found) if len(found) <= _MOST_SPANS else ((found[0][0], found[-1][1]),)


@lru_cache(1 << 14)
def union(first: Values, second: Values) -> Values:
    return merged(first + second)


@lru_cache(1 << 14)
def common(first: Values, second: Values) -> Values:
    return merged(
        (max(a, c), min(b, d)) for a, b in first for c, d in second if max(a, c) <= min(b, d)
    )


def outside(spans: Iterable[Span]) -> Values:
    found, start = [], -HUGE
    for low, high in sorted(spans):
        if start < low:
            found.append((start, low - 1))
        start = max(start, high + 1)
    return merged([*found, (start, HUGE)])


@cache
def satisfying(relation: str, constant: int) -> Values:
    match relation:
        case "==":
            return one(constant)
        case "!=":
            return outside(one(constant))
        case "<" | "<=":
            return ((-HUGE, constant - (relation == "<")),)
        case ">" | ">=":
            return ((constant + (relation == ">"), HUGE),)
    return ALL


def may_relate(left: Values, relation: str, right: Values) -> bool:
    return any(may_hold(a, relation, b) for a in left for b in right)


@cache
def _limits(kind: str) -> Span | None:
    kind = kind.removeprefix("const ").removeprefix("volatile ")
    if kind == "_Bool":
        return (0, 1)
    sized = _SIZED.fullmatch(kind)
    if not (bits := int(sized[2]) if sized else _BITS.get(kind)):
        return None
    if sized[1] if sized else "unsigned" in kind or kind == "size_t":
        return (0, (1 << bits) - 1)
    return (-(1 << bits - 1), (1 << bits - 1) - 1)


@cache
def anything(kind: str) -> Values:
    # A _Bool that was read from a file can hold any byte.
    limits = None if kind.endswith("_Bool") else _limits(kind)
    return (limits,) if limits else ALL


def fits(values: Values, kind: str) -> bool:
    """Whether converting to the type changes none of the values."""
    low, high = _limits(kind) or _SMALL
    return not values or ("<" not in kind and low <= values[0][0] and values[-1][1] <= high)


@lru_cache(1 << 14)
def computed(operator: str, left: Values, right: Values, kind: str) -> Values:
    if operator in OPPOSITE:
        holds, fails = (may_relate(left, each, right) for each in (operator, OPPOSITE[operator]))
        return ((int(not fails), int(holds)),) if holds or fails else NONE
    if operator in ARITHMETIC and len(right) == 1 and right[0][0] == right[0][1] >= 0:
        # Sums of sets would grow for ever in a loop.
        most = _ENUMERATED if operator in ("&", "|", ">>") else 1
        if left and left[0][0] >= 0 and sum(high - low + 1 for low, high in left) <= most:
            numbers = (n for low, high in left for n in range(low, high + 1))
            result = merged((n, n) for n in (ARITHMETIC[operator](n, right[0][0]) for n in numbers))
            if fits(result, kind):
                return result
        if operator == "&":
            return ((0, right[0][0]),)
    return anything(kind)


def spoken(values: Values) -> str:
    """To follow "is", as in `is always 0 or 3`."""
    gaps = common(outside(values), ((values[0][0], values[-1][1]),))
    if values[0][0] < -_SMALL[1] and values[-1][1] > _SMALL[1] and gaps:
        return "never" + spoken(gaps).removeprefix("always")
    if len(values) == 1 and values[0][0] == 1 and values[0][1] > _SMALL[1]:
        return "never 0"
    parts = [
        str(low)
        if low == high
        else f"at most {high}"
        if low == -HUGE
        else f"at least {low}"
        if high == HUGE
        else f"from {low} to {high}"
        for low, high in values
    ]
    return "always " + " or ".join(filter(None, (", ".join(parts[:-1]), *parts[-1:])))
