"""What ties functions together: who calls whom, and who writes which variable or field."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

from coach_plugins.gimple.image import Variable
from coach_plugins.gimple.ir import (
    Address,
    FunctionName,
    Operand,
    Place,
    Routine,
    Statement,
    spelling,
)


def cell_of(place: Place) -> str:
    """One name for every instance of a field, or a variable's key. Empty for a bare `*pointer`."""
    if place.fields:
        return place.fields[-1]
    return "" if place.indirect else place.base


def stripped(operand: Operand, routine: Routine) -> Operand:
    """The operand without copies and casts."""
    while isinstance(operand, str) and (found := routine.definitions.get(operand)):
        if found.op not in ("copy", "cast"):
            break
        operand = found.operands[0]
    return operand


def definition(operand: Operand, routine: Routine) -> Statement | None:
    operand = stripped(operand, routine)
    return routine.definitions.get(operand) if isinstance(operand, str) else None


def allocation(place: Place, routine: Routine) -> Statement | None:
    """The call that allocated the object, if its own function has just done so."""
    found = definition(place.base, routine) if place.indirect else None
    return found if found and re.search("[cm]alloc$", found.called) else None


class Links:
    def __init__(
        self, routines: Sequence[Routine], variables: Mapping[str, Sequence[Variable]]
    ) -> None:
        self.routines, self._variables = routines, variables
        self.named: dict[str, list[Routine]] = defaultdict(list)
        self.stores: dict[str, list[Statement]] = defaultdict(list)
        self.returns: dict[Routine, list[Statement]] = defaultdict(list)
        self.calls: dict[Routine, list[Statement]] = defaultdict(list)
        #: The functions of the program that a call may enter, through a pointer too.
        self.callees: dict[Statement, Sequence[Routine]] = {}
        self.callers: dict[Routine, list[Statement]] = defaultdict(list)
        #: The functions that a statement hands to a library, to be called from there.
        self.callbacks: dict[Statement, list[Routine]] = defaultdict(list)
        #: The statements that take each function's address.
        self.mentions: dict[Routine, list[Statement]] = defaultdict(list)
        for routine in routines:
            self.named[routine.name].append(routine)
        for routine in routines:
            for statement in routine.statements():
                self._index(statement, routine)
        #: Functions whose addresses are in the initial value of a variable.
        self.tabled = [
            routine
            for namesakes in variables.values()
            for variable in namesakes
            for name in variable.functions
            for routine in self.named.get(name, ())
        ]
        self._follow_pointers()

    def _index(self, statement: Statement, routine: Routine) -> None:
        if statement.op == "store" and statement.place:
            self.stores[cell_of(statement.place)].append(statement)
        elif statement.op == "return":
            self.returns[routine].append(statement)
        elif statement.op == "call":
            self.calls[routine].append(statement)
            self._enter(statement, self.resolve(statement.called, routine))
        for operand in statement.operands:
            if isinstance(operand, FunctionName):
                for mentioned in self.resolve(operand.name, routine):
                    self.mentions[mentioned].append(statement)

    def _enter(self, call: Statement, callees: Sequence[Routine]) -> None:
        self.callees[call] = callees
        for callee in callees:
            self.callers[callee].append(call)

    def resolve(self, name: str, user: Routine) -> Sequence[Routine]:
        namesakes = self.named.get(name, [])
        return [routine for routine in namesakes if routine.unit == user.unit] or namesakes

    def initial(self, key: str) -> Sequence[Variable]:
        """The executable's record of a global or static variable."""
        return self._variables.get(spelling(key), ())

    def all_variables(self) -> Iterator[tuple[str, Variable]]:
        return ((name, one) for name, namesakes in self._variables.items() for one in namesakes)

    def library(self, call: Statement) -> str:
        """The name of the function called, if it is not the program's own."""
        if call.op != "call" or self.callees[call]:
            return ""
        return call.called.removeprefix("__builtin_").removeprefix("__isoc99_")

    def _follow_pointers(self) -> None:
        calls = [call for calls in self.calls.values() for call in calls]
        for call in calls:
            if not call.called:
                found = self._functions_in(call.callee, call.node.routine, set())
                fitting = [r for r in found if len(r.parameters) <= len(call.operands)]
                self._enter(call, list(dict.fromkeys(fitting)))
        through_pointer = {r for call in calls if not call.called for r in self.callees[call]}
        for routine, mentions in self.mentions.items():
            for statement in mentions:
                if self.library(statement) or routine not in through_pointer:
                    self.callbacks[statement].append(routine)

    def _functions_in(self, operand: Operand, routine: Routine, seen: set[object]) -> list[Routine]:
        if isinstance(operand, FunctionName):
            return list(self.resolve(operand.name, routine))
        if isinstance(operand, Address):
            tables = self.initial(operand.place.base)
            return [r for t in tables for name in t.functions for r in self.named.get(name, ())]
        if not isinstance(operand, str) or (operand, routine) in seen:
            return []
        seen.add((operand, routine))
        return [
            found
            for value, owner in self.producers(operand, routine)
            for found in self._functions_in(value, owner, seen)
        ]

    def producers(self, name: str, routine: Routine) -> Iterator[tuple[Operand, Routine]]:
        """One step back from an SSA name: whatever it may be a copy or an element of."""
        if name in routine.parameters:
            index = routine.parameters.index(name)
            for call in self.callers[routine]:
                yield from ((o, call.node.routine) for o in call.operands[index : index + 1])
        elif not (found := routine.definitions.get(name)):
            return
        elif found.op in ("copy", "cast", "phi", "+"):
            yield from ((operand, routine) for operand in found.operands)
        elif found.op == "call":
            for callee in self.callees[found]:
                yield from ((o, callee) for last in self.returns[callee] for o in last.operands)
        elif found.op == "load" and (place := found.place):
            stores = self.stores.get(cell_of(place), []) if cell_of(place) else []
            yield from ((store.operands[0], store.node.routine) for store in stores)
            if not place.indirect:
                yield Address(place), routine
            elif not stores:
                yield place.base, routine

    def texts(self, operand: Operand, routine: Routine, steps: int = 3) -> list[bytes]:
        """The fixed strings that an operand may be, if it is nothing else."""
        operand = stripped(operand, routine)
        if isinstance(operand, bytes):
            return [operand]
        if isinstance(operand, Address):
            base = operand.place.base
            if isinstance(text := routine.statics.get(base), bytes):
                return [text]
            if base in routine.variables:
                written = (store.operands[0] for store in self.stores.get(base, ()))
                return [text for text in written if isinstance(text, bytes)]
            return [
                text
                for variable in self.initial(base)
                for text in variable.texts or [variable.data.removesuffix(b"\0")]
                if text
            ]
        if not isinstance(operand, str) or not steps:
            return []
        found = [
            self.texts(value, owner, steps - 1)
            for value, owner in self.producers(operand, routine)
            if not isinstance(value, int)
        ]
        return [text for texts in found for text in texts] if all(found) else []

    def reachable(
        self, starts: Iterable[Routine], avoiding: Iterable[Routine] = ()
    ) -> set[Routine]:
        found, barred, pending = set[Routine](), set(avoiding), list(starts)
        while pending:
            routine = pending.pop()
            if routine not in found and routine not in barred:
                found.add(routine)
                pending += [r for call in self.calls[routine] for r in self.callees[call]]
        return found
