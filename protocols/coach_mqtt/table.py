"""The layout of every packet. Encoding, decoding, generation and mutation all follow from it."""

from coach_mqtt import vocabulary as words
from coach_mqtt.data import Value
from coach_mqtt.lists import Properties, Repeated
from coach_mqtt.records import Flags, Presence, Record, Slot
from coach_mqtt.scalars import Number, PacketId, Quantity, Switch

#: The kind of bytes that are no whole packet.
RAW = "RAW"

#: In the order of their type numbers, from 1.
KINDS = (
    *("CONNECT", "CONNACK", "PUBLISH", "PUBACK", "PUBREC", "PUBREL", "PUBCOMP", "SUBSCRIBE"),
    *("SUBACK", "UNSUBSCRIBE", "UNSUBACK", "PINGREQ", "PINGRESP", "DISCONNECT", "AUTH"),
)

OPENINGS = ("CONNECT", "CONNACK")

#: For each acknowledgement, the echo of the packet that it answers.
ANSWERED: dict[str, Value] = {
    "PUBACK": {"echo": "newest", "of": "PUBLISH", "qos": 1},
    "PUBREC": {"echo": "newest", "of": "PUBLISH", "qos": 2},
    "PUBREL": {"echo": "newest", "of": "PUBREC"},
    "PUBCOMP": {"echo": "newest", "of": "PUBREL"},
    "SUBACK": {"echo": "newest", "of": "SUBSCRIBE"},
    "UNSUBACK": {"echo": "newest", "of": "UNSUBSCRIBE"},
}


def _switch(name: str, chance: float, goes_with: str = "") -> Slot:
    return Slot(name, Switch(), False, chance, weight=2, goes_with=goes_with)


def _reserved(name: str, bits: int, default: int = 0) -> Slot:
    return Slot(name, Number(bits, (default,)), default, weight=0)


def _reason(kind: str, level: int) -> Number:
    codes = words.reasons(kind, level) or [0]
    return Number(8, [0] * len(codes) + codes, (6, 0x80))


def _connect(properties: Slot | None) -> list[Slot | Flags | None]:
    will_properties = Properties(words.PROPERTIES, "WILL")
    return [
        Slot("protocol", words.PROTOCOL, "MQTT", weight=1),
        Flags(
            "level_byte",
            (0, Slot("level", Number(7, (4, 5, 3), (2, 6)), 4, weight=1)),
            (7, _switch("bridge", 0)),
        ),
        Flags(
            "connect_flags",
            (0, _reserved("reserved", 1)),
            (1, Slot("clean_start", Switch(False), True, 0.4, weight=4)),
            (2, Presence("has_will", "will_topic")),
            (3, Slot("will_qos", words.QOS, 0, 0.6, goes_with="will_topic")),
            (5, _switch("will_retain", 0.3, goes_with="will_topic")),
            (6, Presence("has_password", "password")),
            (7, Presence("has_username", "username")),
        ),
        Slot("keepalive", Quantity(16, (10, 0, 1, 600)), 60, 0.3),
        properties,
        Slot("client_id", words.CLIENT_ID, "", 1, weight=4),
        properties and Slot("will_properties", will_properties, [], 0.7, 5, needs="will_topic"),
        Slot("will_topic", words.TOPIC, chance=0.3),
        Slot("will_payload", words.WILL_PAYLOAD, "", 0.9, weight=2, needs="will_topic"),
        Slot("username", words.USERNAME, chance=0.3),
        Slot("password", words.PASSWORD, chance=0.9, goes_with="username"),
    ]


def _subscription(level: int) -> Record:
    options = [
        (2, _switch("no_local", 0.15)),
        (3, _switch("retain_as_published", 0.25)),
        (4, Slot("retain_handling", Number(2, (1, 2)), 0, 0.25, weight=2)),
        (6, _reserved("reserved", 2)),
    ]
    return Record(
        Slot("topic", words.FILTER, "", 1, weight=6),
        Flags(
            "options",
            (0, Slot("qos", words.QOS, 0, 0.7)),
            *(options if level == 5 else [(2, _reserved("reserved", 6))]),
        ),
    )


def _body(kind: str, level: int) -> list[Slot | Flags | None]:
    """A None stands for a part that this level lacks."""
    five = level == 5
    shape = Properties(words.PROPERTIES, kind)
    properties = Slot("properties", shape, [], 0.6, weight=8) if five else None
    identifier = Slot("packet_id", PacketId(ANSWERED.get(kind)), 1, 1, weight=2)
    codes = Slot("reasons", Repeated(_reason(kind, level)), [], 1)
    reason = _reason(kind, level)
    ending: list[Slot | Flags | None] = [
        Slot("reason", reason, 0, 0.3, optional_unless=("properties", "trailing")),
        Slot("properties", shape, [], 0.25, optional_unless=("trailing",)),
    ]
    match kind:
        case "CONNECT":
            return _connect(properties)
        case "CONNACK":
            present = _switch("session_present", 0.3)
            flags = Flags("connack_flags", (0, present), (1, _reserved("reserved", 7)))
            return [flags, Slot("reason", reason, 0, 0.3), properties]
        case "PUBLISH":
            return [
                Slot("topic", words.TOPIC, "", 1, weight=6),
                Slot("packet_id", PacketId(), 1, 1, weight=2, needs="qos"),
                properties,
                Slot("payload", words.PAYLOAD, "", 0.9, weight=4),
            ]
        case "PUBACK" | "PUBREC" | "PUBREL" | "PUBCOMP":
            return [identifier, *(ending if five else ())]
        case "SUBSCRIBE":
            filters = Repeated(_subscription(level))
            return [identifier, properties, Slot("filters", filters, [], 1, weight=16)]
        case "UNSUBSCRIBE":
            filters = Repeated(Record(Slot("topic", words.FILTER, "", 1)))
            return [identifier, properties, Slot("filters", filters, [], 1, weight=12)]
        case "SUBACK":
            return [identifier, properties, codes]
        case "UNSUBACK":
            return [identifier, properties, codes if five else None]
        case "DISCONNECT" | "AUTH" if five:
            return ending
    return []


def _layout(kind: str, level: int) -> Record:
    """The packet's first byte and its body. The remaining length goes between them."""
    base = KINDS.index(kind) + 1 << 4
    body = [part for part in _body(kind, level) if part]
    if kind == "PUBLISH":
        header = Flags(
            "header",
            (0, _switch("retain", 0.3)),
            (1, Slot("qos", words.QOS, 0, 0.7, weight=4)),
            (3, _switch("dup", 0.1, goes_with="qos")),
            base=base,
        )
        return Record(header, *body)
    fixed = 2 if kind in ("PUBREL", "SUBSCRIBE", "UNSUBSCRIBE") else 0
    header = Flags("header", (0, _reserved("header_flags", 4, fixed)), base=base)
    return Record(header, *body, Slot("trailing", words.RAW_BYTES, "", weight=0))


_RAW_LAYOUT = Record(Slot("data", words.RAW_BYTES, "", 1))

#: By kind, and by whether the level is 5. Levels 3 and 4 share their layouts.
LAYOUTS = {
    **{(kind, level == 5): _layout(kind, level) for kind in KINDS for level in (4, 5)},
    (RAW, False): _RAW_LAYOUT,
    (RAW, True): _RAW_LAYOUT,
}
