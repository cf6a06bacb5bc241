"""Which compiled files ended up in an executable."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from attrs import frozen

from coach_plugins.gcc.notes import compile_directory
from coverage_coach import Build


@frozen
class Unit:
    """One translation unit. All paths are absolute."""

    object: Path
    notes: Path
    #: Where the compiler ran: file names in the notes and the dump are relative to it.
    directory: Path

    @property
    def dump(self) -> Path:
        """gcc's SSA dump. Only C units of the plain build have one."""
        return self._dumps()[0]

    @property
    def has_dump(self) -> bool:
        return bool(self._dumps())

    def _dumps(self) -> list[Path]:
        # The name holds the number of the pass, which differs between releases of gcc.
        name = re.compile(rf"{re.escape(self.object.stem)}\.\w+\.\d+t\.ssa")
        return [path for path in self.object.parent.iterdir() if name.fullmatch(path.name)]


def linked_units(executable: Path) -> Sequence[Unit]:
    """The units that hold code, in link order. Each names its counter file in the executable."""
    image = executable.read_bytes()
    units = []
    for ending in re.finditer(rb"\.gcda\0", image):
        text = image[image.rfind(b"\0", 0, ending.start()) + 1 : ending.start()]
        # Other constants may come right before the path, with no terminator between.
        for slash in re.finditer(b"/", text):
            notes = Path(os.fsdecode(text[slash.start() :]) + ".gcno")
            if os.path.isfile(notes):  # noqa: PTH113 (Path.is_file raises on a name too long)
                notes = notes.resolve()
                units.append(Unit(notes.with_suffix(".o"), notes, compile_directory(notes)))
                break
    return units


def compiled_units(build: Build) -> Sequence[Unit]:
    """The units of the plain build."""
    return linked_units(Path(build.plain[0]))
