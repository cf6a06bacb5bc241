"""Plugin packages, installed by pip in an environment of their own that has Coverage Coach."""

import json
import site
import subprocess
import venv
from pathlib import Path

import pytest

from coach_plugins.commands.new_plugin import KINDS
from coach_plugins.scaffold import write_package

EXAMPLE = Path(__file__).parents[3] / "docs/examples/coach-limits"


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def environment_with(folder, *packages):
    """Its Python. With no index, an install fails if it wants to fetch anything."""
    venv.create(folder, symlinks=True)
    (own,) = folder.glob("lib/*/site-packages")
    shared = "".join(f"import site; site.addsitedir({each!r})\n" for each in site.getsitepackages())
    (own / "shared.pth").write_text(shared)
    python = folder / "bin/python"
    run(python, "-m", "pip", "install", "--no-index", "--no-build-isolation", *packages)
    return python


def test_every_scaffold_installs_and_passes_its_tests(tmp_path):
    folders = [tmp_path / f"my-{kind}" for kind in KINDS]
    for kind, folder in zip(KINDS, folders, strict=True):
        write_package(kind, folder)
    python = environment_with(tmp_path / "venv", *folders)
    tests = (folder / "tests" for folder in folders)
    report = run(python, "-m", "pytest", "-q", "--rootdir", tmp_path, *tests, cwd=tmp_path)
    assert "skipped" not in report

    listed = json.loads(run(python, "-m", "coverage_coach", "plugins", "--json", cwd=tmp_path))
    mine = {each["kind"]: each["problem"] for each in listed if each["name"].startswith("my-")}
    assert mine == dict.fromkeys(KINDS, "")


def test_the_example_classifier_shows_in_the_ledger(tmp_path, mosquitto, coach, line_of):
    assert len((EXAMPLE / "coach_limits.py").read_text().splitlines()) < 40
    python = environment_with(tmp_path / "venv", EXAMPLE)
    line = mosquitto.program.lines[line_of("handle__publish", "Dropped too large PUBLISH")]
    arguments = ("run", "mosquitto", "--plugins", "limits", "--region", line, "--jobs", 1)
    arguments += ("--executions", 6000)
    run(python, *coach.command(*arguments)[1:])
    # This environment lacks the plugin, and reads the campaign all the same.
    assert any("limits" in decision["plugins"] for decision in coach.ledger())
    assert "limit" in {deficit["subtype"] for deficit in coach.json("deficits")}


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("mine", "exists already"),
        ("mine/notes", "exists already"),
        ("grammar", "an installed plugin or package has the name"),
        ("plugins", "an installed plugin or package has the name"),
        ('a"b', "cannot name a plugin"),
        ("2fast", "cannot name a plugin"),
    ],
)
def test_a_scaffold_is_refused_and_nothing_is_touched(coach, tmp_path, name, message):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/notes").write_text("mine")
    assert message in coach("new-plugin", "classifier", name, status=2, cwd=tmp_path).stderr
    assert [path.name for path in tmp_path.rglob("*")] == ["mine", "notes"]
    assert (tmp_path / "mine/notes").read_text() == "mine"
