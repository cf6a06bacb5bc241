import os
import signal
import subprocess
import sys

import psutil
import pytest

from coach_plugins.lifeline import call_forked
from coverage_coach import CoachError


def test_a_forked_job_gives_its_result_and_changes_nothing_here():
    notes = []
    assert call_forked(lambda: notes.append(1) or notes * 100_000) == [1] * 100_000
    assert not notes


@pytest.mark.parametrize(
    ("job", "kind", "words"),
    [
        (lambda: {}["absent"], CoachError, r"KeyError\('absent'\) at test_lifeline.py:\d+"),
        (lambda: os.listdir(os.devnull), NotADirectoryError, os.devnull),  # noqa: PTH208
        (lambda: signal.raise_signal(signal.SIGKILL), CoachError, "status -9"),
    ],
)
def test_its_failure_is_named(job, kind, words):
    with pytest.raises(kind, match=words):
        call_forked(job)


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGINT])
def test_it_ends_with_its_caller(number):
    script = """
import os, signal, time
from coach_plugins.lifeline import call_forked
signal.signal(signal.SIGINT, signal.default_int_handler)
call_forked(lambda: print(os.getpid(), flush=True) or time.sleep(60))
"""
    with psutil.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as caller:
        assert psutil.Process(int(caller.stdout.readline())).ppid() == caller.pid
        caller.send_signal(number)
        # The pipe ends only once both have gone.
        assert caller.communicate(timeout=20)[0] == b""
