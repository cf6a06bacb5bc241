"""Writes exports. An export replaces only what an earlier one wrote and nobody has changed."""

import hashlib
import json
import os
import shutil
import tempfile
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath

from coverage_coach import CoachError

#: In an exported folder: the hash of each file that the export wrote.
MANIFEST = ".coach-export.json"
#: A file says within this many bytes that an export wrote it.
_HEAD = 1024


@contextmanager
def replacing(path: Path, mark: bytes, private: bool = False) -> Iterator[Path]:
    """A path to write to, which then becomes `path`. It must get `mark` near its start."""
    if path.exists() and not path.is_dir() and not path.is_file():
        with tempfile.NamedTemporaryFile() as draft, path.open("wb") as pipe:
            yield Path(draft.name)
            shutil.copyfileobj(draft, pipe)
        return
    if path.exists():
        with path.open("rb") as file:
            head = file.read(_HEAD)
        if head and mark not in head:
            raise CoachError(f"{path} exists and is no earlier export of this kind; choose another")
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".coach-", dir=path.parent) as folder:
        unfinished = Path(folder, path.name)
        unfinished.touch(0o600 if private else 0o666)
        yield unfinished
        unfinished.replace(path)


def write_text(path: Path, text: str, mark: str) -> None:
    with replacing(path, mark.encode()) as draft:
        draft.write_text(text, "utf-8")


def check_folder(folder: Path) -> None:
    """For refusing before any slow work."""
    if os.path.lexists(folder) and not folder.is_dir():
        raise CoachError(f"{folder} is not a folder, and this export writes one")


def write_folder(folder: Path, files: Mapping[str, bytes], programs: Collection[str] = ()) -> None:
    """A name that ends with a slash is an empty folder. Nothing changes if a file is in the way."""
    check_folder(folder)
    earlier = _unchanged_since_export(folder)
    for name, data in files.items():
        if obstacle := _in_the_way(folder, name, data, earlier):
            raise CoachError(
                f"{obstacle} is in the way, and is not as an earlier export left it; "
                "move it, or choose another folder"
            )
    # Inputs and configs can hold credentials.
    folder.mkdir(0o700, parents=True, exist_ok=True)
    for name in earlier - files.keys():
        (folder / name).unlink()
        for parent in PurePosixPath(name).parents[:-1]:
            with suppress(OSError):  # It is not empty.
                (folder / parent).rmdir()
    hashes = {name: _hash(data) for name, data in files.items() if not name.endswith("/")}
    (folder / MANIFEST).unlink(missing_ok=True)
    (folder / MANIFEST).write_text(json.dumps(hashes, indent=0))
    for name, data in files.items():
        path = folder / name
        (path.parent if name in hashes else path).mkdir(parents=True, exist_ok=True)
        if name in hashes:
            path.write_bytes(data)
            # Servers look at the modes of their files, so these are as in the replays.
            path.chmod(0o755 if name in programs else 0o644)


def _hash(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def _unchanged_since_export(folder: Path) -> set[str]:
    try:
        hashes = dict(json.loads((folder / MANIFEST).read_bytes()))
    except FileNotFoundError, ValueError, TypeError:
        return set()
    root = folder.resolve()
    return {
        name
        for name, digest in hashes.items()
        if (path := root / str(name)).is_file()
        and path.resolve() == path
        and path.is_relative_to(root)
        and _hash(path.read_bytes()) == digest
    }


def _in_the_way(folder: Path, name: str, data: bytes, earlier: set[str]) -> Path | None:
    relative = PurePosixPath(name)
    folders = [*relative.parents[:-1], *([relative] if name.endswith("/") else [])]
    for each in folders:
        path = folder / each
        if path.is_symlink() or (path.exists() and not path.is_dir() and str(each) not in earlier):
            return path
    path = folder / name
    if relative in folders or name in earlier or not os.path.lexists(path):
        return None
    same = path.is_file() and not path.is_symlink() and path.read_bytes() == data
    return None if same else path
