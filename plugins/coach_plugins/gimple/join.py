"""Joins the dump's flow graphs to the coverage reader's.

The two agree on branches and on where paths meet, but gcov cuts straight runs of code at other
places and numbers everything differently. So both graphs are walked together, run by run.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence

from attrs import Factory, define

from coach_plugins.gimple.ir import Edge, Node, Routine, Statement
from coverage_coach import Program


@define
class Joined:
    """Only functions whose two graphs agree throughout are in here."""

    program: Program
    functions: dict[Routine, int] = Factory(dict)
    #: The blocks of the straight run that a node lies in.
    blocks: dict[Node, Sequence[int]] = Factory(dict)
    #: By the reader's (block, successor).
    edges: dict[tuple[int, int], Edge] = Factory(dict)
    #: The nodes of the straight run that a block lies in.
    nodes: dict[int, Sequence[Node]] = Factory(dict)

    def block_of(self, statement: Statement) -> int | None:
        run = self.blocks.get(statement.node, ())
        lines, blocks = self.program.lines, self.program.blocks
        for block in run:
            if any(lines[line].number == statement.line for line in blocks[block].lines):
                return block
        return run[0] if run else None

    def line_of(self, statement: Statement) -> int | None:
        """The statement's own line, or failing that another that runs with it."""
        run = self.blocks.get(statement.node, ())
        lines = [line for block in run for line in self.program.blocks[block].lines]
        own = (line for line in lines if self.program.lines[line].number == statement.line)
        return next(own, lines[0] if lines else None)


class _Mismatch(Exception):
    pass


def join(program: Program, routines: Sequence[Routine]) -> Joined:
    joined = Joined(program)
    namesakes = defaultdict(list)
    for index, function in enumerate(program.functions):
        namesakes[function.name].append(index)
    members = defaultdict(list)
    for index, block in enumerate(program.blocks):
        members[block.function].append(index)
    for routine in routines:
        for index in namesakes[routine.name]:
            file = program.functions[index].file
            if file.rpartition("/")[2] != routine.file.rpartition("/")[2]:
                continue
            walk = _Walk(Joined(program), routine, members[index])
            try:
                walk.run(program.functions[index].entry)
            except _Mismatch:
                continue
            joined.functions[routine] = index
            joined.blocks |= walk.found.blocks
            joined.edges |= walk.found.edges
            joined.nodes |= walk.found.nodes
            break
    return joined


class _Walk:
    def __init__(self, found: Joined, routine: Routine, members: Sequence[int]) -> None:
        self.found, self.routine, self.blocks = found, routine, found.program.blocks
        # The block that stands for the function's exit has no counterpart.
        exits = {b for b in members if not self.blocks[b].successors and b == members[0] + 1}
        self.after = {b: [s for s in self.blocks[b].successors if s not in exits] for b in members}
        self.entries = Counter(s for successors in self.after.values() for s in successors)
        branching = [block for block in members if len(self.after[block]) > 1]
        nodes = [node for node in routine.nodes if len(node.out) > 1]
        if len(branching) != len(nodes):
            branching, nodes = [], []
        self.partner = dict(zip(branching, nodes, strict=True))

    def run(self, entry: int) -> None:
        paired: dict[int, Node] = {}
        pending = [(entry, self.routine.nodes[0])]
        while pending:
            block, node = pending.pop()
            if block in paired:
                if paired[block] is not node:
                    raise _Mismatch
                continue
            paired[block] = node
            blocks, nodes = self._block_run(block), _node_run(node)
            self.found.blocks |= dict.fromkeys(nodes, blocks)
            self.found.nodes |= dict.fromkeys(blocks, nodes)
            successors, edges = self.after[blocks[-1]], nodes[-1].out
            if len(successors) != len(edges):
                raise _Mismatch
            if len(edges) == 1:
                pending.append((successors[0], edges[0].target))
            elif edges:
                if self.partner.get(blocks[-1]) is not nodes[-1]:
                    raise _Mismatch
                for successor, edge in self._match(successors, edges):
                    self.found.edges[blocks[-1], successor] = edge
                    if len(edge.target.into) > 1 and self.entries[successor] == 1:
                        # gcov put a block on this edge, to hold the line of a jump.
                        successor = self._only(self._block_run(successor)[-1])
                    pending.append((successor, edge.target))

    def _only(self, block: int) -> int:
        if len(self.after[block]) != 1:
            raise _Mismatch
        return self.after[block][0]

    def _block_run(self, block: int) -> list[int]:
        run = [block]
        while len(after := self.after[run[-1]]) == 1 and self.entries[after[0]] == 1:
            run.append(after[0])
        return run

    def _match(self, successors: Sequence[int], edges: Sequence[Edge]) -> list[tuple[int, Edge]]:
        """Arms pair up by where they lead, then by the lines on the way, then by their order."""
        position = self.routine.nodes.index
        left = {edge: _node_path(edge) for edge in sorted(edges, key=lambda e: position(e.target))}
        paths = {successor: self._block_path(successor) for successor in successors}
        scored = [
            (-len(lines & other) / (len(lines | other) or 1), abs(rank - place), successor, place)
            for rank, (successor, (end, lines)) in enumerate(paths.items())
            for place, (other_end, other) in enumerate(left.values())
            if end == other_end
        ]
        ordered, pairs = list(left), dict[int, Edge]()
        for *_, successor, place in sorted(scored):
            if successor not in pairs and ordered[place] not in pairs.values():
                pairs[successor] = ordered[place]
        if len(pairs) != len(edges):
            raise _Mismatch
        return list(pairs.items())

    def _block_path(self, block: int) -> tuple[tuple[Node | None, int], set[int]]:
        """The next branch and the meetings before it; and the lines before the first meeting."""
        meetings, numbers, seen = 0, set[int](), set()
        while block not in seen:
            seen.add(block)
            meetings += self.entries[block] > 1
            if not meetings:
                numbers.update(self.found.program.lines[n].number for n in self.blocks[block].lines)
            if len(self.after[block]) != 1:
                break
            block = self.after[block][0]
        return (self.partner.get(block), meetings), numbers


def _node_run(node: Node) -> list[Node]:
    run = [node]
    # The way in from outside is no edge, so a loop at the very start has only its own.
    while len(out := run[-1].out) == 1 and len(out[0].target.into) == 1 and out[0].target != node:
        run.append(out[0].target)
    return run


def _node_path(edge: Edge) -> tuple[tuple[Node | None, int], set[int]]:
    meetings, numbers, seen, node = 0, set[int](), set(), edge.target
    while node not in seen:
        seen.add(node)
        meetings += len(node.into) > 1
        if not meetings:
            numbers.update(statement.line for statement in node.statements if statement.line)
        if len(node.out) != 1:
            break
        node = node.out[0].target
    return (node if len(node.out) > 1 else None, meetings), numbers
