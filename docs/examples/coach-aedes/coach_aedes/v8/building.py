"""A build: a copy of a package's source, its dependencies, and a command to measure it."""

import hashlib
import json
import shutil
import subprocess
from pathlib import Path

from coach_plugins.sources import SourceTree, read_source
from coverage_coach import Build, CoachError, cached_folder

_SCRIPTS = ("measure.mjs", "shape.mjs")
_PARSER = "acorn@8"
_MANIFEST = "package.json"
#: A fixed seed and no helper threads keep coverage the same from one play to the next.
_FLAGS = ("--no-warnings", "--random-seed=1", "--single-threaded", "--v8-pool-size=1", "--no-opt")


def build_package(
    release: str, source: Path | None, measured: tuple[str, ...], script: Path
) -> Build:
    """The files whose names start with `measured` count. `script` exports `serve(...arguments)`."""
    name = release.rpartition("@")[0]
    files = read_source(source or _installed([release]) / name, lambda n: n.endswith(".js")).files
    if missing := [
        part for part in (_MANIFEST, *measured) if not any(n.startswith(part) for n in files)
    ]:
        raise CoachError(f"{source} is not {name}'s source: it has no {missing[0]}")
    tree = SourceTree({n: e for n, e in files.items() if n.startswith((_MANIFEST, *measured))})
    scripts = [script, *map(Path(__file__).with_name, _SCRIPTS)]
    inputs = (tree.id, [each.read_bytes() for each in scripts], run_node("--version"))
    build_id = hashlib.sha256(repr(inputs).encode()).hexdigest()[:16]

    def fill(folder: Path) -> None:
        try:
            needs = json.loads(files[_MANIFEST].data).get("dependencies", {})
        except (ValueError, AttributeError) as error:
            raise CoachError(f"{source}: {_MANIFEST} is not a JSON object: {error}") from None
        packages = _installed(
            [_PARSER, *(f"{package}@{wanted}" for package, wanted in needs.items())]
        )
        (folder / "node_modules").symlink_to(packages)
        tree.copy_to(folder / "source")
        for each in scripts:
            shutil.copy(each, folder)

    folder = cached_folder(f"builds/{name}-{build_id}", fill).resolve()
    root = folder / "source"
    command = ("node", *_FLAGS, *map(str, (folder / "measure.mjs", root, folder / script.name)))
    return Build(build_id, tree.id, folder, root, plain=command, search=command, warm=True)


def run_node(*arguments: str | Path) -> str:
    return _run("node", "--no-warnings", *arguments)


def _installed(packages: list[str]) -> Path:
    def fill(folder: Path) -> None:
        flags = ("--ignore-scripts", "--no-audit", "--no-fund", "--no-package-lock")
        _run("npm", "install", "--prefix", folder, *flags, "--", *packages)

    key = hashlib.sha256(repr(packages).encode()).hexdigest()[:16]
    return cached_folder(f"npm/{key}", fill).resolve() / "node_modules"


def _run(*command: str | Path) -> str:
    if not shutil.which(command[0]):
        raise CoachError(f"{command[0]} is not installed; this target needs Node.js 26 or newer")
    done = subprocess.run(command, capture_output=True, text=True, errors="replace")
    if done.returncode:
        causes = [line for line in done.stderr.splitlines() if "error" in line.lower()]
        raise CoachError(f"{command[0]} failed: {'; '.join(causes[:2]) or done.stderr.strip()}")
    return done.stdout
