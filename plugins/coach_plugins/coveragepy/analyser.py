"""The analyser for Python: origins from the syntax trees.

Its roots are qualified names, such as `Class.method`:

    read         functions that return bytes of the message in hand
    opening      functions that handle only a connection's first message
    config       classes whose annotated fields are the options
    server       classes whose tables all clients share
    modules      classes whose tables hold the loaded modules
    module base  classes from which modules derive
    interface    classes whose methods modules may call
"""

import hashlib
from collections.abc import Mapping, Sequence
from pathlib import Path

from coach_plugins.stored import code_id, load_program, save_program
from coverage_coach import Build, Program, cached_folder
lazy from coach_plugins.coveragepy.origins import with_origins


class SyntaxAnalyser:
    def analyse(
        self, build: Build, program: Program, roots: Mapping[str, Sequence[str]]
    ) -> Program:
        def fill(folder: Path) -> None:
            save_program(with_origins(build.source_root, program, roots), folder / "program")

        inputs = repr((code_id(Path(__file__).parent), sorted(roots.items())))
        name = f"python-syntax/{build.id}-{hashlib.sha256(inputs.encode()).hexdigest()[:8]}"
        return load_program(cached_folder(name, fill) / "program")
