"""Running the toolchain's programs, with errors that say what to install."""

import os
import shutil
import subprocess
from pathlib import Path

from coverage_coach import CoachError

_PACKAGES = {"readelf": "binutils", "c++filt": "binutils", "objdump": "binutils", "gcov": "gcc"}

#: What a toolchain in an unusual place needs. Anything else, such as a shell's CFLAGS or an outer
#: make's MAKEFLAGS, would change a build without changing its id.
SEARCH_PATHS = ("CPATH", "C_INCLUDE_PATH", "LIBRARY_PATH", "LD_LIBRARY_PATH", "PKG_CONFIG_PATH")


def tool_environment() -> dict[str, str]:
    kept = ("PATH", "HOME", "TMPDIR", *SEARCH_PATHS)
    return {name: os.environ[name] for name in kept if name in os.environ} | {"LC_ALL": "C"}


def require_tool(name: str) -> None:
    if shutil.which(name) is None:
        package = _PACKAGES.get(name, Path(name).name)
        raise CoachError(f"{name} is not installed: install the package {package}")


def run_tool(*command: str | Path, text: str = "", cwd: Path | None = None) -> str:
    """What the command prints when it is given `text`."""
    require_tool(str(command[0]))
    done = subprocess.run(
        command, input=text, capture_output=True, errors="replace", env=tool_environment(), cwd=cwd
    )
    if done.returncode:
        reason = done.stderr.strip().partition("\n")[0] or f"exit status {done.returncode}"
        raise CoachError(f"{command[0]} failed: {reason}")
    return done.stdout
