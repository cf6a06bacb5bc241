"""Runs commands with a time limit and a log, and watches their memory."""

import os
import shlex
import subprocess
import threading
import time
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import psutil
from attrs import frozen

from coverage_coach import CoachError

#: For building, counting and replaying: far more than any takes, so that only a hang meets it.
CHORE_SECONDS = 1800
#: The watcher shares the contestant's core, and one look takes a few milliseconds.
WATCH_SECONDS = 1.0
#: Between SIGTERM and SIGKILL. AFL++ leaves its shared memory behind unless it ends by itself.
GRACE_SECONDS = 3.0

#: Set to end every command, in every thread.
interrupted = threading.Event()


@frozen
class Finished:
    status: int
    seconds: float
    #: The largest sum of resident bytes over the process tree. Shared pages count in each process.
    peak_memory: int
    #: The same for the largest child with its descendants: a worker and the servers that it runs.
    peak_worker_memory: int


def run(
    command: Sequence[object],
    log: Path,
    *,
    cwd: Path | None = None,
    environment: Mapping[str, object] | None = None,
    limit: float = CHORE_SECONDS,
    allowed: Collection[int] = (0,),
) -> Finished:
    """The command inherits the calling thread's core, and `log` takes all that it prints."""
    words = [str(word) for word in command]
    started, peak, worker_peak = time.monotonic(), 0, 0
    with log.open("w") as output:
        process = subprocess.Popen(
            words,
            cwd=cwd,
            env=os.environ | {name: str(value) for name, value in (environment or {}).items()},
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
    try:
        while process.returncode is None:
            if interrupted.is_set():
                raise KeyboardInterrupt
            if time.monotonic() - started > limit:
                raise CoachError(f"`{shlex.join(words)}` ran for over {limit:.0f} s; see {log}")
            own, workers = _memory(process.pid)
            peak, worker_peak = max(peak, own + sum(workers)), max(worker_peak, *workers, 0)
            with suppress(subprocess.TimeoutExpired):
                process.wait(WATCH_SECONDS)
    finally:
        if process.returncode is None:
            _end_tree(process)
    if process.returncode not in allowed:
        raise CoachError(f"`{shlex.join(words)}` exited with {process.returncode}; see {log}")
    return Finished(process.returncode, time.monotonic() - started, peak, worker_peak)


def _tree(pid: int) -> list[psutil.Process]:
    root = psutil.Process(pid)
    return [root, *root.children(recursive=True)]


def _memory(pid: int) -> tuple[int, list[int]]:
    """The process's own, and that of each child's tree."""
    root, workers = psutil.Process(pid), []
    for child in root.children():
        with suppress(psutil.Error):
            workers.append(_resident_bytes(_tree(child.pid)))
    return _resident_bytes([root]), workers


def _resident_bytes(members: Sequence[psutil.Process]) -> int:
    total, cores = 0, os.sched_getaffinity(0)
    for member in members:
        with suppress(psutil.Error):
            total += member.memory_info().rss
            if set(member.cpu_affinity()) != cores:
                raise CoachError(f"{member.name()} left its core, so core time is not equal")
    return total


def _end_tree(process: subprocess.Popen) -> None:
    # Fork servers start sessions of their own, so the process group is not the whole tree.
    members = _tree(process.pid)
    process.terminate()
    with suppress(subprocess.TimeoutExpired):
        process.wait(GRACE_SECONDS)
    for member in members:
        with suppress(psutil.NoSuchProcess):
            member.kill()
    process.wait()
