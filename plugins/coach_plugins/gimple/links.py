"""What ties functions together: who calls whom, and who writes which variable or field."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cache

from coach_plugins.gimple.image import Image, Variable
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
    def __init__(self, routines: Sequence[Routine], image: Image) -> None:
        self.routines, self._image = routines, image
        self._in_unit = {(routine.name, routine.unit): [routine] for routine in routines}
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
        self._texts_behind = cache(self._find_texts_behind)
        for routine in routines:
            self.named[routine.name].append(routine)
        for routine in routines:
            for statement in routine.statements():
                self._index(statement, routine)
        #: Functions whose addresses are in the initial value of a variable.
        self.tabled = self._functions_at(one for same in image.variables.values() for one in same)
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
        if own := self._in_unit.get((name, user.unit)):
            return own
        # Another file's static function may have the name of a library's.
        return () if name in self._image.imports else self.named.get(name, ())

    def initial(self, key: str) -> Sequence[Variable]:
        """The executable's record of a global or static variable."""
        return self._image.variables.get(spelling(key), ())

    def _functions_at(self, variables: Iterable[Variable]) -> list[Routine]:
        names = dict.fromkeys(name for variable in variables for name in variable.functions)
        return [routine for name in names for routine in self.named.get(name, ())]

    def calling(self, names: Collection[str]) -> list[Routine]:
        """The functions that call any of these from a library."""
        return [r for r in self.routines if any(self.library(c) in names for c in self.calls[r])]

    def library(self, call: Statement) -> str:
        """The name of the function called, if it is not the program's own."""
        if call.op != "call" or self.callees[call]:
            return ""
        return call.called.removeprefix("__builtin_").removeprefix("__isoc99_")

    def _follow_pointers(self) -> None:
        calls = [call for calls in self.calls.values() for call in calls]
        for call in calls:
            if not call.called:
                found = self._functions_in(call.callee, call.node.routine)
                fitting = [r for r in found if len(r.parameters) <= len(call.operands)]
                self._enter(call, list(dict.fromkeys(fitting)))
        through_pointer = {r for call in calls if not call.called for r in self.callees[call]}
        for routine, mentions in self.mentions.items():
            for statement in mentions:
                if self.library(statement) or routine not in through_pointer:
                    self.callbacks[statement].append(routine)

    def _functions_in(self, pointer: Operand, user: Routine) -> Iterator[Routine]:
        pending, seen = [(pointer, user)], set()
        while pending:
            operand, routine = pending.pop()
            if isinstance(operand, FunctionName):
                yield from self.resolve(operand.name, routine)
            elif isinstance(operand, Address):
                yield from self._functions_at(self.initial(operand.place.base))
            elif isinstance(operand, str) and (operand, routine) not in seen:
                seen.add((operand, routine))
                pending += reversed(list(self.producers(operand, routine)))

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
        return self._texts_behind(operand, routine, steps)

    def _find_texts_behind(self, name: str, routine: Routine, steps: int) -> list[bytes]:
        found = []
        for value, owner in self.producers(name, routine):
            if not isinstance(value, int):
                if not (texts := self.texts(value, owner, steps - 1)):
                    return []
                found += texts
        return found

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
