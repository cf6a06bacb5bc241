"""Traces an operand back to the terms that it is made of."""

from collections.abc import Collection, Iterator
from functools import cache

from coach_plugins.gimple import library
from coach_plugins.gimple.calls import LibraryCalls
from coach_plugins.gimple.causes import cause
from coach_plugins.gimple.flows import Seed, Slot, Slots, Term, gated, stepped
from coach_plugins.gimple.ir import Address, Operand, Routine, Statement, spelling
from coach_plugins.gimple.links import Links, cell_of, stripped
from coach_plugins.gimple.pointees import Pointees, Write
from coach_plugins.gimple.spans import ANY, POINTER, ZERO
from coach_plugins.gimple.zones import Zones
from coverage_coach import Source

#: Deeper arithmetic is a hash function, whose every input is seen well before this depth.
_DEEPEST = 8
#: An argument is followed into a result through this many calls, as Python's own stack allows.
_LONGEST_RELAY = 16


class Tracer:
    """With `deep`, a method traces what a pointer points to and not the pointer."""

    def __init__(self, links: Links, zones: Zones, exported: Collection[Routine]) -> None:
        self._links, self._zones, self._exported = links, zones, exported
        self._pointees = Pointees(links, zones.roots["read"])
        self._library = LibraryCalls(links, self.trace)
        self._passed_on = cache(self._parameters_returned)
        self._entered: set[Routine] = set()
        self.slots = Slots()

    def operand(self, branch: Statement, index: int) -> Slot:
        return self.slots.get("operand", self._operand, branch, index)

    def _operand(self, branch: Statement, index: int) -> Iterator[Term]:
        return self.trace(branch.operands[index], branch, False)

    def trace(
        self, operand: Operand, user: Statement, deep: bool, depth: int = _DEEPEST
    ) -> Iterator[Term]:
        routine = user.node.routine
        if isinstance(operand, int):
            if not deep:
                yield Term(Seed((operand, operand)), user)
        elif operand is None or not depth:
            yield Term(Seed(ANY), user)
        elif isinstance(operand, str):
            if deep and (routine, operand) in self._pointees.writes:
                yield Term(self.slots.get("local", self._filled, (routine, operand)), user)
            if operand in routine.parameters:
                key = (routine, routine.parameters.index(operand), deep)
                yield Term(
                    self.slots.get("parameter", self._arguments, *key, routine=routine), user
                )
            elif found := routine.definitions.get(operand):
                yield from self._defined(found, deep, depth)
        elif not deep:
            yield Term(Seed(POINTER), user)
        elif texts := self._links.texts(operand, routine):
            yield from (Term(Seed(text), user) for text in texts)
        elif isinstance(operand, Address):
            if cell := cell_of(operand.place):
                yield from self._load(user, cell, False)
                yield from self._load(user, cell, True)
            else:
                yield from self.trace(operand.place.base, user, True, depth - 1)

    def _defined(self, found: Statement, deep: bool, depth: int) -> Iterator[Term]:
        if found.op in ("copy", "cast"):
            yield from self.trace(found.operands[0], found, deep, depth)
        elif found.op == "phi":
            yield Term(self.slots.get("local", self._choices, found, deep), found)
        elif found.op == "call":
            yield from self._result(found, deep, depth)
        elif found.op == "load" and found.place:
            pointer = found.node.routine.definitions.get(found.place.base)
            if cell := cell_of(found.place):
                yield from self._load(found, cell, deep)
                if found.place.indexes and not deep:
                    for index in found.place.indexes:
                        yield from stepped(self.trace(index, found, False, depth - 1), "mix")
            elif store := _just_stored(found):
                yield from self.trace(store.operands[0], store, deep, depth - 1)
            elif pointer and pointer.called == "__errno_location":
                yield from self._library.errors(found)
            else:
                yield from self.trace(found.place.base, found, True, depth - 1)
        elif deep:
            for part in found.operands[:1]:
                yield from self.trace(part, found, True, depth - 1)
        else:
            yield from self._computed(found, depth - 1)

    def _computed(self, found: Statement, depth: int) -> Iterator[Term]:
        routine, parts = found.node.routine, found.operands
        if found.op == "~":
            boolean = routine.types.get(found.result or "") == "_Bool"
            yield from stepped(self.trace(parts[0], found, False, depth), "^", 1 if boolean else -1)
        elif "*" in routine.types.get(found.result or "", ""):
            yield Term(Seed(POINTER), found)
        elif len(parts) == 2 and isinstance(constant := stripped(parts[1], routine), int):
            terms = stepped(self.trace(parts[0], found, False, depth), found.op, constant)
            yield from gated(terms, found.node) if found.op in "+-" else terms
        else:
            for index, part in enumerate(parts or (None,)):
                if not isinstance(part, int):
                    lowers = found.op in (("-", ">", ">=") if index else ("<", "<="))
                    step = "negate" if lowers else "mix"
                    yield from stepped(self.trace(part, found, False, depth), step)

    def _choices(self, phi: Statement, deep: bool) -> Iterator[Term]:
        for source, operand in phi.choices.items():
            way = next((edge for edge in source.out if edge.target is phi.node), None)
            yield from gated(self.trace(operand, phi, deep), way if source.branch else source)

    def _load(self, reader: Statement, cell: str, deep: bool) -> Iterator[Term]:
        if self._pointees.reaching(reader, cell) is None:
            key = (cell, deep, self._pointees.unrelated(reader, cell))
            yield Term(self.slots.get("cell", self._cell, *key, name=cell), reader)
        else:
            yield Term(self.slots.get("local", self._forwarded, reader, cell, deep), reader)

    def _forwarded(self, reader: Statement, cell: str, deep: bool) -> Iterator[Term]:
        for write in self._pointees.reaching(reader, cell) or ():
            yield from self._write(write, deep)
        if deep:
            for write in self._pointees.writes.get(("content", cell), ()):
                if write.statement.node.routine is reader.node.routine:
                    yield from self._write(write, False)
                    yield from self._write(write, True)

    def _cell(self, cell: str, deep: bool, unrelated: Collection[Statement]) -> Iterator[Term]:
        for term in self._written(("cell", cell), deep):
            if term.write in unrelated:
                continue
            if not (isinstance(term.start, Slot) and term.start.name == cell and term.steps):
                yield term
            elif not deep:
                yield from _updated(term)
        if deep:
            yield from self._filled(("content", cell))
        yield from self._initial(cell, deep)

    def _initial(self, cell: str, deep: bool) -> Iterator[Term]:
        is_variable = cell.startswith(".") or "#" in cell
        # A field of a global struct starts as that struct does.
        variables = self._links.initial(cell if is_variable else "." + cell.partition(":")[0])
        filled = [variable for variable in variables if variable.data]
        if deep:
            yield from (Term(Seed(text)) for variable in filled for text in variable.texts)
        elif spelling(cell) in library.CLOCK_FIELDS:
            yield Term(Seed(ANY, kind="clock"))
        elif cell in library.READINESS_FIELDS:
            yield Term(Seed((library.READABLE, library.READABLE)))
            yield Term(Seed(ANY, cause(Source.SOCKET)))
        elif filled and is_variable and len(data := filled[0].data) <= 8 and not filled[0].texts:
            yield Term(Seed((int.from_bytes(data, "little", signed=True),) * 2))
        elif (
            filled
            or library.FILLED_STRUCTS.match(cell)
            or not (is_variable or ("cell", cell) in self._pointees.writes)
        ):
            # Part of a table, or of a struct that something else fills in.
            yield Term(Seed(ANY))
        else:
            yield Term(Seed(ZERO, kind="initial"))

    def _written(self, key: tuple[str | Routine, str], deep: bool) -> Iterator[Term]:
        for write in self._pointees.writes.get(key, ()):
            yield from self._write(write, deep)

    def _filled(self, key: tuple[str | Routine, str]) -> Iterator[Term]:
        """What was put where a pointer points, and what that points to in turn."""
        yield from self._written(key, False)
        yield from self._written(key, True)

    def _write(self, write: Write, deep: bool) -> Iterator[Term]:
        statement, index = write.statement, write.argument
        callees = self._links.callees.get(statement, ())
        terms: list[Term] = []
        if statement.op == "store":
            value, place = statement.operands[0], statement.place
            # The zero that ends a string says nothing about the string.
            if not (value == 0 and place and place.indexes and not place.fields):
                terms += self.trace(value, statement, deep)
        elif index < 0:
            terms += [] if deep else [Term(Seed(ZERO), statement)]
        elif any(callee in self._zones.roots["read"] for callee in callees):
            if index:
                terms.append(Term(Seed(ANY, cause(Source.MESSAGE)), statement))
        elif callees:
            for callee in callees:
                for name in callee.parameters[index : index + 1]:
                    if (callee, name) in self._pointees.writes:
                        slot = self.slots.get("result", self._written, (callee, name), deep)
                        terms.append(Term(slot, statement))
        else:
            terms += self._library.written(statement)
        return gated(terms, write.chosen, statement.node, write=statement)

    def _arguments(self, routine: Routine, index: int, deep: bool) -> Iterator[Term]:
        for call in self._links.callers[routine]:
            for operand in call.operands[index : index + 1]:
                yield from gated(self.trace(operand, call, deep), call.node, write=call)
        if routine in self._zones.main:
            yield Term(Seed(ANY, cause(Source.FLAG)))
            if not deep:
                yield Term(Seed((1, 1)))
        elif routine in self._exported:
            yield Term(Seed(ANY, cause(Source.MODULE)))
        elif not self._links.callers[routine]:
            yield Term(Seed(ANY))

    def _result(self, call: Statement, deep: bool, depth: int) -> Iterator[Term]:
        if name := self._library.behind(call):
            yield from self._library.result(call, name, deep, depth - 1)
            return
        for callee in self._links.callees[call]:
            yield Term(self.slots.get("result", self._returned, callee, deep, routine=callee), call)
            # What a function makes of its arguments is traced for each call, so calls do not mix.
            relays = self._passed_on(callee, deep) if len(self._entered) < _LONGEST_RELAY else ()
            for index, from_deep, steps in relays:
                for operand in call.operands[index : index + 1]:
                    for term in self.trace(operand, call, from_deep, depth // 2):
                        yield term._replace(steps=term.steps + steps)
        if not call.called and self._library.loads_modules:
            yield Term(Seed(ANY, cause(Source.MODULE)), call)

    def _returned(self, routine: Routine, deep: bool) -> Iterator[Term]:
        for last in self._links.returns[routine]:
            for value in last.operands:
                yield from gated(self.trace(value, last, deep), last.node)

    def _parameters_returned(
        self, routine: Routine, deep: bool
    ) -> list[tuple[int, bool, tuple[tuple[str, int | bytes], ...]]]:
        """Each parameter that reaches the result, whether by its content, and by which steps."""
        if routine in self._entered:
            return []
        self._entered.add(routine)
        found, seen, pending = {}, set[Slot](), list(self._returned(routine, deep))
        while pending:
            term = pending.pop()
            if isinstance(slot := term.start, Seed) or slot in seen:
                continue
            seen.add(slot)
            if slot.kind == "parameter":
                found[slot.key[1:]] = term.steps
            elif slot.kind == "local":
                pending += (t._replace(steps=t.steps + term.steps) for t in self.slots.terms(slot))
        self._entered.remove(routine)
        return [(index, from_deep, steps) for (index, from_deep), steps in found.items()]


def _just_stored(load: Statement) -> Statement | None:
    """The store in `*out = malloc(n); if (!*out)`."""
    statements = load.node.statements
    for before in reversed(statements[: statements.index(load)]):
        if before.op in ("store", "call"):
            place = before.place if before.op == "store" else None
            same = place and load.place and place.base == load.place.base and not place.fields
            return before if same else None
    return None


def _updated(term: Term) -> Iterator[Term]:
    """What `x += 1`, `x |= 4` and their like put in a cell, whatever was there."""
    operator, constant = term.steps[0]
    plain = term._replace(site=term.write, steps=())
    if isinstance(constant, int) and operator in ("|", "&"):
        yield plain._replace(start=Seed((constant, constant) if operator == "|" else ZERO))
        return
    if operator == "+" and constant == 1:
        yield plain._replace(start=Seed((1, 1)))
    yield plain._replace(start=Seed(ANY, kind="counter"))
