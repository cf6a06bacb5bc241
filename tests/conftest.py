import json
import subprocess
import sys

import pytest
from filelock import FileLock

from coverage_coach.composing.composition import Composition


@pytest.fixture(scope="session")
def mosquitto():
    """The real broker, built once and then found in the cache."""
    return Composition("mosquitto").subject(source=None, build_arguments=())


@pytest.fixture
def executor(mosquitto):
    executor = Composition("mosquitto").executor(mosquitto)
    yield executor
    executor.close()


@pytest.fixture
def closed_path(tmp_path_factory):
    """Entries for PATH that cannot be searched. The overlong one stops root too."""
    folder = tmp_path_factory.mktemp("closed")
    folder.chmod(0)
    yield f"{folder}/bin:/{'x' * 300}"
    folder.chmod(0o700)


class Coach:
    """The command line, in a process of its own, on one campaign."""

    def __init__(self, campaign):
        self.campaign = campaign

    def command(self, *arguments):
        words = [*arguments, "--campaign", self.campaign]
        return [sys.executable, "-m", "coverage_coach", *map(str, words)]

    def __call__(self, *arguments, status=0, **options):
        done = subprocess.run(self.command(*arguments), capture_output=True, text=True, **options)
        assert "Traceback" not in done.stderr, done.stderr
        assert done.returncode == status, done.stdout + done.stderr
        return done

    def json(self, *arguments):
        return json.loads(self(*arguments, "--json").stdout)

    def ledger(self):
        return [json.loads(line) for line in self("ledger", "--json").stdout.splitlines()]

    def refusal(self, *arguments):
        """The message with which bad input is turned down."""
        return self(*arguments, status=2).stderr


@pytest.fixture
def coach(tmp_path):
    return Coach(tmp_path / "campaign")


@pytest.fixture(scope="session")
def coach_in():
    return Coach


@pytest.fixture(scope="session")
def finished(tmp_path_factory, mosquitto, worker_id):
    """A short campaign on the real broker. Tests only read it."""
    own = tmp_path_factory.getbasetemp()
    shared = own if worker_id == "master" else own.parent
    coach, summary = Coach(shared / "finished"), shared / "summary"
    with FileLock(shared / "finished.lock"):
        if not summary.exists():
            # A budget in executions gives the same campaign on a slow machine as on a fast one.
            budget = ("--executions", "25000", "--jobs", "1")
            summary.write_text(coach("run", "mosquitto", *budget).stdout)
    coach.summary = summary.read_text()
    return coach


@pytest.fixture(scope="session")
def line_of(mosquitto):
    """The index of the nth executable line of a function that holds some text."""

    def find(function, text, nth=0):
        program, root = mosquitto.program, mosquitto.build.source_root
        own = [
            (line.number, index, line.file)
            for index, line in enumerate(program.lines)
            if program.functions[line.function].name == function
        ]
        source = (root / own[0][2]).read_text().split("\n")
        return [index for number, index, _ in sorted(own) if text in source[number - 1]][nth]

    return find
