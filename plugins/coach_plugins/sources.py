"""A user's source, as a folder or a tarball: read once, named by its content, never written to."""

import hashlib
import os
import stat
import subprocess
import time
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from attrs import field, frozen

from coverage_coach import CoachError, cache_root, cached_folder

#: Far more than a server's source has. A mistaken path, such as a home folder, fails early.
MOST_FILES = 100_000
MOST_BYTES = 512 * 2**20

#: What builds, runs and editors leave in a tree.
_LEFTOVERS = (
    *(".o", ".a", ".so", ".d", ".gch", ".pyc", ".gcno", ".gcda", ".gcov", ".ssa"),
    *(".lo", ".la", ".log", ".orig", ".rej", "~"),
)
_EXECUTABLE_MAGIC = b"\x7fELF"
#: Files that mark a folder as some tool's own.
_TOOL_FOLDER_MARKS = frozenset(
    {"CMakeCache.txt", "meson-private", "CACHEDIR.TAG", "pyvenv.cfg", "ledger.sqlite"}
)
_CMAKE_MAGIC = b"# CMAKE generated file"
#: The hidden files that builds read.
_HIDDEN_INPUTS = frozenset({".config", ".version", ".tarball-version"})
#: Stands for a folder with nothing else in it, which a build may expect to be there.
_PLACEHOLDER = ".keep"


class Entry(NamedTuple):
    data: bytes
    executable: bool


@frozen
class SourceTree:
    """The files are held in memory, so that what is built is what was hashed."""

    files: Mapping[str, Entry]
    #: Copied with the others, for a build that may want them, but no part of the id.
    extras: Mapping[str, Entry] = field(factory=dict)

    @cached_property
    def id(self) -> str:
        digest = hashlib.sha256()
        for name, entry in sorted(self.files.items()):
            digest.update(b"%b\0%d\0%b" % (os.fsencode(name), len(entry.data), entry.data))
        return digest.hexdigest()[:16]

    def copy_to(self, folder: Path) -> None:
        now = int(time.time())
        for name, entry in {**self.extras, **self.files}.items():
            path = folder / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(entry.data)
            if entry.executable:
                path.chmod(0o755)
            # With equal times, make sees no reason to regenerate a file that came with the tree.
            os.utime(path, (now, now))


def read_source(source: Path, is_code: Callable[[str], bool]) -> SourceTree:
    """Everything but leftovers, hidden files and the top-level folders that hold no code.

    Leaving those folders out means that results kept inside the tree do not change its id.
    `is_code` is given a file's path in the tree.
    """
    entries = _read(source, is_code)
    return SourceTree({name: entry for name, entry in entries.items() if not name.endswith("/")})


def read_whole_source(source: Path, is_code: Callable[[str], bool]) -> SourceTree:
    """For a build of which nothing is known: every folder is kept, and only code makes the id."""
    tree: dict[bool, dict[str, Entry]] = {True: {}, False: {}}
    entries = {
        name: entry
        for name, entry in _read(source, lambda _: True, _HIDDEN_INPUTS).items()
        # What an earlier `cmake .` left would tie the copy to the original's place.
        if name != "CMakeCache.txt" and "CMakeFiles/" not in name
        if not entry.data.startswith(_CMAKE_MAGIC)
    }
    filled = {name.rstrip("/").rpartition("/")[0] + "/" for name in entries}
    for name, entry in entries.items():
        if name not in filled:
            kept = name + _PLACEHOLDER if name.endswith("/") else name
            tree[is_code(kept)][kept] = entry
    return SourceTree(tree[True], tree[False])


def _read(
    source: Path, is_code: Callable[[str], bool], hidden: frozenset[str] = frozenset()
) -> dict[str, Entry]:
    """A name that ends with a slash is a folder."""
    try:
        if not source.exists():
            raise CoachError(f"the source {source} does not exist")
        if not source.is_dir() and not source.is_file():
            raise CoachError(f"the source {source} is neither a folder nor a tarball")
        root = source if source.is_dir() else _unpacked(source)
        cache = os.path.realpath(cache_root())
        walk = _walk(os.path.realpath(root), "", frozenset({cache}), hidden)
        names = sorted(islice(walk, MOST_FILES + 1))
        if len(names) > MOST_FILES:
            raise CoachError(f"the source {source} is too large: over {MOST_FILES:,} files")
        with_code = {name.partition("/")[0] for name in names if is_code(name)}
        files, room = {}, MOST_BYTES
        for name in names:
            if "/" in name and name.partition("/")[0] not in with_code:
                continue
            if name.endswith("/"):
                files[name] = Entry(b"", executable=False)
                continue
            with open(f"{root}/{name}", "rb", buffering=0) as file:  # noqa: PTH123 (Path is slow)
                if (start := file.read(len(_EXECUTABLE_MAGIC))) == _EXECUTABLE_MAGIC:
                    continue
                status = os.fstat(file.fileno())
                if (room := room - status.st_size) < 0:
                    raise CoachError(f"the source {source} is too large: over {MOST_BYTES:,} bytes")
                files[name] = Entry(start + file.read(), bool(status.st_mode & stat.S_IXUSR))
    except OSError as error:
        raise CoachError(f"cannot read the source {source}: {error}") from error
    return files


def _walk(
    folder: str, prefix: str, barred: frozenset[str], hidden: frozenset[str]
) -> Iterator[str]:
    """Links are followed, except into `barred` folders, which include those above this one."""
    entries = list(os.scandir(folder))
    if prefix and any(entry.name in _TOOL_FOLDER_MARKS for entry in entries):
        return
    if prefix:
        yield prefix
    barred |= {folder}
    for entry in entries:
        if entry.name.startswith(".") and entry.name not in hidden:
            continue
        if entry.is_dir():
            real = os.path.realpath(entry) if entry.is_symlink() else entry.path
            if real not in barred:
                yield from _walk(real, f"{prefix}{entry.name}/", barred, hidden)
        elif entry.is_file() and not entry.name.endswith(_LEFTOVERS):
            yield prefix + entry.name


def _unpacked(tarball: Path) -> Path:
    def unpack(folder: Path) -> None:
        # tar writes nothing outside the folder, through `..`, absolute names or links.
        # Python's tarfile takes a damaged header for the end of the archive.
        options = ("--no-same-owner", "--no-same-permissions")
        done = subprocess.run(
            ["tar", "-xf", tarball.absolute(), "-C", folder, *options],
            capture_output=True,
            errors="replace",
        )
        if done.returncode or not any(folder.iterdir()):
            reason = done.stderr.partition("\n")[0] or "it is empty"
            raise CoachError(f"the source {tarball} is not a usable tarball ({reason})")
        links = [path for path in folder.rglob("*") if path.is_symlink()]
        for link in links:
            if not Path(os.path.realpath(link)).is_relative_to(folder.resolve()):
                link.unlink()

    with tarball.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()[:16]
    folder = cached_folder(f"unpacked/{digest}", unpack)
    top = [path for path in folder.iterdir() if not path.name.startswith(".")]
    return top[0] if len(top) == 1 and top[0].is_dir() else folder
