"""Unreachability: what is proved, with which argument, and above all what is not."""

import operator
import re
import subprocess
from collections import defaultdict
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from coach_plugins.gcc import Recipe, build_server, is_build_input
from coach_plugins.gcov import GcovReader
from coach_plugins.gimple import GimpleAnalyser, values
from coach_plugins.sources import read_source
from coverage_coach import CoachError, open_campaign, probes_in

SOURCE = Path(__file__).with_name("traps.c").read_text()
MAKEFILE = "traps: traps.o\n\t$(CC) $(LDFLAGS) -Wl,--export-dynamic-symbol=exported $^ -o $@\n"
HITS = {
    number: found[1]
    for number, text in enumerate(SOURCE.split("\n"), 1)
    if (found := re.search(r" HIT;(?: /\* dead: (.*) \*/)?", text))
}


def arguments(program):
    """For each line that is called unreachable, why."""
    by_line = defaultdict(list)
    for block in program.blocks:
        for line in block.lines:
            by_line[program.lines[line]].append(block.unreachable)
    return {line: found[0] for line, found in by_line.items() if all(found)}


def test_a_campaign_reaches_nothing_that_is_called_unreachable(mosquitto, finished):
    with open_campaign(finished.campaign) as campaign:
        taken = {probe for entry in campaign.corpus() for probe in probes_in(entry.coverage)}
    dead = arguments(mosquitto.program)
    assert len(dead) > 400
    assert {str(line): why for line, why in dead.items() if taken & {*line.probes}} == {}
    assert [
        a.unreachable for a in mosquitto.program.arms if a.unreachable and a.probe in taken
    ] == []


@pytest.fixture(scope="module")
def own_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("COACH_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="module")
def traps(own_cache, tmp_path_factory):
    folder = tmp_path_factory.mktemp("traps")
    (folder / "traps.c").write_text(SOURCE)
    (folder / "Makefile").write_text(MAKEFILE)
    return build_server(read_source(folder, is_build_input), Recipe("traps", ((".", "traps"),)), ())


@pytest.fixture(scope="module")
def argued(traps):
    program = GimpleAnalyser().analyse(traps, GcovReader().program(traps), {})
    return {line.number: why for line, why in arguments(program).items()}


def test_no_line_that_runs_is_called_unreachable(traps, argued, tmp_path):
    ran = set()
    for number in (-1, 1, 4, 9, 256, 257):
        command, variables = [*traps.plain, str(number)], {"GCOV_PREFIX": str(tmp_path)}
        ran.update(map(int, subprocess.check_output(command, env=variables).split()))
    assert ran == {number for number, words in HITS.items() if not words}
    assert {number: argued[number] for number in ran & argued.keys()} == {}


@pytest.mark.parametrize("number", [number for number, words in HITS.items() if words])
def test_a_dead_line_has_its_argument(argued, number):
    assert HITS[number] in argued[number]


def test_an_unknown_role_is_refused(traps):
    with pytest.raises(CoachError, match="unknown role 'parse'"):
        GimpleAnalyser().analyse(traps, GcovReader().program(traps), {"parse": ["main"]})


OPERATORS = {"+": operator.add, "-": operator.sub, "&": operator.and_, "|": operator.or_}
OPERATORS |= {"*": operator.mul, ">>": operator.rshift, "<<": operator.lshift, "<": operator.lt}


@settings(max_examples=300, derandomize=True, deadline=None)
@given(
    st.sets(st.integers(0, 255), min_size=1), st.sampled_from(list(OPERATORS)), st.integers(0, 9)
)
def test_a_computed_set_holds_every_result(numbers, symbol, constant):
    left = values.merged((number, number) for number in numbers)
    found = values.computed(symbol, left, values.one(constant), "uint8_t")
    for number in numbers:
        assert values.common(found, values.one(OPERATORS[symbol](number, constant) % 256))
