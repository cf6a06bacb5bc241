"""What lies along the paths of a graph, as bits."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence

import networkx


def gathered[T: Hashable](
    order: Sequence[T], onward: Callable[[T], Iterable[T]], own: Callable[[T], int]
) -> dict[T, int]:
    """For each vertex, its own bits and those of every vertex that it leads to.

    It takes few passes if most vertices come after those that they lead to.
    """
    found = {vertex: own(vertex) for vertex in order}
    growing = True
    while growing:
        growing = False
        for vertex in order:
            for other in onward(vertex):
                if (grown := found[vertex] | found[other]) != found[vertex]:
                    # Most vertices add nothing, and so can share one integer.
                    found[vertex] = found[other] if grown == found[other] else grown
                    growing = True
    return found


def closure[T: Hashable](graph: Mapping[T, Iterable[T]], own: Callable[[T], int]) -> dict[T, int]:
    """`gathered`, for a graph whose vertices are in no useful order."""
    directed: networkx.DiGraph[T] = networkx.DiGraph()
    directed.add_nodes_from(graph)
    directed.add_edges_from((vertex, other) for vertex in graph for other in graph[vertex])
    return gathered(list(networkx.dfs_postorder_nodes(directed)), directed.successors, own)
