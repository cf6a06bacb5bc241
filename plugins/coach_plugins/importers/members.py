"""The files in a folder or an archive. Nothing is ever unpacked to disk."""

import os
import stat
import tarfile
import zipfile
from collections.abc import Callable, Iterator
from functools import partial
from io import BytesIO, FileIO
from typing import IO, NamedTuple, Self, cast

from coach_plugins.importers.limits import MAX_FILE_BYTES, Allowance
from coverage_coach import LEDGER_FILE, Skipped

_LINK = "a link inside an archive, which is not followed"
_SPECIAL = "not a regular file"


class Member(NamedTuple):
    #: For a file in an archive: the archive's name, a slash, and the path within it.
    name: str
    #: None for a compressed stream, which does not say.
    size: int | None
    open: Callable[[], IO[bytes]]


def _is_litter(name: str) -> bool:
    """What fuzzers, version control, editors and desktops leave beside the files that matter."""
    return (
        (name.startswith(".") and name not in (".", ".."))
        or name.endswith("~")
        or name in ("__MACOSX", "Thumbs.db", "desktop.ini")
    )


def on_disk(top: str, allowance: Allowance) -> Iterator[Member | Skipped]:
    """Links are followed, and each folder is entered once."""
    pending, entered = [top], set()
    while pending:
        path = pending.pop()
        try:
            status = os.stat(path)  # noqa: PTH116 (Path is slow)
            if stat.S_ISREG(status.st_mode):
                # A file that is too large to read, such as a core dump, is only skipped.
                allowance.spend(status.st_size if status.st_size <= MAX_FILE_BYTES else 0)
                yield Member(path, status.st_size, partial(FileIO, path))
            elif not stat.S_ISDIR(status.st_mode):
                yield Skipped(path, _SPECIAL)
            elif (status.st_dev, status.st_ino) not in entered:
                entered.add((status.st_dev, status.st_ino))
                names = os.listdir(path)  # noqa: PTH208
                if LEDGER_FILE not in names:
                    wanted = (name for name in names if not _is_litter(name))
                    pending += (f"{path}/{name}" for name in sorted(wanted, reverse=True))
                elif path == top:
                    pending.append(f"{path}/scenarios")
                else:  # It may be the very campaign that this run writes.
                    yield Skipped(path, "a campaign; give it as a --corpus of its own to use it")
        except OSError as error:
            yield Skipped(path, f"unreadable ({error.strerror})")


def in_zip(name: str, content: bytes, allowance: Allowance) -> Iterator[Member | Skipped]:
    with zipfile.ZipFile(BytesIO(content)) as archive:
        entries = archive.infolist()
        allowance.spend(sum(entry.file_size for entry in entries), len(entries))
        for entry in entries:
            # Some Windows tools separate folders with backslashes.
            path = entry.filename.replace("\\", "/")
            if path.endswith("/") or any(map(_is_litter, path.split("/"))):
                continue
            if stat.S_ISLNK(entry.external_attr >> 16):
                yield Skipped(f"{name}/{path}", _LINK)
            elif entry.flag_bits & 1:
                yield Skipped(f"{name}/{path}", "encrypted with a password")
            else:
                yield Member(f"{name}/{path}", entry.file_size, partial(archive.open, entry))


class _WholeHeader(tarfile.TarInfo):
    """tarfile takes a damaged or missing header for the end of the archive."""

    @classmethod
    def fromtarfile(cls, archive: tarfile.TarFile) -> Self:
        try:
            return super().fromtarfile(archive)
        except tarfile.HeaderError as error:
            if type(error).__name__ == "EOFHeaderError":
                raise
            raise tarfile.ReadError(error) from None


def in_tar(name: str, stream: IO[bytes], allowance: Allowance) -> Iterator[Member | Skipped]:
    """Each member can be read only until the next is asked for."""
    with tarfile.open(fileobj=stream, mode="r|", tarinfo=_WholeHeader) as archive:
        for entry in archive:
            allowance.spend(entry.size)
            path = entry.name.removeprefix("./")
            # A hard link repeats an earlier member.
            if entry.isdir() or entry.islnk() or any(map(_is_litter, path.split("/"))):
                continue
            if entry.isreg():
                opener = cast("Callable[[], IO[bytes]]", partial(archive.extractfile, entry))
                yield Member(f"{name}/{path}", entry.size, opener)
            else:
                yield Skipped(f"{name}/{path}", _LINK if entry.issym() else _SPECIAL)
    # A compressed stream checks its sum only at its very end, which lies after the padding.
    stream.read(1 << 20)
