"""Which code may run before which, while the server handles a single message.

Sets are of functions, and of blocks only within one function: a set of blocks for every block
would take gigabytes in a large server.
"""

from collections.abc import Collection, Iterable, Iterator
from functools import cache, reduce
from operator import or_

from coach_plugins.gimple.ir import Node, Routine
from coach_plugins.gimple.links import Links
from coach_plugins.gimple.reach import closure, gathered


class Precedence:
    def __init__(self, links: Links, handling: Collection[Routine]) -> None:
        """`handling` are the dispatcher and all that it may call."""
        self._links = links
        routines = [routine for routine in links.routines if routine in handling]
        self._bits = {routine: 1 << index for index, routine in enumerate(routines)}
        callees = {r: [c for call in links.calls[r] for c in links.callees[call]] for r in routines}
        self._below = closure(callees, self._bits.__getitem__)
        #: The functions that may have come and gone since the node's own was entered.
        self._finished: dict[Node, int] = {}
        on_entry = dict.fromkeys(routines, 0)
        callers: dict[Routine, list[Routine]] = {routine: [] for routine in routines}
        for routine in routines:
            after = gathered(routine.nodes, _sources, self._called_in)
            for node in routine.nodes:
                finished = self._finished[node] = _union(map(after.__getitem__, _sources(node)))
                for statement in node.statements:
                    for callee in links.callees.get(statement, ()):
                        on_entry[callee] |= finished
                        callers[callee].append(routine)
                    for callee in links.callees.get(statement, ()):
                        finished |= self._below[callee]
        self._finished_on_entry = closure(callers, on_entry.__getitem__)
        self._called_from = cache(self._find_called_from)
        self._ways_to = cache(_ways_to)

    def may_precede(self, first: Node, then: Node) -> bool:
        if first.routine is then.routine:
            bits, ways = self._ways_to(then.routine)
            if ways[then] & bits[first]:
                return True
        bit = self._bits[first.routine]
        return bool(
            bit & self._finished[then]
            or bit & self._finished_on_entry[then.routine]
            or self._bits[then.routine] & self._called_from(first.routine)[first]
        )

    def _called_in(self, node: Node) -> int:
        callees = self._links.callees
        return _union(self._below[c] for each in node.statements for c in callees.get(each, ()))

    def _find_called_from(self, routine: Routine) -> dict[Node, int]:
        """For each node, the functions that may be entered from there on."""
        return gathered(routine.nodes[::-1], _targets, self._called_in)


def _ways_to(routine: Routine) -> tuple[dict[Node, int], dict[Node, int]]:
    """Each node's bit, and the bits of the nodes that lead to it."""
    bits = {node: 1 << index for index, node in enumerate(routine.nodes)}
    return bits, gathered(routine.nodes, _sources, bits.__getitem__)


def _sources(node: Node) -> Iterator[Node]:
    return (edge.source for edge in node.into)


def _targets(node: Node) -> Iterator[Node]:
    return (edge.target for edge in node.out)


def _union(sets: Iterable[int]) -> int:
    """A lone set is not copied."""
    return reduce(or_, list(sets) or [0])
