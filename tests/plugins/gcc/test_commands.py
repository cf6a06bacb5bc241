"""Builds that know nothing of coverage, or work against it."""

import shutil
import subprocess
from pathlib import Path

import pytest

from coach_plugins.gcc import build_with_command, compiled_units, is_code_or_recipe, read_notes
from coach_plugins.sources import read_whole_source
from coverage_coach import CoachError

MAIN = "int part(int); int main(int count, char **words) { return part(count) + STATUS; }\n"
PLAIN = "cc -DSTATUS=0 main.c part.c -o toy"


@pytest.fixture
def source(tmp_path, monkeypatch):
    monkeypatch.setenv("COACH_CACHE", str(tmp_path / "the cache"))
    source = tmp_path / "source"
    (source / "out").mkdir(parents=True)
    (source / "out/.gitkeep").touch()
    (source / "main.c").write_text(MAIN)
    (source / "part.c").write_text("int part(int count) { return count > 1 ? 9 : 0; }\n")
    return source


def build(source, command, *arguments):
    tree = read_whole_source(source, is_code_or_recipe)
    return build_with_command(tree, command, Path("toy"), arguments)


@pytest.mark.parametrize(
    "command",
    [
        "clang -DSTATUS=0 -O3 -flto -static -s -fsanitize=address main.c part.c -o toy; strip toy",
        "cd out; gcc -c ../part.c; ar rc libpart.a part.o; cc -DSTATUS=0 ../main.c -L . -lpart "
        "-o ../toy",
        "$CC -shared -fPIC part.c -o libpart.so.1; cp libpart.so.1 out/libpart.so; "
        "echo -DSTATUS=0 main.c -Lout -lpart > words; $CC @words -o toy",
    ],
)
def test_all_the_code_is_counted_in_the_executable(source, command):
    built = build(source, command)
    functions = [f.name for unit in compiled_units(built) for f in read_notes(unit.notes).functions]
    assert functions == ["main", "part"]
    assert all(unit.has_dump for unit in compiled_units(built))
    assert subprocess.call(built.plain, env={}) == 0
    assert subprocess.call([*built.search, "more"], env={}) == 9


def test_arguments_go_to_the_compiler_or_to_the_command(source):
    assert subprocess.call(build(source, "cc *.c -o toy", "CFLAGS=-DSTATUS=3").plain) == 3
    assert subprocess.call(build(source, "cc *.c -o toy", "-DSTATUS=4").plain) == 4


def test_it_can_be_built_with_sanitizers(source):
    binary = build(source, PLAIN).sanitized(["address"]).binary
    assert b"libasan" in binary.read_bytes()


def test_results_saved_in_the_tree_do_not_make_it_another_source(source):
    first = build(source, PLAIN)
    for name in ("report.html", "coach.toml", "coach-out/ledger.sqlite", "coach-out/copy.c"):
        (source / name).parent.mkdir(exist_ok=True)
        (source / name).write_text("text")
    assert build(source, PLAIN) == first
    (source / "part.c").write_text("int part(int count) { return 0; }\n")
    assert build(source, PLAIN).source_id != first.source_id


def test_a_compiler_called_by_its_path_is_explained(source):
    with pytest.raises(CoachError, match="by name and not by path"):
        build(source, PLAIN.replace("cc", shutil.which("gcc"), 1))
