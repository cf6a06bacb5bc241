"""The protocol's kinds of value, its properties and its reason codes."""

import re

from coach_mqtt import names
from coach_mqtt.data import filler, repeat
from coach_mqtt.lists import Property
from coach_mqtt.records import Record, Slot
from coach_mqtt.scalars import Number, Quantity, Text

_FORBIDDEN = r"\x00-\x1f\x7f-\x9f\ufdd0-\ufdef\ufffe-\U0010ffff"
_LEVEL = rf"(?:\+|[^{_FORBIDDEN}+#/]*)"
_TEXT = re.compile(rf"[^{_FORBIDDEN}]+")
_TOPIC = re.compile(rf"[^{_FORBIDDEN}+#]+")
_FILTER = re.compile(rf"(?!$|\$share)(?:{_LEVEL}/)*(?:#|{_LEVEL})")

#: Characters of two, three and four bytes.
_WIDE = "é€😀"

_ODD_TOPICS = (
    *("+", "#", "a/+", "a/#", "a+", "+a", "a/b#", "#/a", "a/+b/c", "//", " ", _WIDE),
    *("$", "$SYS", "$SYS/", "$share", "$share/", "$share/g", "$share/g/", "$share//a"),
    *("$share/+/a", "$share/g/$SYS/#", "$share/g//", "$shared/a"),
    *([repeat("a/", levels - 1), "a"] for levels in (30, 200, 600)),
    [repeat("+/", 200), "#"],
    repeat("/", 300),
)


def _favouring_first(pool: tuple[str, ...]) -> tuple[str, ...]:
    """About half of all draws take the first entry, a quarter the next three."""
    return pool[:1] * len(pool) + pool[1:4] * (len(pool) // 6) + pool[1:]


TOPIC = Text(
    _favouring_first(names.TOPICS), (*_ODD_TOPICS, "$share/g/a/b", {"echo": "topic"}), _TOPIC
)
FILTER = Text(_favouring_first(names.FILTERS), _ODD_TOPICS, _FILTER)
RESPONSE_TOPIC = Text(names.TOPICS[:2], ("a/+", "#", {"echo": "response_information"}), _TOPIC)
# Level 3 allows a client id of at most 23 characters. Wildcards matter where ids join topics.
CLIENT_ID = Text(names.CLIENT_IDS, (filler(23), filler(24), "+", "#", "a/b", _WIDE), _TEXT)
USERNAME = Text([user for user, _ in names.CREDENTIALS], ("nobody", "+", "#", "a/b"), _TEXT)
PASSWORD = Text([password for _, password in names.CREDENTIALS], ("wrong", {"hex": "00ff"}))
PROTOCOL = Text(("MQTT", "MQIsdp"), ("MQTX", "mqtt", "MQT", "MQIsdP", "MQTTMQTT"))
STRING = Text(("s", "text"), (_WIDE, filler(200)), _TEXT)
BINARY = Text(("d", {"hex": "00ff"}), (filler(200),))
_PAYLOADS = ("m", "m", "hello", "0", "1", filler(150))
_ODD_PAYLOADS = ({"hex": "00ff"}, _WIDE, '{"a":1}', {"echo": "assigned_client_id"})
WILL_PAYLOAD = Text(_PAYLOADS, _ODD_PAYLOADS)
PAYLOAD = Text(
    _PAYLOADS, (*_ODD_PAYLOADS, *map(filler, (127, 128, 16_384, 70_000))), prefixed=False
)
RAW_BYTES = Text(("\0",), prefixed=False)

QOS = Number(2, (1, 2))
FOREVER = 0xFFFFFFFF
_SECONDS = Quantity(32, (10, 1, 60, 3600), (0x7FFFFFFF, 0x80000000))
_SESSION_SECONDS = Quantity(32, (60, 10, 3600, 0, FOREVER), (0x7FFFFFFF, FOREVER - 1))
_YES_OR_NO = Number(8, (1, 0), (2,))
_PAIR = Record(Slot("name", STRING, "", chance=1), Slot("value", STRING, "", chance=1))

_MESSAGES = "PUBLISH WILL"
_AUTHENTICATING = "CONNECT CONNACK AUTH"
_REPLIES = "CONNACK PUBACK PUBREC PUBREL PUBCOMP SUBACK UNSUBACK DISCONNECT AUTH"

PROPERTIES = (
    Property(1, "payload_format", _YES_OR_NO, _MESSAGES),
    Property(2, "message_expiry", _SECONDS, _MESSAGES),
    Property(3, "content_type", STRING, _MESSAGES),
    Property(8, "response_topic", RESPONSE_TOPIC, _MESSAGES),
    Property(9, "correlation_data", BINARY, _MESSAGES),
    Property(
        11,
        "subscription_id",
        Quantity(28, (1, 2, 128, 16_384, 2_097_152), (127, 16_383, 2_097_151)),
        "PUBLISH SUBSCRIBE",
        chance=0.5,
        server_only="PUBLISH",
    ),
    Property(17, "session_expiry", _SESSION_SECONDS, "CONNECT CONNACK DISCONNECT", chance=0.4),
    Property(18, "assigned_client_id", STRING, "CONNACK", chance=0.1),
    Property(19, "server_keepalive", Quantity(16, (10, 5, 60, 0)), "CONNACK"),
    # A server refuses a method that it does not know, so these are added on purpose or not at all.
    Property(21, "authentication_method", Text(names.AUTH_METHODS, (), _TEXT), _AUTHENTICATING, 0),
    Property(22, "authentication_data", BINARY, _AUTHENTICATING, chance=0),
    Property(23, "request_problem_information", _YES_OR_NO, "CONNECT", chance=0.1),
    Property(24, "will_delay", _SECONDS, "WILL", chance=0.4),
    Property(25, "request_response_information", _YES_OR_NO, "CONNECT", chance=0.1),
    Property(26, "response_information", STRING, "CONNACK", chance=0.1),
    Property(28, "server_reference", STRING, "CONNACK DISCONNECT", 0.1, server_only="DISCONNECT"),
    Property(31, "reason_string", STRING, _REPLIES),
    Property(33, "receive_maximum", Quantity(16, (1, 2, 5, 100)), "CONNECT CONNACK"),
    Property(34, "topic_alias_maximum", Quantity(16, (2, 1, 10, 0)), "CONNECT CONNACK"),
    Property(35, "topic_alias", Number(16, (1, 2, 3), (10, 11)), "PUBLISH", chance=0.15),
    Property(36, "maximum_qos", _YES_OR_NO, "CONNACK"),
    Property(37, "retain_available", _YES_OR_NO, "CONNACK"),
    Property(38, "user_property", _PAIR, f"CONNECT SUBSCRIBE UNSUBSCRIBE {_MESSAGES} {_REPLIES}"),
    Property(39, "maximum_packet_size", Number(32, (100, 5000), (2, 5, 12, 40)), "CONNECT CONNACK"),
    Property(40, "wildcard_subscription_available", _YES_OR_NO, "CONNACK", chance=0.1),
    Property(41, "subscription_ids_available", _YES_OR_NO, "CONNACK", chance=0.1),
    Property(42, "shared_subscription_available", _YES_OR_NO, "CONNACK", chance=0.1),
)

_ACKS = "PUBACK PUBREC"
_SUBACKS = "SUBACK UNSUBACK"
_ENDINGS = "CONNACK DISCONNECT"

#: Level 5: each code's name, and the packets that may hold it.
REASONS = {
    0x00: ("success", _REPLIES),
    0x01: ("granted QoS 1", "SUBACK"),
    0x02: ("granted QoS 2", "SUBACK"),
    0x04: ("disconnect with will", "DISCONNECT"),
    0x10: ("no matching subscribers", _ACKS),
    0x11: ("no subscription existed", "UNSUBACK"),
    0x18: ("continue authentication", "AUTH"),
    0x19: ("re-authenticate", "AUTH"),
    0x80: ("unspecified error", f"{_ENDINGS} {_ACKS} {_SUBACKS}"),
    0x81: ("malformed packet", _ENDINGS),
    0x82: ("protocol error", _ENDINGS),
    0x83: ("implementation specific error", f"{_ENDINGS} {_ACKS} {_SUBACKS}"),
    0x84: ("unsupported protocol version", "CONNACK"),
    0x85: ("client id not valid", "CONNACK"),
    0x86: ("bad user name or password", "CONNACK"),
    0x87: ("not authorized", f"{_ENDINGS} {_ACKS} {_SUBACKS}"),
    0x88: ("server unavailable", "CONNACK"),
    0x89: ("server busy", _ENDINGS),
    0x8A: ("banned", "CONNACK"),
    0x8B: ("server shutting down", "DISCONNECT"),
    0x8C: ("bad authentication method", _ENDINGS),
    0x8D: ("keep-alive timeout", "DISCONNECT"),
    0x8E: ("session taken over", "DISCONNECT"),
    0x8F: ("topic filter invalid", f"DISCONNECT {_SUBACKS}"),
    0x90: ("topic name invalid", f"{_ENDINGS} {_ACKS}"),
    0x91: ("packet id in use", f"{_ACKS} {_SUBACKS}"),
    0x92: ("packet id not found", "PUBREL PUBCOMP"),
    0x93: ("receive maximum exceeded", "DISCONNECT"),
    0x94: ("topic alias invalid", "DISCONNECT"),
    0x95: ("packet too large", _ENDINGS),
    0x96: ("message rate too high", "DISCONNECT"),
    0x97: ("quota exceeded", f"{_ENDINGS} {_ACKS} SUBACK"),
    0x98: ("administrative action", "DISCONNECT"),
    0x99: ("payload format invalid", f"{_ENDINGS} {_ACKS}"),
    0x9A: ("retain not supported", _ENDINGS),
    0x9B: ("QoS not supported", _ENDINGS),
    0x9C: ("use another server", _ENDINGS),
    0x9D: ("server moved", _ENDINGS),
    0x9E: ("shared subscriptions not supported", "DISCONNECT SUBACK"),
    0x9F: ("connection rate exceeded", _ENDINGS),
    0xA0: ("maximum connect time", "DISCONNECT"),
    0xA1: ("subscription ids not supported", "DISCONNECT SUBACK"),
    0xA2: ("wildcard subscriptions not supported", "DISCONNECT SUBACK"),
}

#: The refusals in a CONNACK before level 5, each with the level 5 code that means the same.
OLD_REFUSALS = {1: 0x84, 2: 0x85, 3: 0x88, 4: 0x86, 5: 0x87}


def reasons(kind: str, level: int) -> list[int]:
    if level == 5:
        return [code for code, (_, places) in REASONS.items() if kind in places.split()]
    return {"CONNACK": [0, *OLD_REFUSALS], "SUBACK": [0, 1, 2, 0x80]}.get(kind, [])
