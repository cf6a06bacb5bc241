"""The first draft of a coach.toml, with what the source folder gives away filled in."""

import re
from collections.abc import Iterator
from contextlib import suppress
from importlib.metadata import entry_points
from pathlib import Path, PurePath
from typing import NamedTuple


class _System(NamedTuple):
    command: str
    #: The name of the files that declare programs, and a pattern for a program's name in them.
    recipe: str
    program: str
    #: Where the built tree mirrors the source's.
    output: str = ""


_EXECUTABLE = r"^[ \t]*\w*executable\s*\(\s*['\"]?([\w.+${}-]+)"
_AUTOMAKE = _System(
    "./configure && make -j $(nproc)", "Makefile.am", r"^s?bin_PROGRAMS *\+?=[\s\\]*([\w/+-]+)"
)
_MAKE = _System("make", "Makefile", r"^(?!all|clean|install)([\w/$(){}-]+) *:[^=\n]*\n\t.*-o\b")
#: By the file that shows which build system it is.
_SYSTEMS = {
    "CMakeLists.txt": _System(
        "cmake -S . -B build && cmake --build build -j $(nproc)",
        "CMakeLists.txt",
        _EXECUTABLE,
        "build",
    ),
    "meson.build": _System(
        "meson setup build && meson compile -C build", "meson.build", _EXECUTABLE, "build"
    ),
    "configure": _AUTOMAKE,
    "configure.ac": _AUTOMAKE._replace(command=f"autoreconf -i && {_AUTOMAKE.command}"),
}
_DEPTHS = ("", "*/", "*/*/")
_PROJECT = re.compile(r"^[ \t]*project\s*\(\s*['\"]?([\w.+-]+)", re.M | re.I)
_ASSIGNMENT = re.compile(r"^[ \t]*(?:set *\( *)?(\w+)(?: *[:?]?= *| +)\"?([\w./+-]+)", re.M | re.I)
_VARIABLE = re.compile(r"\$[({](\w+)[)}]")
_SIDE_PROGRAM = re.compile(r"test|example|demo|sample|bench|fuzz|tool|third|vendor|extern", re.I)
_SERVER = re.compile(r"broker|server|d$", re.I)


def starter(folder: Path) -> str:
    system = next((each for mark, each in _SYSTEMS.items() if (folder / mark).is_file()), _MAKE)
    blanks = {
        "@PROTOCOL@": min(entry_points(group="coverage_coach.protocol").names, default=""),
        "@BUILD@": system.command,
        "@LAUNCH@": str(system.output / _likely_server(folder, system)),
    }
    text = Path(__file__).with_name("starter.toml").read_text()
    return re.sub("|".join(blanks), lambda blank: blanks[blank[0]], text)


def _likely_server(folder: Path, system: _System) -> PurePath:
    titles = [folder.resolve().name, *_PROJECT.findall(_text(folder / system.recipe))]

    def doubts(program: PurePath) -> tuple[bool, ...]:
        named_after = any(title.lower().startswith(program.name.lower()) for title in titles)
        is_aside = bool(_SIDE_PROGRAM.search(str(program)))
        return is_aside, not named_after, not _SERVER.search(program.name)

    return min(_programs(folder, system), key=doubts, default=PurePath("server"))


def _programs(folder: Path, system: _System) -> Iterator[PurePath]:
    """Those nearest the top come first."""
    inherited = _variables(_text(folder / system.recipe))
    for path in (path for depth in _DEPTHS for path in sorted(folder.glob(depth + system.recipe))):
        text, place = _text(path), path.parent.relative_to(folder)
        values = inherited | _variables(text)
        for name in re.findall(system.program, text, re.M | re.I):
            for variable in _VARIABLE.finditer(name):
                name = name.replace(variable[0], values.get(variable[1], variable[0]))
            if re.fullmatch(r"\w[\w./+-]*", str(place / name), re.A):
                yield place / name


def _variables(text: str) -> dict[str, str]:
    projects = [("PROJECT_NAME", name) for name in _PROJECT.findall(text)]
    return dict(_ASSIGNMENT.findall(text) + projects)


def _text(path: Path) -> str:
    with suppress(OSError):
        return path.read_text(errors="replace") if path.is_file() else ""
    return ""
