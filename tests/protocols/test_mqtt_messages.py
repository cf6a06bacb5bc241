"""Particular messages: their bytes, their errors, and what the sweeps make of them."""

import json
import re
from pathlib import Path
from random import Random

import pytest

from coach_mqtt import Mqtt
from coach_mqtt.table import KINDS, LAYOUTS
from coach_mqtt.vocabulary import PROPERTIES
from coverage_coach import CoachError, Field, Hints, Message

MQTT = Mqtt()
V4, V5, V3 = MQTT.openings()[:3]
MANUAL = (Path(__file__).parents[2] / "docs/mqtt.md").read_text()
PUBLISH = Message("PUBLISH", {"topic": "t", "qos": 1, "payload": "m"})


def stream(*messages):
    return b"".join(map(MQTT.encode, messages))


def test_the_default_corpus_is_one_clean_connect():
    assert MQTT.default_corpus() == [b"\x10\x0e\0\x04MQTT\x04\x02\0\x3c\0\x02c1"]


def test_the_manuals_examples_have_the_bytes_that_it_gives():
    examples = re.findall(r"^\| `([A-Z]+)` \| `(\{.*\})` \| `([0-9a-f ]+)` \|$", MANUAL, re.M)
    assert len(examples) >= 8
    for kind, fields, digits in examples:
        message = Message(kind, json.loads(fields))
        MQTT.check(message)
        assert MQTT.encode(message).hex(" ") == digits


def test_the_manual_names_every_field_and_property():
    fields = {name for layout in LAYOUTS.values() for name in layout.slots}
    for name in (*KINDS, *fields, *(entry.name for entry in PROPERTIES)):
        assert f"`{name}`" in MANUAL


@pytest.mark.parametrize(
    ("kind", "fields", "complaint"),
    [
        ("publish", {}, "did you mean 'PUBLISH'"),
        ("PUBLISH", {"topik": "t"}, "did you mean 'topic'"),
        ("PUBLISH", {"qos": True}, "qos must be an integer from 0 to 3, not True"),
        ("PUBLISH", {"qos": "1"}, "qos must be an integer"),
        ("PUBLISH", {"qos": 4}, "from 0 to 3"),
        ("PUBLISH", {"retain": 1}, "retain must be true or false"),
        ("PUBLISH", {"packet_id": 2}, "only when qos is set"),
        ("PUBLISH", {"properties": []}, 'needs "level": 5'),
        ("PUBLISH", {"level": 5, "properties": [["topic_alais", 1]]}, "'topic_alias'"),
        ("PUBLISH", {"level": 5, "properties": {"topic_alias": 1}}, "must be a list"),
        ("PUBLISH", {"payload": {"hex": "f"}}, "payload.hex must be pairs"),
        ("PUBLISH", {"topic": {"repeat": "ab", "times": 40_000}}, "80000 bytes long"),
        ("PUBLISH", {"payload": {"repeat": "x", "times": 10**12}}, "payload.times"),
        ("PUBLISH", {"overrides": {"topic.lenght": 1}}, "did you mean 'topic.length'"),
        ("PUBLISH", {"overrides": {"topic.length": 65_536}}, "from 0 to 65535"),
        ("SUBSCRIBE", {"filters": [{"qos": -1}]}, "filters.0.qos"),
        ("SUBSCRIBE", {"filters": [{"topic": {"repeat": "x", "times": 60_000}}] * 999}, "come to"),
        ("PUBACK", {"packet_id": {"echo": "newst", "of": "PUBLISH"}}, "did you mean 'newest'"),
    ],
)
def test_check_names_the_cause(kind, fields, complaint):
    with pytest.raises(CoachError, match=re.escape(complaint)):
        MQTT.check(Message(kind, fields))


def test_echoes_follow_what_was_received():
    received = stream(
        *(Message("PUBLISH", {"qos": q, "packet_id": n}) for q, n in ((1, 7), (2, 8), (1, 9))),
        Message("PUBLISH", {"topic": "at most once"}),
    )

    def echoed(received, copy=0, **echo):
        message = Message("PUBACK", {"packet_id": {"of": "PUBLISH", **echo}})
        MQTT.encode(message)
        return MQTT.encode(message, received, copy)[-1]

    assert echoed(received, echo="newest") == 9
    assert echoed(received, echo="newest", qos=2) == 8
    assert [echoed(received + b"\x32", n, echo="oldest") for n in range(3)] == [7, 8, 9]
    assert echoed(b"", echo="newest") == 1


def test_an_assigned_client_id_can_be_echoed():
    connack = Message("CONNACK", {"level": 5, "properties": [["assigned_client_id", "auto-1"]]})
    publish = Message("PUBLISH", {"level": 5, "payload": {"echo": "assigned_client_id"}})
    assert MQTT.encode(publish, stream(connack)).endswith(b"auto-1")


def test_copies_hold_distinct_ids_and_never_zero():
    last = Message("PUBREL", {"packet_id": 65_534})
    assert [MQTT.encode(last, copy=n)[2:].hex() for n in range(3)] == ["fffe", "ffff", "0001"]
    for message in (PUBLISH, Message("PUBLISH", {"topic": "t", "payload": "m"})):
        assert len({MQTT.encode(message, copy=n) for n in range(21)}) == 21


def test_a_stream_is_read_in_its_openings_dialect():
    publish = MQTT.adapt(PUBLISH, V5)
    for opening in (V5, Message("CONNACK", {"level": 5})):
        assert MQTT.decode(stream(opening, publish)) == [opening, publish]
    assert MQTT.decode(stream(publish), V4) != [publish]


def test_a_broken_connect_is_still_an_opening_with_a_dialect():
    (broken,) = MQTT.decode(MQTT.encode(V5)[:-1])
    assert broken.kind == "RAW"
    assert MQTT.is_opening(broken)
    assert MQTT.adapt(PUBLISH, broken).fields["level"] == 5


def test_a_long_run_stays_short():
    data = MQTT.encode(MQTT.with_field(PUBLISH, "payload", b"head" + b"\xfe" * 70_000))
    (decoded,) = MQTT.decode(data)
    assert decoded.fields["payload"] == ["head", {"repeat": {"hex": "fe"}, "times": 70_000}]


def test_lengths_are_computed_until_set():
    assert Field("topic.length", 1, computed=True) in MQTT.fields(PUBLISH)
    forced = MQTT.with_field(PUBLISH, "topic.length", 9)
    assert MQTT.encode(forced) == b"\x32\x06\0\x09t\0\x01m"
    assert MQTT.with_field(forced, "topic.length", 1) == PUBLISH


def test_setting_a_flag_byte_brings_the_fields_that_it_announces():
    (decoded,) = MQTT.decode(MQTT.encode(MQTT.with_field(V4, "connect_flags", 0xCE)))
    assert {"will_topic", "will_qos", "username", "password"} <= decoded.fields.keys()


@pytest.mark.parametrize(
    ("path", "value"), [("qos", 4), ("qos", b"1"), ("topic", 1), ("nothing", 1), ("header", 256)]
)
def test_a_value_that_does_not_fit_is_refused(path, value):
    assert MQTT.with_field(PUBLISH, path, value) is None


def test_variants_use_hints_and_every_property():
    swept = list(MQTT.variants(MQTT.adapt(PUBLISH, V5), Hints([b"$w"], [41])))
    seen = {field[:2] for message in swept for field in MQTT.fields(message)}
    assert {("topic", b"$w"), ("topic", b"$wt"), ("topic", b"t$w"), ("topic.length", 42)} <= seen
    assert {("packet_id", 40), ("properties.message_expiry", 41)} <= seen
    assert {(f"properties.{entry.name}.id", entry.identifier) for entry in PROPERTIES} <= seen


def test_truncations_keep_the_framing_right():
    swept = {MQTT.encode(message) for message in MQTT.malformations(PUBLISH)}
    body = MQTT.encode(PUBLISH)[2:]
    assert {bytes([0x32, kept]) + body[:kept] for kept in range(len(body))} <= swept
    five = {MQTT.encode(message) for message in MQTT.malformations(MQTT.adapt(PUBLISH, V5))}
    assert b"\x32\x08\0\x01t\0\x01\x02\x23\0" in five


def test_answers_come_newest_first():
    received = stream(PUBLISH, Message("PUBREL", {"packet_id": 4}), Message("PINGRESP"))
    assert MQTT.answers(received, V4) == [Message("PUBCOMP", {"packet_id": 4}), Message("PUBACK")]


def test_a_peer_mostly_accepts_in_the_callers_dialect():
    replies = [MQTT.peer_conversation(Random(n), Hints(), stream(V5))[0] for n in range(100)]
    accepted = [reply for reply in replies if "reason" not in reply.fields]
    assert 60 < len(accepted) < 100
    assert all(reply.fields["level"] == 5 for reply in accepted)


def test_descriptions_hold_no_secret():
    secrets = {"password": "s3cret", "properties": [["authentication_data", "s3cret"]]}
    connect = Message("CONNECT", {"level": 5, **secrets})
    for message in (connect, *MQTT.decode(stream(connect)[:-1])):
        assert "s3c" not in MQTT.describe(message)
    assert MQTT.describe(PUBLISH) == 'PUBLISH topic="t" qos=1 payload="m"'


def test_malformations_reach_fields_that_the_message_lacks():
    swept = {MQTT.encode(m) for m in MQTT.malformations(Message("PUBLISH", {"topic": "t"}))}
    assert {b"\x32\x03\0\x01t", b"\x32\x04\0\x01t\0", b"\x32\x05\0\x01t\0\0"} <= swept
    announced_but_absent = MQTT.encode(V4).replace(b"\x04\x02", b"\x04\x82")
    assert announced_but_absent in map(MQTT.encode, MQTT.malformations(V4))
