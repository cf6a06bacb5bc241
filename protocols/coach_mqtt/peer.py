"""Answering a server, and playing the remote broker that it dials as a bridge."""

from random import Random

from coach_mqtt.codec import decode, level_of, packet, values
from coach_mqtt.data import Value
from coach_mqtt.exchanges import Speaker, flow
from coach_mqtt.generation import generate, held
from coach_mqtt.table import ANSWERED
from coach_mqtt.vocabulary import TOPIC, reasons
from coverage_coach import Hints, Message

#: A refusal ends the conversation, so most peers accept.
REFUSAL_CHANCE = 0.2

#: Older packets in a long stream have been answered already, or never will be.
MAX_ANSWERS = 32

_NEXT_IN_FLOW = {"PUBREC": "PUBREL", "PUBREL": "PUBCOMP", "PINGREQ": "PINGRESP"}


def answers(received: bytes, opening: Message) -> list[Message]:
    messages = decode(received, opening)
    dialled = messages and messages[0].kind == "CONNECT"
    level = level_of(messages[0] if dialled else opening)
    found: list[Message] = []
    for message in reversed(messages):
        if (answer := _answer(message, level)) and answer not in found:
            found.append(answer)
            if len(found) == MAX_ANSWERS:
                break
    return found


def _answer(message: Message, level: int) -> Message | None:
    fields = values(message)
    identifier = fields.get("packet_id", 1)
    filters = fields.get("filters", ())
    match message.kind:
        case "CONNECT":
            return packet("CONNACK", level)
        case "PUBLISH" if fields.get("qos") in (1, 2):
            return packet("PUBACK" if fields["qos"] == 1 else "PUBREC", level, packet_id=identifier)
        case "SUBSCRIBE":
            granted = [entry.get("qos", 0) for entry in filters]
            return packet("SUBACK", level, packet_id=identifier, reasons=granted)
        case "UNSUBSCRIBE":
            return packet("UNSUBACK", level, packet_id=identifier, reasons=[0] * len(filters))
        case "AUTH" if fields.get("reason") == 0x18:
            method = [["authentication_method", held(message, "authentication_method") or ""]]
            return packet("AUTH", level, reason=0x18, properties=method)
        case kind if kind in _NEXT_IN_FLOW and fields.get("reason", 0) < 0x80:
            return packet(_NEXT_IN_FLOW[kind], level, packet_id=identifier)
    return None


def peer_conversation(rng: Random, hints: Hints, received: bytes) -> list[Message]:
    heard = decode(received)
    level = level_of(heard[0]) if heard else 4
    me = Speaker(rng, hints, packet("CONNACK", level), TOPIC.random(rng, hints))
    if me.chance(REFUSAL_CHANCE):
        # A server that lacks the level that was asked for refuses in an older dialect.
        level = 4 if me.chance(0.15) else level
        return [packet("CONNACK", level, reason=rng.choice(reasons("CONNACK", level)[1:]))]
    messages = [me.say("CONNACK", reason=0)]
    for kind in ("SUBACK", "UNSUBACK"):
        for which in ("oldest", "newest")[: rng.randint(0, 2)]:
            messages.append(me.say(kind, packet_id={**ANSWERED[kind], "echo": which}))
    for _ in range(rng.randint(1, 3)):
        messages += _peer_flow(me)
    return [*messages, me.say("DISCONNECT")] if me.chance(0.15) else messages


def _peer_flow(me: Speaker) -> list[Message]:
    roll = me.rng.random()
    if roll < 0.5:
        extra: list[Value] = [["subscription_id", 1]] if me.chance(0.1) else []
        return me.publish(topic=TOPIC.random(me.rng, me.hints), properties=extra)
    if roll < 0.75:
        return me.acknowledge(me.rng.choice((1, 2)), me.rng.choice(("newest", "oldest")))
    if roll < 0.85:
        return [me.say(me.rng.choice(("PINGRESP", "PINGRESP", "PINGREQ")))]
    return [generate(me.rng, me.hints, me.opening)]


def exchange(rng: Random, hints: Hints, opening: Message) -> list[Message]:
    me = Speaker(rng, hints, opening, TOPIC.random(rng, hints))
    if opening.kind == "CONNACK" and me.chance(0.8):
        return _peer_flow(me) + me.publish()
    return flow(me)
