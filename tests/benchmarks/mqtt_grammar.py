"""Microseconds of processor time for the grammar's calls that a search makes most."""

import time
from random import Random

from coach_mqtt import Mqtt
from coverage_coach import Hints, Message

CALLS = 5000
ROUNDS = 5


def main() -> None:
    mqtt, rng, hints = Mqtt(), Random(0), Hints([b"word", b"$magic"], [7, 100])
    openings = [mqtt.generate_opening(rng, hints) for _ in range(CALLS)]
    messages = [mqtt.generate(rng, hints, opening) for opening in openings]
    cases = {
        "generate": (openings, lambda opening: mqtt.generate(rng, hints, opening)),
        "generate_opening": (openings, lambda _: mqtt.generate_opening(rng, hints)),
        "mutate": (messages, lambda message: mqtt.mutate(message, rng, hints)),
        "mutate, an opening": (openings, lambda message: mqtt.mutate(message, rng, hints)),
        "encode, fresh": (messages, mqtt.encode),
        "encode, a fresh opening": (openings, mqtt.encode),
        "fields": (messages, mqtt.fields),
        "exchange": (openings, lambda opening: mqtt.exchange(rng, hints, opening)),
        "conversation": (openings, lambda _: mqtt.conversation(rng, hints)),
    }
    for name, (inputs, call) in cases.items():
        seconds = []
        for _ in range(ROUNDS):
            fresh = [Message(message.kind, message.fields) for message in inputs]
            start = time.process_time()
            for message in fresh:
                call(message)
            seconds.append(time.process_time() - start)
        print(f"{name:26}{min(seconds) / CALLS * 1e6:7.1f}")


if __name__ == "__main__":
    main()
