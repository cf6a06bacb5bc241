"""How much of each further broker one run covers, and in how many classes it diagnoses.

    python tests/benchmarks/brokers.py [--budget 10m] [--folder DIR] [TARGET...]

aedes needs `pip install docs/examples/coach-aedes`. A campaign that is in DIR already is only read.
"""

import argparse
import json
import resource
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import coverage_coach
from coverage_coach import open_campaign

#: The share of lines wanted, and how the names of the files that count begin.
GOALS = {
    "mosquitto@2.1.2": (0.70, ("",)),
    "mosquitto@2.0.11": (0.78, ("",)),
    "amqtt": (0.80, ("amqtt/broker.py", "amqtt/session.py", "amqtt/mqtt/")),
    "aedes": (0.80, ("aedes.js", "lib/")),
}
AEDES = Path(__file__).parents[2] / "docs/examples/coach-aedes/coach_aedes"


def run(target, folder, budget):
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    options = ("--budget", budget, "--jobs", "1", "--campaign", folder)
    command = (sys.executable, "-m", coverage_coach.__name__, "run", target, *options)
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    print(f"  processor time: {sum(after[:2]) - sum(before[:2]):.0f} s")


def timed(play, scenarios):
    list(play(scenarios[:1]))
    started = time.perf_counter()
    return list(play(scenarios)), 1000 * (time.perf_counter() - started) / len(scenarios)


def report(target, folder):
    wanted, counted = GOALS[target]
    with open_campaign(folder) as campaign:
        status, subject = campaign.status(), campaign.subject(analyse=False)
        scenarios = [entry.scenario for entry in campaign.corpus()]
        lines = [line for line in subject.program.lines if line.file.startswith(counted)]
        answers = campaign.explain([str(line) for line in lines])
        lab = campaign.lab(subject)
    coverage = 0
    with lab:
        _, searching = timed(lab.search, scenarios)
        executions, replaying = timed(lab.replay, scenarios)
    for execution in executions:
        if execution.ending.counts:
            coverage |= execution.coverage
    print(f"  one execution: {searching:.1f} ms in the search, {replaying:.1f} ms in a replay")
    covered = sum(any(coverage >> probe & 1 for probe in line.probes) for line in lines)
    share = covered / len(lines)
    print(f"  lines on replay: {covered:,} of {len(lines):,}, {share:.1%} (wanted: {wanted:.0%})")
    verdicts = json.dumps(status["verdicts"])
    print(f"  {len(scenarios):,} scenarios, {status['executions']:,} executions: {verdicts}")
    for name, chosen in (("all", answers), ("covered", [a for a in answers if a["covered"]])):
        classes = Counter(answer["predicted"] for answer in chosen if answer["predicted"])
        print(f"  predicted, {name} lines: {dict(classes.most_common())}")


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("targets", nargs="*", default=list(GOALS), metavar="TARGET")
    parser.add_argument("--budget", default="10m")
    parser.add_argument("--folder", type=Path, help="keep the campaigns here")
    arguments = parser.parse_args()
    if unknown := set(arguments.targets) - set(GOALS):
        parser.error(f"no goal for {min(unknown)}; there are {', '.join(GOALS)}")
    sizes = {path.name: len(path.read_text().splitlines()) for path in AEDES.glob("*.*")}
    print(f"the aedes adapter, apart from its reader: {sum(sizes.values())} lines {sizes}")
    with tempfile.TemporaryDirectory() as scratch:
        for target in arguments.targets:
            print(target, flush=True)
            folder = (arguments.folder or Path(scratch)) / target
            if not folder.exists():
                run(target, folder, arguments.budget)
            report(target, folder)


if __name__ == "__main__":
    main()
