"""The parts that a server has, found from the roots that its adapter declares."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence

from coach_plugins.gimple import library
from coach_plugins.gimple.ir import Edge, Node, Routine, Statement, ancestors, dominators
from coach_plugins.gimple.links import Links
from coverage_coach import CoachError

ROLES = ("read", "dispatch", "opening", "config", "restore", "dial")


class Zones:
    def __init__(self, links: Links, roots: Mapping[str, Sequence[str]]) -> None:
        if unknown := sorted(set(roots) - set(ROLES)):
            raise CoachError(f"unknown role {unknown[0]!r} of a root; known: {', '.join(ROLES)}")
        self._links = links
        #: A root that this release of the server lacks is left out.
        self.roots = {
            role: [routine for name in roots.get(role, ()) for routine in links.named.get(name, ())]
            for role in ROLES
        }
        self.main = links.named.get("main", [])
        self.handling = links.reachable(self.roots["dispatch"])
        self.opening = links.reachable(self.roots["opening"])
        self.only_opening = self._only_below("opening")
        self.only_config = self._only_below("config")
        #: The functions that run once for each message, on the way to the dispatcher.
        self.receiving = {c.node.routine for r in self.roots["dispatch"] for c in links.callers[r]}
        self._acceptors = acceptors = self._calling(library.ACCEPTORS)
        after_opening = links.reachable(self.roots["dispatch"], self.roots["opening"])
        #: What a client makes run once, so that only more clients make it run again.
        self.once = (self.opening | links.reachable(acceptors)) - after_opening
        self._bits: dict[Node, int] = {}
        self._before = self._order()

    def _calling(self, names: Collection[str]) -> list[Routine]:
        links = self._links
        return [r for r in links.routines if any(links.library(c) in names for c in links.calls[r])]

    def trunk(self) -> Iterator[Edge]:
        """The arms in the opening's handlers behind which most of the handler lies."""
        for routine in self.roots["opening"]:
            above = dominators(routine)
            sizes = Counter(a for node in routine.nodes for a in ancestors(node, above))
            for node in routine.nodes:
                if len(node.into) == 1 and sizes[node] > len(routine.nodes) / 2:
                    yield node.into[0]

    def _only_below(self, role: str) -> set[Routine]:
        roots = self.roots[role]
        return self._links.reachable(roots) - self._links.reachable(self.main, roots)

    def spine(self) -> Iterator[Node]:
        """What every run passes on its way to read its config, accept a client and serve it."""
        links, routines = self._links, list(self.main)
        first_call: dict[Routine, Statement] = {}
        for routine in routines:
            for call in links.calls[routine]:
                for callee in links.callees[call]:
                    if callee not in first_call and callee not in self.main:
                        first_call[callee] = call
                        routines.append(callee)
        for routine in (*self.roots["config"], *self._acceptors, *self.roots["dispatch"]):
            yield routine.nodes[0]
            while routine in first_call:
                caller = first_call[routine].node.routine
                above = dominators(caller)
                calls = [call for call in links.callers[routine] if call.node.routine is caller]
                common = set.intersection(*(set(ancestors(call.node, above)) for call in calls))
                yield from (node for node in caller.nodes if node in common)
                routine = caller

    def may_precede(self, write: Node, read: Node) -> bool:
        """Whether one may run before the other while the server handles a single message."""
        return write is read or bool(self._before.get(read, 0) & self._bits.get(write, 0))

    def _order(self) -> dict[Node, int]:
        """For each node below the dispatcher, the nodes that may have run since, as bits."""
        links, routines = self._links, [r for r in self._links.routines if r in self.handling]
        nodes = [node for routine in routines for node in routine.nodes]
        self._bits = {node: 1 << index for index, node in enumerate(nodes)}
        own = {routine: sum(self._bits[node] for node in routine.nodes) for routine in routines}
        whole = {routine: sum(own[r] for r in links.reachable([routine])) for routine in routines}
        before = dict.fromkeys(nodes, 0)
        pending = dict.fromkeys(reversed(nodes))
        while pending:
            node, _ = pending.popitem()
            ran = before[node] | self._bits[node]
            onward = []
            for statement in node.statements:
                callees = links.callees.get(statement, ())
                onward += [(callee.nodes[0], ran) for callee in callees]
                for callee in callees:
                    ran |= whole[callee]
            for target, earlier in (*onward, *((edge.target, ran) for edge in node.out)):
                if (grown := before[target] | earlier) != before[target]:
                    before[target] = grown
                    pending[target] = None
        return before
