"""Which line each instruction belongs to, from the DWARF line table."""

import re
from bisect import bisect_left
from collections.abc import Sequence
from pathlib import Path, PurePath

import numpy as np

from coach_plugins.gcc import run_tool
from coach_plugins.gcov.meter import Tables
from coach_plugins.gcov.model import Definition
from coach_plugins.gcov.symbols import Symbols
from coverage_coach import Program

_ROW = re.compile(r"^(.*?\S) +(\d+) +(0x[0-9a-f]+)", re.M)


def line_table(
    executable: Path, found: Sequence[Definition], symbols: Symbols, program: Program
) -> Tables:
    """Where each run of instructions starts, and its line or -1.

    readelf names a row's file without its folder, so the function around the row says which file
    is meant. (addr2line gives whole paths, but in binutils 2.40 the wrong one for headers.)
    """
    table = run_tool("readelf", "-W", "--debug-dump=decodedline", executable)
    rows = {
        int(address, 16) - symbols.base: (file.rpartition("/")[2], int(number))
        for file, number, address in _ROW.findall(table)
    }
    addresses = sorted(rows)
    line_at = {(line.file, line.number): index for index, line in enumerate(program.lines)}
    lines = {0: -1}
    for definition in found:
        notes = definition.notes
        mentioned = {file for runs in notes.blocks for file, _ in runs}
        files = {PurePath(file).name: file for file in (*sorted(mentioned), notes.file)}
        for unit in definition.units:
            code = symbols.code(unit, notes.name)
            lines.setdefault(code.stop, -1)
            first, last = bisect_left(addresses, code.start), bisect_left(addresses, code.stop)
            for address in addresses[first:last]:
                name, number = rows[address]
                lines[address] = line_at.get((files.get(name, ""), number), -1)
    starts, indexes = np.array(sorted(lines.items()), np.int64).T
    return {"starts": starts, "lines": indexes}
