"""Joins the dump's flow graphs to the coverage reader's.

The two agree on branches and on where paths meet, but gcov cuts straight runs of code at other
places and numbers everything differently. So both graphs are walked together, run by run.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import product

from attrs import Factory, define

from coach_plugins.gimple.ir import Edge, Node, Routine, Statement
from coverage_coach import Arm, Program


@define
class Joined:
    """Only functions whose two graphs agree throughout are in here."""

    program: Program
    functions: dict[Routine, int] = Factory(dict)
    #: The blocks of the straight run that a node lies in.
    blocks: dict[Node, Sequence[int]] = Factory(dict)
    #: By the reader's (block, successor). A function in a header has one in each unit that uses it.
    edges: dict[tuple[int, int], list[Edge]] = Factory(dict)
    _lines: dict[Statement, int | None] = Factory(dict)

    def edges_of(self, arm: Arm) -> Sequence[Edge]:
        return self.edges.get((self.program.guards[arm.guard].block, arm.target), ())

    def block_of(self, statement: Statement) -> int | None:
        run = self.blocks.get(statement.node, ())
        lines, blocks = self.program.lines, self.program.blocks
        for block in run:
            if any(lines[line].number == statement.line for line in blocks[block].lines):
                return block
        return run[0] if run else None

    def line_of(self, statement: Statement) -> int | None:
        """The statement's own line, or failing that another that runs with it."""
        if statement not in self._lines:
            run = self.blocks.get(statement.node, ())
            lines = [line for block in run for line in self.program.blocks[block].lines]
            own = (line for line in lines if self.program.lines[line].number == statement.line)
            self._lines[statement] = next(own, lines[0] if lines else None)
        return self._lines[statement]


class _Mismatch(Exception):
    pass


def join(program: Program, routines: Sequence[Routine]) -> Joined:
    joined = Joined(program)
    namesakes = defaultdict(list)
    for index, function in enumerate(program.functions):
        namesakes[function.file, function.name].append(index)
    members = defaultdict(list)
    for index, block in enumerate(program.blocks):
        members[block.function].append(index)
    for routine in routines:
        for index, preheaders in product(namesakes[routine.file, routine.name], (False, True)):
            walk = _Walk(program, routine, members[index], preheaders)
            try:
                walk.run(program.functions[index].entry)
            except _Mismatch:
                continue
            joined.functions[routine] = index
            joined.blocks |= walk.runs
            for key, edge in walk.edges.items():
                joined.edges.setdefault(key, []).append(edge)
            break
    return joined


class _Walk:
    def __init__(
        self, program: Program, routine: Routine, members: Sequence[int], preheaders: bool
    ) -> None:
        """With `preheaders`, it skips the empty blocks where gcov's ways meet before a loop."""
        self.lines, self.blocks, self.routine = program.lines, program.blocks, routine
        self.runs: dict[Node, Sequence[int]] = {}
        self.edges: dict[tuple[int, int], Edge] = {}
        self.position = {node: index for index, node in enumerate(routine.nodes)}
        # The block that stands for the function's exit has no counterpart.
        exits = {b for b in members if not self.blocks[b].successors and b == members[0] + 1}
        self.after = {b: [s for s in self.blocks[b].successors if s not in exits] for b in members}
        self.entries = Counter(s for successors in self.after.values() for s in successors)
        self.skipped = self._preheaders() if preheaders else {}
        for preheader, head in self.skipped.items():
            self.entries[head] += self.entries[preheader] - 1
        branching = [block for block in members if len(self.after[block]) > 1]
        nodes = [node for node in routine.nodes if len(node.out) > 1]
        if len(branching) != len(nodes):
            branching, nodes = [], []
        self.partner = dict(zip(branching, nodes, strict=True))

    def _preheaders(self) -> dict[int, int]:
        heads = {s for block, successors in self.after.items() for s in successors if s <= block}
        return {
            block: after[0]
            for block, after in self.after.items()
            if len(after) == 1 and after[0] in heads
            if self.entries[block] > 1 and not self.blocks[block].lines
        }

    def run(self, entry: int) -> None:
        paired: dict[int, Node] = {}
        pending = [(entry, self.routine.nodes[0])]
        while pending:
            block, node = pending.pop()
            block = self.skipped.get(block, block)
            if block in paired:
                if paired[block] is not node:
                    raise _Mismatch
                continue
            paired[block] = node
            blocks, nodes = self._block_run(block), _node_run(node)
            self.runs |= dict.fromkeys(nodes, blocks)
            successors, edges = self.after[blocks[-1]], nodes[-1].out
            if len(successors) != len(edges):
                raise _Mismatch
            if len(edges) == 1:
                pending.append((successors[0], edges[0].target))
            elif edges:
                if self.partner.get(blocks[-1]) is not nodes[-1]:
                    raise _Mismatch
                for successor, edge in self._match(successors, edges):
                    self.edges[blocks[-1], successor] = edge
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
        ordered = sorted(edges, key=lambda edge: self.position[edge.target])
        ours, theirs = list(map(self._block_path, successors)), list(map(_node_path, ordered))
        pairs, used = dict[int, Edge](), set[int]()

        def pair(candidates: Iterable[tuple[int, int]]) -> None:
            scored = [
                (-_overlap(ours[rank][1], theirs[place][1]), abs(rank - place), rank, place)
                for rank, place in candidates
                if ours[rank][0] == theirs[place][0]
            ]
            for *_, rank, place in sorted(scored):
                if successors[rank] not in pairs and place not in used:
                    pairs[successors[rank]] = ordered[place]
                    used.add(place)

        # A switch can have thousands of arms, so only the few that are left try every partner.
        holders = defaultdict(list)
        for place, (_, lines) in enumerate(theirs):
            for line in lines:
                holders[line].append(place)
        pair(
            (rank, place)
            for rank, (_, lines) in enumerate(ours)
            for line in lines
            for place in holders[line]
        )
        free = [place for place in range(len(ordered)) if place not in used]
        pair(product((at for at, each in enumerate(successors) if each not in pairs), free))
        if len(pairs) != len(edges):
            raise _Mismatch
        return list(pairs.items())

    def _block_path(self, block: int) -> tuple[tuple[Node | None, int], set[int]]:
        """The next branch and the meetings before it; and the lines before the first meeting."""
        meetings, numbers, seen = 0, set[int](), set()
        while (block := self.skipped.get(block, block)) not in seen:
            seen.add(block)
            meetings += self.entries[block] > 1
            if not meetings:
                numbers.update(self.lines[n].number for n in self.blocks[block].lines)
            if len(self.after[block]) != 1:
                break
            block = self.after[block][0]
        return (self.partner.get(block), meetings), numbers


def _overlap(lines: set[int], other: set[int]) -> float:
    return len(lines & other) / (len(lines | other) or 1)


def _node_run(node: Node) -> list[Node]:
    run = [node]
    while len(out := run[-1].out) == 1 and len(out[0].target.into) == 1:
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
