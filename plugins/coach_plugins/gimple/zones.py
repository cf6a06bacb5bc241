"""The parts that a server has, found from the roots that its adapter declares."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cache

import networkx

from coach_plugins.gimple import library
from coach_plugins.gimple.ir import Edge, Node, Routine, Statement, ancestors, dominators
from coach_plugins.gimple.links import Links
from coach_plugins.gimple.precedence import Precedence
from coverage_coach import CoachError

ROLES = ("read", "dispatch", "opening", "config", "restore", "dial")


class Zones:
    def __init__(self, links: Links, roots: Mapping[str, Sequence[str]]) -> None:
        if unknown := sorted(set(roots) - set(ROLES)):
            raise CoachError(f"unknown role {unknown[0]!r} of a root; known: {', '.join(ROLES)}")
        self._links = links
        #: A root that this release of the server lacks is left out.
        self.roots: Mapping[str, Collection[Routine]] = {
            role: {each: None for name in roots.get(role, ()) for each in links.named.get(name, ())}
            for role in ROLES
        }
        self.main = links.named.get("main", [])
        self.handling = links.reachable(self.roots["dispatch"])
        self.opening = links.reachable(self.roots["opening"])
        self.only_opening = self._only_below("opening")
        self.only_config = self._only_below("config")
        #: The functions that run once for each message, on the way to the dispatcher.
        self.receiving = {c.node.routine for r in self.roots["dispatch"] for c in links.callers[r]}
        self._acceptors = acceptors = links.calling(library.ACCEPTORS)
        after_opening = links.reachable(self.roots["dispatch"], self.roots["opening"])
        #: What a client makes run once, so that only more clients make it run again.
        self.once = (self.opening | links.reachable(acceptors)) - after_opening
        self.may_precede = Precedence(links, self.handling).may_precede

    def trunk(self) -> Iterator[Edge]:
        """The arms in the opening's handlers behind which most of the handler lies."""
        for routine in self.roots["opening"]:
            above = dominators(routine)
            sizes = dict.fromkeys(routine.nodes, 1)
            for node in networkx.topological_sort(networkx.DiGraph(above.items())):
                if node in above:
                    sizes[above[node]] += sizes[node]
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
        dominators_in, done = cache(dominators), set()
        for routine in (*self.roots["config"], *self._acceptors, *self.roots["dispatch"]):
            yield routine.nodes[0]
            while routine in first_call and routine not in done:
                done.add(routine)
                caller = first_call[routine].node.routine
                above = dominators_in(caller)
                calls = [call for call in links.callers[routine] if call.node.routine is caller]
                common = set.intersection(*(set(ancestors(call.node, above)) for call in calls))
                yield from (node for node in caller.nodes if node in common)
                routine = caller
