"""The coverage reader and its meter."""

import marshal
import pickle
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cache, lru_cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
lazy from coverage import CoverageData, CoverageException

from coach_plugins.coveragepy.analysis import FileProbes, file_reporter
from coach_plugins.coveragepy.measure import ARCS_PREFIX, DATA_PREFIX, FOLDER_VARIABLE
from coach_plugins.stored import code_id, load_program, save_program
from coverage_coach import Build, Coverage, Meter, Program, cached_folder, coverage_of
lazy from coach_plugins.coveragepy.model import build_program

#: Most files run the same arcs in one play as in many others.
_REMEMBERED_TRANSLATIONS = 2048

Arcs = frozenset[tuple[int, int]]


class CoveragePyReader:
    def program(self, build: Build) -> Program:
        return load_program(_analysed(build) / "program")

    def meter(self, build: Build, command: Sequence[str]) -> Meter:
        probes = pickle.loads((_analysed(build) / "probes").read_bytes())
        return CoveragePyMeter(build.source_root, probes)


def _analysed(build: Build) -> Path:
    def fill(folder: Path) -> None:
        program, probes = build_program(build.source_root)
        save_program(program, folder / "program")
        (folder / "probes").write_bytes(pickle.dumps(probes))

    return cached_folder(f"coveragepy/{build.id}-{code_id(Path(__file__).parent)}", fill)


class CoveragePyMeter:
    def __init__(self, root: Path, probes: Mapping[str, FileProbes]) -> None:
        self.spans: Sequence[tuple[int, int]] = ()
        self._probes = {str(root / file): found for file, found in probes.items()}
        self._reporter = cache(file_reporter)
        self._translated = lru_cache(_REMEMBERED_TRANSLATIONS)(self._translate)
        self._imported = lru_cache(1)(lambda data: self._of_batches(marshal.loads(data)))

    def variables(self, folder: Path) -> Mapping[str, str]:
        return {FOLDER_VARIABLE: str(folder)}

    def read(self, folder: Path, harvests: Sequence[NDArray[np.uint32]]) -> Coverage:
        coverage = 0
        for path in [*folder.glob(f"{ARCS_PREFIX}*"), *folder.glob(f"{DATA_PREFIX}*")]:
            # A process may have been killed as it wrote, which its ending reports.
            with suppress(CoverageException, EOFError):
                if path.name.startswith(ARCS_PREFIX):
                    imported, batches = marshal.loads(path.read_bytes())
                    coverage |= self._imported(imported) | self._of_batches(batches)
                else:
                    data = CoverageData(str(path))
                    data.read()
                    arcs = {
                        file: frozenset(data.arcs(file) or ()) for file in data.measured_files()
                    }
                    data.close()
                    coverage |= self._of_batches([arcs])
            path.unlink(missing_ok=True)
        return coverage

    def _of_batches(self, batches: Iterable[Mapping[str, Arcs]]) -> Coverage:
        coverage = 0
        for batch in batches:
            for file in batch.keys() & self._probes.keys():
                coverage |= self._translated(file, batch[file])
        return coverage

    def _translate(self, file: str, arcs: Arcs) -> Coverage:
        reporter, (lines, branches) = self._reporter(Path(file)), self._probes[file]
        ran = reporter.translate_lines({number for arc in arcs for number in arc if number > 0})
        taken = reporter.translate_arcs(arcs)
        return coverage_of(lines[number] for number in ran & lines.keys()) | coverage_of(
            branches[arc] for arc in taken & branches.keys()
        )

    def lines_at(self, addresses: NDArray[np.uint32]) -> NDArray[np.int32]:
        """The machine code is the interpreter's, so no address has a line."""
        return np.full(addresses.shape, -1, np.int32)
