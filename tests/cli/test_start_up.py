import subprocess
import sys
from importlib.metadata import distribution

import pytest

_MODULES = "import atexit, sys; atexit.register(lambda: print(*sys.modules, file=sys.stderr))"
_COACH = f"{_MODULES}; from coverage_coach.cli import main; main()"


def imported(*arguments):
    command = [sys.executable, "-c", _COACH, *map(str, arguments)]
    return set(subprocess.run(command, capture_output=True, text=True, check=True).stderr.split())


def test_help_loads_every_command_and_no_slow_library():
    modules = imported("--help")
    assert "coach_plugins.commands.advise" in modules
    assert not modules & {"attrs", "sqlite3", "json", "structlog", "coverage_coach.cli.text"}


@pytest.mark.parametrize("command", ["status", "deficits", "ledger"])
def test_reading_loads_no_plugin(finished, command):
    modules = imported(command, "--campaign", finished.campaign)
    assert "sqlite3" in modules
    assert not modules & {"coach_plugins", "cattrs", "numpy", "structlog", "importlib.metadata"}


def test_help_shows_the_defaults(coach):
    shown = " ".join(coach("run", "--help").stdout.split())
    assert "[default: coach-out]" in shown and "[default: 60s]" in shown


def test_plugins_lists_every_kind_of_entry_point(coach):
    listed = {(each["kind"], each["name"]): each["active"] for each in coach.json("plugins")}
    declared = distribution("coverage-coach").entry_points
    assert listed.keys() >= {
        (entry.group.partition(".")[2], entry.name) for entry in declared if "." in entry.group
    }
    assert listed["command", "advise"] and not listed["pool", "dask"]
