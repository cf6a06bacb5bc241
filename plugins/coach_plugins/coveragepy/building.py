"""A Python server's build: a compiled copy of its source, and a command that measures it."""

import ast
import hashlib
import importlib.util
import subprocess
import sys
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path

from coach_plugins.coveragepy.measure import COMPILING_VARIABLE
from coach_plugins.sources import SourceTree
from coverage_coach import Build, CoachError, cached_folder

_MEASURE = Path(__file__).with_name("measure.py")


def is_python(name: str) -> bool:
    return name.endswith(".py")


def require_module(name: str, extra: str) -> Path:
    """The folder of an installed package, which is not imported."""
    spec = importlib.util.find_spec(name)
    if spec is None or spec.origin is None:
        raise CoachError.missing_extra(name, extra)
    return Path(spec.origin).parent


def build_package(
    name: str, tree: SourceTree, script: Path, extra: str, modules: Sequence[Path] = ()
) -> Build:
    """`tree` goes first on the module path and is measured. `script` has a `main()` that serves.

    The script is loaded before measuring starts, so it imports the tree's modules inside `main`.
    A search calls its `warm_up()`, if any, once, and forks before each `main()`. The server can
    also import `modules`. `extra` is the extra to install if coverage.py is missing.
    """
    require_module("coverage", extra)
    scripts = {"measure.py": _MEASURE.read_bytes(), "serve.py": script.read_bytes()}
    scripts |= {module.name: module.read_bytes() for module in modules}
    inputs = (tree.id, scripts, sys.version, version("coverage"))
    build_id = hashlib.sha256(repr(inputs).encode()).hexdigest()[:16]

    def fill(folder: Path) -> None:
        root = folder.resolve() / "source"
        tree.copy_to(root)
        for file, data in scripts.items():
            (folder / file).write_bytes(data)
        for file in filter(is_python, tree.files):
            try:
                ast.parse((root / file).read_bytes(), file)
            except (SyntaxError, ValueError) as error:
                raise CoachError(f"{name} does not compile: {file}: {error}") from error
        _compile(name, folder.resolve())

    folder = cached_folder(f"builds/{name}-{build_id}", fill).resolve()
    root = folder / "source"
    command = _python(folder, "-B", *_measuring(folder))
    return Build(
        id=build_id,
        source_id=tree.id,
        folder=folder,
        source_root=root,
        plain=command,
        search=command,
        # Otherwise the order of sets, and so the coverage, differs between runs.
        variables={"PYTHONHASHSEED": "0"},
        warm=True,
    )


def _python(folder: Path, *arguments: str) -> tuple[str, ...]:
    return (sys.executable, "-X", f"pycache_prefix={folder / 'bytecode'}", *arguments)


def _measuring(folder: Path) -> list[str]:
    return [str(folder / part) for part in ("measure.py", "source", "serve.py")]


def _compile(name: str, folder: Path) -> None:
    """The libraries too: installers such as uv leave that to a first run, and ours cannot write."""
    everything = ("-m", "compileall", "-q", str(folder))
    for arguments in (everything, _measuring(folder)):
        done = subprocess.run(
            _python(folder, *arguments),
            cwd=folder,
            env={COMPILING_VARIABLE: "1"},
            capture_output=True,
            errors="replace",
        )
        if done.returncode:
            cause = (done.stdout + done.stderr).strip().rpartition("\n")[2]
            raise CoachError(f"{name} does not load: {cause}")
