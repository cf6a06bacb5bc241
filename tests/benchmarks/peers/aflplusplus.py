"""AFL++ with a deferred fork server, inputs in shared memory, cmplog and a dictionary."""

import math
import re
from contextlib import ExitStack
from pathlib import Path

import harness
from conversations import write_seeds
from plain import PlainBuild, build_broker
from processes import CHORE_SECONDS, Finished, run
from results import Entry, Point, Result

from coverage_coach import CoachError

SHIM = Path(__file__).with_name("shim.c")
#: Each count takes gcovr seconds. Coverage grows with the logarithm of time, and so do these.
FIRST_CHECKPOINT_SECONDS, CHECKPOINT_RATIO = 0.5, 1.6
ENVIRONMENT = {
    "AFL_NO_AFFINITY": 1,  # It stays on the core that it is given.
    "AFL_NO_UI": 1,
    "AFL_SKIP_CPUFREQ": 1,
    "AFL_I_DONT_CARE_ABOUT_MISSING_CRASHES": 1,
}


def compete(entry: Entry) -> Result:
    home = entry.folder / "home"
    write_seeds(home / "seeds")
    (home / harness.CONFIG_NAME).write_text(harness.CONFIG)
    return Fuzzer(entry).run(home)


class Fuzzer:
    """Making one builds the broker three times: plain, for edges, and for comparisons."""

    def __init__(self, entry: Entry) -> None:
        self._folder, self._budget = entry.folder, entry.budget
        self._plain = PlainBuild(entry.folder)
        self._dictionary, shim = entry.folder / "dictionary", entry.folder / "shim.o"
        run(["afl-clang-fast", "-O2", "-c", SHIM, "-o", shim], entry.folder / "shim.log")
        names = re.findall(r"__wrap_(\w+)", SHIM.read_text())
        wraps = ",".join(f"--wrap={name}" for name in names)
        variables = ("CC=afl-clang-fast", "CFLAGS=-O2", f"LDFLAGS=../../{shim.name} -Wl,{wraps}")
        self._broker = build_broker(
            entry.folder / "edges", *variables, environment={"AFL_LLVM_DICT2FILE": self._dictionary}
        )
        self._twin = build_broker(
            entry.folder / "cmplog", *variables, environment={"AFL_LLVM_CMPLOG": 1}
        )

    def run(self, home: Path, spent: float = 0) -> Result:
        """`home` has the config, its files, the seeds and any further dictionary.

        `spent` is what has gone of the budget already.
        """
        seconds = math.floor(self._budget - spent)
        if seconds < 1:
            raise CoachError(f"the budget was gone after {spent:.0f} s, before AFL++ could start")
        findings, finished = self._fuzz(home, seconds)
        stats = dict(re.findall(r"^(\w+) *: (.*)$", (findings / "fuzzer_stats").read_text(), re.M))
        queue = [
            (int(re.search(r"time:(\d+)", path.name)[1]) / 1000, path)
            for path in sorted(findings.glob("queue/id:*"))
        ]
        curve, lost, since = [], 0, -math.inf
        for until in _checkpoints(seconds):
            # What it found while stopping counts too.
            limit = until if until < seconds else math.inf
            inputs = [path for found, path in queue if since < found <= limit]
            if inputs:
                lost += harness.replay(self._plain.broker, home, inputs)
                covered, total = self._plain.count()
            curve.append(Point(spent + until, covered.lines, covered.branches))
            since = until
        return Result(
            self._budget,
            total,
            covered,
            covered,
            curve,
            executions=int(stats["execs_done"]),
            peak_memory=finished.peak_memory,
            reported=stats,
            notes=[f"{lost} of {len(queue)} inputs crashed or hung in replay"] if lost else [],
        )

    def _fuzz(self, home: Path, seconds: int) -> tuple[Path, Finished]:
        findings = self._folder / "findings"
        options = ["-i", home / "seeds", "-o", findings, "-c", self._twin, "-V", seconds]
        for dictionary in (self._dictionary, *home.glob("*.dict")):
            options += ["-x", dictionary]
        with ExitStack() as stack:
            finished = run(
                ["afl-fuzz", *options, "--", self._broker, "-c", harness.CONFIG_NAME],
                self._folder / "fuzz.log",
                cwd=harness.scratch_copy(home, stack),
                environment=ENVIRONMENT,
                limit=seconds + CHORE_SECONDS,
            )
        return findings / "default", finished


def _checkpoints(budget: float) -> list[float]:
    count = math.ceil(math.log(budget / FIRST_CHECKPOINT_SECONDS, CHECKPOINT_RATIO))
    return [*(FIRST_CHECKPOINT_SECONDS * CHECKPOINT_RATIO**step for step in range(count)), budget]
