"""Program models on disk, in a form that loads quickly."""

import gc
import hashlib
import inspect
import pickle
from collections import deque
from functools import cache
from itertools import repeat
from pathlib import Path
from typing import Any

from attrs import fields

from coverage_coach import Arm, Block, Function, Guard, Line, Program

_TABLES: dict[str, type[Any]] = {
    "lines": Line,
    "functions": Function,
    "blocks": Block,
    "guards": Guard,
    "arms": Arm,
}


@cache
def code_id(*packages: Path) -> str:
    """For cache keys: changed code must not be answered from what the older code stored."""
    files = [Path(__file__), Path(inspect.getfile(Program))]
    files += (file for folder in packages for file in sorted(folder.glob("*.py")))
    code = [Program.__module__.encode(), *(file.read_bytes() for file in files)]
    return hashlib.sha256(b"".join(code)).hexdigest()[:8]


def save_program(program: Program, path: Path) -> None:
    tables = {
        name: {
            field.name: [getattr(record, field.name) for record in getattr(program, name)]
            for field in fields(kind)
        }
        for name, kind in _TABLES.items()
    }
    path.write_bytes(pickle.dumps((tables, program.probe_count)))


def load_program(path: Path) -> Program:
    # Tens of thousands of new objects would set off many collections that can free nothing.
    collecting = gc.isenabled()
    gc.disable()
    try:
        tables, probe_count = pickle.loads(path.read_bytes())
        records = {name: _records(kind, tables[name]) for name, kind in _TABLES.items()}
        return Program(**records, probe_count=probe_count)
    finally:
        if collecting:
            gc.enable()


def _records(kind: type[Any], columns: dict[str, list[Any]]) -> tuple[Any, ...]:
    """Filling slots a column at a time is several times as fast as a frozen class's __init__."""
    count = len(next(iter(columns.values())))
    records = tuple(map(object.__new__, repeat(kind, count)))
    for field in fields(kind):
        values = columns.get(field.name, repeat(field.default))
        deque(map(getattr(kind, field.name).__set__, records, values, strict=False), maxlen=0)
    return records
