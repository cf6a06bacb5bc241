import json
from pathlib import Path
from random import Random

import pytest

from coach_mqtt import Mqtt
from coverage_coach import (
    Accept,
    CoachError,
    Fault,
    File,
    Hints,
    Launch,
    Option,
    Reconfigure,
    Restart,
    Scenario,
    Signal,
    Tls,
    WriteFile,
    parse_scenario,
)
from coverage_coach.model.scenario_file import format_scenario
from coverage_coach.model.serial import scenario_id

GRAMMAR = Mqtt()
CLEAN = {
    "launch": {"options": ["listener 1883"], "files": [{"name": "f", "text": "é\n"}]},
    "steps": [
        {"step": "open", "connection": "a"},
        {"step": "send", "connection": "a", "message": {"kind": "PINGREQ"}},
        {"step": "wait", "seconds": 5},
    ],
}


def parse(content):
    return parse_scenario(content, GRAMMAR, "mine.json")


@pytest.mark.parametrize("seed", range(100))
def test_a_scenario_survives_its_file(seed):
    rng = Random(seed)
    files = (File("raw", rng.randbytes(9), "x"), File("text", b"a\r\n"), File("empty", b""))
    options = (Option("a", "b c"), Option("bare"), Option("blank", " "), Option("trailing", "x "))
    extra = (
        Accept("p", Tls(psk_identity="me", psk=rng.randbytes(4))),
        Reconfigure(options[:1]),
        WriteFile(files[0]),
        Fault("read", 2, -1, "EIO"),
        Signal("SIGHUP"),
        Restart(),
    )
    launch = Launch(options, files, ("-v", ""), (("B", "1"), ("A", "")), Fault("malloc"))
    scenario = Scenario(launch, (*GRAMMAR.conversation(rng, Hints()), *extra))
    read = parse(format_scenario(scenario).encode())
    assert read == scenario
    assert scenario_id(read) == scenario_id(scenario)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_way_a_file_was_saved_does_not_matter(encoding):
    saved = json.dumps(CLEAN, indent="\t", sort_keys=True, ensure_ascii=False).replace("\n", "\r\n")
    assert parse(saved.encode(encoding)) == parse(json.dumps(CLEAN).encode())


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"seconds"', '"secs"', "steps[2]"),
        ('"options"', '"option"', "unknown key 'option'; did you mean 'options'?"),
        ("5}", '"5"}', 'steps[2].seconds: expected a whole number, found "5"'),
        ("5}", "true}", "expected a whole number, found true"),
        ("5}", "-5}", 'steps[2]: "seconds" must be from 0'),
        ('"wait"', '"wiat"', "did you mean 'wait'?"),
        ('["listener 1883"]', '"listener 1883"', "launch.options: expected a list"),
        ('"PINGREQ"', '"PING"', "steps[1]"),
        ('"text"', '"hex"', "bad hex"),
        ('"seconds": 5', '"seconds": 5, "seconds": 6', "'seconds' appears twice"),
        ('"open", "connection": "a"', '"open"', "steps[0].connection: this key is missing"),
        ('"wait", "seconds": 5', '"signal", "name": "HUP"', "did you mean 'SIGHUP'?"),
        ("]}", "],}", "not valid JSON"),
    ],
)
def test_a_mistake_is_named(old, new, message):
    text = json.dumps(CLEAN)
    assert old in text
    with pytest.raises(CoachError, match=r"^mine\.json: ") as caught:
        parse(text.replace(old, new).encode())
    assert message in str(caught.value)


def test_a_misspelt_key_is_named_before_the_key_that_it_leaves_missing():
    with pytest.raises(CoachError, match="unknown key 'second'; did you mean 'seconds'"):
        parse(json.dumps(CLEAN).replace('"seconds"', '"second"').encode())


def leaves(data, path=()):
    yield path
    children = (
        data.items()
        if isinstance(data, dict)
        else enumerate(data if isinstance(data, list) else ())
    )
    for key, child in children:
        yield from leaves(child, (*path, key))


@pytest.mark.parametrize("wrong", [None, 1.5, True, [], {}, [[]], "", 7, {"a": 1}])
def test_no_wrong_value_anywhere_escapes_as_another_error(wrong):
    refused = 0
    for path in leaves(CLEAN):
        holder = {"top": json.loads(json.dumps(CLEAN))}
        parent, keys = holder, ("top", *path)
        for key in keys[:-1]:
            parent = parent[key]
        parent[keys[-1]] = wrong
        try:
            parse(json.dumps(holder["top"]).encode())
        except CoachError:
            refused += 1
    assert refused >= 10


def test_the_manuals_example_does_what_it_says(executor):
    page = (Path(__file__).parents[2] / "docs" / "scenarios.md").read_text()
    scenario = parse(page.partition("```json")[2].partition("```")[0].encode())
    last = [r.data for r in executor.replay(scenario).replies if r.step == len(scenario.steps) - 1]
    assert [message.kind for message in GRAMMAR.decode(b"".join(last))] == ["CONNACK", "PUBLISH"]
