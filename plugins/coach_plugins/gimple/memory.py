"""Which memory a proof may rest on, and what a call may do to it.

Fields go by their bare names here, so two that share one count as the same. That loses some proofs
and needs no guess about types.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from functools import cache
from pathlib import Path

from coach_plugins.gimple import library
from coach_plugins.gimple.dump import bare_type
from coach_plugins.gimple.ir import Address, Operand, Place, Routine, Statement, spelling
from coach_plugins.gimple.links import Links, allocation, stripped
from coach_plugins.gimple.reach import closure
from coach_plugins.gimple.values import ALL, NONE, NULL, Values, one, union

_STRUCT = re.compile(r"\bstruct\s+(\w+)\s*\{")
#: Stands for whatever a library or a module may call back.
_OUTSIDE = "outside"


def name_of(place: Place) -> str:
    return spelling(place.fields[-1]) if place.fields else place.base


def _owner(field: str) -> str:
    return field.rpartition(".")[0]


def private_structs(source_root: Path) -> set[str]:
    """Those that neither a library nor a module can see into: defined outside `include`."""
    return {
        name
        for path in source_root.rglob("*.[ch]")
        if "include" not in path.relative_to(source_root).parts
        for name in _STRUCT.findall(path.read_text("latin-1"))
    }


class Memory:
    def __init__(self, links: Links, private: Collection[str], outer: Collection[Routine]) -> None:
        """`outer` are the functions that code outside the program may call."""
        self._links, self._private = links, private
        #: Fields and variables that may be written through a pointer.
        self._exposed: set[str] = set()
        self._zeroed: set[str] = set()
        #: Structs that may start as garbage, and structs that may be overwritten whole.
        self._dirty: set[str] = set()
        self._filled: set[str] = set()
        self._bits: dict[Routine | str, int] = {r: 1 << at for at, r in enumerate(links.routines)}
        #: By field name or struct: for each value stored, the functions that store it.
        self._writers: dict[str, dict[Values, int]] = defaultdict(lambda: defaultdict(int))
        for routine in links.routines:
            self._survey(routine)
        self._threaded = any(call.called == "pthread_create" for call in links.callees)
        self._below = self._closure(outer)
        self._interrupting = self._signal_handlers()
        self.is_steady = cache(self._is_steady)
        self.entered_by = cache(self._entered_by)
        self.stored = cache(self._stored)

    def _survey(self, routine: Routine) -> None:
        cleared = set()
        for statement in routine.statements():
            for operand in statement.operands:
                if isinstance(operand, Address):
                    self._exposed.add(name_of(operand.place))
            if statement.place and statement.op != "load":
                self._survey_store(statement, statement.place)
            if statement.op == "call":
                self._survey_call(statement)
                target = stripped(statement.operands[0], routine) if statement.operands else None
                if self._links.library(statement) == "memset" and isinstance(target, Address):
                    cleared.add(target.place.base)
        for key in routine.variables - cleared:
            if "*" not in routine.types[key]:
                self._dirty.add(bare_type(routine.types[key]))

    def _survey_store(self, store: Statement, place: Place) -> None:
        routine = store.node.routine
        value = stripped(store.operands[0], routine) if store.op == "store" else None
        if not place.fields:
            if place.indirect:
                self._writers[self._pointee(place.base, routine)][ALL] |= self._bits[routine]
        elif not allocation(place, routine):
            # A block that has just been allocated is none that a caller knows anything about.
            exact = isinstance(value, int) and 0 <= value < 128
            stored = one(value) if isinstance(value, int) and exact else ALL
            self._writers[name_of(place)][stored] |= self._bits[routine]

    def _survey_call(self, call: Statement) -> None:
        routine, name = call.node.routine, self._links.library(call)
        if call.result and "alloc" in call.called:
            made = self._zeroed if "calloc" in call.called else self._dirty
            made.add(self._pointee(call.result, routine))
        for index in self._overwritten(call):
            target = call.operands[index]
            if isinstance(address := stripped(target, routine), Address):
                if not address.place.indirect and address.place.base in routine.variables:
                    kind = bare_type(routine.types[address.place.base])
                    if name != "memset":
                        self._filled.add(kind)
                    continue
                if not address.place.fields:
                    kind = f"{spelling(address.place.base)}:"
                    self._writers[kind][NULL if name == "memset" else ALL] |= self._bits[routine]
            kind = self._pointee(target, routine)
            clears = name == "memset" and call.operands[1] == 0
            self._writers[kind][NULL if clears else ALL] |= self._bits[routine]
            if not clears:
                self._filled.add(kind)

    def _overwritten(self, call: Statement) -> Iterator[int]:
        """The arguments whose targets the call may write as plain bytes."""
        name = self._links.library(call)
        if known := library.COPIES.get(name) or library.FILLS.get(name):
            yield from range(len(call.operands))[known[0] : known[0] + 1]
        elif name == "memset":
            yield 0
        elif call.called and not re.search("free|alloc", call.called):
            for callee in self._links.callees[call]:
                for index, parameter in enumerate(callee.parameters[: len(call.operands)]):
                    if callee.types[parameter] == "void *":
                        yield index

    def _pointee(self, pointer: Operand, routine: Routine) -> str:
        kind = routine.types.get(pointer, "") if isinstance(pointer, str) else ""
        return bare_type(kind) if kind.count("*") == 1 else ""

    def _closure(self, outer: Collection[Routine]) -> dict[Routine | str, int]:
        """For each function, those that may run during a call of it, as bits."""
        links = self._links
        graph: dict[Routine | str, Collection[Routine | str]] = {
            routine: [callee for call in links.calls[routine] for callee in self._callees(call)]
            for routine in links.routines
        }
        return closure(graph | {_OUTSIDE: outer}, lambda each: self._bits.get(each, 0))

    def _callees(self, call: Statement) -> list[Routine | str]:
        if call.called and (callees := self._links.callees[call]):
            return list(callees)
        return [] if self._links.library(call) in library.SELF_CONTAINED else [_OUTSIDE]

    def _signal_handlers(self) -> int:
        links, bits = self._links, 0
        setters = set(links.calling(library.SIGNAL_SETTERS))
        for routine, mentions in links.mentions.items():
            if any(mention.node.routine in setters for mention in mentions):
                bits |= self._below[routine]
        return bits

    def _entered_by(self, call: Statement) -> int:
        bits = 0
        for callee in self._callees(call):
            bits |= self._below[callee]
        return bits

    def _stored(self, field: str, routines: int) -> Values:
        """What these functions may store in a field."""
        found = NONE
        for key in (spelling(field), _owner(field)):
            for values, writers in self._writers.get(key, {}).items():
                if writers & routines:
                    found = union(found, values)
        return found

    def _is_private(self, field: str) -> bool:
        owner = _owner(field)
        return owner in self._private and owner not in self._filled

    def _is_steady(self, fields: tuple[str, ...]) -> bool:
        """Whether a field keeps its value until a statement that names it stores another."""
        return (
            not self._threaded
            and self._is_private(fields[-1])
            and spelling(fields[-1]) not in self._exposed
            and not self._stored(fields[-1], self._interrupting)
        )

    def starts_as_zero(self, place: Place) -> bool:
        """Whether it holds either zero or what a statement that names it has stored."""
        if place.indexes or place.punned or name_of(place) in self._exposed:
            return False
        if place.fields:
            owner = _owner(place.fields[-1])
            return (
                place.indirect
                and len(place.fields) == 1
                and self._is_private(place.fields[0])
                and owner in self._zeroed
                and owner not in self._dirty
            )
        variables = self._links.initial(place.base) if place.base.startswith(".") else ()
        return bool(variables) and not any(each.data or each.exported for each in variables)
