"""Ranges of integers, which stand for what a value may be."""

import operator
from collections.abc import Callable, Mapping

from coach_plugins.gimple.ir import Edge

#: The least and the greatest value.
type Span = tuple[int, int]

HUGE = 1 << 65
ANY: Span = (-HUGE, HUGE)
ZERO: Span = (0, 0)
POSITIVE: Span = (1, HUGE)
NATURAL: Span = (0, HUGE)
#: Nothing lives in the first page of memory.
POINTER: Span = (4096, HUGE)

OPPOSITE = {"==": "!=", "!=": "==", "<": ">=", ">=": "<", ">": "<=", "<=": ">"}
MIRRORED = {"==": "==", "!=": "!=", "<": ">", ">": "<", "<=": ">=", ">=": "<="}

#: Those whose result on natural numbers is the same in C and in Python, short of an overflow.
ARITHMETIC: Mapping[str, Callable[[int, int], int]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "&": operator.and_,
    "|": operator.or_,
    "^": operator.xor,
    "<<": lambda value, bits: value << min(abs(bits), 64),
    ">>": lambda value, bits: value >> min(abs(bits), 64),
}


def may_hold(left: Span, relation: str, right: Span) -> bool:
    match relation:
        case "==":
            return left[0] <= right[1] and right[0] <= left[1]
        case "!=":
            return not left[0] == left[1] == right[0] == right[1]
        case "<":
            return left[0] < right[1]
        case "<=":
            return left[0] <= right[1]
        case ">":
            return left[1] > right[0]
        case ">=":
            return left[1] >= right[0]
    return True


def relation_on(edge: Edge) -> str:
    """What holds between an `if`'s operands on this way out."""
    relation = edge.source.statements[-1].relation
    return relation if edge.truth else OPPOSITE.get(relation, "")


def may_take(edge: Edge, left: Span, right: Span) -> bool:
    """Whether a branch whose operands are within these spans may leave by this edge."""
    if edge.truth is not None:
        return may_hold(left, relation_on(edge), right)
    if any(may_hold(left, "==", case) for case in edge.cases):
        return True
    return edge.default and not any(
        low <= left[0] and left[1] <= high for other in edge.source.out for low, high in other.cases
    )
