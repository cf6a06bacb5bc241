"""How often the predicted class is the lowest rung on which a line has been seen to run.

    coach run mosquitto --budget 3m --campaign long
    python tests/benchmarks/diagnosis.py witness long truth.json
    coach diagnose mosquitto --campaign predicted
    python tests/benchmarks/diagnosis.py score predicted truth.json

`witness` starts from the long campaign's scenarios and searches each rung below the environment,
with the `lower-rung` builder and with probes from another seed than a diagnosis uses.
"""

import argparse
import json
import time
from collections import Counter
from pathlib import Path

from coverage_coach import BlockerClass, DeficitMaker, Intervention, Repair, open_campaign
from coverage_coach.composing.composition import Composition
from coverage_coach.model.program import coverage_of
from coverage_coach.probes.ingredients import Ingredient
from coverage_coach.probes.probing import Prober
from coverage_coach.repairing.attempt import play_all
from coverage_coach.working.workshop import Workshop

RUNGS = list(BlockerClass)[:-1]


def witness(folder, seconds):
    with open_campaign(folder) as campaign:
        subject, entries = campaign.subject(), list(campaign.corpus())
        composition = Composition(campaign.settings.target)
    composition.executor.isolate()
    shop = Workshop(composition, subject, lambda: False)
    shop.learn(entries)
    starting = [entry.scenario for entry in entries if entry.starting]
    notebook = Prober(subject, starting, shop.player.search, time.monotonic, seed=1).run(seconds)
    reached = {each.rung: notebook.covered_with(each) for each in Ingredient}
    for entry in entries:
        reached[shop.ladder.rung(entry.scenario)] |= entry.coverage
    lines = {line: coverage_of(line.probes) for line in subject.program.lines}

    def lowest(line):
        return next((rung for rung in RUNGS if reached[rung] & lines[line]), None)

    for rung in RUNGS[:-1]:
        above = [line for line in lines if (low := lowest(line)) and low.rung > rung.rung]
        search_on(shop, rung, [line.probes for line in above], reached, seconds / 4)
    shop.close()
    return {str(line): lowest(line) for line in lines if lowest(line)}


def search_on(shop, rung, regions, reached, seconds):
    deficit = DeficitMaker(shop.subject).for_line(0)
    details = {"rung": rung.value, "regions": regions, "weights": [1] * len(regions)}
    plan = Intervention(Repair.LOWER, deficit.id, details=details)
    _, candidates = shop.build(plan, deficit, -1, rung.value)
    deadline = time.monotonic() + seconds
    for candidate, execution in play_all(shop, candidates):
        if execution.ending.counts:
            reached[shop.ladder.rung(candidate.scenario)] |= execution.coverage
        if time.monotonic() > deadline:
            return


def score(folder, truth):
    with open_campaign(folder) as campaign:
        predictions = campaign.rows(
            "SELECT file, number, prediction FROM lines JOIN blockers ON blockers.id = blocker"
        )
        table = Counter((truth.get(f"{file}:{at}"), said) for file, at, said in predictions)
    columns = [*BlockerClass, "unreachable"]
    print(f"{'seen on':12}", *(f"{column:>11}" for column in columns), "   right")
    shares, right, total = [], 0, 0
    for rung in (*RUNGS, None):
        row = [table[rung, column] for column in columns]
        print(f"{rung or 'never':12}", *(f"{count:11}" for count in row), end="")
        if rung:
            shares.append(table[rung, rung] / sum(row))
            right, total = right + table[rung, rung], total + sum(row)
        print(f"{shares[-1]:9.1%}" if rung else "")
    print(f"{right / total:.1%} of {total} lines; {sum(shares) / len(shares):.1%} class by class")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("step", choices=["witness", "score"])
    parser.add_argument("campaign", type=Path)
    parser.add_argument("truth", type=Path)
    parser.add_argument("--seconds", type=float, default=90, help="for each of the two searches")
    options = parser.parse_args()
    if options.step == "witness":
        options.truth.write_text(json.dumps(witness(options.campaign, options.seconds)))
    else:
        score(options.campaign, json.loads(options.truth.read_text()))
