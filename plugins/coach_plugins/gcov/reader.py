"""The coverage reader. Whatever it works out about a build is cached."""

import hashlib
import os
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from coach_plugins.gcc import linked_units, read_notes
from coach_plugins.gcov.addresses import line_table
from coach_plugins.gcov.calls import with_calls
from coach_plugins.gcov.flow import Flow, number_probes
from coach_plugins.gcov.meter import GcovMeter, Tables, meter_tables
from coach_plugins.gcov.model import Definition, build_program, definitions
from coach_plugins.gcov.report import LineCount, count_files
from coach_plugins.gcov.symbols import Symbols, read_symbols
from coach_plugins.stored import code_id, load_program, save_program
from coverage_coach import Build, Meter, Program, cached_folder


class GcovReader:
    def program(self, build: Build) -> Program:
        def fill(folder: Path) -> None:
            executable = Path(build.plain[0])
            found, flow, symbols = _read(build, executable)
            program = build_program(found, flow, symbols)
            if not all(unit.dump for unit in linked_units(executable)):
                lines = line_table(executable, found, symbols, program)
                program = with_calls(program, executable, found, symbols, lines)
            save_program(program, folder / "program")

        return load_program(_cached(build, "program", fill) / "program")

    def meter(self, build: Build, command: Sequence[str]) -> Meter:
        executable = Path(command[0])
        key = hashlib.sha256(os.fsencode(executable)).hexdigest()[:8]

        def tables(name: str, make: Callable[[], Tables]) -> Tables:
            def fill(folder: Path) -> None:
                for table, values in make().items():
                    np.save(folder / table, values)

            folder = _cached(build, f"{name}-{key}", fill)
            return {path.stem: np.load(path) for path in folder.glob("*.npy")}

        def lines() -> Tables:
            found, _, symbols = _read(build, executable)
            return line_table(executable, found, symbols, self.program(build))

        return GcovMeter(
            tables("meter", lambda: meter_tables(*_read(build, executable))),
            lambda: tables("lines", lines),
        )

    def count_files(self, build: Build, counters: Path) -> dict[tuple[str, int], LineCount]:
        """gcovr's count of each (file, line), for runs of the plain build.

        `counters` is the folder that GCOV_PREFIX named during those runs.
        """
        return count_files(build, counters)


def _root(build: Build, executable: Path) -> Path:
    """Each variant is built in its own copy of the source, and lies at the same depth in it."""
    depth = len(Path(build.plain[0]).relative_to(build.source_root).parts)
    return executable.parents[depth - 1]


def _read(build: Build, executable: Path) -> tuple[list[Definition], Flow, Symbols]:
    notes = [read_notes(unit.notes) for unit in linked_units(executable)]
    found = definitions(notes, _root(build, executable))
    flow = number_probes([definition.notes for definition in found])
    return found, flow, read_symbols(executable, notes)


def _cached(build: Build, name: str, fill: Callable[[Path], object]) -> Path:
    here = Path(__file__).parent
    return cached_folder(f"gcov/{build.id}-{code_id(here, here.with_name('gcc'))}/{name}", fill)
