"""Numbering the probes so that the arcs without counters can be solved in a few array operations.

gcc counts only the arcs that are off a spanning tree of each flow graph, in which the entry and
the exit are one node. Cutting a tree arc cuts off a subtree, and as much flows into that as out
of it: so the arc carries what the counted arcs bring into the subtree, less what they take out.
With the arcs numbered in depth-first order, each subtree is a range, and one running sum solves
them all. Fake arcs take up the flow that calls never returned, and need no number of their own.
"""

from collections import defaultdict
from collections.abc import Sequence

from attrs import define, field

from coach_plugins.gcc import ENTRY, EXIT, FunctionNotes

#: The slot of a block whose balance no probe depends on.
NO_SLOT = -1


@define
class Flow:
    """Probes are the real tree arcs, each with the slot of the block below it, then the others."""

    #: For each tree probe: where its subtree's range ends, and whether it leaves the subtree (1)
    #: or enters it (-1).
    ends: list[int] = field(factory=list)
    signs: list[int] = field(factory=list)
    #: For each function and counter: the slots at both ends of its arc, and its probe.
    counters: list[list[tuple[int, int, int | None]]] = field(factory=list)
    #: For each function and arc: its probe, unless it is fake.
    probes: list[list[int | None]] = field(factory=list)
    probe_count: int = 0


def number_probes(functions: Sequence[FunctionNotes]) -> Flow:
    flow = Flow()
    slots_by_function = [_number_tree(function, flow) for function in functions]
    flow.probe_count = len(flow.ends)
    for function, slots, probes in zip(functions, slots_by_function, flow.probes, strict=True):
        flow.counters.append([])
        for index, arc in enumerate(function.arcs):
            if not arc.on_tree:
                if not arc.fake:
                    probes[index] = flow.probe_count
                    flow.probe_count += 1
                flow.counters[-1].append((slots[arc.source], slots[arc.target], probes[index]))
    return flow


def _number_tree(function: FunctionNotes, flow: Flow) -> list[int]:
    """Number one function's tree arcs, and return the slot of each block."""
    neighbours = defaultdict(list)
    for index, arc in enumerate(function.arcs):
        if arc.on_tree:
            neighbours[arc.source].append((index, arc.target))
            neighbours[arc.target].append((index, arc.source))
    probes: list[int | None] = [None] * len(function.arcs)
    slots = [NO_SLOT] * len(function.blocks)
    seen = set()
    for root in (ENTRY, EXIT, *neighbours):
        if root in seen:
            continue
        seen.add(root)
        path = [(root, iter(neighbours[root]), False)]
        while path:
            block, remaining, owns_slot = path[-1]
            for index, child in remaining:
                if child in seen:
                    continue
                seen.add(child)
                arc = function.arcs[index]
                if arc.fake:
                    slots[child] = slots[block]
                else:
                    slots[child] = probes[index] = len(flow.ends)
                    flow.ends.append(0)
                    flow.signs.append(1 if arc.source == child else -1)
                path.append((child, iter(neighbours[child]), not arc.fake))
                break
            else:
                path.pop()
                if owns_slot:
                    flow.ends[slots[block]] = len(flow.ends)
    flow.probes.append(probes)
    return slots
