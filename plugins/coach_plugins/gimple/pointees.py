"""Writes through pointers: out-parameters, buffers, and which earlier write a load sees."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from functools import cache
from typing import NamedTuple

from coach_plugins.gimple import library
from coach_plugins.gimple.conditions import place_words
from coach_plugins.gimple.ir import Address, Node, Operand, Routine, Statement
from coach_plugins.gimple.links import Links, allocation, cell_of, definition, stripped

#: A field is rarely read back further than this many blocks after it was set.
_FORWARDING_NODES = 24
#: Further back than this in a very long function, a local variable counts as any other does.
_LOCAL_NODES = 2000
#: A field that this many functions write may belong to a container macro.
_CONTAINER_USERS = 8


class Write(NamedTuple):
    """A store, an allocation, or a call that may write through its argument at `argument`."""

    statement: Statement
    argument: int = -1
    #: Where the pointer was taken, if that was in a function that returned it.
    chosen: Node | None = None


class Pointees:
    """`writes` has the keys ("cell", cell) for a variable or field itself, ("content", cell) for
    what it points to, and (routine, SSA name) for what a parameter or other value points to.
    """

    def __init__(self, links: Links, readers: Collection[Routine]) -> None:
        self._links, self._readers = links, readers
        self.writes: dict[tuple[str | Routine, str], list[Write]] = defaultdict(list)
        self._in_node: dict[tuple[Node, str], list[Write]] = defaultdict(list)
        self._to_separate_objects = cache(self._find_separate_objects)
        self._to_other_containers = cache(self._find_other_containers)
        self.reaching = cache(self._reaching)
        for routine in links.routines:
            for statement in routine.statements():
                if statement.op == "store" and (place := statement.place):
                    self._note(Address(place), Write(statement))
                elif statement.op == "call":
                    for index in self._written_arguments(statement):
                        self._note(statement.operands[index], Write(statement, index))

    def _written_arguments(self, call: Statement) -> Iterator[int]:
        name, types = self._links.library(call), call.node.routine.types
        for index, operand in enumerate(call.operands):
            kind = types.get(operand, "") if isinstance(operand, str) else ""
            if known := library.COPIES.get(name) or library.FILLS.get(name):
                if index == known[0] or (index > known[0] and name.endswith("scanf")):
                    yield index
            elif name in library.COMPARISONS:
                return
            elif isinstance(operand, Address) or _points_to_plain_data(kind):
                yield index

    def _note(self, pointer: Operand, write: Write) -> None:
        node = write.statement.node
        for key, chosen in self._targets(pointer, node.routine):
            self.writes[key].append(write._replace(chosen=chosen))
            if key[0] == "cell":
                self._in_node[node, key[1]].append(write)

    def _targets(
        self, start: Operand, user: Routine
    ) -> Iterator[tuple[tuple[str | Routine, str], Node | None]]:
        """The keys of what a pointer may point to, each with the node that chose it."""
        seen = set()
        pending: list[tuple[Operand, Routine, Node | None, bool]] = [(start, user, None, False)]
        while pending:
            pointer, routine, chosen, returned = pending.pop()
            pointer = stripped(pointer, routine)
            onward: list[tuple[Operand, Routine, Node | None, bool]] = []
            key: tuple[str | Routine, str] | None = None
            if isinstance(pointer, Address):
                if cell := cell_of(pointer.place):
                    yield ("cell", cell), chosen
                else:
                    onward = [(pointer.place.base, routine, chosen, returned)]
            elif isinstance(pointer, str) and (routine, pointer) not in seen:
                seen.add((routine, pointer))
                found = routine.definitions.get(pointer)
                if found is None:
                    key = routine, pointer
                elif found.op == "call":
                    key = routine, pointer
                    onward = [
                        (value, callee, last.node, True)
                        for callee in self._links.callees[found]
                        for last in self._links.returns[callee]
                        for value in last.operands
                    ]
                elif found.op == "phi":
                    onward = [(o, routine, source, returned) for source, o in found.choices.items()]
                elif found.op == "+":
                    onward = [(found.operands[0], routine, chosen, returned)]
                elif found.place and (cell := cell_of(found.place)):
                    key = "content", cell
                elif found.place:
                    onward = [(found.place.base, routine, chosen, returned)]
            # Of what another function returns, only a cell means anything to the caller.
            if key and not returned:
                yield key, chosen
            pending += reversed(onward)

    def _reaching(self, reader: Statement, cell: str) -> list[Write] | None:
        """The writes that a load sees, or None if it may see one from outside its function."""
        routine = reader.node.routine
        local = cell in routine.variables
        made = allocation(reader.place, routine) if reader.place else None
        furthest = _LOCAL_NODES if local or made else _FORWARDING_NODES
        found: list[Write] = []
        pending, seen = [(reader.node, True)], set[Node]()
        while pending:
            node, partly = pending.pop()
            writes = self._in_node.get((node, cell), [])
            if writes and partly:
                earlier = node.statements[: node.statements.index(reader)]
                writes = [write for write in writes if write.statement in earlier]
            for write in reversed(writes):
                found.append(write)
                if self._replaces(write, reader, local):
                    break
            else:
                if made and made.node is node:
                    found.append(Write(made))
                    continue
                if len(seen) > furthest or not (local or made or node.into):
                    return None
                fresh = [edge.source for edge in node.into if edge.source not in seen]
                seen.update(fresh)
                pending += [(source, False) for source in fresh]
        # A new object that nothing here fills is filled by a function that it is handed to.
        return None if made and found == [Write(made)] else found

    def unrelated(self, reader: Statement, cell: str) -> frozenset[Statement]:
        """The writes of this field that are plainly to other objects than the one read."""
        routine, place = reader.node.routine, reader.place
        if place and len(place.fields) > 1:
            return self._to_separate_objects(cell)
        holders = []
        while place and (found := definition(place.base, routine)) and (place := found.place):
            holders.append(cell_of(place))
        return self._to_other_containers(cell, holders[-1]) if len(holders) > 1 else frozenset()

    def _stores(self, cell: str) -> list[Statement]:
        return [write.statement for write in self.writes.get(("cell", cell), ())]

    def _find_separate_objects(self, cell: str) -> frozenset[Statement]:
        """A struct that is embedded in another is none of those allocated on their own."""
        return frozenset(
            store
            for store in self._stores(cell)
            if store.place
            and len(store.place.fields) == 1
            and allocation(store.place, store.node.routine)
        )

    def _find_other_containers(self, cell: str, head: str) -> frozenset[Statement]:
        """Container macros keep each table's size in one field, and set its head as they do."""
        owners = {store.node.routine for store in self._stores(head)}
        writers = {store.node.routine for store in self._stores(cell)}
        if len(writers) < _CONTAINER_USERS or not writers & owners:
            return frozenset()
        return frozenset(store for store in self._stores(cell) if store.node.routine not in owners)

    def _replaces(self, write: Write, reader: Statement, local: bool) -> bool:
        statement, routine = write.statement, reader.node.routine
        if statement.op == "call":
            return any(callee in self._readers for callee in self._links.callees[statement])
        place = statement.place
        if place is None or place.indexes or not cell_of(place):
            return False
        return local or (
            reader.place is not None
            and place_words(place, routine) == place_words(reader.place, routine)
        )


def _points_to_plain_data(kind: str) -> bool:
    """A pointer to a struct needs no following: its fields have cells of their own."""
    if kind.count("*") != 1:
        return kind.count("*") > 1
    return "struct" not in kind and not kind.startswith("const")
