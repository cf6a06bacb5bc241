"""A user's corpus, config, coverage report and ignore file, through the command line."""

import csv

import pytest

from coach_mqtt import Mqtt
from coverage_coach import INPUT_LIST, Message, open_campaign

SECRET = "correct-horse"
PING, DISCONNECT = b"\xc0\x00", b"\xe0\x00"
QUICKLY = ("diagnose", "mosquitto", "--jobs", "1", "--budget", "0.1s")


def encoded(kind, **fields):
    return Mqtt().encode(Message(kind, fields))


@pytest.fixture(scope="module")
def brought(tmp_path_factory, coach_in, mosquitto):
    folder = tmp_path_factory.mktemp("brought")
    connect = encoded("CONNECT", client_id="c", username="u", password=SECRET)
    subscribe = encoded("SUBSCRIBE", filters=[{"topic": "#"}])
    covered = [line for line in mosquitto.program.lines if line.file == "src/persist_read.c"]
    files = {
        "in/1": connect + PING + DISCONNECT + subscribe * 2000,
        "in/2": connect + PING + PING + DISCONNECT,
        "in/3": connect + PING + PING + DISCONNECT,
        "in/4": encoded("CONNECT", level=5, reserved=1) + PING,
        "in/5\x1b[31m\udcff": b"",
        "in/6.json": b'{"launch": {"files": [{"name": "../out", "text": ""}]}}',
        "in/7.json": b'{"launch": {}, "steps": {"password": "%b"}}' % SECRET.encode(),
        "my.conf": b"listener 1883\nallow_anonymous true\nacl_file acl\n",
        "acl": b"topic read #\n",
        ".coachignore": b"src/bridge*.c  we run no bridges\n",
        "cov.info": b"SF:src/persist_read.c\n%bend_of_record\n"
        % b"".join(b"DA:%d,1\n" % line.number for line in covered),
    }
    (folder / "in").mkdir()
    for name, content in files.items():
        (folder / name).write_bytes(content)
    coach = coach_in(folder / "campaign")
    options = ("--corpus", "in", "--config", "my.conf", "--coverage", "cov.info")
    coach.started = coach(*QUICKLY, *options, cwd=folder)
    return coach


def test_it_says_how_far_the_inputs_get(brought):
    notes = "\n".join(brought.json("status")["notes"])
    assert "die in their opening packet: 1 of 4" in notes
    assert "never occur well-formed: CONNACK, PUBLISH," in notes
    assert "only after the server has hung up: SUBSCRIBE." in notes
    assert "levels that never occur: 3.1 (level 3)." in notes
    assert "never get past the opening: 5 (level 5)." in notes
    assert "add nothing to earlier ones: 1 of 4 (25%): in/2." in notes


def test_every_file_is_accounted_for(brought):
    with (brought.campaign / INPUT_LIST).open() as file:
        outcomes = {row["input"]: row["outcome"] for row in csv.DictReader(file, delimiter="\t")}
    assert outcomes == {
        "in/1": "adds coverage",
        "in/2": "adds nothing",
        "in/3": "copy",
        "in/4": "adds coverage",
        r"in/5\x1b[31m\udcff": "skipped",
        "in/6.json": "the tool failed",
        "in/7.json": "skipped",
    }
    for name in ("in/5", "in/6.json", "in/7.json"):
        assert name in brought.started.stderr


def test_what_the_server_never_reads_is_not_stored(brought):
    assert not any("SUBSCRIBE" in path.read_text() for path in brought.campaign.glob("scenarios/*"))


def test_no_password_is_printed(brought):
    printed = [brought.started.stdout, brought.started.stderr]
    printed += [brought(command).stdout for command in ("status", "deficits", "ledger")]
    printed += [(brought.campaign / name).read_text() for name in ("events.jsonl", INPUT_LIST)]
    assert not any(SECRET in text for text in printed)


def test_classes_are_relative_to_the_users_config(brought, mosquitto, line_of):
    line = mosquitto.program.lines[line_of("aclfile__parse", "fgets_extending")]
    (explained,) = brought.json("explain", line)
    assert explained["covered"] and explained["predicted"] is None


def test_excluded_code_is_skipped_with_its_reason(brought):
    reasons = {}
    for decision in brought.ledger():
        reasons.setdefault(decision["file"], set()).add(decision["reason"])
    assert "excluded: we run no bridges (.coachignore:1)" in reasons["src/bridge.c"]
    assert "excluded: covered elsewhere, according to cov.info" in reasons["src/persist_read.c"]
    open_deficits = brought.json("deficits")
    assert {each["payoff"] for each in open_deficits if each["file"] == "src/bridge.c"} == {0}
    with open_campaign(brought.campaign) as opened:
        query = "SELECT file || ':' || number FROM lines WHERE function = ?"
        for function, why in (("bridge__new", "excluded"), ("handle__unsubscribe", "diagnosed")):
            told = opened.explain([place for (place,) in opened.rows(query, function)])
            assert {each["open_because"] for each in told} == {why}


def test_a_corpus_with_nothing_usable_is_an_error(coach, mosquitto, tmp_path):
    (tmp_path / "cut.pcap").write_bytes(b"\xd4\xc3\xb2\xa1\x02\x00")
    message = coach.refusal(*QUICKLY, "--corpus", tmp_path / "cut.pcap")
    assert "no usable input" in message and "cut.pcap: truncated" in message


def test_a_config_that_the_broker_refuses_is_an_error(coach, mosquitto, tmp_path):
    (tmp_path / "my.conf").write_text("listener 1883\nalow_anonymous true\n")
    message = coach.refusal(*QUICKLY, "--config", tmp_path / "my.conf")
    assert "does not start with this config" in message and "alow_anonymous" in message
