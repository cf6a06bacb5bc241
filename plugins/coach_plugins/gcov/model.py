"""From gcc's notes to the program model, by gcov's own rules."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cache, partial
from pathlib import Path

from attrs import evolve, frozen

from coach_plugins.gcc import ENTRY, FunctionNotes, Notes
from coach_plugins.gcc.notes import source_name
from coach_plugins.gcov.flow import Flow
from coach_plugins.gcov.symbols import Symbols, demangled
from coverage_coach import Arm, Block, Function, Guard, Line, Program

Place = tuple[str, int]


@frozen
class Definition:
    """A function, with its files named from the source root."""

    notes: FunctionNotes
    #: The units that hold a copy: several for a static function in a header. Reports add them up.
    units: list[int]


def definitions(units: Sequence[Notes], root: Path) -> list[Definition]:
    """The functions that reports count: not the compiler's own, nor those of system headers."""
    found: list[Definition] = []
    namesakes: defaultdict[tuple[str, str], list[Definition]] = defaultdict(list)
    for index, unit in enumerate(units):
        name = cache(partial(source_name, root, unit.directory))
        for function in unit.functions:
            file = name(function.file)
            if function.artificial or not file:
                continue
            blocks = [
                [(name(spelt), numbers) for spelt, numbers in runs] for runs in function.blocks
            ]
            notes = evolve(function, file=file, blocks=blocks)
            others = namesakes[file, notes.name]
            same = next((other for other in others if other.notes == notes), None)
            if same:
                same.units.append(index)
            else:
                found.append(Definition(notes, [index]))
                others.append(found[-1])
    return found


def build_program(found: Sequence[Definition], flow: Flow, symbols: Symbols) -> Program:
    names = demangled([definition.notes.name for definition in found])
    owners: dict[Place, int] = {}
    for index, definition in enumerate(found):
        for runs in definition.notes.blocks:
            for place in _mentioned(runs):
                owners.setdefault(place, index)
    line_at = {place: index for index, place in enumerate(sorted(owners))}

    functions: list[Function] = []
    blocks: list[Block] = []
    guards: list[Guard] = []
    arms: list[Arm] = []
    line_probes: defaultdict[Place, set[int]] = defaultdict(set)
    for definition, probes, name in zip(found, flow.probes, names, strict=True):
        notes, entry = definition.notes, len(blocks)
        ways_in, ways_out = _ways(notes, probes)
        # A call that can throw has a fake arc and two real ones, the second to its handler.
        calling = {arc.source for arc in notes.arcs if arc.fake}
        mentioning: defaultdict[Place, set[int]] = defaultdict(set)
        attached: defaultdict[Place, set[int]] = defaultdict(set)
        for number, runs in enumerate(notes.blocks):
            places = _mentioned(runs)
            for place in places:
                mentioning[place].update(ways_in[number])
            # gcov skips the last block here, which was the exit block before gcc 4.8.
            for place in _attached(runs) if ENTRY < number < len(notes.blocks) - 1 else ():
                attached[place].update(ways_in[number])
                if len(ways_out[number]) > 1:
                    first = len(arms)
                    arms += [Arm(len(guards), entry + to, probe) for to, probe in ways_out[number]]
                    indexes = tuple(range(first, len(arms)))
                    throws = number in calling
                    guards.append(
                        Guard(entry + number, line_at[place], indexes, boilerplate=throws)
                    )
            lines = tuple(line_at[place] for place in places)
            successors = tuple(entry + target for target, _ in ways_out[number])
            blocks.append(Block(len(functions), lines, tuple(ways_in[number]), successors))
        # A line's count comes from the blocks attached to it, if it has any.
        for place, mentioned in mentioning.items():
            line_probes[place] |= attached.get(place, mentioned)
        static = notes.name in symbols.units[definition.units[0]].static_functions
        exported = notes.name in symbols.exported and not static
        functions.append(
            Function(name, notes.file, notes.first_line, notes.last_line, entry, exported)
        )
    return Program(
        tuple(Line(*place, owners[place], tuple(sorted(line_probes[place]))) for place in line_at),
        tuple(functions),
        tuple(blocks),
        tuple(guards),
        tuple(arms),
        flow.probe_count,
    )


def _mentioned(runs: Sequence[tuple[str, list[int]]]) -> list[Place]:
    return list(dict.fromkeys((file, n) for file, numbers in runs if file for n in numbers))


def _attached(runs: Sequence[tuple[str, list[int]]]) -> list[Place]:
    """gcov gives a block, and its branches, to the highest line of each of its runs."""
    return [(file, max(numbers)) for file, numbers in runs if file and numbers]


def _ways(
    notes: FunctionNotes, probes: Sequence[int | None]
) -> tuple[list[list[int]], list[list[tuple[int, int]]]]:
    """For each block: the probes that show it ran, and its (successor, probe) in gcov's order."""
    ways_in: list[list[int]] = [[] for _ in notes.blocks]
    ways_out: list[list[tuple[int, int]]] = [[] for _ in notes.blocks]
    for arc, probe in zip(notes.arcs, probes, strict=True):
        if probe is not None:
            ways_in[arc.target].append(probe)
            ways_out[arc.source].append((arc.target, probe))
    # No real arc enters the entry block, or the place to which a longjmp returns.
    for block in {ENTRY, *(arc.target for arc in notes.arcs if arc.fake)}:
        ways_in[block] += [probe for _, probe in ways_out[block]]
    return ways_in, [sorted(ways, key=lambda way: way[0]) for ways in ways_out]
