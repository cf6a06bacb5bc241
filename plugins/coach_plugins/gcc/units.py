"""Which compiled files ended up in an executable."""

import os
import re
from collections.abc import Sequence
from functools import cache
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
    #: gcc's SSA dump. Only C units of the plain build have one.
    dump: Path | None


def _dumps_in(folder: Path) -> dict[str, Path]:
    """By the stem of their object. Their names hold a number that differs between releases."""
    found = ((re.fullmatch(r"(.*)\.\w+\.\d+t\.ssa", path.name), path) for path in folder.iterdir())
    return {match[1]: path for match, path in found if match}


def linked_units(executable: Path) -> Sequence[Unit]:
    """The units that hold code, in link order. Each names its counter file in the executable."""
    image = executable.read_bytes()
    units, dumps_in = [], cache(_dumps_in)
    for ending in re.finditer(rb"\.gcda\0", image):
        text = image[image.rfind(b"\0", 0, ending.start()) + 1 : ending.start()]
        # Other constants may come right before the path, with no terminator between.
        for slash in re.finditer(b"/", text):
            notes = Path(os.fsdecode(text[slash.start() :]) + ".gcno")
            if os.path.isfile(notes):  # noqa: PTH113 (Path.is_file raises on a name too long)
                notes = notes.resolve()
                dump = dumps_in(notes.parent).get(notes.stem)
                units.append(Unit(notes.with_suffix(".o"), notes, compile_directory(notes), dump))
                break
    return units


def compiled_units(build: Build) -> Sequence[Unit]:
    """The units of the plain build."""
    return linked_units(Path(build.plain[0]))
