"""A small form of gcc's SSA code: just what the analyses read."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import networkx
from attrs import Factory, define


@define(eq=False)
class Place:
    """A piece of memory: a variable or the target of a pointer, then a path of fields."""

    #: A variable's key, or the SSA name of a pointer. Empty for a constant address.
    base: str
    indirect: bool
    #: Each as `type.field`, the same in every unit as far as the dumps allow.
    fields: tuple[str, ...] = ()
    #: The subscripts along the path.
    indexes: tuple[Operand, ...] = ()
    #: Seen through another type than its own.
    punned: bool = False


class Address(NamedTuple):
    place: Place


class FunctionName(NamedTuple):
    name: str


#: A number, a string literal, an SSA name, an address, or None for what is not modelled.
type Operand = int | bytes | str | Address | FunctionName | None


@define(eq=False)
class Statement:
    """`op` is +, ~, copy, cast, load, store, call, phi, return, if, switch, jump or other."""

    op: str
    node: Node
    result: str | None = None
    operands: tuple[Operand, ...] = ()
    #: What a load reads, a store writes, or a call returns a struct into.
    place: Place | None = None
    #: A call's function or pointer.
    callee: Operand = None
    #: An `if`'s comparison operator.
    relation: str = ""
    #: A phi's operands, by the node that each comes from.
    choices: Mapping[Node, Operand] = frozendict()
    line: int = 0
    column: int = 0

    @property
    def called(self) -> str:
        return self.callee.name if isinstance(self.callee, FunctionName) else ""


@define(eq=False, repr=False)
class Edge:
    source: Node
    target: Node
    #: Which way an `if` went.
    truth: bool | None = None
    #: A switch's inclusive ranges that lead here.
    cases: tuple[tuple[int, int], ...] = ()
    default: bool = False


@define(eq=False, repr=False)
class Node:
    """A basic block."""

    routine: Routine
    statements: list[Statement] = Factory(list)
    out: list[Edge] = Factory(list)
    into: list[Edge] = Factory(list)

    @property
    def branch(self) -> Statement | None:
        return self.statements[-1] if len(self.out) > 1 else None


@define(eq=False, repr=False)
class Routine:
    """A function. A parameter's value on entry has the SSA name that `parameters` lists."""

    name: str
    unit: int
    #: From the source root, as the reader names it.
    file: str = ""
    parameters: list[str] = Factory(list)
    #: The entry comes first.
    nodes: list[Node] = Factory(list)
    definitions: dict[str, Statement] = Factory(dict)
    #: By SSA name or variable key.
    types: dict[str, str] = Factory(dict)
    #: The keys of its automatic variables that live in memory.
    variables: set[str] = Factory(set)
    #: The initial values of its static variables.
    statics: dict[str, Operand] = Factory(dict)
    returns: str = ""
    #: False if some statement was not understood, so that nothing may be proved from it.
    understood: bool = True

    def statements(self) -> Iterator[Statement]:
        for node in self.nodes:
            yield from node.statements


def dominators(routine: Routine) -> dict[Node, Node]:
    """Each node's immediate dominator. The entry has none."""
    entry = routine.nodes[0]
    graph = networkx.DiGraph([(e.source, e.target) for node in routine.nodes for e in node.out])
    graph.add_node(entry)
    above = networkx.immediate_dominators(graph, entry)
    return {node: parent for node, parent in above.items() if node is not entry}


def ancestors(node: Node, above: Mapping[Node, Node]) -> Iterator[Node]:
    """The node and all that dominate it, nearest first."""
    yield node
    while node in above:
        node = above[node]
        yield node


def spelling(name: str) -> str:
    """The source's name for a variable, a field or an SSA name. Empty if it has none."""
    if "." in name:
        last = name.rpartition(".")[2]
        return "" if last[:1].isdigit() else last.partition("#")[0]
    stem, _, version = name.removesuffix("(D)").rpartition("_")
    return stem if version.isdigit() else name
