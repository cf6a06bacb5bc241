import shutil
import subprocess
from pathlib import Path

import pytest

from coach_plugins.gcc import (
    Recipe,
    build_server,
    compiled_units,
    is_build_input,
    linked_units,
    read_notes,
)
from coach_plugins.sources import read_source
from coverage_coach import CoachError

RECIPE = Recipe("toy", [(".", "toy")], packages={"absent/": "libabsent-dev"})
MAIN = """\
#include <string.h>
#ifndef STATUS
#define STATUS 0
#endif
int main(int count, char **words) { return count == 77 || !strcmp(*words, "magic") ? 1 : STATUS; }
"""


@pytest.fixture
def source(tmp_path, monkeypatch):
    monkeypatch.setenv("COACH_CACHE", str(tmp_path / "the cache"))
    source = tmp_path / "source"
    source.mkdir()
    (source / "Makefile").write_text("toy: main.o | spare.o\n\t$(CC) $(LDFLAGS) $^ -o $@\n")
    (source / "main.c").write_text(MAIN)
    (source / "spare.c").write_text("int spare(void) { return 0; }\n")
    return source


def build(source, *arguments):
    return build_server(read_source(source, is_build_input), RECIPE, arguments)


def imports(command):
    return subprocess.check_output(["nm", "-Du", command[0]], text=True)


def test_both_variants_run_and_only_search_traces_comparisons(source):
    built = build(source, "LDFLAGS=-Wl,-rpath,/usr/lib")
    assert subprocess.call(built.plain, env={}) == subprocess.call(built.search, env={}) == 0
    assert "__sanitizer_cov_trace_const_cmp4" in imports(built.search)
    assert "strcmp" in imports(built.search)
    assert "sanitizer" not in imports(built.plain)
    assert sorted(path.name for path in source.iterdir()) == ["Makefile", "main.c", "spare.c"]


def test_only_linked_units_are_listed(source):
    built = build(source)
    (unit,) = compiled_units(built)
    assert (unit.object, unit.directory) == (built.source_root / "main.o", built.source_root)
    assert ";; Function main" in unit.dump.read_text()
    assert [function.name for function in read_notes(unit.notes).functions] == ["main"]


def test_a_unit_is_found_behind_other_constants(source, tmp_path):
    (unit,) = compiled_units(build(source))
    path = bytes(unit.notes.with_suffix(".gcda"))
    (tmp_path / "image").write_bytes(b"\0/" + b"\xfb\xff" * 200 + path + b"\0.gcda\0")
    assert linked_units(tmp_path / "image") == [unit]


def test_a_build_is_reused_until_its_inputs_change(source, monkeypatch):
    first = build(source)
    made = Path(first.plain[0]).stat().st_mtime_ns
    monkeypatch.setenv("CPPFLAGS", "-DSTATUS=9")
    assert build(source) == first
    assert Path(first.plain[0]).stat().st_mtime_ns == made

    flagged = build(source, "CFLAGS=-O2 -UNDEBUG")
    assert (flagged.source_id, subprocess.call(flagged.plain)) == (first.source_id, 0)
    assert subprocess.call(build(source, "CFLAGS=-DSTATUS=5").plain) == 5
    (source / "main.c").write_text(MAIN + "\n")
    edited = build(source)
    assert edited.source_id != first.source_id
    assert len({first.id, flagged.id, edited.id}) == 3


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("main.c", "int main(void) { return x + y; }", r"main.c:1:\d+: error: 'x' undeclared"),
        ("main.c", "int f(void); int main(void) { return f(); }", "undefined reference to `f'"),
        ("main.c", "#include <absent/a.h>", "install the package libabsent-dev"),
        ("Makefile", "other:\n", "No rule to make target 'toy'"),
    ],
)
def test_a_failed_build_gives_its_first_error_and_its_log(source, name, text, message):
    (source / name).write_text(text)
    with pytest.raises(CoachError, match=message) as failure:
        build(source)
    assert "\n" not in str(failure.value)
    assert Path(str(failure.value).rpartition("the whole log is ")[2][:-1]).read_text()


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ("gcc main.c -o $@", "must honour CFLAGS"),
        ("true", "made no toy"),
        ("$(CC) $(CFLAGS) $(if $(findstring sanitize,$(CFLAGS)),-DSTATUS='!count?3:4') main.c "
         "$(LDFLAGS) -o $@", "differ in shape"),
    ],
)  # fmt: skip
def test_a_makefile_that_defeats_the_counters_is_refused(source, rule, message):
    (source / "Makefile").write_text(f"toy:\n\t{rule}\n")
    with pytest.raises(CoachError, match=message):
        build(source)


@pytest.mark.parametrize("missing", ["gcc", "make"])
def test_a_missing_tool_names_its_package(source, tmp_path, monkeypatch, missing):
    for tool in {"gcc", "make"} - {missing}:
        (tmp_path / tool).symlink_to(shutil.which(tool))
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(CoachError, match=f"install the package {missing}"):
        build(source)


@pytest.mark.parametrize(
    ("argument", "message"),
    [("install", "not of the form NAME=VALUE"), ("CC=gcc -undef", "is not gcc 9 or newer")],
)
def test_bad_arguments_are_refused(source, argument, message):
    with pytest.raises(CoachError, match=message):
        build(source, argument)
