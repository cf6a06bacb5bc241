"""Works out the easiest way to every block, and to every value that a guard can see.

It is constant propagation in order of effort. A value exists once the code that writes it has run,
and an arm is taken once some value satisfies it. Whatever needs no input comes first, then what
needs a message, and so on, so the first way found to anything is the easiest.
"""

import signal
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from itertools import islice
from typing import Any

from coach_plugins.gimple import library
from coach_plugins.gimple.causes import DOUBT, FREE, LAUNCH, Cause, both, cause, effort
from coach_plugins.gimple.clocks import readings, waits
from coach_plugins.gimple.facts import Fact, Mover
from coach_plugins.gimple.flows import Slot, Term
from coach_plugins.gimple.ir import Edge, Node, Routine, Statement
from coach_plugins.gimple.links import Links, definition
from coach_plugins.gimple.spans import ANY, ZERO, Span, may_take, relation_on
from coach_plugins.gimple.tracing import Tracer
from coach_plugins.gimple.worklist import Worklist
from coach_plugins.gimple.zones import Zones
from coverage_coach import Source

#: A slot keeps this many ways to one value from one source: the easiest, as those come first.
_WAYS = 3
#: More values than a protocol has message types or error codes mean "anything".
_VALUES = 48
#: Memory's initial zeros are looked at once everything that needs no input has run.
_AFTER_START_UP = FREE._replace(level=1)
_NOTHING = Fact(ANY, FREE, None)
#: For each side of a comparison, the relations in which it is the greater.
_ABOVE = ((">", ">="), ("<", "<="))
#: What the compiler adds to take one from a number of each width.
_MINUS_ONE = {-1, *((1 << bits) - 1 for bits in (8, 16, 32, 64))}
_NAMED = (Source.OPTION, Source.FLAG)


class Influence:
    def __init__(
        self,
        links: Links,
        zones: Zones,
        exported: Collection[Routine],
        dead: Collection[Node | Edge],
        opaque: Collection[Statement],
    ) -> None:
        """No way leads through anything `dead`; an `opaque` branch can go either way for free."""
        self._links, self._zones, self._dead, self._exported = links, zones, dead, exported
        self.reached: dict[Node | Edge, Cause] = {}
        #: The same, counted from the entry of the function.
        self.within: dict[Node | Edge, Cause] = {}
        self.triggers: dict[Routine, tuple[Cause, Statement]] = {}
        self.facts: dict[Slot, list[Fact]] = defaultdict(list)
        self._mover = Mover(zones, self.reached, self.within)
        self._work = Worklist()
        self._ways: dict[Slot, dict[Any, int]] = defaultdict(dict)
        self._known: set[tuple[Any, ...]] = set()
        self._users: dict[Slot, list[tuple[Term, Slot]]] = defaultdict(list)
        self._waiting: dict[Node | Edge, list[tuple[Callable[..., None], tuple[Any, ...]]]] = (
            defaultdict(list)
        )
        tracer = Tracer(links, zones, exported)
        self.operands = {
            branch: [tracer.operand(branch, index) for index in range(len(branch.operands))]
            for routine in links.routines
            for node in routine.nodes
            if (branch := node.branch) and branch not in opaque
        }
        tracer.slots.fill()
        self._branches = {slot: b for b, slots in self.operands.items() for slot in slots}
        clocks = readings(tracer.slots.all.values())
        self._waiting_for_time = {
            edge
            for branch, slots in self.operands.items()
            for edge in branch.node.out
            if waits(edge, branch, slots, clocks)
        }
        self._counting_items = set(filter(self._tests_item_count, self.operands))
        for slot in tracer.slots.all.values():
            for term in slot.inputs:
                self._connect(term, slot)
        self._start()

    def _later(self, needs: Cause, action: Callable[..., None], *arguments: Any) -> None:
        self._work.add((effort(needs), 0), action, *arguments)

    def _go(self, point: Node | Edge, needs: Cause, within: Cause) -> None:
        if point not in self.reached:
            self._work.add((effort(needs), effort(within)), self._reach, point, needs, within)

    def _start(self) -> None:
        for routine in self._zones.main:
            self._enter(routine, FREE)
        for node in self._zones.spine():
            self._go(node, FREE, FREE)
        # A plain client gets most of the way through the opening, whatever the analysis misses.
        for edge in self._zones.trunk():
            self._later(cause(Source.HISTORY), self._assume, edge)
        for routine in self._exported:
            self._enter(routine, cause(Source.MODULE))
        examined = 0
        while self._work:
            self._work.run()
            fresh = list(islice(reversed(self.reached.items()), len(self.reached) - examined))
            examined = len(self.reached)
            for point, needs in reversed(fresh):
                for edge in point.out if isinstance(point, Node) else ():
                    if edge not in self.reached and edge not in self._dead:
                        self._go(edge, both(needs, DOUBT), both(self.within[point], DOUBT))

    def _assume(self, edge: Edge) -> None:
        if edge.source in self.reached:
            self._go(edge, self.reached[edge.source], self.within[edge.source])
        else:
            self._waiting[edge.source].append(
                (self._later, (cause(Source.HISTORY), self._assume, edge))
            )

    def _enter(self, routine: Routine, needs: Cause) -> None:
        if needs.source is Source.OPENING and routine not in self._zones.only_opening:
            needs = needs._replace(source=Source.MESSAGE)
        for role, source in (
            ("opening", Source.OPENING),
            ("restore", Source.RESTART),
            ("dial", Source.PEER),
        ):
            if routine in self._zones.roots[role]:
                needs = both(cause(source), needs)
        self._go(routine.nodes[0], needs, FREE)

    def _reach(self, point: Node | Edge, needs: Cause, within: Cause) -> None:
        if point in self.reached or point in self._dead:
            return
        self.reached[point], self.within[point] = needs, within
        for action, arguments in self._waiting.pop(point, ()):
            action(*arguments)
        if isinstance(point, Edge):
            self._go(point.target, needs, within)
            return
        for statement in point.statements:
            for callee in self._links.callees.get(statement, ()):
                if statement.called or not self._links.mentions[callee]:
                    self._enter(callee, needs)
                else:
                    for mention in self._links.mentions[callee]:
                        self._call(callee, point, mention)
            for callee in self._links.callbacks.get(statement, ()):
                self._trigger(callee, self._occasion(statement), statement, needs)
        if (branch := point.branch) in self.operands and branch:
            for fact in self.facts[self.operands[branch][0]]:
                self._try(branch, 0, fact)
        else:
            for edge in point.out:
                self._go(edge, needs, within)

    def _call(self, callee: Routine, caller: Node, mention: Statement) -> None:
        """A call through a pointer also needs the statement that sets the pointer."""
        if (needs := self.reached.get(mention.node)) is None:
            self._waiting[mention.node].append((self._call, (callee, caller, mention)))
        else:
            needs = self._mover.read_later(needs, mention.node, caller)
            self._trigger(callee, needs, mention, self.reached[caller])

    def _trigger(self, callee: Routine, needs: Cause, mention: Statement, caller: Cause) -> None:
        if callee not in self.triggers or effort(needs) < effort(self.triggers[callee][0]):
            self.triggers[callee] = needs, mention
        self._enter(callee, both(needs, caller))

    def _occasion(self, handover: Statement) -> Cause:
        """What makes a library call the function that this statement hands to it."""
        links = self._links
        setters = [handover]
        if handover.op == "store":
            setters = [c for c in links.calls[handover.node.routine] if c.line >= handover.line]
            setters.sort(key=lambda call: call.line)
        for call in setters:
            number = call.operands[0] if call.operands else None
            if links.library(call) in library.SIGNAL_SETTERS and isinstance(number, int):
                if number == signal.SIGTERM:
                    return FREE  # every scenario ends with it
                names = {known.value: known.name for known in signal.Signals}
                return cause(Source.SIGNAL, names.get(number, ""))
        facility = library.facility(links.library(handover))
        return cause(facility) if facility else FREE

    def _connect(self, term: Term, slot: Slot) -> None:
        for gate in term.gates:
            if gate not in self.reached:
                self._waiting[gate].append((self._connect, (term, slot)))
                return
        if isinstance(term.start, Slot):
            self._users[term.start].append((term, slot))
            for fact in self.facts[term.start]:
                self._move(fact, term, slot)
        elif term.start.kind == "initial":
            self._later(_AFTER_START_UP, self._initial, slot)
        else:
            self._move(Fact(term.start.value, term.start.cause, term.site), term, slot)

    def _initial(self, slot: Slot) -> None:
        """A cell that start-up has given another value is not zero for free."""
        replaced = any(f.cause == FREE and f.value not in (ZERO, ANY) for f in self.facts[slot])
        needs = DOUBT if replaced else FREE
        self._later(needs, self._arrive, Fact(ZERO, needs, None), slot)

    def _move(self, fact: Fact, term: Term, slot: Slot) -> None:
        if moved := self._mover.move(fact, term, slot):
            # A harder way to what is there for free matters only if it is a write of its own.
            ways = self._ways[slot]
            settled = (moved.value, None, moved.passed_to) in ways
            if (
                settled
                and moved.value != ANY
                and slot.kind != "cell"
                and not (moved.stored and moved.hops == 1 and slot.kind == "operand")
            ):
                return
            if ways.get((moved.value, moved.cause.source, moved.passed_to), 0) >= _WAYS:
                return
            key = (slot, moved.value, moved.cause, moved.site, moved.passed_to)
            if key not in self._known:
                self._known.add(key)
                self._later(moved.cause, self._arrive, moved, slot)

    def _arrive(self, fact: Fact, slot: Slot) -> None:
        ways = self._ways[slot]
        way = (fact.value, fact.cause.source, fact.passed_to)
        if way not in ways and len(ways) > _VALUES:
            fact = fact._replace(value=ANY)
            way = (ANY, *way[1:])
        if (known := ways.get(way, 0)) >= (_WAYS if fact.cause.level else 1):
            return
        ways[way] = known + 1
        self.facts[slot].append(fact)
        for term, user in self._users[slot]:
            self._move(fact, term, user)
        if (branch := self._branches.get(slot)) and branch.node in self.reached:
            self._try(branch, self.operands[branch].index(slot), fact)

    def _try(self, branch: Statement, side: int, fact: Fact) -> None:
        here, within = self.reached[branch.node], self.within[branch.node]
        for edge in branch.node.out:
            if edge not in self.reached:
                for partner in self.partners(edge, side, fact):
                    needs = self.needs(edge, both(fact.cause, partner.cause))
                    if (
                        needs.source is Source.OPENING
                        and branch.node.routine not in self._zones.only_opening
                    ):
                        # Some opening precedes every message; the core knows if the corpus has it.
                        needs = needs._replace(source=Source.MESSAGE)
                    local = FREE if self._one_callers(fact) or self._one_callers(partner) else needs
                    if within.name and branch.node.routine in self._zones.only_config:
                        # All of an option's branch belongs to it, whatever else it tests.
                        self._go(edge, both(here, needs), both(within, local))
                    else:
                        self._go(edge, both(needs, here), both(local, within))
                    break

    def _one_callers(self, fact: Fact) -> bool:
        """Whether it is a setting that one of several callers passes. It tells the rest nothing."""
        routine = fact.passed_to
        shared = routine and len(self._links.callers[routine]) + (routine in self._exported) > 1
        return bool(shared) and fact.cause.level == LAUNCH

    def partners(self, edge: Edge, side: int, fact: Fact) -> Iterator[Fact]:
        """What the other operand can be, easiest first, for this fact to take the edge."""
        branch = edge.source.statements[-1]
        operands, value = self.operands[branch], _span(fact.value)
        if (
            fact.value == ANY
            and fact.stored
            and _counts_down(fact.stored)
            and _wants_more(edge, side)
        ):
            return
        if branch in self._counting_items:
            if not side and (value == ZERO) == (relation_on(edge) in ("!=", "<", "<=")):
                yield _NOTHING
        elif len(operands) == 1:
            if may_take(edge, value, ANY):
                yield _NOTHING
        else:
            for other in self.facts[operands[1 - side]]:
                left, right = (_span(other.value), value) if side else (value, _span(other.value))
                if may_take(edge, left, right):
                    yield other

    def _tests_item_count(self, branch: Statement) -> bool:
        tested = definition(branch.operands[0], branch.node.routine)
        counts = tested and self._links.library(tested) in library.ITEM_COUNTERS
        return bool(counts and branch.operands[-1])

    def needs(self, edge: Edge, given: Cause) -> Cause:
        """What an edge needs, where its operands need `given`."""
        if edge in self._waiting_for_time:
            return both(cause(Source.CLOCK), given)
        given = self._mover.seen_from(given, edge.source)
        if given.source in _NAMED and not given.name:
            here = self.within[edge.source]
            name = here.name if here.source is given.source else ""
            return given._replace(name=name or self._name_matched(edge, given.source))
        return given

    def _name_matched(self, edge: Edge, source: Source | None) -> str:
        branch, routine = edge.source.statements[-1], edge.source.routine
        tested = definition(branch.operands[0], routine)
        if not tested or tested.op != "call":
            return ""
        called = self._links.library(tested)
        if called in library.FLAG_PARSERS:
            letters = [low for low, _ in edge.cases if 32 < low < 127]
            return f"-{chr(letters[0])}" if letters else ""
        if called and (called not in library.COMPARISONS or not may_take(edge, ZERO, ZERO)):
            return ""
        texts = [text for part in tested.operands for text in self._links.texts(part, routine)]
        if not called and may_take(edge, ZERO, ZERO):
            return ""
        return texts[0].decode("latin-1") if texts else ""


def _wants_more(edge: Edge, side: int) -> bool:
    relation, limit = relation_on(edge), edge.source.statements[-1].operands[-1]
    return relation in _ABOVE[side] or (relation == "==" and isinstance(limit, int) and limit > 1)


def _counts_down(store: Statement) -> bool:
    step = definition(store.operands[0], store.node.routine) if store.op == "store" else None
    return step is not None and step.op == "+" and step.operands[1] in _MINUS_ONE


def _span(value: Span | bytes) -> Span:
    return (value[0], value[0]) if isinstance(value, bytes) and value else value or ZERO
