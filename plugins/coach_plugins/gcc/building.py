"""Building a server twice: plain, for evidence, and with traced comparisons, for search."""

import hashlib
import os
import re
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path

from attrs import field, frozen

from coach_plugins.gcc.notes import OLDEST_GCC, read_notes
from coach_plugins.gcc.sanitized import build_sanitized
from coach_plugins.gcc.tools import SEARCH_PATHS, require_tool, run_tool, tool_environment
from coach_plugins.gcc.units import linked_units
from coach_plugins.lifeline import run_tied
from coach_plugins.sources import SourceTree
from coverage_coach import Build, CoachError, cached_folder

_COMPILE = "-O0 -g --coverage"
_STUB = "coach_comparisons"
#: The flags of each variant. At -O0 gcc leaves strcmp and memcmp as calls, except where it folds
#: them to a comparison of bytes, which is traced. -fno-builtin would change the flow graph.
_VARIANTS = {
    "plain": {"CFLAGS": f"{_COMPILE} -fdump-tree-ssa-lineno-uid", "LDFLAGS": "--coverage"},
    "search": {
        "CFLAGS": f"{_COMPILE} -fsanitize-coverage=trace-cmp",
        "LDFLAGS": f"--coverage -Wl,--push-state,--no-as-needed -l{_STUB} -Wl,--pop-state",
    },
}
_ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)[:+]?=(.*)", re.DOTALL)
#: The cause of a failed build, as the compiler, the linker or make puts it.
_CAUSE = re.compile(
    r"^.*(?:\b(?:error|ERROR): |undefined reference|multiple definition|ld: cannot find|\*\*\* "
    r"|: not found$|CMake Error.*\n).*",
    re.M,
)
_MISSING_HEADER = re.compile(r"fatal error: (\S+): No such file")


@frozen
class Recipe:
    """How to build one server with make, which must honour CC, CFLAGS and LDFLAGS."""

    name: str
    #: The files to make, in order, each as (folder in the tree, name). The last is the executable.
    goals: Sequence[tuple[str, str]]
    #: Make variables. The user's arguments override them.
    variables: Mapping[str, str] = field(factory=dict)
    #: The package to install when a header is missing, by the start of the header's name.
    packages: Mapping[str, str] = field(factory=dict)


def is_build_input(name: str) -> bool:
    return name.endswith((".c", ".h", ".inc", ".def", ".mk", ".sh", "Makefile", "makefile"))


def build_server(tree: SourceTree, recipe: Recipe, arguments: Sequence[str]) -> Build:
    """Build both variants, or find them in the cache. `arguments` are NAME=VALUE, for make."""
    variables = {"CC": "gcc", **recipe.variables, **dict(map(_assignment, arguments))}
    compiler = variables["CC"].split() or ["gcc"]
    require_tool("make")

    def make(folder: Path, variant: str, flags: Mapping[str, str]) -> None:
        _make(folder, variant, flags, recipe, variables)

    how = (recipe.goals, sorted(variables.items()))
    return build_variants(recipe.name, tree, how, compiler, make, lambda _: Path(*recipe.goals[-1]))


def build_variants(
    name: str,
    tree: SourceTree,
    how: Sequence[object],
    compiler: Sequence[str],
    make: Callable[[Path, str, Mapping[str, str]], None],
    find_server: Callable[[Path], Path],
) -> Build:
    """`make(folder, variant, flags)` builds in `folder / variant`, in the way that `how` names.

    `find_server` then picks a program from the built tree, so picking another costs no new build.
    """
    inputs = (
        (tree.id, *how, _VARIANTS),
        (run_tool(*compiler, "--version"), [os.environ.get(name) for name in SEARCH_PATHS]),
    )

    def copy_and_make(variant: str, folder: Path, flags: Mapping[str, str]) -> None:
        tree.copy_to(folder / variant)
        make(folder, variant, flags)

    def fill(folder: Path) -> None:
        _check_compiler(compiler)
        _build_stub(compiler, folder.resolve() / f"lib{_STUB}.so")
        for variant, flags in _VARIANTS.items():
            copy_and_make(variant, folder.resolve(), flags)

    folder = cached_folder(f"builds/{name}-{_digest(inputs)}", fill).resolve()
    executable = find_server(folder / "plain")
    build_id = _digest((inputs, str(executable)))
    cached_folder(
        f"builds/{name}-{_digest(inputs)}/checked-{build_id}",
        lambda _: _check_same_counters(*(folder / variant / executable for variant in _VARIANTS)),
    )
    return Build(
        id=build_id,
        source_id=tree.id,
        folder=folder,
        source_root=folder / "plain",
        plain=(str(folder / "plain" / executable),),
        search=(str(folder / "search" / executable),),
        sanitize=partial(
            build_sanitized,
            folder.name,
            "sanitized" / executable,
            partial(copy_and_make, "sanitized"),
        ),
    )


def _digest(inputs: object) -> str:
    return hashlib.sha256(repr(inputs).encode()).hexdigest()[:16]


def _assignment(argument: str) -> tuple[str, str]:
    if match := _ASSIGNMENT.fullmatch(argument):
        return match[1], match[2]
    raise CoachError(f"the build argument {argument!r} is not of the form NAME=VALUE")


def _check_compiler(compiler: Sequence[str]) -> None:
    # clang claims to be gcc 4.
    release = run_tool(*compiler, "-E", "-P", "-", text="__GNUC__").strip()
    if not release.isdigit() or int(release) < OLDEST_GCC:
        raise CoachError(f"the compiler {' '.join(compiler)} is not gcc {OLDEST_GCC} or newer")


def _build_stub(compiler: Sequence[str], library: Path) -> None:
    # With its whole path as its name, the loader finds it whatever run path the server has.
    name = ("-Xlinker", f"-soname={library}")
    source = Path(__file__).with_name("comparisons.c")
    run_tool(*compiler, "-O2", "-shared", "-fPIC", *name, source, "-o", library)


def _make(
    folder: Path, variant: str, own: Mapping[str, str], recipe: Recipe, variables: Mapping[str, str]
) -> None:
    # The user's own flags come first, so that ours win where they disagree.
    flags = {name: f"{variables.get(name, '')} {ours}".lstrip() for name, ours in own.items()}
    assignments = [f"{name}={value}" for name, value in {**variables, **flags}.items()]
    environment = tool_environment()
    if variant == "search":
        # Unlike flags, variables need no quoting for make, the shell and the linker in turn.
        libraries = os.pathsep.join(filter(None, (str(folder), environment.get("LIBRARY_PATH"))))
        environment["LIBRARY_PATH"] = libraries
    jobs = len(os.sched_getaffinity(0))
    log = folder / f"{variant}.log"
    for subfolder, goal in recipe.goals:
        command = ["make", f"-j{jobs}", "--output-sync", "-C", subfolder, goal, *assignments]
        run_build(recipe.name, command, folder / variant, environment, log, recipe.packages)
        if not (folder / variant / subfolder / goal).is_file():
            raise CoachError(f"{recipe.name}'s makefile made no {goal} (the whole log is {log})")


def run_build(
    name: str,
    command: Sequence[str],
    folder: Path,
    environment: Mapping[str, str],
    log: Path,
    packages: Mapping[str, str],
) -> None:
    with log.open("ab") as output:
        # A build that outlived a killed run would write into the folder of the next one.
        status = run_tied(command, folder, environment, output)
    if status:
        said = log.read_text(errors="replace").strip() or f"exit status {status}"
        cause = _cause(said, packages)
        raise CoachError(f"{name} does not build: {cause} (the whole log is {log})")


def _cause(log: str, packages: Mapping[str, str]) -> str:
    found = _CAUSE.search(log)
    cause = " ".join((found[0] if found else log.splitlines()[-1]).split())
    if header := _MISSING_HEADER.search(cause):
        for start, package in {"stdio.h": "libc6-dev", **packages}.items():
            if header[1].startswith(start):
                return f"{cause}; install the package {package}"
    return cause


def _check_same_counters(plain: Path, search: Path) -> None:
    plain_graphs, search_graphs = (
        [
            (function.name, function.arcs)
            for unit in linked_units(executable)
            for function in read_notes(unit.notes).functions
        ]
        for executable in (plain, search)
    )
    if not plain_graphs:
        raise CoachError(f"{plain} has no coverage counters: its makefile must honour CFLAGS")
    if plain_graphs != search_graphs:
        raise CoachError(f"{plain} and {search} were built from one source but differ in shape")
