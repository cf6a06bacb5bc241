"""Processor time and peak memory of each stage, on servers of several sizes.

    python tests/benchmarks/large_source.py FOLDER [--shape wide] [--sizes 1 3] [--stages analysis]

FOLDER keeps the sources, the cache and the campaigns, so that stages can be measured one at a time.
Each runs in a new process. Its time includes the processes that it starts, and its memory is that
of the largest.
"""

import argparse
import os
import resource
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from large_servers import SHAPES

from coach_plugins.gcov import GcovReader
from coverage_coach import open_campaign
from coverage_coach.composing.composition import Composition
from coverage_coach.diagnosing.exclusions import Exclusions
from coverage_coach.repairing.baseline import Diagnose
from coverage_coach.repairing.campaign import Campaign
from coverage_coach.repairing.prospects import Prospector
from coverage_coach.storage.ledger import writing
from coverage_coach.working.workshop import Workshop

COACH = Path(sys.executable).with_name("coach")
#: The same work at every size, however busy the machine is.
EXECUTIONS = 10_000
#: A process starts with its parent's peak of memory, so each command gets a small parent.
LAUNCHER = (
    "import resource, subprocess, sys;"
    "subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True);"
    "used = resource.getrusage(resource.RUSAGE_CHILDREN);"
    "print(used.ru_utime + used.ru_stime, used.ru_maxrss)"
)


def usages():
    return [resource.getrusage(who) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)]


class Server:
    """Each public method is a stage, and needs those above it to have run once."""

    def __init__(self, folder):
        self._folder, self._campaign = folder, folder / "campaign"
        self._description = str(folder / "source/coach.toml")
        self._rows = []
        os.environ["COACH_CACHE"] = str(folder / "cache")

    @contextmanager
    def _measuring(self, what):
        before = sum(each.ru_utime + each.ru_stime for each in usages())
        yield
        seconds = sum(each.ru_utime + each.ru_stime for each in usages()) - before
        self._note(what, seconds, max(each.ru_maxrss for each in usages()))

    def _note(self, what, seconds, kibibytes):
        self._rows.append((what, f"{seconds:.2f} s {kibibytes / 1024:.0f} MiB"))

    def _forget(self, *names):
        for name in names:
            shutil.rmtree(self._folder / name, ignore_errors=True)

    def _subject(self, analyse=True):
        return Composition(self._description).subject(None, (), analyse)

    def _coach(self, what, *words):
        command = [sys.executable, "-Sc", LAUNCHER, COACH, *words, "--campaign", self._campaign]
        done = subprocess.run(command, capture_output=True, text=True)
        if done.returncode:
            raise SystemExit(f"coach {what} failed:\n{done.stderr}")
        self._note(what, *map(float, done.stdout.split()))

    def plain(self):
        with tempfile.TemporaryDirectory() as scratch:
            source = shutil.copytree(self._folder / "source", Path(scratch, "source"))
            with self._measuring("a plain coverage build"):
                command = ["make", "-s", "CC=gcc -w -O0 -g --coverage"]
                subprocess.run(command, cwd=source, check=True)

    def first(self):
        self._forget("cache", "campaign")
        arguments = ("run", self._description, "--jobs", "1", "--executions", "1")
        self._coach("a first run, which builds and analyses", *arguments)

    def notes(self):
        self._forget("cache/gcov")
        build, reader = Composition(self._description).target.build(None, ()), GcovReader()
        with self._measuring("reading gcov's notes"):
            program = reader.program(build)
            for command in (build.plain, build.search):
                meter = reader.meter(build, command)
            meter.lines_at([0])
        self._rows.append(("lines, branches", f"{len(program.lines)}, {len(program.arms)}"))

    def analysis(self):
        self._forget("cache/gimple")
        self._subject(analyse=False)
        with self._measuring("analysis"):
            program = self._subject().program
        if not any(arm.origins for arm in program.arms):
            raise SystemExit("the analyser was set aside")

    def again(self):
        self._forget("cache/gimple", "campaign")
        arguments = ("run", self._description, "--jobs", "1", "--executions", "1")
        self._coach("a run that repeats only the analysis", *arguments)

    def run(self):
        self._forget("campaign")
        Composition(self._description).executor(self._subject()).close()
        arguments = ("run", self._description, "--jobs", "1", "--executions")
        self._coach("run: baseline, diagnosis and report", *arguments, "1")
        self._forget("campaign")
        self._coach(f"run: with {EXECUTIONS} executions", *arguments, str(EXECUTIONS))
        with open_campaign(self._campaign) as campaign:
            ((stored,),) = campaign.rows("SELECT count(*) FROM corpus")
        self._rows.append(("scenarios stored", str(stored)))

    def diagnosis(self):
        with open_campaign(self._campaign) as campaign:
            subject, corpus = campaign.subject(), list(campaign.corpus())
        composition = Composition(self._description)
        composition.executor.isolate()
        shop = Workshop(composition, subject, lambda: False, counting=True)
        shop.learn([entry for entry in corpus if entry.starting])
        with self._measuring("diagnosis, with its probes"):
            Diagnose(1)(shop)
            shop.close()
        shop = Workshop(composition, subject, lambda: False)
        with self._measuring("3000 executions of the corpus"):
            for number in range(3000):
                shop.player.search(corpus[number % 20].scenario)
            shop.close()

    def coordinator(self):
        subject = self._subject()
        with (
            tempfile.TemporaryDirectory() as scratch,
            writing(shutil.copytree(self._campaign, Path(scratch, "copy"))) as ledger,
        ):
            with self._measuring("loading the campaign"):
                campaign = Campaign(ledger, subject, [])
            prospector = Prospector(campaign, Exclusions(subject.program, ()))
            for what in ("the first refresh", "a later refresh"):
                with self._measuring(what):
                    gaps = campaign.frontier.gaps()
                    list(prospector.everywhere(gaps, campaign.clean_frontier))
            with self._measuring("a survey"):
                campaign.record_survey(campaign.frontier.gaps(), prospector.payoff)
        uncovered = campaign.frontier.lines.count(0)
        self._rows.append(("lines uncovered, gaps", f"{uncovered}, {len(gaps)}"))

    def command(self, *words):
        with open_campaign(self._campaign) as campaign:
            ((last,),) = campaign.rows(
                "SELECT file || ':' || number FROM lines ORDER BY id DESC LIMIT 1"
            )
        with tempfile.TemporaryDirectory() as scratch:
            filled = (word.format(line=last, file=Path(scratch, "made")) for word in words)
            self._coach(" ".join(word for word in words if "{" not in word), *filled)


COMMANDS = (
    "status",
    "deficits",
    "explain {line}",
    "report {file}.html",
    "export lcov {file}",
    "audit",
)
STAGES = {
    name: stage for name, stage in vars(Server).items() if name[0] != "_" and name != "command"
} | {words.split()[0]: words.split() for words in COMMANDS}


def measure(folder, name):
    server, stage = Server(folder), STAGES[name]
    stage(server) if callable(stage) else server.command(*stage)
    return server._rows


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--shape", choices=SHAPES, default="copies")
    parser.add_argument("--sizes", type=int, nargs="+", default=[1, 3, 10])
    parser.add_argument("--stages", choices=STAGES, nargs="+", default=list(STAGES))
    options = parser.parse_args()
    folders = [options.folder.absolute() / f"{options.shape}-{size}" for size in options.sizes]
    for folder, size in zip(folders, options.sizes, strict=True):
        if not (folder / "source/coach.toml").exists():
            (folder / "source").mkdir(parents=True, exist_ok=True)
            SHAPES[options.shape](folder / "source", size)
    print(f"{options.shape:40}", *(f"{size:>19}x" for size in options.sizes))
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
        for name in options.stages:
            for row in zip(*pool.map(measure, folders, [name] * len(folders)), strict=True):
                print(f"{row[0][0]:40}", *(f"{figure:>20}" for _, figure in row), flush=True)


if __name__ == "__main__":
    main()
