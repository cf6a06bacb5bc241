import shutil
import sqlite3
import time
from contextlib import closing
from pathlib import Path

import pytest

RELAY = Path(__file__).parents[1] / "plugins" / "described" / "relay"


@pytest.fixture(scope="session")
def small(tmp_path_factory, coach_in):
    """A project's folder: the source of a small broker, and a campaign on it. Tests copy it."""
    folder = shutil.copytree(RELAY, tmp_path_factory.mktemp("small") / "project")
    coach = coach_in(folder / "coach-out")
    coach("run", folder / "coach.toml", "--executions", "1200", "--jobs", "1")
    assert coach.json("status")["verdicts"]["accepted"]
    return coach


@pytest.fixture
def copy(small, coach):
    shutil.copytree(small.campaign, coach.campaign)
    return coach


@pytest.fixture
def tamper():
    def run(campaign, script):
        with closing(sqlite3.connect(campaign / "ledger.sqlite")) as ledger:
            triggers = ledger.execute("SELECT name FROM sqlite_master WHERE type = 'trigger'")
            for (trigger,) in triggers.fetchall():
                ledger.execute(f"DROP TRIGGER {trigger}")
            ledger.executescript(script)

    return run


@pytest.fixture(scope="session")
def wait_until():
    def wait(condition, seconds=60):
        deadline = time.monotonic() + seconds
        while not (result := condition()):
            assert time.monotonic() < deadline, "it never happened"
            time.sleep(0.05)
        return result

    return wait
