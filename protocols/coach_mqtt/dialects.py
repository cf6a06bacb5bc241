"""The grammar for a broker that knows only some versions of the protocol."""

from collections.abc import Sequence
from random import Random

from attrs import evolve

from coach_mqtt import catalogue, changes, codec, conversations, generation
from coach_mqtt.grammar import Mqtt
from coverage_coach import CoachError, Hints, Message, Send, Step

LEVEL_OF = {"3.1": 3, "3.1.1": 4, "5": 5}


class NarrowMqtt(Mqtt):
    """Sweeps and mutations of an opening still try the other versions, to see them refused."""

    def __init__(self, dialects: Sequence[str]) -> None:
        if unknown := [name for name in dialects if name not in LEVEL_OF]:
            raise CoachError(f"MQTT has no version {unknown[0]!r}; it has {', '.join(LEVEL_OF)}")
        spoken = {LEVEL_OF[name] for name in dialects}
        self._levels = [level for level in generation.LEVELS if level in spoken]

    def openings(self) -> Sequence[Message]:  # type: ignore[override]
        refused = (
            catalogue.plain("CONNECT", n) for n in LEVEL_OF.values() if n not in self._levels
        )
        return [*(m for m in catalogue.openings() if codec.level_of(m) in self._levels), *refused]

    def generate_opening(self, rng: Random, hints: Hints) -> Message:  # type: ignore[override]
        return generation.generate_opening(rng, hints, rng.choice(self._levels))

    def conversation(self, rng: Random, hints: Hints) -> list[Step]:
        steps: list[Step] = []
        levels: dict[str, int] = {}
        for step in conversations.conversation(rng, hints):
            if isinstance(step, Send):
                if step.message.kind == "CONNECT" or step.connection not in levels:
                    level = codec.level_of(step.message)
                    spoken = level in self._levels
                    levels[step.connection] = level if spoken else rng.choice(self._levels)
                if step.message.kind == "AUTH" and levels[step.connection] != 5:
                    continue
                step = evolve(step, message=changes.at_level(step.message, levels[step.connection]))
            steps.append(step)
        return steps
