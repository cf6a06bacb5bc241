import json
import shutil
import sys
from random import Random

import pytest
from attrs import evolve

from coach_amqtt import Amqtt
from coverage_coach import (
    CoachError,
    Ending,
    Hints,
    Message,
    Open,
    Option,
    Restart,
    Scenario,
    Send,
    Source,
    Wait,
)
from coverage_coach.composing.composition import Composition

CONNECT = Send("a", Message("CONNECT", {"client_id": "a"}))
SUBSCRIBE = Send("a", Message("SUBSCRIBE", {"filters": [{"topic": "t/#", "qos": 1}]}))
CONNACK = b"\x20\x02\x00\x00"


@pytest.fixture(scope="module")
def amqtt():
    return Composition("amqtt").subject(source=None, build_arguments=())


@pytest.fixture(scope="module")
def player(amqtt):
    executor = Composition("amqtt").executor(amqtt)
    yield executor
    executor.close()


def functions_entered(program, execution):
    assert execution.ending is Ending.FINISHED, (execution.detail, execution.log)
    return {
        program.functions[line.function].name
        for line in program.lines
        if execution.coverage >> line.probes[0] & 1
    }


def test_subscribing_covers_a_handler_that_the_baseline_does_not(amqtt, player):
    baseline = Scenario(amqtt.target.baseline(), (Open("a"), CONNECT))
    subscribing = evolve(baseline, steps=(*baseline.steps, SUBSCRIBE))
    before, after = player.replay(baseline), player.replay(subscribing)
    gained = functions_entered(amqtt.program, after) - functions_entered(amqtt.program, before)
    assert {"Broker._handle_subscription", "Broker.add_subscription"} <= gained
    assert b"".join(reply.data for reply in after.replies).startswith(CONNACK + b"\x90")
    assert player.search(subscribing).coverage == after.coverage


def test_a_run_diagnoses_a_deficit_and_closes_it(amqtt, coach):
    program = amqtt.program
    (guard,) = (each for each in program.guards if each.condition == "client_session.will_flag")
    (arm,) = (program.arms[each] for each in guard.arms if program.arms[each].label == "true")
    line = str(program.lines[program.blocks[arm.target].lines[0]])
    coach("run", "amqtt", "--region", line, "--executions", "150", "--jobs", "1")
    (answer,) = coach.json("explain", line)
    assert (answer["covered"], answer["predicted"], answer["confirmed"]) == (
        True,
        "seed",
        "seed",
    )
    (accepted,) = (decision for decision in coach.ledger() if decision["outcome"] == "accepted")
    assert "3 of 3 replays, control missed" in json.dumps(accepted)


def test_the_warm_search_sees_what_a_new_process_does(amqtt, player):
    rng, launch = Random(3), amqtt.target.baseline()
    for _ in range(4):
        setup = amqtt.target.setup(Source.MODULE, rng)
        steps = (*amqtt.grammar.conversation(rng, Hints()), Restart(), Open("z"))
        scenario = Scenario(evolve(launch, options=launch.options + setup.options), steps)
        found, replayed = player.search(scenario), player.replay(scenario)
        assert (found.ending, found.coverage) == (replayed.ending, replayed.coverage)


def test_option_names_are_learned_from_the_source(amqtt):
    origins = (origin for arm in amqtt.program.arms for origin in arm.origins)
    names = {origin.name for origin in origins if origin.source is Source.OPTION}
    assert {"session_expiry_interval", "listeners.default.max_connections"} <= names


def test_sigterm_shuts_it_down_even_with_a_silent_client(amqtt, player):
    steps = (Open("a"), CONNECT, Wait(5), Open("silent"))
    execution = player.replay(Scenario(amqtt.target.baseline(), steps))
    assert "Broker.shutdown" in functions_entered(amqtt.program, execution)


def test_a_bad_option_stops_the_start_and_still_counts(amqtt, player):
    launch = amqtt.target.baseline()
    execution = player.replay(Scenario(evolve(launch, options=(*launch.options, Option("x", "1")))))
    assert execution.ending is Ending.REFUSED_TO_START
    assert execution.coverage


@pytest.mark.parametrize("facility", Amqtt.facilities)
def test_each_facility_serves_a_client(amqtt, player, facility):
    setup, launch = amqtt.target.setup(facility, Random(1)), amqtt.target.baseline()
    launch = evolve(launch, options=launch.options + setup.options, files=setup.files)
    opening = Open(
        "a", listener=int(facility is Source.SOCKET), tls=setup.tls, framing=setup.framing
    )
    assert player.replay(Scenario(launch, (opening, CONNECT))).replies[0].data == CONNACK


def test_dotted_names_nest_and_a_plugins_path_stays_whole():
    options = [
        Option("a", "1"),
        Option("a.b", "true"),
        Option("a.c", "127.0.0.1:1"),
        Option("some.module.First"),
        Option("some.module.Second.acl.user", '["t/#"]'),
    ]
    (file,) = Amqtt().config_files(options)
    assert json.loads(file.data) == {
        "a": {"b": True, "c": "127.0.0.1:1"},
        "plugins": {"some.module.First": {}, "some.module.Second": {"acl": {"user": ["t/#"]}}},
    }


USERS_CONFIG = """\
listeners:
  default: {type: tcp, bind: "1883", max_connections: 5}
plugins:
  - amqtt.plugins.authentication.FileAuthPlugin:
      password_file: secrets/passwd
  - amqtt.plugins.topic_checking.TopicAccessControlListPlugin:
      acl: {jo.smith: [a/#]}
  - amqtt.plugins.logging_amqtt.EventLoggerPlugin
"""


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_users_config_means_the_same_and_brings_its_files(tmp_path, encoding):
    (tmp_path / "secrets").mkdir()
    (tmp_path / "secrets/passwd").write_text("jo:hash")
    (tmp_path / "my.yaml").write_text(USERS_CONFIG, encoding, newline="\r\n")
    launch = Amqtt().read_config(tmp_path / "my.yaml")
    (copy,), (config,) = launch.files, Amqtt().config_files(launch.options)
    assert copy.data == b"jo:hash"
    assert json.loads(config.data) == {
        "listeners": {"default": {"type": "tcp", "bind": "1883", "max_connections": 5}},
        "plugins": {
            "amqtt.plugins.authentication.FileAuthPlugin": {"password_file": copy.name},
            "amqtt.plugins.topic_checking.TopicAccessControlListPlugin": {
                "acl": {"jo.smith": ["a/#"]}
            },
            "amqtt.plugins.logging_amqtt.EventLoggerPlugin": {},
        },
    }


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a: [", "not valid YAML"),
        ("listener 1883", "is a YAML mapping"),
        ("", "is a YAML mapping"),
        ("a: &a {b: *a}", "more than the limit"),
        ("listeners: {default: {type: ws}}", "must be plain TCP"),
        ("certfile: gone.pem", "gone.pem: No such file"),
    ],
)
def test_a_bad_config_is_refused(tmp_path, text, cause):
    (tmp_path / "my.yaml").write_text(text)
    with pytest.raises(CoachError, match=cause):
        Amqtt().read_config(tmp_path / "my.yaml")


def test_a_copy_of_the_package_is_the_same_source_until_it_is_edited(tmp_path, monkeypatch):
    monkeypatch.setenv("COACH_CACHE", str(tmp_path / "cache"))
    installed, checkout = Amqtt().build(None, ()), tmp_path / "checkout"
    shutil.copytree(installed.source_root, checkout)
    (checkout / "setup.py").write_text("")
    assert Amqtt().build(checkout, ()) == Amqtt().build(checkout / "amqtt", ()) == installed
    (checkout / "amqtt/errors.py").write_text("")
    with pytest.raises(CoachError, match="amqtt does not load: ImportError"):
        Amqtt().build(checkout, ())


@pytest.mark.parametrize("missing", ["amqtt", "coverage"])
def test_a_missing_library_names_the_extra(monkeypatch, missing):
    monkeypatch.setitem(sys.modules, missing, None)
    with pytest.raises(CoachError, match=rf"{missing} is not installed.*coverage-coach\[amqtt\]"):
        Amqtt().build(None, ())


def test_bad_input_is_refused(tmp_path):
    with pytest.raises(CoachError, match="is not amqtt's source"):
        Amqtt().build(tmp_path, ())
    with pytest.raises(CoachError, match="takes no build arguments"):
        Amqtt().build(None, ["A=1"])
