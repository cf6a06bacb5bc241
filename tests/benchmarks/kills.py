"""Kills a run's coordinator, a worker or a server with SIGKILL at random moments.

    python tests/benchmarks/kills.py [TARGET] [--kills 50] [--jobs 2]

Every run resumes the one campaign. After each, no verdict that could be read before the kill may
be missing, no process or scratch folder may be left, and `coach audit` must pass.
"""

import argparse
import ctypes
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil

from coverage_coach import CoachError, open_campaign

VICTIMS = ("coordinator", "worker", "server")
SET_CHILD_SUBREAPER = 36
#: A worker notices between two executions that its coordinator has gone.
LEAVING_SECONDS = 15
#: A child that is about to become the compiler looks like a worker for a moment.
FORKED_SECONDS = 0.5


def verdicts(campaign):
    try:
        with open_campaign(campaign) as opened:
            return list(opened.decisions())
    except CoachError:
        return []


def cast(run):
    """The processes of a run by their part, and the scratch folders that they use."""
    found = {"coordinator": [run], "worker": [], "server": [], "scratch": []}
    for process in run.children(recursive=True):
        with suppress(psutil.Error):
            words = process.cmdline()
            if words == run.cmdline():
                born = process.create_time() - psutil.boot_time()
                if time.clock_gettime(time.CLOCK_BOOTTIME) - born > FORKED_SECONDS:
                    found["worker"].append(process)
            elif words[:2] == ["/bin/sh", "-c"] and "coach-" in words[-1]:
                found["scratch"].append(Path(words[-1]))
            elif words and any(parent in found["worker"] for parent in process.parents()):
                found["server"].append(process)
    return found


def strike(run, victim, rng):
    """Gives the scratch folders, or None if the run ended first."""
    while run.poll() is None:
        with suppress(psutil.Error):
            if (found := cast(run))[victim]:
                rng.choice(found[victim]).kill()
                return found["scratch"]
    return None


def survivors():
    """Orphans come to this process, so its descendants are all that a run can have left."""
    deadline = time.monotonic() + LEAVING_SECONDS
    while (left := psutil.Process().children(recursive=True)) and time.monotonic() < deadline:
        with suppress(ChildProcessError):
            os.waitpid(-1, os.WNOHANG)
        time.sleep(0.02)
    return left


def one_kill(coach, arguments, victim, rng):
    """Gives what went wrong."""
    campaign = arguments.campaign
    command = coach("run", arguments.target, "--budget", "10m", "--jobs", arguments.jobs)
    with tempfile.TemporaryFile("w+") as said:
        run = psutil.Popen(command, stdout=said, stderr=said)
        time.sleep(rng.uniform(0, arguments.within))
        before = verdicts(campaign)
        scratch = strike(run, victim, rng)
        if victim != "coordinator" and scratch is not None:
            time.sleep(arguments.within / 4)
            run.terminate()
        status = run.wait()
        said.seek(0)
        output = said.read()
    if scratch is None:
        yield "the run ended before the kill"
    if "Traceback" in output or status not in ((-9,) if victim == "coordinator" else (0, 130)):
        yield f"status {status}: {output}"
    for process in survivors():
        yield f"left running: {process}"
        process.kill()
    yield from (f"left behind: {folder}" for folder in scratch or () if folder.exists())
    after = verdicts(campaign)
    if after[: len(before)] != before:
        yield "a verdict was lost"
    for path in campaign.glob("scenarios/*"):
        json.loads(path.read_text())
    if after:
        audit = subprocess.run(coach("audit", "--jobs", arguments.jobs), capture_output=True)
        if audit.returncode:
            yield f"audit: {(audit.stdout + audit.stderr).decode()}"


def main(folder):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("target", nargs="?", default="mosquitto")
    parser.add_argument("--kills", type=int, default=50)
    parser.add_argument("--jobs", default="2")
    parser.add_argument("--within", type=float, default=6, help="seconds from a run's start")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--campaign", type=Path, default=folder / "campaign")
    arguments = parser.parse_args()

    def coach(*words):
        return [sys.executable, "-m", "coverage_coach", *words, "--campaign", arguments.campaign]

    ctypes.CDLL(None).prctl(SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    rng, failed = random.Random(arguments.seed), 0
    for number in range(arguments.kills):
        victim = VICTIMS[number % len(VICTIMS)]
        problems = list(one_kill(coach, arguments, victim, rng))
        failed += bool(problems)
        outcome = "; ".join(problems) or "ok"
        print(
            f"{number + 1:3} {victim:12}{len(verdicts(arguments.campaign)):6} verdicts  {outcome}"
        )
    print(f"{arguments.kills} kills, {failed} with a problem")
    return bool(failed)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(main(Path(scratch)))
