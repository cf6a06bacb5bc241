"""The reader against coverage.py's own report, on a small package."""

import json
import shutil
import subprocess
import sys

import pytest

from coach_plugins.coveragepy import CoveragePyReader, build_package, is_python
from coach_plugins.sources import read_source
from coverage_coach import CoachError

FILES = {
    "toy/__init__.py": "",
    "toy/shapes.py": '''\
"""Shapes."""
LIMIT = 7


class Base:
    def __init__(self):
        self.size = self.measure()

    def measure(self): return 0


class Square(Base):
    @staticmethod
    def measure():
        """A docstring."""
        return 4


class Stranger:
    def measure(self):
        return -1
''',
    "toy/apart.py": """\
class Apart:
    def measure(self):
        return 0
""",
    "toy/app.py": """\
import asyncio
from contextlib import nullcontext

from .shapes import LIMIT, Square


async def later(words):
    for word in words:
        await asyncio.sleep(0)
        if word == "stop":
            break
    else:
        return "all"


def run(word, number):
    if (number > LIMIT
            and word != "small"):
        Square()
    with nullcontext():
        if number == 1:
            number += 1
    match word:
        case "wait" | "stop":
            asyncio.run(later([word]))
        case "fail":
            raise RuntimeError
    try:
        int(word)
    except ValueError:
        number = 0
    if number < 0:  # pragma: no cover
        number = 1
    while number:
        number -= 1
    Square().measure()
""",
}
SCRIPT = """\
import sys

def main():
    from toy.app import run
    run(sys.argv[1], int(sys.argv[2]))
"""


def build_toy(folder, files):
    for name, text in files.items():
        (folder / "source" / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / "source" / name).write_text(text)
    (folder / "script.py").write_text(SCRIPT)
    return build_package(
        "toy", read_source(folder / "source", is_python), folder / "script.py", "x"
    )


@pytest.fixture(scope="module")
def toy(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("COACH_CACHE", str(tmp_path_factory.mktemp("a cache [1]")))
        yield build_toy(tmp_path_factory.mktemp("toy"), FILES)


@pytest.fixture(scope="module")
def program(toy):
    return CoveragePyReader().program(toy)


def coverage_py_report(toy, folder):
    for arguments in (["combine"], ["json", *toy.source_root.rglob("*.py")]):
        subprocess.run([sys.executable, "-m", "coverage", *arguments], cwd=folder, check=True)
    files = json.loads((folder / "coverage.json").read_text())["files"]
    return {name.rpartition("/source/")[2]: file for name, file in files.items()}


@pytest.mark.parametrize("inputs", [["wait 9"], ["stop 1", "3 2"], ["fail 0"]])
def test_every_line_and_branch_agrees_with_coverage_py(toy, program, tmp_path, inputs):
    meter = CoveragePyReader().meter(toy, toy.plain)
    for words in inputs:
        status = subprocess.call([*toy.plain, *words.split()], env=meter.variables(tmp_path))
        assert status == ("fail" in words)
    report = coverage_py_report(toy, shutil.copytree(tmp_path, tmp_path / "copy"))
    coverage = meter.read(tmp_path, [])
    lines = {(line.file, line.number): coverage >> line.probes[0] & 1 for line in program.lines}
    assert lines == {
        (name, number): ran
        for name, file in report.items()
        for ran, key in enumerate(("missing_lines", "executed_lines"))
        for number in file[key]
    }
    arms = [
        (str(program.lines[program.guards[arm.guard].line]), coverage >> arm.probe & 1)
        for arm in program.arms
    ]
    assert sorted(arms) == sorted(
        (f"{name}:{start}", taken)
        for name, file in report.items()
        for taken, key in enumerate(("missing_branches", "executed_branches"))
        for start, _ in file[key]
    )
    assert meter.read(tmp_path, []) == 0


def test_a_damaged_data_file_counts_for_nothing(toy, tmp_path):
    (tmp_path / ".coverage.cut").write_bytes(b"SQLite format 3\0 and no more")
    assert CoveragePyReader().meter(toy, toy.plain).read(tmp_path, []) == 0
    assert not list(tmp_path.iterdir())


def test_guards_have_conditions_constants_and_labels(program):
    guards = {guard.condition: guard for guard in program.guards}
    guard = guards["number > LIMIT and word != 'small'"]
    assert (guard.numbers, guard.strings) == ((7,), (b"small",))
    arms = [program.arms[arm] for arm in guard.arms]
    targets = {arm.label: program.lines[program.blocks[arm.target].lines[0]] for arm in arms}
    assert (targets["true"].number, targets["false"].number) == (19, 20)
    assert guards["word matches 'wait' | 'stop'"].strings == (b"wait", b"stop")
    assert "for word in words" in guards


def test_calls_follow_imports_constructors_and_overrides(program):
    def callees(place):
        (block,) = (
            b for b in program.blocks if b.lines and str(program.lines[b.lines[0]]) == place
        )
        return {program.functions[callee].name for callee in block.calls}

    assert callees("toy/app.py:4") == {"<module>"}
    assert callees("toy/app.py:19") == {"Base.__init__"}
    assert callees("toy/app.py:25") == {"later"}
    assert callees("toy/shapes.py:7") == {"Square.measure"}
    assert callees("toy/app.py:36") == {"Base.__init__", "Square.measure", "Stranger.measure"}


def test_every_statement_can_be_reached_from_its_functions_entry(program):
    reached = [function.entry for function in program.functions]
    for block in reached:
        reached += [onward for onward in program.blocks[block].successors if onward not in reached]
    lines = {line for block in reached for line in program.blocks[block].lines}
    assert lines == set(range(len(program.lines)))


def test_a_syntax_error_is_named(toy, tmp_path):
    with pytest.raises(CoachError, match=r"toy does not compile: toy/app.py: .*line 2"):
        build_toy(tmp_path, FILES | {"toy/app.py": "\ndef (:"})
