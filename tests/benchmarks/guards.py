"""Predicts, closes and confirms every guard of tests/cli/planted.c.

python tests/benchmarks/guards.py [--budget 3m] [--seed 0]
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

from bugs.planting import guard_marks, with_guards


def main(folder):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--budget", default="3m")
    parser.add_argument("--seed", default="0")
    arguments = parser.parse_args()

    def coach(*words):
        command = [sys.executable, "-m", "coverage_coach", *words, "--campaign", folder / "out"]
        return subprocess.run(command, stdout=subprocess.PIPE).stdout

    (folder / "source").mkdir()
    source = with_guards(folder / "source")
    marks = guard_marks(source)
    options = ("--budget", arguments.budget, "--seed", arguments.seed, "--jobs", "1")
    coach("run", "mosquitto", "--source", source, *options, *(f"--region={at}" for at in marks))
    notes = list(zip(marks.values(), json.loads(coach("explain", "--json", *marks)), strict=True))
    print(f"{sum(note['covered'] for _, note in notes)} of {len(notes)} closed")
    for key in ("predicted", "confirmed"):
        wrong = [(mark, note[key]) for mark, note in notes if note[key] != mark.partition(":")[0]]
        print(f"{len(notes) - len(wrong)} {key} right")
        for mark, said in wrong:
            print(f"    {said or 'open':12}for {mark}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
