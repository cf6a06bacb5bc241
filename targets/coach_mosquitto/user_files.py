"""Copies of the files that a user's config names."""

import re
from itertools import count
from pathlib import Path

import structlog

from coverage_coach import CoachError, File, read_input

#: Apart from the names that generated setups use.
FOLDER = "etc"
#: Every scenario of the campaign carries the copies.
MAX_COPIED_BYTES = 16 << 20

#: OpenSSL finds the certificates and revocation lists in a folder by the hash of their subject.
_HASHED_NAME = re.compile(r"[0-9a-f]{8}\.r?\d+")


class Copies:
    """A method that copies returns the name for the config to use in place of the user's."""

    def __init__(self, config_folder: Path) -> None:
        self.files: list[File] = []
        self._config_folder = config_folder
        self._names: dict[Path, str] = {}
        self._size = 0

    def find(self, written: str) -> Path:
        """A config from a container or another machine may lie beside the files that it names."""
        path = Path(written.replace("\\", "/").replace("\0", ""))
        if usual := next(filter(Path.exists, (self._config_folder / path, path)), None):
            return usual
        tails = (Path(*path.parts[start:]) for start in range(1, len(path.parts)))
        for moved in filter(Path.exists, map(self._config_folder.joinpath, tails)):
            structlog.get_logger().warning(f"{written} does not exist; using {moved}")
            return moved
        raise CoachError(f"{written} does not exist, nor is it beside the config")

    def folder(self, written: str) -> Path:
        if not (path := self.find(written)).is_dir():
            raise CoachError(f"{path} is not a folder")
        return path

    def file(self, written: str, format: str) -> str:
        path = self.find(written)
        if (real := path.resolve()) not in self._names:
            self._copy(path, self._new_name(real, path.name), format)
        return self._names[real]

    def authorities(self, written: str) -> str:
        path = self.folder(written)
        if (real := path.resolve()) not in self._names:
            folder = self._new_name(real, "authorities")
            self.files.append(File(f"{folder}/", b""))
            for each in sorted(path.glob("*")):
                if _HASHED_NAME.fullmatch(each.name) and each.is_file():
                    self._copy(each, f"{folder}/{each.name}", "")
        return self._names[real]

    def empty_folder(self, name: str) -> str:
        if (folder := File(f"{FOLDER}/{name}/", b"")) not in self.files:
            self.files.append(folder)
        return f"{FOLDER}/{name}"

    def _new_name(self, real: Path, wish: str) -> str:
        plain = re.sub(r"[^\w.-]", "_", wish, flags=re.ASCII)
        names = (f"{FOLDER}/{f'{n}-' if n > 1 else ''}{plain}" for n in count(1))
        self._names[real] = next(name for name in names if name not in self._names.values())
        return self._names[real]

    def _copy(self, path: Path, name: str, format: str) -> None:
        if not path.is_file() and path != Path("/dev/null"):
            raise CoachError(f"{path} is not a regular file")
        self.files.append(File(name, read_input(path, MAX_COPIED_BYTES), format))
        self._size += len(self.files[-1].data)
        if self._size > MAX_COPIED_BYTES:
            raise CoachError(f"the named files exceed the limit of {MAX_COPIED_BYTES >> 20} MiB")
