"""Child processes that end with this one, even if it is killed."""

import fcntl
import os
import pickle
import signal
import subprocess
import traceback
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import IO

from coverage_coach import CoachError


def tie(lifeline: int, group: int, number: signal.Signals) -> None:
    """Have the kernel signal a process group, which holds a pipe's reading end, when ours shuts."""
    fcntl.fcntl(lifeline, fcntl.F_SETOWN, -group)
    fcntl.fcntl(lifeline, fcntl.F_SETSIG, number)
    fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC)


def run_tied(
    command: Sequence[str], folder: Path, environment: Mapping[str, str], output: IO[bytes]
) -> int:
    """The command's exit status. Whatever it starts ends with this call, however that ends."""
    lifeline, held = os.pipe()
    try:
        process = subprocess.Popen(
            command,
            cwd=folder,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            pass_fds=[lifeline],
            start_new_session=True,
        )
        # Not SIGKILL: ninja gives each compiler a group of its own, and passes this on.
        tie(lifeline, process.pid, signal.SIGTERM)
        return process.wait()
    finally:
        os.close(held)
        os.close(lifeline)


def call_forked[T](job: Callable[[], T]) -> T:
    """The job's result, from a copy of this process that takes its memory with it.

    The job must not log or print: another thread may have held the lock for that at the fork.
    """
    lifeline, held = os.pipe()
    answers, answer = os.pipe()
    if not (child := os.fork()):
        try:
            os.setpgid(0, 0)
            tie(lifeline, os.getpid(), signal.SIGKILL)
            os.close(held)
            with os.fdopen(answer, "wb") as pipe:
                pickle.dump(_outcome(job), pipe)
        finally:
            os._exit(0)
    os.close(answer)
    os.close(lifeline)
    try:
        with os.fdopen(answers, "rb") as pipe:
            said = pipe.read()
    finally:
        os.kill(child, signal.SIGKILL)
        os.close(held)
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    if not said:
        raise CoachError(f"its process ended with status {status}, perhaps for want of memory")
    outcome: T | Exception = pickle.loads(said)
    if isinstance(outcome, Exception):
        raise outcome
    return outcome


def _outcome[T](job: Callable[[], T]) -> T | Exception:
    try:
        return job()
    except (CoachError, OSError) as error:
        return error
    except Exception as error:
        # A traceback does not survive pickling.
        place = traceback.extract_tb(error.__traceback__)[-1]
        return CoachError(f"{error!r} at {Path(place.filename).name}:{place.lineno}")
