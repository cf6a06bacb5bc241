"""The analyser. Its result is cached for each build."""

import gc
import hashlib
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path

from coach_plugins.gcc import compiled_units
from coach_plugins.stored import load_program, save_program
from coverage_coach import Build, Program, cached_folder


class GimpleAnalyser:
    def analyse(
        self, build: Build, program: Program, roots: Mapping[str, Sequence[str]]
    ) -> Program:
        def fill(folder: Path) -> None:
            # Imported late, since most commands find the result in the cache.
            from coach_plugins.gimple.annotate import annotate

            dumps = [unit.dump.read_text("latin-1") for unit in compiled_units(build)]
            # The analysis makes millions of objects and drops few, so collecting only costs time.
            gc.disable()
            try:
                save_program(annotate(build, program, dumps, roots), folder / "program")
            finally:
                gc.enable()

        shape = (len(program.blocks), len(program.arms), program.probe_count)
        inputs = (sorted((role, tuple(names)) for role, names in roots.items()), shape)
        key = hashlib.sha256(_own_source() + repr(inputs).encode()).hexdigest()[:12]
        return load_program(cached_folder(f"gimple/{build.id}-{key}", fill) / "program")


@cache
def _own_source() -> bytes:
    """A change to the analyser must not be answered from what an older one cached."""
    return b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
