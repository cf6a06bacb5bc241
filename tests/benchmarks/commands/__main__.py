"""Times every command, the Python interface and the agent tools, on small and huge campaigns.

    python tests/benchmarks/commands CAMPAIGN [--keep FOLDER] [--only REGEX] [--sizes A,B]

CAMPAIGN is one of mosquitto, and is left as it is. `large` has ten times its scenarios and a ledger
of a million rows; `decisions` has as many scenarios, and a million decisions. Each figure is
processor time, workers and servers included, and the peak memory of the largest process.
"""

import argparse
import json
import os
import re
import shlex
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

HERE = Path(__file__).parent
COACH = Path(sys.executable).with_name("coach")
PADDINGS = {"usual": None, "large": [], "decisions": ["--bare"]}
#: What is quick is measured up to this often within this time, and the least counts.
REPEATS, REPEATING_SECONDS = 5, 4

#: These leave the campaign as it is.
READING = (
    *("status", "deficits", "deficits --json", "explain {line}", "explain {line} --json"),
    *("ledger", "ledger --json", "ledger --outcome accepted", "findings --recorded"),
    *("coverage campaign", "coverage {scenario} src/conf.c", "corpus minimise"),
    *("diff {usual} {campaign}", "report {out}.html", "replay {scenario}"),
    *(f"export {name} {{out}}" for name in ("lcov", "cobertura", "sarif", "prometheus")),
    *("export pcap {out}.pcap", "export pytest {out}", "audit --records-only", "audit --jobs 1"),
    *("replay --jobs 1", "check --jobs 1"),
    *("plugins", "doctor mosquitto", "new-plugin builder {out}"),
)
#: The first `advise` leaves its result for the second, and for the exports to fuzzers.
WRITING = (
    *("advise", "advise --json"),
    *(f"export {name} {{out}}" for name in ("afl", "aflnet", "libfuzzer")),
    "findings --jobs 1 --budget 20s",
    "confirm {closed} --budget 1s",
    "diagnose mosquitto",
    "run mosquitto --executions 1 --jobs 1",
)
CALLS = (
    *("status()", "deficits()", "explain([{line!r}])", "decisions()", "corpus()"),
    *("scenario({scenario!r})", "subject()"),
)
_CALLING = """
import collections, pathlib, sys, time
from coverage_coach import CampaignReader, open_campaign
started = time.process_time()
with open_campaign(pathlib.Path(sys.argv[1])) as campaign:
    answer = campaign.{}
    if isinstance(answer, collections.abc.Iterator):
        collections.deque(answer, 0)
print(time.process_time() - started)
"""
_NAMES = {
    "line": "SELECT file || ':' || number FROM decisions JOIN deficits ON deficits.id = deficit"
    " WHERE kind = 'line' GROUP BY deficit ORDER BY count(*) DESC",
    "closed": "SELECT file || ':' || number FROM decisions JOIN deficits ON deficits.id = deficit"
    " WHERE kind = 'line' AND outcome = 'accepted'",
    "scenario": "SELECT scenario FROM corpus ORDER BY id DESC",
}


class Cost(NamedTuple):
    seconds: float
    megabytes: float

    def __str__(self):
        return f"{self.seconds:10.3f} s{self.megabytes:6.0f} MB"


def cost(*command, timed_by_itself=False):
    """This process imports little, since a child's peak starts at its parent's."""
    with tempfile.TemporaryFile() as said:
        output = said if timed_by_itself else subprocess.DEVNULL
        with subprocess.Popen(command, stdout=output, stderr=said) as process:
            _, status, usage = os.wait4(process.pid, 0)
        said.seek(0)
        words = said.read().decode()
    if os.waitstatus_to_exitcode(status) not in (0, 1) or "Traceback" in words:
        sys.exit(f"{shlex.join(map(str, command))}\n{words}")
    seconds = float(words) if timed_by_itself else usage.ru_utime + usage.ru_stime
    return Cost(seconds, usage.ru_maxrss / 1000)


def least(measure, *arguments):
    first = measure(*arguments)
    repeats = min(REPEATS, int(REPEATING_SECONDS / first.seconds))
    return min([first, *(measure(*arguments) for _ in range(repeats - 1))])


def of_command(words, names):
    with tempfile.TemporaryDirectory() as scratch:
        filled = (word.format(out=f"{scratch}/out", **names) for word in words.split())
        return cost(COACH, *filled, "--campaign", names["campaign"])


def of_call(call, names):
    script = _CALLING.format(call.format(**names))
    return cost(sys.executable, "-c", script, names["campaign"], timed_by_itself=True)


def of_tools(names):
    command = [sys.executable, HERE / "tools.py", names["campaign"], "--json"]
    found = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
    return {case: Cost(*figures) for case, figures in found.items()}


def prepared(size, usual, kept, scratch):
    """A copy to work on, and what the cases name in it."""
    original = usual if PADDINGS[size] is None else kept / size
    if not original.exists():
        padding = [sys.executable, HERE / "padding.py", usual, original, *PADDINGS[size]]
        subprocess.run(padding, check=True)
    copy = scratch / f"copy-of-{size}"
    subprocess.run(["cp", "-a", original, copy], check=True)
    (copy / "advice.json").unlink(missing_ok=True)
    with closing(sqlite3.connect(copy / "ledger.sqlite")) as ledger:
        names = {name: ledger.execute(query).fetchone()[0] for name, query in _NAMES.items()}
        counts = ledger.execute("SELECT max(id), (SELECT max(id) FROM decisions) FROM corpus")
        print("{}: {:,} scenarios, {:,} decisions".format(size, *counts.fetchone()))
    return names | {"campaign": copy, "usual": usual}


def main(scratch):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("campaign", type=Path)
    parser.add_argument("--keep", type=Path, default=scratch, help="where padded copies stay")
    parser.add_argument("--only", default="", help="the rows to measure; `tools` is all of those")
    parser.add_argument("--sizes", default=",".join(PADDINGS))
    given = parser.parse_args()
    sizes = given.sizes.split(",")
    campaigns = [prepared(size, given.campaign, given.keep, scratch) for size in sizes]

    def show(name, costs):
        if re.search(given.only, name):
            print(f"{name:48}{''.join(map(str, costs))}", flush=True)

    if re.search(given.only, "--help"):
        pairs = [(cost(sys.executable, "-c", "pass"), cost(COACH, "--help")) for _ in range(20)]
        bare, helped = (min(each).seconds for each in zip(*pairs, strict=True))
        print(f"coach --help {helped:.3f} s: {helped / bare:.1f} times python -c pass")
    print(f"{'':48}{''.join(f'{size:>21}' for size in sizes)}")
    for call in CALLS:
        show(f"campaign.{call}", (least(of_call, call, names) for names in campaigns))
    for words in READING:
        show(words, (least(of_command, words, names) for names in campaigns))
    for words in WRITING:
        show(words, (of_command(words, names) for names in campaigns))
    if re.search(given.only, "tools"):
        columns = list(map(of_tools, campaigns))
        for case in columns[0]:
            print(f"{case:48}{''.join(str(column[case]) for column in columns)}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
