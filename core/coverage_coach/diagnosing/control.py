"""The guard on which each line most directly depends."""

import networkx

from coverage_coach.model.program import Program


def nearest_arms(program: Program) -> list[int | None]:
    """For each line, the closest arm through which every path from its function's entry runs.

    Where `a || b` leads to a line, the last of those arms stands for both.
    """
    arms_into: dict[int, dict[int, int]] = {}
    for index, arm in enumerate(program.arms):
        arms_into.setdefault(arm.target, {})[program.guards[arm.guard].block] = index
    above: dict[int, int | None] = {}
    for function in program.functions:
        graph = _flow_graph(program, function.entry)
        dominators = networkx.immediate_dominators(graph, function.entry)
        above[function.entry] = None
        # In the order in which they were found, blocks come after those that dominate them.
        for block in list(graph)[1:]:
            arms = arms_into.get(block, {})
            by_arms_alone = len(arms) == len(graph.pred[block])
            above[block] = max(arms.values()) if by_arms_alone else above[dominators[block]]
    first_block: dict[int, int] = {}
    for index, each in enumerate(program.blocks):
        for line in each.lines:
            first_block.setdefault(line, index)
    return [above.get(first_block.get(line, -1)) for line in range(len(program.lines))]


def _flow_graph(program: Program, entry: int) -> networkx.DiGraph[int]:
    queue, seen = [entry], {entry}
    for block in queue:
        fresh = [onward for onward in program.blocks[block].successors if onward not in seen]
        seen.update(fresh)
        queue += fresh
    graph: networkx.DiGraph[int] = networkx.DiGraph()
    graph.add_nodes_from(queue)
    graph.add_edges_from((at, onward) for at in queue for onward in program.blocks[at].successors)
    return graph
