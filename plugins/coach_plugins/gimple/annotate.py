"""Runs each analysis, and writes what it finds into the reader's program."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

from attrs import evolve

from coach_plugins.gcc import compiled_units
from coach_plugins.gimple.arguments import mark_unreachable
from coach_plugins.gimple.conditions import Describer, label
from coach_plugins.gimple.dump import parse_dumps
from coach_plugins.gimple.image import read_image
from coach_plugins.gimple.influence import Influence
from coach_plugins.gimple.ir import Statement
from coach_plugins.gimple.join import Joined, join
from coach_plugins.gimple.links import Links
from coach_plugins.gimple.memory import Memory, private_structs
from coach_plugins.gimple.origins import explain, triggers
from coach_plugins.gimple.proofs import Proofs
from coach_plugins.gimple.zones import Zones
from coverage_coach import Build, Program


def annotate(
    build: Build, program: Program, roots: Mapping[str, Sequence[str]]
) -> tuple[Program, list[str]]:
    """Also gives the names of the functions whose dump could not be joined to their notes."""
    routines = parse_dumps(compiled_units(build), build.source_root)
    joined = join(program, routines)
    left_out = set(range(len(program.functions))) - set(joined.functions.values())
    for routine in routines:
        routine.understood &= routine in joined.functions or not routine.file
    links = Links(routines, read_image(Path(build.plain[0])))
    describer = Describer(links, build.source_root)
    guards, arms = list(program.guards), list(program.arms)
    opaque: set[Statement] = set()
    for index, guard in enumerate(guards):
        for number in guard.arms:
            for edge in joined.edges_of(arms[number])[:1]:
                arms[number] = evolve(arms[number], label=label(edge))
        if branches := [e.source.statements[-1] for e in joined.edges_of(arms[guard.arms[0]])]:
            guards[index] = describer.describe(guard, branches[0], program.lines[guard.line].file)
            # Of a container macro's branches, only the test for being empty is the server's own.
            if guards[index].boilerplate and not guards[index].condition.endswith("NULL"):
                opaque.update(branches)
    calls = _calls(joined, links)
    blocks = (
        evolve(block, calls=tuple(sorted(calls[index]))) if index in calls else block
        for index, block in enumerate(program.blocks)
    )
    program = evolve(program, blocks=tuple(blocks), guards=tuple(guards), arms=tuple(arms))
    zones = Zones(links, roots)
    public = {function.name for function in program.functions if function.exported}
    exported = [routine for routine in routines if routine.name in public]
    outer = [*exported, *links.tabled]
    memory = Memory(links, private_structs(build.source_root), [*outer, *links.mentions])
    proofs = Proofs(links, memory, [*(zones.main or routines), *outer])
    influence = Influence(links, zones, exported, proofs.dead(), opaque)
    program = mark_unreachable(
        _with_origins(program, joined, links, zones, influence), joined, proofs
    )
    return program, [program.functions[index].name for index in left_out]


def _with_origins(
    program: Program, joined: Joined, links: Links, zones: Zones, influence: Influence
) -> Program:
    arms, functions = list(program.arms), list(program.functions)
    for index, arm in enumerate(arms):
        if edges := joined.edges_of(arm):
            edge = next((each for each in edges if each in influence.reached), edges[0])
            origins, usual = explain(edge, influence, zones, joined)
            arms[index] = evolve(arm, origins=origins, usual=usual)
    for routine, index in joined.functions.items():
        if not any(call.called for call in links.callers[routine]):
            origins = functions[index].origins or triggers(routine, influence, joined)
            functions[index] = evolve(functions[index], origins=origins)
    return evolve(program, functions=tuple(functions), arms=tuple(arms))


def _calls(joined: Joined, links: Links) -> Mapping[int, set[int]]:
    """By block. A function that did not join still makes its calls, and can still be called."""
    program, by_name = joined.program, defaultdict(list)
    for index, function in enumerate(program.functions):
        by_name[function.name].append(index)
    calls = defaultdict(set)
    for statement, callees in (*links.callees.items(), *links.callbacks.items()):
        block = joined.block_of(statement)
        owners = by_name[statement.node.routine.name]
        for caller in [program.functions[f].entry for f in owners] if block is None else [block]:
            for callee in callees:
                known = joined.functions.get(callee)
                calls[caller].update(by_name[callee.name] if known is None else [known])
    return calls
