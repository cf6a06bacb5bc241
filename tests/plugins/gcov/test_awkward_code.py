"""The reader against gcovr, on a small program made of what is easy to get wrong."""

import re
import subprocess

import numpy as np
import pytest
from attrs import asdict

from coach_plugins.gcc import Recipe, build_server, is_build_input
from coach_plugins.gcov import GcovReader
from coach_plugins.sources import read_source
from coverage_coach import CoachError

TWIN = """\
#include "../shared.h"
static int helper(int x) {
    if (x > 1)
        return clamp(x);
    return 0;
}
int NAME(int x) { return helper(x); }
"""
FILES = {
    "Makefile": """\
toy: main.o left/twin.o right/twin.o
\t$(CC) $(LDFLAGS) -Wl,--export-dynamic-symbol=left $^ -o $@
""",
    "shared.h": """\
static inline int clamp(int x) {
    if (x > 5)
        return 5;
    return x;
}
""",
    "left/twin.c": TWIN.replace("NAME", "left"),
    "right/twin.c": TWIN.replace("NAME", "right"),
    "main.c": """\
#include <byteswap.h>
#include <setjmp.h>
#include <stdlib.h>
#include <string.h>
int left(int), right(int);
static jmp_buf back;
static int one(void) { return 1; } static int two(int x) { return x ? 2 : 3; }
static void deep(int depth, int how) {
    if (depth)
        deep(depth - 1, how);
    else if (how == 'x')
        exit(3);
    else if (how == 'j')
        longjmp(back, 1);
    depth++; /* returned */
}
static int crash(int *nowhere) {
    int sum = *nowhere;
    if (sum)
        sum++;
    return sum;
}
int main(int count, char **words) {
    int n = atoi(words[2]), sum = bswap_32(count);
    switch (words[1][0]) {
    case 'l': sum += left(n); break;
    case 'r': sum += right(n); /* falls through */
    case 'o': case 'p':
        sum += n > 2 &&
               one() ? two(n)
                     : 0;
        break;
    case 'c':
        return crash(NULL); /* crashed */
    default:
        if (!setjmp(back))
            deep(n, words[1][0]);
        else
            sum = 0;
    }
    for (int i = 0; i < n; i++) if (i == 4) goto out;
    sum += !strcmp(words[1], "word");
out:
    return sum < 0;
}
""",
}


def build_toy(folder, arguments=()):
    for name, text in FILES.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text)
    return build_server(
        read_source(folder, is_build_input), Recipe("toy", [(".", "toy")]), arguments
    )


@pytest.fixture(scope="module", autouse=True)
def own_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("COACH_CACHE", str(tmp_path_factory.mktemp("a cache")))
        yield


@pytest.fixture(scope="module")
def toy(own_cache, tmp_path_factory):
    return build_toy(tmp_path_factory.mktemp("toy"))


def place(text):
    return "main.c", FILES["main.c"][: FILES["main.c"].index(text)].count("\n") + 1


@pytest.mark.parametrize("inputs", ["l9", "r2 o3", "x3", "j2", "d1 x0 l0 r7 p5"])
def test_every_line_and_branch_agrees_with_gcovr(toy, runs_of, inputs):
    runs = runs_of(toy, toy.plain)
    for letter, digit in inputs.split():
        runs.run(letter, digit)
    assert runs.by_meter() == runs.by_gcovr()


def test_calls_that_never_return_do_not_cover_what_follows(toy, runs_of):
    runs = runs_of(toy, toy.search)
    assert runs.run("x", "3") == 3
    lines = runs.by_meter()
    assert lines[place("exit(3)")][0]
    assert not lines[place("returned")][0]


def test_static_namesakes_are_kept_apart(toy, runs_of):
    runs = runs_of(toy, toy.search)
    runs.run("r", "2")
    lines = runs.by_meter()
    assert (lines["left/twin.c", 4][0], lines["right/twin.c", 4][0]) == (False, True)


def test_a_crash_keeps_the_path_that_led_to_it(toy, runs_of):
    runs = runs_of(toy, toy.search)
    assert runs.run("c", "0") == 139
    lines = runs.by_meter()
    assert lines[place("atoi")][0]
    assert lines[place("crashed")][0]
    assert not lines[place("sum++")][0]


def test_any_counters_give_only_probes_that_exist(toy, tmp_path):
    reader, rng = GcovReader(), np.random.default_rng(0)
    meter, probe_count = reader.meter(toy, toy.search), reader.program(toy).probe_count
    size = sum(length for _, length in meter.spans)
    assert meter.read(tmp_path, []) == meter.read(tmp_path, [np.empty((0, 2), np.uint32)]) == 0
    for _ in range(100):
        rows = np.column_stack([np.arange(size), rng.integers(1, 2**32, size)]).astype(np.uint32)
        assert 0 < meter.read(tmp_path, [rows[rng.random(size) < 0.5]]) < 1 << probe_count


@pytest.mark.parametrize("arguments", [(), ("CFLAGS=-fno-pie", "LDFLAGS=-no-pie")])
def test_addresses_map_to_lines(tmp_path, arguments):
    build, reader = build_toy(tmp_path, arguments), GcovReader()
    lines = reader.program(build).lines
    for command in (build.plain, build.search):
        symbols = subprocess.check_output(["nm", "-n", command[0]], text=True)
        base = 0x400000 if arguments else 0
        found = [
            int(at, 16) - base for at in re.findall(r"(\w+) t (?:helper|clamp)$", symbols, re.M)
        ]
        addresses = np.array([*found, 0, 2**32 - 1], np.uint32)
        *inside, before, after = reader.meter(build, command).lines_at(addresses)
        expected = ["shared.h:1", "left/twin.c:2", "shared.h:1", "right/twin.c:2"]
        assert [str(lines[index]) for index in inside] == expected
        assert before == after == -1


def test_the_model_hangs_together_and_survives_the_cache(toy):
    program = GcovReader().program(toy)
    assert asdict(program) == asdict(GcovReader().program(toy))
    assert [function.name for function in program.functions if function.exported] == ["left"]
    for guard in program.guards:
        block = program.blocks[guard.block]
        assert guard.line in block.lines
        assert tuple(program.arms[arm].target for arm in guard.arms) == block.successors
    for index, block in enumerate(program.blocks):
        assert program.functions[block.function].entry <= index
        assert all(program.blocks[to].function == block.function for to in block.successors)


def test_a_stripped_build_is_refused(tmp_path):
    build = build_toy(tmp_path, ["LDFLAGS=-s"])
    with pytest.raises(CoachError, match="must not be stripped"):
        GcovReader().program(build)
