"""Compiles the runtime, once for each version of its sources."""

import hashlib
import platform
import shutil
import subprocess
from functools import cache
from pathlib import Path

from coach_plugins.execution.board import c_header
from coverage_coach import CoachError, cached_folder

_SOURCES = Path(__file__).with_name("runtime")
_NAME = "runtime.so"
# Fortified headers would rename the very functions that the runtime defines.
_FLAGS = (
    *("-std=gnu11", "-O2", "-g", "-Wall", "-D_GNU_SOURCE", "-U_FORTIFY_SOURCE"),
    *("-shared", "-fPIC", "-fvisibility=hidden", "-fno-builtin", "-Wl,-z,now"),
    *("-fno-delete-null-pointer-checks", "-static-libgcc"),
)


@cache
def runtime_library() -> Path:
    sources = sorted(_SOURCES.glob("*.[chS]"))
    header = c_header()
    digest = hashlib.sha256(repr((header, _FLAGS, platform.machine())).encode())
    for source in sources:
        digest.update(source.read_bytes())

    def compile_into(folder: Path) -> None:
        (folder / "board.h").write_text(header)
        units = [source for source in sources if source.suffix != ".h"]
        command = ["gcc", *_FLAGS, "-I.", *map(str, units), "-o", _NAME, "-ldl", "-lpthread"]
        if shutil.which("gcc") is None:
            raise CoachError("gcc is not installed; the executor's runtime needs it")
        result = subprocess.run(command, cwd=folder, capture_output=True, text=True)
        if result.returncode:
            raise CoachError(f"gcc could not compile the executor's runtime:\n{result.stderr}")

    return cached_folder(f"runtime-{digest.hexdigest()[:16]}", compile_into) / _NAME
