"""Which line each instruction belongs to, from the DWARF line table."""

import re
from pathlib import Path

import numpy as np

from coach_plugins.gcc import run_tool
from coach_plugins.gcov.meter import Tables
from coach_plugins.gcov.model import file_namer
from coach_plugins.gcov.symbols import link_address
from coverage_coach import Program

#: A row of the table, or with a dash for its line, the end of a run of code.
_ROW = re.compile(r" (?:\d+|-) +(0x[0-9a-f]+)")
_PLACE = re.compile(r"(/.*):(\d+)")


def line_table(executable: Path, root: Path, program: Program) -> Tables:
    """Where each run of instructions starts, and its line or -1."""
    table = run_tool("readelf", "-W", "--debug-dump=decodedline", executable)
    starts = sorted({int(address, 16) for address in _ROW.findall(table)})
    # readelf knows where the lines change, but only addr2line gives each file's whole path.
    places = run_tool("addr2line", "-e", executable, text="".join(f"{s:x}\n" for s in starts))
    line_at = {(line.file, line.number): index for index, line in enumerate(program.lines)}
    name = file_namer(root)
    lines = [
        line_at.get((name(root, found[1]), int(found[2])), -1) if found else -1
        for found in map(_PLACE.match, places.splitlines())
    ]
    base = link_address(executable)
    return {
        "starts": np.array([0, *(start - base for start in starts)], np.int64),
        "lines": np.array([-1, *lines], np.int64),
    }
