"""Direct calls, from the machine code of a program that no analyser can read.

They hang a function that never ran on the guard before its call. Virtual calls are not seen.
"""

import re
from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np
from attrs import evolve

from coach_plugins.gcc import run_tool
from coach_plugins.gcov.meter import Tables
from coach_plugins.gcov.model import Definition
from coach_plugins.gcov.symbols import Symbols
from coverage_coach import Program

#: A function's heading, or a call on x86-64 or AArch64.
_HEADING_OR_CALL = re.compile(
    r"^([0-9a-f]+) <|^ +([0-9a-f]+):\t(?:callq?|bl)\s+([0-9a-f]+) <", re.M
)


def with_calls(
    program: Program, executable: Path, found: Sequence[Definition], symbols: Symbols, lines: Tables
) -> Program:
    calls = _calls_by_function(executable, symbols.base)
    own = {
        symbols.code(unit, definition.notes.name).start: index
        for index, definition in enumerate(found)
        for unit in definition.units
    }

    @cache
    def own_functions_behind(callee: int) -> set[int]:
        """Looks through the library's templates, such as make_shared, that call back."""
        queue, seen = [callee], {callee}
        for address in queue:
            if address not in own:
                onward = {target for _, target in calls.get(address, ())} - seen
                seen |= onward
                queue += onward
        return {own[address] for address in queue if address in own}

    callees: defaultdict[tuple[int, int], set[int]] = defaultdict(set)
    for start, caller in own.items():
        for site, callee in calls.get(start, ()):
            line = int(lines["lines"][np.searchsorted(lines["starts"], site, side="right") - 1])
            callees[caller, line].update(own_functions_behind(callee))
    blocks = list(program.blocks)
    for definition, function in zip(found, program.functions, strict=True):
        # Which of a line's calls ends which of its blocks is not known, so each gets them all.
        for index in {function.entry + arc.source for arc in definition.notes.arcs if arc.fake}:
            block = blocks[index]
            made = {callee for line in block.lines for callee in callees[block.function, line]}
            blocks[index] = evolve(block, calls=tuple(sorted(made)))
    return evolve(program, blocks=tuple(blocks))


def _calls_by_function(executable: Path, base: int) -> dict[int, list[tuple[int, int]]]:
    """Each function's (site, callee), all as offsets from the load address."""
    listing = run_tool("objdump", "--disassemble", "--no-show-raw-insn", "-j", ".text", executable)
    calls: dict[int, list[tuple[int, int]]] = {}
    current: list[tuple[int, int]] = []
    for heading, site, callee in _HEADING_OR_CALL.findall(listing):
        if heading:
            current = calls[int(heading, 16) - base] = []
        else:
            current.append((int(site, 16) - base, int(callee, 16) - base))
    return calls
