"""Builds that know nothing of coverage, or work against it."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from coach_plugins.gcc import build_with_command, compiled_units, is_code_or_recipe, read_notes
from coach_plugins.gcov import GcovReader
from coach_plugins.sources import read_whole_source
from coverage_coach import CoachError

MAIN = "int part(int); int main(int count, char **words) { return part(count) + STATUS; }\n"
PLAIN = "cc -DSTATUS=0 main.c part.c -o toy"


@pytest.fixture
def source(tmp_path, monkeypatch):
    monkeypatch.setenv("COACH_CACHE", str(tmp_path / "the cache"))
    source = tmp_path / "source"
    (source / "out").mkdir(parents=True)
    (source / "main.c").write_text(MAIN)
    (source / "part.c").write_text("int part(int count) { return count > 1 ? 9 : 0; }\n")
    return source


def build(source, command, *arguments, program="toy"):
    tree = read_whole_source(source, is_code_or_recipe)
    return build_with_command(tree, command, Path(program), arguments)


@pytest.mark.parametrize(
    "command",
    [
        "clang -DSTATUS=0 -O3 -flto -static -s -fsanitize=address main.c part.c -o toy; strip toy",
        "cd out; gcc -c ../part.c; ar rc libpart.a part.o; cc -DSTATUS=0 ../main.c -L . -lpart "
        "-o ../toy",
        "$CC -shared -fPIC part.c -o libpart.so.1; cp libpart.so.1 out/libpart.so; "
        "echo -DSTATUS=0 main.c -Lout -lpart > words; $CC @words -o toy",
        f"{PLAIN} -Wl,-O1,--gc-sections,-s -Wl,--strip-all -ffile-prefix-map=/=/elsewhere/",
        "cp part.c out/main.c; cc -DSTATUS=0 main.c out/main.c -o toy",
        "mkdir .libs; cc -DSTATUS=0 main.c part.c -o .libs/toy; echo 'exec .libs/toy' > toy",
    ],
)
def test_all_the_code_is_counted_in_the_executable(source, command):
    built = build(source, command)
    functions = [f.name for unit in compiled_units(built) for f in read_notes(unit.notes).functions]
    assert functions == ["main", "part"]
    assert all(unit.dump for unit in compiled_units(built))
    assert b".symtab" in Path(built.plain[0]).read_bytes()
    assert subprocess.call(built.plain, env={}) == 0
    assert subprocess.call([*built.search, "more"], env={}) == 9


def test_arguments_go_to_the_compiler_or_to_the_command(source):
    assert subprocess.call(build(source, "cc *.c -o toy", "CFLAGS=-DSTATUS=3").plain) == 3
    assert subprocess.call(build(source, "cc *.c -o toy", "-DSTATUS=4").plain) == 4


def test_a_closed_folder_on_path_is_passed_over(source, monkeypatch, closed_path):
    monkeypatch.setenv("PATH", f"{os.environ['PATH']}:{closed_path}")
    assert subprocess.call([*build(source, PLAIN).plain, "more"]) == 9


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


def test_naming_another_program_costs_no_new_build(source, tmp_path):
    command = f"echo >> {tmp_path}/runs; {PLAIN}; cc -DSTATUS=5 main.c part.c -o other"
    with pytest.raises(CoachError, match=r"which are: other, toy$"):
        build(source, command, program="wrong")
    toy, other = build(source, command), build(source, command, program="other")
    assert (subprocess.call(toy.plain), subprocess.call(other.plain)) == (0, 5)
    assert toy.id != other.id
    assert (tmp_path / "runs").read_text() == "\n" * 2


def test_the_copy_of_a_built_tree_has_its_folders_and_nothing_stale(source, tmp_path):
    left = {
        "objects/part.o": "",
        "bin/toy": "\x7fELF",
        "part.lo": "",
        "libpart.la": "",
        "build/meson-private/coredata.dat": "",
        "build/build.ninja": "",
        "Makefile": "# CMAKE generated file: DO NOT EDIT!",
    }
    for name, text in left.items():
        (source / name).parent.mkdir(parents=True, exist_ok=True)
        (source / name).write_text(text)
    read_whole_source(source, is_code_or_recipe).copy_to(copy := tmp_path / "copy")
    names = {str(path.relative_to(copy)) for path in copy.rglob("[!.]*")}
    assert names == {"main.c", "part.c", "out", "objects", "bin"}


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        (f"{PLAIN} libgone.so", "cannot find libgone.so"),
        ("echo 'meson.build:2:0: ERROR: no libgone'; echo See the log; exit 1", "no libgone"),
    ],
)
def test_the_cause_of_a_failure_is_picked_from_the_log(source, command, cause):
    with pytest.raises(CoachError, match=cause):
        build(source, command)


def test_generated_code_counts_where_it_stands(source, tmp_path):
    part = '#line 70 "gone.y"\nint part(int count) { return 0; }\n'
    (source / "part.inc").write_text(part)
    (tmp_path / "outside.c").write_text(outside := '#line 1 "outside.c"\n')
    generate = """(echo '#include "part.inc"'; echo '# 9 "gone.l"'; cat main.c) > made.c"""
    built = build(source, f"{generate}; cc -DSTATUS=0 made.c {tmp_path}/outside.c -o toy")
    functions = [f for unit in compiled_units(built) for f in read_notes(unit.notes).functions]
    assert {(f.file, f.first_line) for f in functions} == {("part.inc", 2), ("made.c", 3)}
    assert (source / "part.inc").read_text() == part
    assert (tmp_path / "outside.c").read_text() == outside


def test_a_file_that_the_build_deletes_is_not_measured(source):
    program = GcovReader().program(build(source, f"{PLAIN}; rm part.c"))
    assert {line.file for line in program.lines} == {"main.c"}
