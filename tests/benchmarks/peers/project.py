"""Coverage Coach, through its command line."""

import json
import sqlite3
import subprocess
import sys
from contextlib import closing
from functools import partial
from pathlib import Path

from plain import PlainBuild
from processes import CHORE_SECONDS, run
from results import Count, Entry, Point, Result

#: `coach replay` exits with this when a scenario misses; the count is still good.
MISSED = 1


def command(campaign: Path, *arguments: object) -> list[object]:
    return [sys.executable, "-m", "coverage_coach", *arguments, "--campaign", campaign]


def compete(entry: Entry, options: tuple[str, ...] = ()) -> Result:
    build, campaign = PlainBuild(entry.folder), entry.folder / "campaign"
    coach, notes = partial(command, campaign), []

    def recount(name: str, *choice: str) -> tuple[Count, Count]:
        log = entry.folder / f"{name}.log"
        build.reset()
        replay = coach("replay", "--binary", build.broker, "--jobs", 1, *choice)
        if run(replay, log, allowed=(0, MISSED)).status == MISSED:
            notes.append(f"{name}: {log.read_text().splitlines()[-1]}")
        return build.count()

    settings = ("--budget", f"{entry.budget}s", "--jobs", 1, "--seed", entry.seed, *options)
    finished = run(
        coach("run", "mosquitto", *settings),
        entry.folder / "run.log",
        limit=entry.budget + CHORE_SECONDS,
    )
    status = json.loads(subprocess.check_output(coach("status", "--json")))
    with closing(sqlite3.connect(campaign / "ledger.sqlite")) as ledger:
        progress = ledger.execute("SELECT seconds, lines, branches FROM progress ORDER BY id")
        curve = [Point(*row) for row in progress]

    without_faults, _ = recount("replay-without-faults", "--no-faults")
    covered, total = recount("replay")
    return Result(
        entry.budget,
        total,
        covered,
        without_faults,
        curve,
        executions=status["executions"],
        peak_memory=finished.peak_memory,
        peak_worker_memory=finished.peak_worker_memory,
        reported=status,
        notes=notes,
    )
