"""Child processes that end with this one, even if it is killed."""

import fcntl
import os
import signal
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import IO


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
