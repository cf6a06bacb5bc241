"""Shapes of code that small servers lack and large ones have."""

import subprocess

import pytest
from structlog.testing import capture_logs

from coach_plugins.gcc import Recipe, build_server, is_build_input
from coach_plugins.gcov import GcovReader
from coach_plugins.gimple import GimpleAnalyser
from coach_plugins.sources import read_source
from coverage_coach import Source

#: Well beyond what Python's stack holds, at a frame or more for each.
LONG = 1100

HEADER = """
#include <stdio.h>
#include <stdlib.h>
#define HIT(name) puts(name)
static inline void in_header(int n) {
    if (n == 3)
        HIT("in a header, by the first unit alone");
}
"""
NAMESAKE = """
#include "../shared.h"
static int shutdown(int n, int unused) {
    if (n == 3)
        HIT("namesake in FOLDER");
    return 0;
}
void FOLDER(int n) { shutdown(ARGUMENT, 0); in_header(ARGUMENT); }
"""
MAIN = """
#include "shared.h"
#include <sys/socket.h>
void first(int), second(int);
int relay0(int), advance(char *, int);

static void err(void) {}
static void after_err(void) {
    HIT("after a function that is named like one that exits");
}
static void jumped_to(void) {
    HIT("behind a computed goto");
}
static void jump(int n) {
    static void *const labels[] = {&&out, &&in};
    if (n > 100)
        return;
    goto *labels[n & 1];
out:
    return;
in:
    jumped_to();
}
static void begins_with_a_loop(int n) {
    for (;; n = 0) {
        if (n == 3)
            HIT("in the first round of a loop at the start");
        if (!n)
            return;
    }
}
#define SKIP do { \\
    if (!found) { if (at == end) return 0; } \\
    while (1) { if (*at == '3') break; if (++at == end) return 0; } \\
} while (0)
static int several_ways_into_a_loop(const char *at, const char *end, int found) {
    SKIP;
    return 1;
}
static int with_nested_function(int n) {
    int written = 0;
    int nested(int more) {
        written = more;
        if (n + more == 4)
            HIT("in a nested function");
        return n;
    }
    nested(1);
    if (written)
        HIT("after a write by a nested function");
    return 0;
}

int main(int argc, char **argv) {
    int n = atoi(argv[1]);
    char text[8];
    first(n);
    second(n);
    if (shutdown(-1, 0))
        HIT("a library function that has a static namesake");
    jump(n);
    with_nested_function(n);
    begins_with_a_loop(n);
    several_ways_into_a_loop(argv[1], argv[0], n);
    advance(text, n);
    if (relay0(n) == 7)
        return 1;
    err();
    after_err();
    return 0;
}
"""
LONG_CODE = (
    '#include "shared.h"\n'
    f'int relay{LONG}(int n) {{\n    if (getenv("DEEP"))\n        return 7;\n    return n;\n}}\n'
    + "".join(f"int relay{n}(int n) {{ return relay{n + 1}(n); }}\n" for n in range(LONG)[::-1])
    + "int advance(char *at, int n) {\n"
    + "    if (n > 9) at++;\n" * LONG
    + "    return *at = 0;\n}\n"
)
FILES = {
    "shared.h": HEADER,
    "main.c": MAIN,
    "long.c": LONG_CODE,
    "first/unit.c": NAMESAKE.replace("FOLDER", "first").replace("ARGUMENT", "n"),
    "second/unit.c": NAMESAKE.replace("FOLDER", "second").replace("ARGUMENT", "0"),
    "Makefile": "shapes: main.o long.o first/unit.o second/unit.o\n\t$(CC) $(LDFLAGS) $^ -o $@\n",
}


@pytest.fixture(scope="module")
def build(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shapes")
    for name, text in FILES.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("COACH_CACHE", str(tmp_path_factory.mktemp("cache")))
        tree = read_source(folder, is_build_input)
        yield build_server(tree, Recipe("shapes", ((".", "shapes"),)), ())


@pytest.fixture(scope="module")
def program(build):
    with capture_logs():
        return GimpleAnalyser().analyse(build, GcovReader().program(build), {})


def text_of(program, index):
    line = program.lines[index]
    return FILES[line.file].split("\n")[line.number - 1]


def test_exactly_what_never_runs_is_called_unreachable(build, program, tmp_path):
    printed = subprocess.check_output([*build.plain, "3"], env={"GCOV_PREFIX": str(tmp_path)})
    alive = {
        text.split('"')[1]: not block.unreachable
        for block in program.blocks
        for line in block.lines
        if "HIT(" in (text := text_of(program, line))
    }
    assert {name for name in alive if alive[name]} == set(printed.decode().splitlines())
    assert [name for name in alive if not alive[name]] == ["namesake in second"]


def test_every_function_is_joined_unless_nested_or_with_a_computed_goto(program):
    bare = {program.blocks[guard.block].function for guard in program.guards if not guard.condition}
    assert {program.functions[function].name for function in bare} <= {"jump", "nested.0"}


def test_a_result_is_traced_up_a_long_chain_of_calls(program):
    (guard,) = (each for each in program.guards if each.condition.startswith("relay0"))
    (arm,) = (program.arms[at] for at in guard.arms if program.arms[at].label == "true")
    assert (Source.VARIABLE, "DEEP") in [(origin.source, origin.name) for origin in arm.origins]
