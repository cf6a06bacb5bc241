"""AFL++'s seeds: valid conversations, in MQTT 3.1.1 and 5, with each packet that a client sends."""

from pathlib import Path

from coach_mqtt import Mqtt
from coverage_coach import Message

USER_PROPERTY = ["user_property", {"name": "k", "value": "v"}]
#: What MQTT 5 adds to each kind of packet.
PROPERTIES = {
    "CONNECT": [["session_expiry", 60], ["receive_maximum", 10], ["maximum_packet_size", 1000]],
    "SUBSCRIBE": [["subscription_id", 3]],
    "UNSUBSCRIBE": [USER_PROPERTY],
    "PUBLISH": [["topic_alias", 1], ["message_expiry", 60], ["response_topic", "r"], USER_PROPERTY],
}
WILL = {"will_topic": "a/w", "will_payload": "gone", "will_qos": 1, "will_retain": True}
CONVERSATIONS = {
    "acknowledged": [
        ("CONNECT", {"client_id": "c", "clean_start": False}),
        ("SUBSCRIBE", {"filters": [{"topic": "a/#", "qos": 2}]}),
        ("PUBLISH", {"topic": "a/b", "payload": "one", "qos": 1, "packet_id": 2}),
        ("PUBACK", {"packet_id": 1}),
        ("PUBLISH", {"topic": "a/b", "payload": "two", "qos": 2, "packet_id": 3}),
        ("PUBREL", {"packet_id": 3}),
        ("PUBREC", {"packet_id": 2}),
        ("PUBCOMP", {"packet_id": 2}),
        ("DISCONNECT", {}),
    ],
    "retained": [
        ("CONNECT", {"client_id": "c"}),
        ("PUBLISH", {"topic": "a/b", "payload": "kept", "retain": True}),
        ("SUBSCRIBE", {"filters": [{"topic": "a/+"}, {"topic": "$SYS/broker/uptime"}]}),
        ("UNSUBSCRIBE", {"packet_id": 2, "filters": [{"topic": "a/+"}]}),
        ("PINGREQ", {}),
        ("DISCONNECT", {}),
    ],
    "will": [
        ("CONNECT", {"client_id": "c", "username": "u", "password": "p", **WILL}),
        ("SUBSCRIBE", {"filters": [{"topic": "$share/g/a/b", "qos": 1}]}),
        ("PUBLISH", {"topic": "a/b", "payload": "shared"}),
    ],
}


def write_seeds(folder: Path) -> None:
    folder.mkdir(parents=True)
    for name, packets in CONVERSATIONS.items():
        for level in (4, 5):
            data = b"".join(_packet(kind, fields, level) for kind, fields in packets)
            (folder / f"{name}-{level}").write_bytes(data)


def _packet(kind: str, fields: dict, level: int) -> bytes:
    if level == 5:
        fields = fields | {"level": 5}
        if kind in PROPERTIES:
            fields["properties"] = PROPERTIES[kind]
    message = Message(kind, fields)
    Mqtt.check(message)
    return Mqtt.encode(message)
