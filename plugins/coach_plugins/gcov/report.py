"""An independent count: the .gcda files that runs left, read by gcovr."""

import json
import shutil
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from coach_plugins.gcc import compiled_units, notes_moved_to, read_notes, run_tool
from coverage_coach import Build, CoachError


class LineCount(NamedTuple):
    hits: int
    #: In the order of the program's arms on that line.
    branches: tuple[int, ...]


def count_files(build: Build, counters: Path) -> dict[tuple[str, int], LineCount]:
    if not counters.is_dir():
        raise CoachError(f"{counters} is not a folder of .gcda files")
    # gcov wants each counter file beside its notes, and the build is shared: so work on a copy.
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch, "source").resolve()
        products = shutil.ignore_patterns("*.o", "*.ssa", "*.gcno", "*.gcda")
        shutil.copytree(build.source_root, root, ignore=products)
        for unit in compiled_units(build):
            folder = root / unit.notes.parent.relative_to(build.source_root)
            directory = root / unit.directory.relative_to(build.source_root)
            (folder / unit.notes.name).write_bytes(notes_moved_to(directory, unit.notes))
            data = unit.notes.with_suffix(".gcda")
            if (written := counters / data.relative_to(data.anchor)).exists():
                shutil.copy(written, folder)
        # Some builds, such as CMake's, name each source by its whole path in the original.
        first = read_notes(compiled_units(build)[0].notes).functions[0].file
        sources = build.source_root if Path(first).is_relative_to(build.source_root) else root
        report = run_tool(sys.executable, "-m", "gcovr", "-r", sources, "--json=-", root, cwd=root)
    counts: dict[tuple[str, int], LineCount] = {}
    for file in json.loads(report)["files"]:
        for line in file["lines"]:
            # A line that several functions share is listed once for each.
            place = (file["file"], line["line_number"])
            count, branches = counts.get(place, (0, ()))
            branches += tuple(branch["count"] for branch in line["branches"])
            counts[place] = LineCount(count + line["count"], branches)
    return counts
