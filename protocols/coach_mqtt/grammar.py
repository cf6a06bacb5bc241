"""The plugin: `coverage_coach.Grammar` for MQTT."""

from collections.abc import Sequence

from coach_mqtt import catalogue, changes, codec, conversations, generation, inspection, peer
from coach_mqtt.essence import essence
from coach_mqtt.table import OPENINGS, RAW
from coverage_coach import Message
lazy from coach_mqtt.dialects import NarrowMqtt


class Mqtt:
    """MQTT 3.1, 3.1.1 and 5, in both directions. It holds no state."""

    port = 1883

    encode = staticmethod(codec.encode)
    dialect = staticmethod(codec.dialect)
    check = staticmethod(inspection.check)
    describe = staticmethod(inspection.describe)
    essence = staticmethod(essence)
    fields = staticmethod(inspection.fields)
    with_field = staticmethod(inspection.with_field)
    openings = staticmethod(catalogue.openings)
    variants = staticmethod(changes.variants)
    malformations = staticmethod(changes.malformations)
    simplifications = staticmethod(changes.simplifications)
    mutate = staticmethod(changes.mutate)
    generate_opening = staticmethod(generation.generate_opening)
    generate = staticmethod(generation.generate)
    exchange = staticmethod(peer.exchange)
    conversation = staticmethod(conversations.conversation)
    peer_conversation = staticmethod(peer.peer_conversation)
    answers = staticmethod(peer.answers)

    def speaking(self, dialects: Sequence[str]) -> Mqtt:
        return NarrowMqtt(dialects)

    def default_corpus(self) -> Sequence[bytes]:
        return [codec.encode(catalogue.plain("CONNECT", 4))]

    def decode(self, data: bytes, opening: Message | None = None) -> list[Message]:
        return codec.decode(data, opening)

    def is_opening(self, message: Message) -> bool:
        kind = codec.kind_of(codec.encode(message)) if message.kind == RAW else message.kind
        return kind in OPENINGS

    def adapt(self, message: Message, opening: Message) -> Message:
        return changes.at_level(message, codec.level_of(opening))

    def patient(self, opening: Message, seconds: int) -> Message:
        return changes.patient(opening, seconds)

    def catalogue(self, opening: Message) -> Sequence[Message]:
        return catalogue.catalogue(codec.level_of(opening))
