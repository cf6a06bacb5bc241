"""Times the reading commands on a campaign that is padded to a million rows.

    python tests/benchmarks/large_ledger.py CAMPAIGN [--rows 1000000]

The padding repeats the rows that each attempt adds, so it is what a very long run would leave.
Times are processor time, the least of several, including Python's start.
"""

import argparse
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from coverage_coach.ledger import LEDGER_FILE, reading, writing

REPEATS = 7
COACH = Path(sys.executable).with_name("coach")
ATTEMPTS_IN_A_COMMIT = 1000


def pad(folder, rows):
    with writing(folder) as ledger:
        rejected = ledger.rows("SELECT * FROM decisions WHERE outcome = 'rejected'").fetchall()
        attempts = ledger.rows("SELECT * FROM attempts").fetchall()
        progress = dict(ledger.row("SELECT * FROM progress ORDER BY id DESC"))
        for number in range(rows // 3):
            seconds = progress["seconds"] + number / 20
            decision = dict(rejected[number % len(rejected)])
            ledger.append("decisions", **decision | {"id": None, "seconds": seconds})
            ledger.append("attempts", **attempts[number % len(attempts)])
            ledger.append("progress", **progress | {"id": None, "seconds": seconds})
            if number % ATTEMPTS_IN_A_COMMIT == 0:
                ledger.commit()
        ledger.commit()


def cost(*command, repeats=REPEATS):
    def once():
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before

    return min(once() for _ in range(repeats))


def main(folder):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("campaign", type=Path)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--keep", type=Path, default=folder / "large", help="reused if it exists")
    arguments = parser.parse_args()
    large = arguments.keep
    if not large.exists():
        started = time.process_time()
        pad(shutil.copytree(arguments.campaign, large), arguments.rows)
        size = (large / LEDGER_FILE).stat().st_size
        print(f"padded to {size >> 20} MiB in {time.process_time() - started:.1f} s")
    with reading(large) as ledger:
        most_tried = ledger.value(
            "SELECT file || ':' || number FROM decisions JOIN deficits ON deficits.id = deficit"
            " WHERE kind = 'line' GROUP BY deficit ORDER BY count(*) DESC"
        )

    bare, helped = cost(sys.executable, "-c", "pass"), cost(COACH, "--help")
    print(f"coach --help {helped:.3f} s: {helped / bare:.1f} times python -c pass")
    print(f"{'':44}{'as it is':>10}{'padded':>10}")
    for words in (["status"], ["deficits"], ["deficits", "--json"], ["explain", most_tried]):
        small, big = (cost(COACH, *words, "--campaign", at) for at in (arguments.campaign, large))
        print(f"{' '.join(words):44}{small:10.3f}{big:10.3f}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
