"""This project for a share of the time, and then AFL++ on what it exports and advises most."""

import json
import subprocess
from functools import partial

import project
from aflplusplus import Fuzzer
from attrs import evolve
from conversations import write_seeds
from processes import CHORE_SECONDS, run
from results import Entry, Result

#: Of the budget, for `coach run`. Starting up and exporting are charged on top, as they take.
SHARE = 0.1
#: In less it has tried too few launches for there to be much to merge.
LEAST_SECONDS = 10


def compete(entry: Entry) -> Result:
    """Both start from AFL++'s own seeds. Only AFL++'s queue is counted, under that one config."""
    folder, fuzzer = entry.folder, Fuzzer(entry)
    seeds, exported = folder / "seeds", folder / "exported"
    write_seeds(seeds)
    # Building and analysing are outside the budget, as AFL++'s builds are.
    warm_up = project.command(folder / "warm-up", "run", "mosquitto", "--executions", 1)
    run([*warm_up, "--jobs", 1], folder / "warm-up.log")

    coach = partial(project.command, folder / "campaign")
    seconds = max(LEAST_SECONDS, SHARE * entry.budget)
    search = coach("run", "mosquitto", "--corpus", seeds, "--budget", f"{seconds}s", "--jobs", 1)
    spent = run(search, folder / "run.log", limit=seconds + CHORE_SECONDS).seconds
    spent += run(coach("export", "afl", exported), folder / "export.log").seconds
    spent += run(coach("advise"), folder / "advice.log").seconds
    advice = json.loads(subprocess.check_output(coach("advise", "--json")))
    best = next((item["folder"] for item in advice if item["kind"] == "config"), "own-config")

    result = fuzzer.run(exported / best, spent)
    first = result.curve[0]
    note = (
        f"this project took the first {spent:.0f} s; AFL++ had {first.lines:,} lines as it started"
    )
    return evolve(result, notes=[note, *result.notes])
