"""The analyser. Its result is cached for each build."""

import gc
import hashlib
from collections.abc import Mapping, Sequence
from pathlib import Path

import structlog

from coach_plugins.lifeline import call_forked
from coach_plugins.stored import code_id, load_program, save_program
from coverage_coach import Build, Program, cached_folder
lazy from coach_plugins.gimple.annotate import annotate

log = structlog.get_logger()

#: A warning names this many functions.
_NAMED = 5


class GimpleAnalyser:
    def analyse(
        self, build: Build, program: Program, roots: Mapping[str, Sequence[str]]
    ) -> Program:
        def fill(folder: Path) -> None:
            def analyse() -> list[str]:
                gc.disable()
                annotated, left_out = annotate(build, program, roots)
                save_program(annotated, folder / "program")
                return left_out

            # It makes millions of objects and drops few. Collecting them takes a fifth of its time.
            if left_out := call_forked(analyse):
                log.warning(
                    f"gcc's dump and gcov disagree on the shape of {len(left_out)} functions, "
                    "so their diagnosis rests on probes",
                    such_as=sorted(set(left_out))[:_NAMED],
                )

        shape = (len(program.blocks), len(program.arms), program.probe_count)
        inputs = (sorted((role, tuple(names)) for role, names in roots.items()), shape)
        here = Path(__file__).parent
        code = code_id(here, here.with_name("gcov"), here.with_name("gcc"))
        key = hashlib.sha256(repr((code, inputs)).encode()).hexdigest()[:12]
        return load_program(cached_folder(f"gimple/{build.id}-{key}", fill) / "program")
