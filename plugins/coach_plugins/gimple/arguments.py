"""Marks what is unreachable in the program, each part with the argument in words."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from pathlib import PurePath

from attrs import evolve

from coach_plugins.gimple.conditions import words
from coach_plugins.gimple.ir import Edge, Operand, Routine, Statement, spelling
from coach_plugins.gimple.join import Joined
from coach_plugins.gimple.memory import name_of
from coach_plugins.gimple.proofs import Knowledge, Proofs, Run
from coach_plugins.gimple.values import NULL, spoken
from coverage_coach import Program

#: An argument names this many callers or writers.
_NAMED = 3


def mark_unreachable(program: Program, joined: Joined, proofs: Proofs) -> Program:
    """`program` has its conditions and calls already."""
    arms = list(program.arms)
    closed: dict[tuple[int, int], str] = {}
    for arm in arms:
        guard = program.guards[arm.guard]
        decided = [
            (edge, run)
            for edge in joined.edges_of(arm)
            if (run := proofs.runs.get(edge.source.routine)) and edge.source in run.at_branch
        ]
        if decided and not any(edge in run.taken for edge, run in decided):
            edge, run = decided[0]
            test = f"`{guard.condition}` at {program.lines[guard.line]}"
            argument = f"{test} {_never(edge)}: {_why(edge, run, proofs)}."
            closed[guard.block, arm.target] = argument
    # gcov may know a function by a name that the dump lacks, and of that one nothing is proved.
    idle = {routine.name for routine in proofs.links.routines}
    idle -= {routine.name for routine in proofs.runs}
    alive = {index for routine, index in joined.functions.items() if routine in proofs.runs}
    unjoined = set(range(len(program.functions))) - set(joined.functions.values())
    alive |= {index for index in unjoined if program.functions[index].name not in idle}
    arguments = _spread(program, alive, closed)
    for index, arm in enumerate(arms):
        block = program.guards[arm.guard].block
        if argument := closed.get((block, arm.target)) or arguments.get(block, ""):
            arms[index] = evolve(arm, unreachable=argument, origins=(), usual=False)
    blocks = (
        evolve(block, unreachable=arguments[index]) if index in arguments else block
        for index, block in enumerate(program.blocks)
    )
    return evolve(program, arms=tuple(arms), blocks=tuple(blocks))


def _spread(
    program: Program, alive: Collection[int], closed: dict[tuple[int, int], str]
) -> dict[int, str]:
    """The argument for each block that lies behind closed arms or in a function never called."""
    blocks, functions = program.blocks, program.functions
    queue = [functions[index].entry for index in alive]
    live = set(queue)
    for block in queue:
        for onward in blocks[block].successors:
            if onward not in live and (block, onward) not in closed:
                live.add(onward)
                queue.append(onward)
    callers = defaultdict(set)
    for each in blocks:
        for callee in each.calls:
            callers[callee].add(functions[each.function].name)
    uncalled = sorted(set(range(len(functions))) - set(alive), key=lambda f: len(callers[f]))
    starts = [(target, argument) for (_, target), argument in closed.items()]
    starts += [(functions[f].entry, _uncalled(functions[f].name, callers[f])) for f in uncalled]
    found: dict[int, str] = {}
    for start in starts:
        pending = [start]
        for block, argument in pending:
            if block not in live and block not in found:
                found[block] = argument
                pending += [(onward, argument) for onward in blocks[block].successors]
                for callee in blocks[block].calls:
                    first = argument.rpartition("cannot run. ")[2]
                    lead = f"{functions[callee].name} is called only from code that cannot run."
                    pending.append((functions[callee].entry, f"{lead} {first}"))
    return found


def _uncalled(name: str, callers: Collection[str]) -> str:
    if callers:
        return f"No path from main or from an exported function leads to {name}."
    return f"Nothing in the server calls {name} or takes its address, and it is not exported."


def _never(edge: Edge) -> str:
    if edge.truth is not None:
        return "is never true" if edge.truth else "is never false"
    return "always matches a case" if edge.default else f"is never {edge.cases[0][0]}"


def _why(edge: Edge, run: Run, proofs: Proofs) -> str:
    known, branch = run.at_branch[edge.source], edge.source.statements[-1]
    reasons = (
        text for operand in branch.operands for text in _reasons(operand, run, known, proofs)
    )
    return "; ".join(dict.fromkeys(reasons)) or "both sides are constant"


def _reasons(operand: Operand, run: Run, known: Knowledge, proofs: Proofs) -> Iterator[str]:
    if not isinstance(operand, str):
        return
    routine, links = run.routine, proofs.links
    name, values = f"`{words(operand, routine)}`", spoken(run.value(operand, known))
    found = routine.definitions.get(operand)
    key = run.key(found.place) if found and found.op == "load" and found.place else None
    if operand in known and run.value(operand, known) != run.value(operand, {}):
        yield f"{name} is {values} after {_deed(known[operand].by)}"
    elif key and key in known:
        yield f"{name} is {values} after {_deed(known[key].by)}"
    elif not found:
        callers = [c.node.routine for c in links.callers[routine] if c.node.routine in proofs.runs]
        yield f"{name} is {values} in every call of {routine.name} (from {_listed(callers)})"
    elif found.op == "call" and links.callees[found]:
        yield f"what {found.called} returns is {values}"
    elif found.op == "load" and found.place and proofs.memory.starts_as_zero(found.place):
        cell = name_of(found.place)
        if proofs.cells[cell] == NULL:
            yield f"`{spelling(cell)}` starts as zero, and nothing in the server sets it"
        else:
            yield f"what is stored in `{spelling(cell)}` is {values}"
    elif found.op in ("copy", "cast", "~", "&") and (
        inner := [text for part in found.operands for text in _reasons(part, run, known, proofs)]
    ):
        yield from inner
    else:
        yield f"{name} is {values} on every path to it"


def _deed(statement: Statement) -> str:
    deed = "test" if statement.op in ("if", "switch") else "access"
    return f"the {deed} at {PurePath(statement.node.routine.file).name}:{statement.line}"


def _listed(routines: Collection[Routine]) -> str:
    names = sorted({routine.name for routine in routines})
    more = f" and {len(names) - _NAMED} more" if len(names) > _NAMED else ""
    return ", ".join(names[:_NAMED]) + more
