"""The first draft of a coach.toml, with what the source folder gives away filled in."""

import re
from importlib.metadata import entry_points
from pathlib import Path

from coverage_coach import read_text

#: By the file that shows which build system it is: the command, and where the program lands.
_BUILDS = {
    "CMakeLists.txt": ("cmake -S . -B build && cmake --build build -j $(nproc)", "build/"),
    "meson.build": ("meson setup build && meson compile -C build", "build/"),
    "configure": ("./configure && make -j $(nproc)", ""),
    "configure.ac": ("autoreconf -i && ./configure && make -j $(nproc)", ""),
}
_FIRST_PROGRAM = re.compile(r"^\s*(?:add_)?executable\s*\(\s*'?([\w.+-]+)", re.M | re.I)


def starter(folder: Path) -> str:
    mark = next((name for name in _BUILDS if (folder / name).is_file()), None)
    build, launch = _BUILDS[mark] if mark else ("make", "")
    program = _FIRST_PROGRAM.search(read_text(folder / mark)) if mark and launch else None
    blanks = {
        "@PROTOCOL@": min(entry_points(group="coverage_coach.protocol").names, default=""),
        "@BUILD@": build,
        "@LAUNCH@": launch + (program[1] if program else "server"),
    }
    text = Path(__file__).with_name("starter.toml").read_text()
    return re.sub("|".join(blanks), lambda blank: blanks[blank[0]], text)
