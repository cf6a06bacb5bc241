"""The analyser. Its result is cached for each build."""

import gc
import hashlib
from collections.abc import Mapping, Sequence
from pathlib import Path

from coach_plugins.stored import code_id, load_program, save_program
from coverage_coach import Build, Program, cached_folder


class GimpleAnalyser:
    def analyse(
        self, build: Build, program: Program, roots: Mapping[str, Sequence[str]]
    ) -> Program:
        def fill(folder: Path) -> None:
            # Imported late, since most commands find the result in the cache.
            from coach_plugins.gimple.annotate import annotate

            # The analysis makes millions of objects and drops few, so collecting only costs time.
            gc.disable()
            try:
                save_program(annotate(build, program, roots), folder / "program")
            finally:
                gc.enable()

        shape = (len(program.blocks), len(program.arms), program.probe_count)
        inputs = (sorted((role, tuple(names)) for role, names in roots.items()), shape)
        here = Path(__file__).parent
        code = code_id(here, here.with_name("gcov"), here.with_name("gcc"))
        key = hashlib.sha256(repr((code, inputs)).encode()).hexdigest()[:12]
        return load_program(cached_folder(f"gimple/{build.id}-{key}", fill) / "program")
