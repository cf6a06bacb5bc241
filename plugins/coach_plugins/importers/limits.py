"""How much one `--corpus` path may hold. A mistaken path, such as a home folder, fails early."""

from pathlib import Path

from coverage_coach import CoachError

#: AFLNet keeps four or five files for each input.
MAX_FILES = 1_000_000
MAX_TOTAL_BYTES = 2 << 30
#: Captures and zip archives are held in memory while they are read.
MAX_FILE_BYTES = 1 << 30
MAX_SCENARIO_BYTES = 64 << 20
#: Four times the most that AFL or libFuzzer writes unless told otherwise.
MAX_RAW_BYTES = 4 << 20
#: Archives and compression, one within another. A .tar.gz is two.
MAX_LAYERS = 8


class Unusable(Exception):
    """Why one file is skipped. The others are still read."""


class Allowance:
    """Counts files as they are listed, so that too many are refused before any is read."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._files = self._bytes = 0

    def spend(self, size: int, files: int = 1) -> None:
        self._files += files
        self._bytes += size
        if self._files > MAX_FILES:
            raise self._refusal(f"{MAX_FILES:,} files")
        if self._bytes > MAX_TOTAL_BYTES:
            raise self._refusal(f"{MAX_TOTAL_BYTES >> 20:,} MiB")

    def _refusal(self, limit: str) -> CoachError:
        return CoachError(
            f"--corpus {self._path}: over the limit of {limit}, counting what archives unpack to"
        )
