"""Building with any shell command. Wrappers on PATH add the flags, whatever the build ignores."""

import json
import os
import re
import shlex
import shutil
import sys
from collections.abc import Mapping, Sequence
from functools import partial
from glob import glob
from pathlib import Path

from coach_plugins.gcc.building import build_variants, run_build
from coach_plugins.gcc.tools import tool_environment
from coach_plugins.gcc.units import linked_units
from coach_plugins.gcc.wrapper import drop_line_marks
from coach_plugins.sources import SourceTree
from coverage_coach import Build, CoachError

_WRAPPER = Path(__file__).with_name("wrapper.py")
_GCC = re.compile(r"([\w.]+-)*(gcc|g\+\+)(-\d+)?")
_OTHER_NAMES = {"cc": "gcc", "c++": "g++", "clang": "gcc", "clang++": "g++"}
#: They would take the symbols that say where the counters are.
_STRIPPERS = ("strip", "sstrip")
#: Where build systems keep the programs with which they try out the compiler.
_PROBE_FOLDERS = frozenset({"CMakeFiles", "meson-private"})
_PACKAGES = {"openssl/": "libssl-dev (openssl-devel on Fedora)", "zlib.h": "zlib1g-dev"}
_MORE_FLAGS = (
    "-U_FORTIFY_SOURCE",
    # The library's templates outnumber a C++ server's own functions many times, and never count.
    "-fprofile-exclude-files=^/usr/(local/)?(include|lib)/;/include/c[+][+]/",
)
#: In the user's arguments, these are for every compiler call and not for the command.
_FLAG_VARIABLES = {"CFLAGS": "compile", "CXXFLAGS": "compile", "LDFLAGS": "link"}

_INPUT_ENDINGS = (
    *(".c", ".h", ".cc", ".cpp", ".cxx", ".c++", ".C", ".hh", ".hpp", ".hxx", ".h++", ".inl"),
    *(".ipp", ".tcc", ".tpp", ".inc", ".def", ".s", ".S", ".y", ".l", ".proto", ".rl"),
    *(".in", ".ac", ".am", ".m4", ".mk", ".cmake", ".sh", ".ninja", ".options"),
    *("CMakeLists.txt", "CMakePresets.json", "meson.build", "meson_options.txt"),
    *("Makefile", "makefile", "configure", "SConstruct", "SConscript", "VERSION"),
)


def is_code_or_recipe(name: str) -> bool:
    """Whether a change to the file makes it another source. A report saved beside it does not."""
    return name.endswith(_INPUT_ENDINGS)


def build_with_command(
    tree: SourceTree, command: str, executable: Path, arguments: Sequence[str]
) -> Build:
    """`command` runs in a copy of the tree, and makes `executable` there."""
    flags: dict[str, list[str]] = {"compile": [], "link": []}
    words = []
    for argument in arguments:
        name, _, value = argument.partition("=")
        if name in _FLAG_VARIABLES:
            flags[_FLAG_VARIABLES[name]] += value.split()
        else:
            words.append(argument)
    script = command if "$@" in command or not words else f'{command.rstrip()} "$@"'

    def make(folder: Path, variant: str, ours: Mapping[str, str]) -> None:
        settings = {
            "compile": [*flags["compile"], *ours["CFLAGS"].split(), *_MORE_FLAGS],
            "link": [*flags["link"], f"-L{folder}", *ours["LDFLAGS"].split()],
        }
        for name in tree.files:  # the wrapper sees generated files, but not included ones
            drop_line_marks(folder / variant / name, folder)
        tools = _write_wrappers(folder / f"{variant}-tools", settings)
        environment = tool_environment() | {"CC": "gcc", "CXX": "g++", "CCACHE_DISABLE": "1"}
        environment["PATH"] = f"{tools}{os.pathsep}{environment.get('PATH', os.defpath)}"
        shell = ["/bin/sh", "-ec", script, "build", *words]
        log = folder / f"{variant}.log"
        run_build(executable.name, shell, folder / variant, environment, log, _PACKAGES)
        if variant == "plain" and not _programs(folder / variant):
            _find_server(executable, folder / variant)  # says why, before a second futile build

    how = (script, words, flags, _MORE_FLAGS, _WRAPPER.read_bytes())
    return build_variants("server", tree, how, ["gcc"], make, partial(_find_server, executable))


def _write_wrappers(folder: Path, settings: dict[str, list[str]]) -> Path:
    folder.mkdir()
    (folder / "settings.json").write_text(json.dumps(settings))
    # Path.glob fails on a folder that is closed to this user, as another's are after `su`.
    places = os.get_exec_path()
    installed = (name for place in places for name in glob("*g[c+]*", root_dir=place))  # noqa: PTH207
    compilers = {name: name for name in installed if _GCC.fullmatch(name)} | _OTHER_NAMES
    wrapper = (sys.executable, "-I", "-S", str(_WRAPPER), str(folder / "settings.json"))
    scripts = dict.fromkeys(_STRIPPERS, "true")
    for name, compiler in compilers.items():
        if real := shutil.which(compiler):
            scripts[name] = f'exec {shlex.join((*wrapper, real))} "$@"'
    for name, script in scripts.items():
        (folder / name).write_text(f"#!/bin/sh\n{script}\n")
        (folder / name).chmod(0o755)
    return folder


def _programs(root: Path) -> list[str]:
    return [
        str(path.relative_to(root))
        for path in sorted(root.rglob("*"))
        if path.is_file() and os.access(path, os.X_OK) and not {".so", ".bin"} & {*path.suffixes}
        if _PROBE_FOLDERS.isdisjoint(path.parts) and linked_units(path)
    ]


def _find_server(executable: Path, root: Path) -> Path:
    # libtool leaves a script in the program's place.
    for path in (executable, executable.parent / ".libs" / executable.name):
        if (root / path).is_file() and linked_units(root / path):
            return path
    log = root.with_suffix(".log")
    if programs := _programs(root):
        raise CoachError(
            f"the build made no program {executable}; `launch` must start with one that it made, "
            f"which are: {', '.join(programs[:10])}"
        )
    if (root / executable).is_file():
        raise CoachError(
            f"{executable} has no coverage counters: the build must compile it, and must call "
            f"gcc, g++, cc or c++ by name and not by path (the whole log is {log})"
        )
    raise CoachError(f"the build made no {executable}, nor any program (the whole log is {log})")
