"""Finds the branches that wait for time to pass."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from coach_plugins.gimple import library
from coach_plugins.gimple.flows import Seed, Slot, Term
from coach_plugins.gimple.ir import Edge, Statement
from coach_plugins.gimple.spans import MIRRORED, relation_on

#: A server keeps the present time in at most one variable. What it stores from there is a stamp.
_PRESENT = 1


class Reading(NamedTuple):
    #: Through how many cells the clock's value has come.
    stores: int
    #: Whether the value falls as time passes.
    falling: bool


def readings(slots: Iterable[Slot]) -> dict[Slot, Reading]:
    users: dict[Slot, list[tuple[Slot, Term]]] = defaultdict(list)
    pending = []
    for slot in slots:
        for term in slot.inputs:
            if _is_bytes(term):
                continue
            if isinstance(term.start, Slot):
                users[term.start].append((slot, term))
            elif isinstance(term.start, Seed) and term.start.kind == "clock":
                pending.append((slot, _after(Reading(0, False), term, None)))
    found: dict[Slot, Reading] = {}
    while pending:
        slot, reading = pending.pop()
        if reading.stores <= _PRESENT + 1 and (slot not in found or reading < found[slot]):
            found[slot] = reading
            pending += [(user, _after(reading, term, user)) for user, term in users[slot]]
    return found


def _is_bytes(term: Term) -> bool:
    """Nothing waits for a time that has been printed, or copied along with other bytes."""
    copied = term.write and term.write.called.removeprefix("__builtin_") in library.COPIES
    return bool(copied) or any(operator == "print" for operator, _ in term.steps)


def _after(reading: Reading, term: Term, slot: Slot | None) -> Reading:
    flips = sum(operator in ("negate", "<", "<=") for operator, _ in term.steps)
    stored = slot is not None and slot.kind == "cell"
    return Reading(reading.stores + stored, reading.falling ^ bool(flips % 2))


def waits(
    edge: Edge, branch: Statement, operands: list[Slot], clocks: Mapping[Slot, Reading]
) -> bool | None:
    """Whether it takes time to leave by this edge. None if the branch does not watch the clock."""
    sides = [(clocks[slot], side) for side, slot in enumerate(operands) if slot in clocks]
    if not sides or branch.op != "if":
        return None
    reading, side = min(sides)
    relation, limit = relation_on(edge), branch.operands[1]
    if reading.stores > _PRESENT and (
        not isinstance(limit, int) or relation in ("==", "!=") or not limit
    ):
        return None
    if relation in ("==", "!="):
        if isinstance(limit, int) and limit > 0:
            return relation == "=="
        if isinstance(limit, int) and not any(
            operator == "negate" for term in _near(operands[0]) for operator, _ in term.steps
        ):
            return None
        return (relation == "!=") != reading.falling if limit == 0 else relation == "!="
    if side != reading.falling:
        relation = MIRRORED.get(relation, "")
    return relation in (">", ">=")


def _near(slot: Slot, depth: int = 3) -> Iterable[Term]:
    """The terms of an operand, and of the helpers and variables right behind it."""
    for term in slot.inputs:
        yield term
        if depth and isinstance(term.start, Slot) and term.start.kind in ("local", "result"):
            yield from _near(term.start, depth - 1)
