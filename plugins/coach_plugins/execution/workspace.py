"""What all the servers of one executor share: the scratch folder and the peer's address."""

import os
import shutil
import socket
import subprocess
import tempfile
from collections.abc import Mapping
from pathlib import Path

from coach_plugins.execution.connections import listening_socket
from coach_plugins.execution.library import runtime_library
from coverage_coach import MODULES_FOLDER, CoachError

_MEMORY_FOLDER = "/dev/shm"


class Workspace:
    def __init__(self, modules: Path | None) -> None:
        library = runtime_library()
        parent = _MEMORY_FOLDER if os.access(_MEMORY_FOLDER, os.W_OK) else None
        root = Path(tempfile.mkdtemp(prefix="coach-", dir=parent)).resolve()
        # It sees the end of its input however this process ends.
        self._janitor = subprocess.Popen(
            ["/bin/sh", "-c", 'read -r _; exec rm -rf -- "$0"', root],
            stdin=subprocess.PIPE,
            start_new_session=True,
        )
        self.scratch = root / "scratch"
        self.coverage_folder = root / "coverage"
        self.scratch.mkdir()
        self.coverage_folder.mkdir()
        if modules:
            (self.scratch / MODULES_FOLDER).symlink_to(modules.absolute())
        # LD_PRELOAD cannot hold the spaces and colons that the cache's path might.
        self.library = root / library.name
        self.library.symlink_to(library)
        self.folder = os.open(self.scratch, os.O_RDONLY | os.O_DIRECTORY)
        self.peer = listening_socket()
        #: Bound and never listening: every connection to it is refused.
        self.closed = socket.socket()
        self.closed.bind(("127.0.0.1", 0))
        #: None once anything but `show` has changed the folder.
        self._shown: Mapping[str, bytes] | None = {}

    def show(self, files: Mapping[str, bytes]) -> None:
        """Make the scratch folder hold these files and no others."""
        shown, self._shown = self._shown, None
        if shown is not files:
            gone = shown.keys() - files.keys() if shown else ()
            # A folder lists its files by age, so it is always made afresh.
            if shown is None or any("/" in name for name in (*gone, *files)):
                shown = {}
                self._empty()
            else:
                for name in gone:
                    os.unlink(name, dir_fd=self.folder)
            for name, data in files.items():
                if shown.get(name) != data:
                    try:
                        self.write(name, data)
                    except FileExistsError, IsADirectoryError, NotADirectoryError:
                        raise CoachError(f"the file {name!r} clashes with a folder") from None
        self._shown = files

    def write(self, name: str, data: bytes) -> None:
        """A name that ends with a slash is an empty folder."""
        self._shown = None
        folder, _, file = name.rpartition("/")
        if folder:
            (self.scratch / folder).mkdir(0o755, parents=True, exist_ok=True)
        if file:
            fd = os.open(name, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600, dir_fd=self.folder)
            try:
                os.fchmod(fd, 0o644)  # whatever the user's umask
                os.write(fd, data)
            finally:
                os.close(fd)

    def note_changes(self) -> None:
        self._shown = None

    def _empty(self) -> None:
        for name in os.listdir(self.folder):  # noqa: PTH208
            if name != MODULES_FOLDER:
                try:
                    os.unlink(name, dir_fd=self.folder)
                except IsADirectoryError:
                    shutil.rmtree(name, dir_fd=self.folder)

    def close(self) -> None:
        if self._janitor.returncode is None:
            os.close(self.folder)
            self.peer.close()
            self.closed.close()
            # A line, because a forked copy of this process may be holding the pipe open.
            self._janitor.communicate(b"\n")
