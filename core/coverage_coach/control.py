"""The guard on which each line most directly depends."""

import networkx

from coverage_coach.program import Program


def nearest_arms(program: Program) -> list[int | None]:
    """For each line, the closest arm through which every path from its function's entry runs.

    Where `a || b` leads to a line, the last of those arms stands for both.
    """
    start = -1
    graph: networkx.DiGraph[int] = networkx.DiGraph()
    graph.add_edges_from((start, function.entry) for function in program.functions)
    graph.add_edges_from(
        (index, onward) for index, block in enumerate(program.blocks) for onward in block.successors
    )
    dominators = networkx.immediate_dominators(graph, start) if graph else {}
    arms_into: dict[int, dict[int, int]] = {}
    for index, arm in enumerate(program.arms):
        arms_into.setdefault(arm.target, {})[program.guards[arm.guard].block] = index

    def arm_above(block: int) -> int | None:
        while block in dominators and block != start:
            arms = arms_into.get(block, {})
            if arms and len(arms) == graph.in_degree(block):
                return max(arms.values())
            block = dominators[block]
        return None

    first_block: dict[int, int] = {}
    for index, block in enumerate(program.blocks):
        for line in block.lines:
            first_block.setdefault(line, index)
    return [arm_above(first_block.get(line, start)) for line in range(len(program.lines))]
