"""Things that are slow to make and safe to lose: builds, downloads, program models."""

import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

lazy import filelock
lazy import platformdirs

from coverage_coach.errors import CoachError

_may_fill = ContextVar("may_fill", default=True)


@contextmanager
def cached_only() -> Iterator[None]:
    """Within this, whatever would have to be downloaded or built raises CoachError instead."""
    token = _may_fill.set(False)
    try:
        yield
    finally:
        _may_fill.reset(token)


def cache_root() -> Path:
    chosen = os.environ.get("COACH_CACHE")
    return Path(chosen).absolute() if chosen else platformdirs.user_cache_path("coverage-coach")


def cached_folder(name: str, fill: Callable[[Path], object]) -> Path:
    """The cache folder `name`, filled once however many processes ask at the same time.

    It is filled in place, because compilers record absolute paths; a marker tells a finished
    folder from one whose maker was killed.
    """
    folder = cache_root() / name
    finished = folder / ".finished"
    if not finished.exists():
        if not _may_fill.get():
            raise CoachError(f"{name} is not in the cache")
        folder.parent.mkdir(parents=True, exist_ok=True)
        with filelock.FileLock(f"{folder}.lock"):
            if not finished.exists():
                shutil.rmtree(folder, ignore_errors=True)
                folder.mkdir()
                fill(folder)
                finished.touch()
    return folder
