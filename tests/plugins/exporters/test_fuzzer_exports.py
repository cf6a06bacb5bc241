"""Advice and the exports that go with it, checked without this project's executor."""

import os
import re
import runpy
import shutil
import struct
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from coach_plugins.advice import advise
from coach_plugins.exporters.dictionary import escaped
from coach_plugins.gcov.report import count_files
from coverage_coach import open_campaign

HARNESS = Path(__file__).parents[2] / "benchmarks" / "peers" / "harness.py"
LIBFUZZER_TARGET = "int LLVMFuzzerTestOneInput(const char *data, long size) { return 0; }"
AFL_TARGET = "int getchar(void); int main(void) { if (getchar() == 16) return getchar(); }"


@pytest.fixture(scope="module")
def advised(finished, coach_in, tmp_path_factory):
    """A copy, since advice is stored in the campaign."""
    coach = coach_in(shutil.copytree(finished.campaign, tmp_path_factory.mktemp("advised") / "c"))
    coach.advice = coach.json("advise")
    return coach


def exported(coach, format, folder):
    coach("export", format, folder)
    return folder / "config-1"


def test_recorded_gains_add_up_to_what_the_campaign_gained(finished, mosquitto):
    with open_campaign(finished.campaign) as campaign:
        advice, lines = advise(campaign, mosquitto), campaign.status()["lines"]
    assert sum(item.lines for item in advice) == lines["covered"] - lines["baseline"]
    assert {item.kind for item in advice} == {"seeds", "config", "harness"}


def test_advice_is_ranked_and_the_report_gets_the_same(advised, mosquitto):
    order = [(item["kind"] == "harness", -item["lines"]) for item in advised.advice]
    assert order == sorted(order)
    lines = advised.json("status")["lines"]
    assert sum(item["lines"] for item in advised.advice) >= lines["covered"] - lines["baseline"]
    with open_campaign(advised.campaign) as campaign:
        shown = [(item.title, item.lines) for item in advise(campaign, mosquitto)]
    assert shown == [(item["title"], item["lines"]) for item in advised.advice]
    assert advised.advice[0]["title"] in advised("advise").stdout


def test_the_best_config_gains_on_a_plain_broker_what_was_promised(
    advised, mosquitto, tmp_path, monkeypatch
):
    replay, build = runpy.run_path(str(HARNESS))["replay"], mosquitto.build
    printed = advised("export", "afl", tmp_path / "out").stdout
    assert re.search(r"cannot express \d+ of .*\n(.*\n)*.*take a second connection", printed)
    monkeypatch.setenv("GCOV_PREFIX", str(tmp_path / "counters"))
    for name in ("own-config", "config-1"):
        home = tmp_path / "out" / name
        assert replay(Path(build.plain[0]), home, sorted((home / "seeds").iterdir())) == 0
    reached = sum(count.hits > 0 for count in count_files(build, tmp_path / "counters").values())
    gains = {item["folder"]: item["lines"] for item in advised.advice}
    promised = advised.json("status")["lines"]["baseline"] + gains["own-config"] + gains["config-1"]
    # Real time passes here, and real addresses are random.
    assert reached == pytest.approx(promised, rel=0.01)
    assert gains["config-1"] > 500


def test_afl_loads_every_seed_and_dictionary_entry(advised, tool, tmp_path):
    home, target = exported(advised, "afl", tmp_path / "out"), tmp_path / "target"
    target.with_suffix(".c").write_text(AFL_TARGET)
    tool("afl-clang-fast", target.with_suffix(".c"), "-o", target)
    quiet = (
        "NO_UI",
        "NO_AFFINITY",
        "SKIP_CPUFREQ",
        "I_DONT_CARE_ABOUT_MISSING_CRASHES",
        "FAST_CAL",
    )
    environment = os.environ | {f"AFL_{name}": "1" for name in quiet}
    options = ("-i", "seeds", "-x", "tokens.dict", "-o", "findings", "-E", "1")
    log = tool("afl-fuzz", *options, "--", target, cwd=home, env=environment).stdout
    entries = len((home / "tokens.dict").read_text().splitlines())
    assert f"Loaded a total of {entries} extras" in log
    assert f"Loaded a total of {len(list((home / 'seeds').iterdir()))} seeds" in log


def test_libfuzzer_loads_every_seed_and_dictionary_entry(advised, tool, tmp_path):
    home, target = exported(advised, "libfuzzer", tmp_path / "out"), tmp_path / "target"
    tool("clang", "-fsanitize=fuzzer", "-xc", "-", "-o", target, input=LIBFUZZER_TARGET)
    log = tool(target, "-dict=tokens.dict", "-runs=0", "seeds", cwd=home).stderr
    entries = (home / "tokens.dict").read_text()
    assert f"Dictionary: {len(entries.splitlines())} entries" in log
    assert f"seed corpus: files: {len(list((home / 'seeds').iterdir()))} " in log
    assert '"$share"' in entries


def test_aflnet_gets_plain_seeds_their_replayable_form_and_a_reset_script(advised, tool, tmp_path):
    home = exported(advised, "aflnet", tmp_path)
    for seed in (home / "seeds").iterdir():
        rest, messages = (home / "replayable" / seed.name).read_bytes(), []
        while rest:
            (size,) = struct.unpack_from("I", rest)
            messages.append(rest[4 : 4 + size])
            rest = rest[4 + size :]
        assert b"".join(messages) == seed.read_bytes()

    def files():
        return {path: path.read_bytes() for path in home.rglob("*") if path.is_file()}

    before = files()
    assert b"\npersistence " in before[home / "broker.conf"]
    (home / "mosquitto.db").write_bytes(b"left by the last input")
    tool(home / "reset.sh")
    assert files() == before


@settings(derandomize=True)
@given(st.binary())
def test_an_escaped_word_is_printable_and_reads_back(word):
    text = escaped(word)
    assert re.fullmatch(r"([ !#-\[\]-~]|\\x[0-9a-f]{2})*", text)
    assert text.encode().decode("unicode_escape").encode("latin-1") == word
