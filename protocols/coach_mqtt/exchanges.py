"""The protocol's conversations on one connection."""

from collections.abc import Callable
from random import Random

from coach_mqtt import names
from coach_mqtt.codec import level_of, packet, values
from coach_mqtt.data import Value, filler
from coach_mqtt.generation import auth, generate, held, random_packet
from coach_mqtt.table import ANSWERED
from coverage_coach import Hints, Message

#: How often a flow stops early or takes a wrong turn. Finished flows reach further.
ASTRAY_CHANCE = 0.15

#: The least size whose length takes four bytes. It is slow to send, hence rare.
_FOUR_BYTE_LENGTH = 1 << 21


class Speaker:
    """Makes one side's messages about one topic. Whatever is not asked for is random."""

    def __init__(self, rng: Random, hints: Hints, opening: Message, topic: Value) -> None:
        self.rng = rng
        self.hints = hints
        self.opening = opening
        self.level = level_of(opening)
        self.topic = topic

    def chance(self, probability: float) -> bool:
        return self.rng.random() < probability

    def say(self, kind: str, **fields: Value) -> Message:
        """`properties` join the random ones, and replace those of the same name."""
        drawn = values(random_packet(kind, self.level, self.rng, self.hints))
        merged = {**drawn, **fields}
        merged.pop("level", None)
        if fields.get("properties"):
            merged["properties"] = with_properties(drawn, fields["properties"])
        if not merged.get("qos"):
            merged.pop("dup", None)
        return packet(kind, self.level, **merged)

    def matching_filter(self, shared: bool = False) -> Value:
        if type(self.topic) is not str:
            return self.topic
        levels = self.topic.split("/")
        # A wildcard at the front does not match a topic that starts with a dollar.
        first = int(self.topic.startswith("$"))
        if self.chance(0.3) and first < len(levels):
            levels[self.rng.randrange(first, len(levels))] = "+"
        if self.chance(0.3):
            levels[self.rng.randint(first, len(levels)) :] = ["#"]
        return ("$share/g/" if shared else "") + "/".join(levels)

    def subscribe(self, topic: Value = None, **options: Value) -> Message:
        entry = {
            "topic": topic or self.matching_filter(self.chance(0.1)),
            "qos": self.rng.choice((0, 1, 2, 2)),
            "retain_as_published": self.chance(0.25),
            "retain_handling": self.rng.choice((0, 0, 0, 1, 2)),
            **options,
        }
        return self.say("SUBSCRIBE", filters=[entry])

    def unsubscribe(self, subscription: Message) -> Message:
        return self.say("UNSUBSCRIBE", filters=values(subscription)["filters"])

    def publish(self, **fields: Value) -> list[Message]:
        """A PUBLISH, and the PUBREL without which QoS 2 is never delivered."""
        message = self.say("PUBLISH", **{"topic": self.topic, **fields})
        sent = values(message)
        if sent.get("qos") != 2 or self.chance(ASTRAY_CHANCE / 2):
            return [message]
        return [message, self.say("PUBREL", packet_id=sent.get("packet_id", 1))]

    def acknowledge(self, qos: int, which: str = "newest") -> list[Message]:
        """The receiver's side of a delivery: mostly right, sometimes unfinished or wrong."""
        kinds = [[], ["PUBACK"], ["PUBREC", "PUBCOMP"]][qos]
        if self.chance(ASTRAY_CHANCE):
            wrong = self.rng.choice(("PUBACK", "PUBREC", "PUBCOMP", "PUBREL"))
            kinds = self.rng.choice((kinds[:-1], [wrong], [*kinds[:1], wrong], kinds * 2))
            return [self.say(kind, packet_id={"echo": which, "of": "PUBLISH"}) for kind in kinds]
        fine = {} if self.chance(ASTRAY_CHANCE) else {"reason": None}
        return [self.say(k, packet_id={**ANSWERED[k], "echo": which}, **fine) for k in kinds]

    def qos(self) -> int:
        return self.rng.choice((0, 1, 1, 2, 2))


def with_properties(fields: Value, wanted: list[Value], slot: str = "properties") -> list[Value]:
    """A wanted value of None removes the property."""
    named = {name for name, _ in wanted}
    kept = [item for item in fields.get(slot, ()) if item[0] not in named]
    return kept + [item for item in wanted if item[1] is not None]


def _own_delivery(me: Speaker) -> list[Message]:
    qos = me.qos()
    subscription = me.subscribe(qos=me.rng.choice((qos, 2, me.qos())))
    granted = values(subscription)["filters"][0].get("qos", 0)
    return [subscription, *me.publish(qos=qos), *me.acknowledge(min(qos, granted))]


def _no_local(me: Speaker) -> list[Message]:
    return [me.subscribe(me.matching_filter(), no_local=True), *me.publish()]


def _retained(me: Speaker) -> list[Message]:
    qos = me.qos()
    messages = me.publish(retain=True, qos=qos, payload="m")
    if me.chance(0.4):
        messages += me.publish(retain=True, topic=me.rng.choice(names.TOPICS))
    if me.chance(0.5):
        messages += me.publish(retain=True, payload=me.rng.choice(("", "new")))
    subscription = me.subscribe(qos=2)
    return [*messages, subscription, *me.acknowledge(qos), *[subscription] * me.chance(0.3)]


def _resubscription(me: Speaker) -> list[Message]:
    first = me.subscribe(me.matching_filter(me.chance(0.4)))
    same = values(first)["filters"][0]["topic"]
    second = me.subscribe(same if me.chance(0.5) else None)
    leaving = [me.unsubscribe(one) for one in me.rng.sample((first, second), me.rng.randint(1, 2))]
    returning = [me.rng.choice((first, second))] * me.chance(0.5)
    return [first, second, *me.publish(), *leaving, *returning, *me.publish(qos=0)]


def _many_subscriptions(me: Speaker) -> list[Message]:
    filters = [{"topic": t, "qos": me.qos()} for t in me.rng.sample(names.FILTERS, 5)]
    leaving = me.say("UNSUBSCRIBE", filters=me.rng.sample(filters, me.rng.randint(1, 5)))
    return [me.say("SUBSCRIBE", filters=filters), *me.publish(), leaving]


def _reused_id(me: Speaker) -> list[Message]:
    first = me.say("PUBLISH", topic=me.topic, qos=2, packet_id=1)
    again = packet("PUBLISH", me.level, **{**_without_level(first), "dup": True})
    other = me.say("PUBLISH", topic=me.topic, qos=me.rng.choice((1, 2)), packet_id=1)
    repeats = me.rng.choices((again, again, other), k=me.rng.randint(1, 3))
    return [first, *repeats, *[me.say("PUBREL", packet_id=1)] * me.rng.randint(0, 2)]


def _without_level(message: Message) -> dict[str, Value]:
    return {name: value for name, value in values(message).items() if name != "level"}


def _pipeline(me: Speaker) -> list[Message]:
    """Several messages in flight at once, finished in any order."""
    qos = me.rng.choice((1, 2))
    identifiers = list(range(1, me.rng.randint(3, 4)))
    messages = [me.subscribe(qos=2)]
    messages += (me.say("PUBLISH", topic=me.topic, qos=qos, packet_id=n) for n in identifiers)
    me.rng.shuffle(identifiers)
    messages += (me.say("PUBREL", packet_id=n) for n in identifiers if qos == 2)
    return messages + me.acknowledge(qos, "oldest") + me.acknowledge(qos)


def _large(me: Speaker) -> list[Message]:
    size = _FOUR_BYTE_LENGTH if me.chance(0.02) else me.rng.choice((120, 300, 6000, 17_000))
    return [me.subscribe(), *me.publish(payload=filler(size))]


def _goodbye(me: Speaker) -> list[Message]:
    return [me.say("PINGREQ"), me.say("DISCONNECT")]


def _anything(me: Speaker) -> list[Message]:
    return [generate(me.rng, me.hints, me.opening) for _ in range(me.rng.randint(2, 5))]


def _aliases(me: Speaker) -> list[Message]:
    alias = [["topic_alias", me.rng.randint(1, 2)]]
    messages = [me.subscribe(), *me.publish(properties=alias)]
    if me.chance(0.5):
        other = [["topic_alias", me.rng.randint(1, 3)]]
        messages += me.publish(topic=me.rng.choice(names.TOPICS), properties=other)
    return messages + me.publish(topic="", properties=alias)


def authenticate(me: Speaker) -> list[Message]:
    """Finish the exchange that the opening began, then perhaps start another."""
    codes = me.rng.choice(((0x18,), (0x19,), (0x18, 0x18), (0x18, 0x19), (0x18, 0x19, 0x18)))
    return [auth(me.rng, me.opening, code) for code in codes]


_Flow = Callable[[Speaker], list[Message]]
_FLOWS: tuple[_Flow, ...] = (
    *(_own_delivery, _own_delivery, _own_delivery, _retained, _retained, _resubscription),
    *(_resubscription, _many_subscriptions, _reused_id, _pipeline, _large, _goodbye, _anything),
)
_FLOWS_5 = (*_FLOWS, _aliases, _aliases, _no_local)


def flow(me: Speaker) -> list[Message]:
    if me.level == 5 and me.chance(0.7 if held(me.opening, "authentication_method") else 0.01):
        return authenticate(me)
    return me.rng.choice(_FLOWS_5 if me.level == 5 else _FLOWS)(me)
