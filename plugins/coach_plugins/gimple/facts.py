"""A value with what it takes to produce it, and how both change as the value moves."""

from collections.abc import Mapping
from typing import NamedTuple

from coach_plugins.gimple.causes import EARLIER, LAUNCH, WIRE, Cause, both, cause
from coach_plugins.gimple.flows import Seed, Slot, Term
from coach_plugins.gimple.ir import Edge, Node, Routine, Statement
from coach_plugins.gimple.spans import (
    ANY,
    ARITHMETIC,
    OPPOSITE,
    POINTER,
    ZERO,
    Span,
    may_hold,
)
from coach_plugins.gimple.zones import Zones
from coverage_coach import Source


class Fact(NamedTuple):
    value: Span | bytes
    cause: Cause
    #: The statement that a scenario has to run to bring it about.
    site: Statement | None
    #: The store that put it in the cell from which it was last read, and that cell.
    stored: Statement | None = None
    through: str = ""
    #: How many cells it has been through, and how many times it was mixed with other values.
    hops: int = 0
    #: The function that it came into as an argument, while it is still there.
    passed_to: Routine | None = None


class Mover:
    def __init__(
        self,
        zones: Zones,
        reached: Mapping[Node | Edge, Cause],
        within: Mapping[Node | Edge, Cause],
    ) -> None:
        self._zones, self._reached, self._within = zones, reached, within

    def move(self, fact: Fact, term: Term, slot: Slot) -> Fact | None:
        """The fact as it arrives in a slot by way of a term, if it does."""
        value, needs, site, stored, through, hops, passed_to = fact
        start = term.start
        if isinstance(start, Slot):
            if start.kind == "cell":
                # Whoever stores the result of a call that failed also deals with it.
                if needs.source is Source.CALL:
                    return None
                through, hops, passed_to = start.name, hops + 1, None
                if stored and term.site:
                    needs = self.read_later(needs, stored.node, term.site.node)
            elif start.kind == "result":
                if passed_to and passed_to is start.routine:
                    return None
                passed_to = None
        for operator, constant in term.steps:
            if operator == "fail" and needs.level != LAUNCH:
                return None
            if operator in ("is", "mix", "print") and needs.source is Source.CALL:
                return None
            hops += operator in ("mix", "print", "negate") and value != ANY
            looping = isinstance(start, Slot) and start.kind in ("local", "parameter")
            value = _stepped(value, operator, constant, looping)
        # A value that stays in a function, or returns from it, owes nothing to other callers.
        routes = self._reached if slot.kind in ("cell", "parameter") else self._within
        for gate in term.gates:
            before = needs
            writing = gate is term.gates[-1] and term.write is not None
            needs = self._through(needs, gate, routes[gate], writing)
            if needs.level > before.level:
                site = term.write or _last_statement(gate) or site
        if slot.kind == "parameter":
            passed_to = slot.routine
            if term.write and not stored and needs.level <= self._reached[term.write.node].level:
                site = term.write
        elif slot.kind == "cell" and term.write:
            stored = term.write
            # The store in a setter says less than the call that passed it a constant.
            if not (passed_to and site and hops == 0 and value[:1] == value[1:]):
                site = stored
            passed_to = None
            if isinstance(start, Seed) and start.kind == "counter":
                needs = self._repeated(needs, stored.node.routine)
        return Fact(value, needs, site, stored, through, hops, passed_to)

    def seen_from(self, needs: Cause, node: Node) -> Cause:
        """The same bytes are an opening, a config or saved state, depending on who reads them."""
        if needs.source is Source.MESSAGE:
            if node.routine in self._zones.only_opening:
                return needs._replace(source=Source.OPENING)
        elif needs.source is Source.FILE:
            here = self._reached[node]
            if node.routine in self._zones.only_config:
                return needs._replace(source=Source.OPTION, name="", within=None)
            if here.within is Source.RESTART:
                return needs._replace(source=Source.RESTART, within=Source.RESTART)
        return needs

    def _through(self, needs: Cause, gate: Node | Edge, here: Cause, writing: bool) -> Cause:
        node = gate.source if isinstance(gate, Edge) else gate
        needs = self.seen_from(needs, node)
        # A parser's helpers serve many options: the branch that keeps the value names it.
        if writing and here.level == LAUNCH and node.routine in self._zones.only_config:
            return both(here, needs)
        if here.within is here.source and here.name == needs.name and here.level == LAUNCH:
            return both(here, needs)
        return both(needs, here)

    def read_later(self, needs: Cause, write: Node, read: Node) -> Cause:
        """A value that one message leaves behind takes another message, or client, to read."""
        zones = self._zones
        if write.routine in zones.roots["read"] and needs.level == WIRE:
            return needs._replace(source=Source.MESSAGE)  # the parser's cursor starts afresh
        if (
            not WIRE <= needs.level <= EARLIER
            or read.routine not in zones.handling
            or write.routine not in zones.handling
            or zones.may_precede(write, read)
        ):
            return needs
        if read.routine in zones.only_opening:
            return both(cause(Source.OTHER_CLIENT), needs)
        if needs.source is Source.OPENING and write.routine in zones.opening:
            return needs
        return both(cause(Source.HISTORY), needs)

    def _repeated(self, needs: Cause, routine: Routine) -> Cause:
        """What it takes to run a counter's update many times."""
        zones = self._zones
        if routine in zones.roots["read"]:
            return both(cause(Source.MESSAGE), needs)
        if routine in zones.once:
            return both(cause(Source.OTHER_CLIENT), needs)
        if routine in zones.handling or routine in zones.receiving:
            return both(cause(Source.HISTORY), needs)
        return needs


def _last_statement(gate: Node | Edge) -> Statement | None:
    return gate.statements[-1] if isinstance(gate, Node) and gate.statements else None


def _stepped(value: Span | bytes, operator: str, constant: int | bytes, looping: bool) -> Span:
    if isinstance(constant, bytes):
        if isinstance(value, bytes):
            return ZERO if value.startswith(constant) else (1, 1)
        return (1, 1) if value in (ZERO, POINTER) else ANY
    if operator == "fail":
        return (constant, constant)
    if isinstance(value, bytes):
        value = (value[0], value[0]) if value else ZERO
    if operator in OPPOSITE:
        other = (constant, constant)
        return int(not may_hold(value, OPPOSITE[operator], other)), int(
            may_hold(value, operator, other)
        )
    # A local variable that is stepped is most likely a loop's counter.
    if value[0] == value[1] and operator in ARITHMETIC and not (looping and operator in "+-*"):
        result = ARITHMETIC[operator](value[0], constant)
        return (result, result)
    return (0, constant) if operator == "&" and constant >= 0 else ANY
