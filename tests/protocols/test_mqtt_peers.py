"""The grammar against two independent implementations: paho-mqtt for 5, scapy for 3.1.1."""

import socket

import pytest
from paho.mqtt import client as paho
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode
from paho.mqtt.subscribeoptions import SubscribeOptions
from scapy.contrib import mqtt as scapy

from coach_mqtt import Mqtt
from coach_mqtt.table import KINDS
from coach_mqtt.vocabulary import PROPERTIES, reasons
from coverage_coach import Message

MQTT = Mqtt()
V4, V5, V3 = MQTT.openings()[:3]
PAHO_PLACES = {**{kind: n for n, kind in enumerate(KINDS, 1)}, "WILL": PacketTypes.WILLMESSAGE}


def v5(kind, **fields):
    return Message(kind, {"level": 5, **fields})


def test_the_properties_and_their_places_are_pahos():
    theirs = Properties(PacketTypes.CONNECT).properties
    assert {p.identifier: {PAHO_PLACES[k] for k in p.places.split()} for p in PROPERTIES} == {
        identifier: set(places) for identifier, (_, places) in theirs.items()
    }


@pytest.mark.parametrize("entry", PROPERTIES, ids=lambda entry: entry.name)
def test_paho_reads_each_property_and_writes_the_same_bytes(entry):
    encoded = MQTT.encode(v5("DISCONNECT", properties=[[entry.name, entry.shape.plain]]))[3:]
    theirs, used = Properties(PAHO_PLACES[entry.places.split()[0]]).unpack(encoded)
    assert used == len(encoded)
    assert theirs.pack() == encoded
    value = getattr(theirs, theirs.getNameFromIdent(entry.identifier).replace(" ", ""))
    ours = entry.shape.plain
    assert value in (ours, [ours], str(ours).encode()) or value == [(ours["name"], ours["value"])]


def test_the_reason_codes_are_pahos():
    theirs = {
        (KINDS[kind - 1], code)
        for code, meanings in ReasonCode(PacketTypes.CONNACK).names.items()
        for kinds in meanings.values()
        for kind in kinds
    }
    # The standard lets a CONNACK refuse a will's payload format (3.2.2.2); paho leaves that out.
    theirs.add(("CONNACK", 0x99))
    assert {(kind, code) for kind in KINDS for code in reasons(kind, 5)} == theirs


@pytest.fixture
def paho_client():
    """A level 5 client on one end of a socket pair, and the other end."""
    ours, theirs = socket.socketpair()
    client = paho.Client(paho.CallbackAPIVersion.VERSION2, "c1", protocol=paho.MQTTv5)
    client._create_socket = lambda: theirs
    with ours, theirs:
        ours.settimeout(5)
        yield client, ours


def test_a_session_with_paho(paho_client):
    client, wire = paho_client

    def hear(*expected):
        data = wire.recv(4096)
        assert MQTT.decode(data, V5) == list(expected)
        assert b"".join(map(MQTT.encode, expected)) == data
        return data

    def say(message, received=b""):
        wire.sendall(MQTT.encode(message, received))
        assert client.loop_read() == paho.MQTT_ERR_SUCCESS

    will = Properties(PacketTypes.WILLMESSAGE)
    will.WillDelayInterval = 9
    client.will_set("w", b"\xff", qos=1, retain=True, properties=will)
    client.username_pw_set("u", "p")
    client.connect("127.0.0.1", keepalive=30, clean_start=False)
    connect = v5(
        "CONNECT",
        clean_start=False,
        keepalive=30,
        client_id="c1",
        will_topic="w",
        will_payload={"hex": "ff"},
        will_qos=1,
        will_retain=True,
        will_properties=[["will_delay", 9]],
        username="u",
        password="p",
    )
    say(*MQTT.answers(hear(connect), V5))
    assert client.is_connected()

    client.subscribe("t/#", options=SubscribeOptions(qos=2, noLocal=True, retainHandling=1))
    entry = {"topic": "t/#", "qos": 2, "no_local": True, "retain_handling": 1}
    granted = []
    client.on_subscribe = lambda _client, _data, mid, codes, _props: granted.append((mid, codes))
    say(*MQTT.answers(hear(v5("SUBSCRIBE", filters=[entry])), V5))
    assert granted == [(1, [2])]

    sent = client.publish("t/1", "hi", qos=2, retain=True)
    data = hear(v5("PUBLISH", topic="t/1", payload="hi", qos=2, retain=True, packet_id=2))
    say(v5("PUBREC", packet_id={"echo": "newest", "of": "PUBLISH"}), data)
    say(*MQTT.answers(hear(v5("PUBREL", packet_id=2)), V5))
    assert sent.is_published()

    delivered = []
    client.on_message = lambda _client, _data, message: delivered.append(message)
    expiry = [["message_expiry", 70_000]]
    say(v5("PUBLISH", topic="é", payload="x", qos=1, packet_id=300, properties=expiry))
    hear(v5("PUBACK", packet_id=300))
    assert [(m.topic, m.payload, m.properties.MessageExpiryInterval) for m in delivered] == [
        ("é", b"x", 70_000)
    ]

    client.unsubscribe("t/#")
    hear(v5("UNSUBSCRIBE", packet_id=3, filters=[{"topic": "t/#"}]))
    client.disconnect(ReasonCode(PacketTypes.DISCONNECT, identifier=4))
    hear(v5("DISCONNECT", reason=4))


SCAPY_PACKETS = [
    (
        scapy.MQTT()
        / scapy.MQTTConnect(
            protoname="MQIsdp",
            protolevel=3,
            klive=5,
            clientId="c",
            willflag=1,
            willQOSflag=2,
            willtopic="w",
            willmsg="m",
            usernameflag=1,
            username="u",
            passwordflag=1,
            password="p",
        ),
        {"protocol": "MQIsdp", "level": 3, "keepalive": 5, "client_id": "c", "clean_start": False}
        | {"will_qos": 2, "will_topic": "w", "will_payload": "m", "username": "u", "password": "p"},
    ),
    (scapy.MQTT() / scapy.MQTTConnack(retcode=5), {"reason": 5}),
    (
        scapy.MQTT(QOS=1, DUP=1) / scapy.MQTTPublish(topic="t", msgid=9, value="x" * 200),
        {"qos": 1, "dup": True, "topic": "t", "packet_id": 9}
        | {"payload": {"repeat": "x", "times": 200}},
    ),
    (scapy.MQTT() / scapy.MQTTPuback(msgid=258), {"packet_id": 258}),
    (scapy.MQTT() / scapy.MQTTPubrec(msgid=2), {"packet_id": 2}),
    (scapy.MQTT(QOS=1) / scapy.MQTTPubrel(msgid=2), {"packet_id": 2}),
    (scapy.MQTT() / scapy.MQTTPubcomp(msgid=2), {"packet_id": 2}),
    (
        scapy.MQTT(QOS=1)
        / scapy.MQTTSubscribe(msgid=2, topics=[scapy.MQTTTopicQOS(topic="t/+", QOS=2)]),
        {"packet_id": 2, "filters": [{"topic": "t/+", "qos": 2}]},
    ),
    (scapy.MQTT() / scapy.MQTTSuback(msgid=1, retcodes=[1, 128]), {"reasons": [1, 128]}),
    (
        scapy.MQTT(QOS=1) / scapy.MQTTUnsubscribe(msgid=1, topics=[scapy.MQTTTopic(topic="#")]),
        {"filters": [{"topic": "#"}]},
    ),
    (scapy.MQTT() / scapy.MQTTUnsuback(msgid=2), {"packet_id": 2}),
    *((scapy.MQTT(type=number, len=0), {}) for number in (12, 13, 14)),
]


@pytest.mark.parametrize(("theirs", "fields"), SCAPY_PACKETS, ids=KINDS[:14])
def test_scapy_writes_the_same_bytes(theirs, fields):
    ours = Message(KINDS[theirs.type - 1], fields)
    assert MQTT.decode(bytes(theirs)) == [ours]
    assert MQTT.encode(ours) == bytes(theirs)
