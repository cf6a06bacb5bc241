import re
import subprocess
import sys
from random import Random

import pytest

from coach_mqtt import Mqtt
from coach_plugins.regression.replies import said
from coverage_coach import Ending, Execution, Hints, Launch, Message, Open, Reply, Scenario, Send


def outcomes(folder, *arguments):
    """The names of the tests, by what became of them."""
    command = [sys.executable, "-m", "pytest", "-v", "--strict-markers", ".", *arguments]
    output = subprocess.run(command, cwd=folder, capture_output=True, text=True).stdout
    found = {}
    for name, outcome in re.findall(r"::test_(\w+) ([A-Z]+)", output):
        found.setdefault(outcome, set()).add(re.sub(r"_[0-9a-f]{8}$", "", name))
    assert found, output
    return found


@pytest.fixture(scope="module")
def suite(sanitized, tmp_path_factory):
    folder = tmp_path_factory.mktemp("suite")
    sanitized("export", "pytest", folder)
    return folder


def test_a_findings_test_fails_until_its_bug_is_fixed(suite, edited):
    source = edited(
        ("if (topic[1] == '1')", "if (!copy) return;\n    if (topic[1] == '1')"),
        ("owner = client;", ""),
        ("while (patience > 0)", "while (patience-- > 0)"),
    )
    found = outcomes(suite, f"--source={source}", "-m", "finding")
    assert found == {
        "PASSED": {"crash_unchecked", "crash_use_after_free", "hang_endless_loop"},
        "FAILED": {"crash_overflow", "crash_recurse", "undefined_wrap_around", "leak_leak"},
    }


def test_a_users_own_build_is_held_to_the_replies(suite, edited):
    source = edited(('"\\xd0"', '"\\xe0"'))
    subprocess.run("gcc -w -O1 -o toy *.c", shell=True, cwd=source, check=True)
    found = outcomes(suite, f"--binary={source / 'toy'}", "-k", "replies or leak or use_after")
    (failed,) = found["FAILED"]
    assert '"greet"' in (suite / "scenarios" / f"{failed}.json").read_text()
    assert found["SKIPPED"] == {"leak_leak", "crash_use_after_free"}
    assert len(found["PASSED"]) >= 4


def test_an_edited_test_is_never_overwritten(sanitized, tmp_path):
    (tmp_path / "conftest.py").write_text("mine")
    assert "is in the way" in sanitized.refusal("export", "pytest", tmp_path)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_the_brokers_tests_pass_and_are_marked(finished, tmp_path):
    finished("export", "pytest", tmp_path)
    for path in tmp_path.glob("test_replies_*.py"):
        for marks, name in re.findall(r"((?:@.*\n)*)def test_(\w+)", path.read_text()):
            scenario = (tmp_path / "scenarios" / f"{name}.json").read_text()
            assert ("virtual_time" in marks) == ('"step": "wait"' in scenario)
            assert ("faults" in marks) == bool(re.search('"step": "fault"|"fault": {', scenario))
    assert outcomes(tmp_path, "-k", "replies_src_handle").keys() == {"PASSED"}


def heard(*pieces, opening=Message("CONNECT", {"level": 5})):  # noqa: B008
    scenario = Scenario(Launch(), (Open("a"), *[Send("a", opening)] * len(pieces)))
    replies = [Reply(step, "a", data) for step, data in enumerate(pieces, 1)]
    return said(scenario, Execution(Ending.FINISHED, 0, replies), Mqtt())


def test_what_varies_with_version_time_or_chance_is_not_asserted():
    def replies(name, uptime, number, limit):
        properties = [["assigned_client_id", name], ["receive_maximum", limit]]
        messages = (
            Message("CONNACK", {"level": 5, "properties": properties}),
            Message("PUBLISH", {"level": 5, "topic": "$SYS/broker/uptime", "payload": uptime}),
            Message("PUBLISH", {"level": 5, "topic": "t", "qos": 1, "packet_id": number}),
        )
        return heard(b"".join(map(Mqtt().encode, messages)))

    assert replies("auto-1", "1 seconds", 2, 20) == replies("auto-2", "9 seconds", 7, 10)
    assert [each[2] for each in replies("auto-1", "1", 2, 20)] == ["CONNACK", "PUBLISH"]


@pytest.mark.parametrize("seed", range(10))
def test_how_a_stream_is_cut_does_not_change_its_messages(seed):
    rng, grammar, opening = Random(seed), Mqtt(), Message("CONNECT", {"level": 5})
    messages = [grammar.generate(rng, Hints(), opening) for _ in range(6)]
    stream = b"".join(map(grammar.encode, [Message("CONNACK", {"level": 5}), *messages]))
    cut = rng.randrange(1, len(stream))
    whole, pieces = heard(stream), heard(stream[:cut], stream[cut:])
    assert list({repr(each[2:4]): 0 for each in pieces}) == list(
        {repr(each[2:4]): 0 for each in whole}
    )
    assert pieces[-1][0] == 2
