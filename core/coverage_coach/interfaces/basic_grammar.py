"""A whole grammar from a few example messages, a reader and a writer."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from random import Random

from coverage_coach.errors import CoachError
from coverage_coach.interfaces.grammar import Field, Grammar, Hints
from coverage_coach.model.scenario import Close, Message, Open, Send, Step, Wait

#: The kind of bytes that are no message. They are in the field `hex`.
RAW = "raw"

_NUMBERS = (0, 1, 2, 127, 128, 255, 256, 65535, 2**31 - 1)
_WORDS = (b"", b"a", b"\xff", b"a" * 300)
_MOST_TRUNCATIONS = 64


def _raw(data: bytes) -> Message:
    return Message(RAW, {"hex": data.hex()})


class BasicGrammar(Grammar):
    """For a protocol of one dialect whose messages have flat fields of numbers and text.

    Text stands for bytes, as Latin-1. Override any method of `Grammar` to tell the search more.
    """

    #: One valid message of each kind, simplest first. The first is a connection's opening.
    examples: Sequence[Message]

    @abstractmethod
    def read(self, data: bytes) -> Message | None:
        """The message at the start of `data`, or None if there is no whole and valid one."""

    @abstractmethod
    def write(self, message: Message) -> bytes:
        """Raises ValueError or OverflowError if a value does not fit its field."""

    def speaking(self, dialects: Sequence[str]) -> Grammar:
        return self

    def default_corpus(self) -> Sequence[bytes]:
        return [self.write(self.examples[0])]

    def decode(self, data: bytes, opening: Message | None = None) -> list[Message]:
        messages = []
        while data and (message := self.read(data)):
            if not (wire := self._wire(message)) or not data.startswith(wire):
                break
            messages.append(message)
            data = data[len(wire) :]
        return [*messages, _raw(data)] if data else messages

    def encode(self, message: Message, received: bytes = b"", copy: int = 0) -> bytes:
        if message.kind == RAW:
            return bytes.fromhex(str(message.fields["hex"]))
        return self.write(message)

    def _wire(self, message: Message) -> bytes | None:
        try:
            return self.encode(message)
        except ValueError, OverflowError:
            return None

    def check(self, message: Message) -> None:
        known = {example.kind: example.fields for example in (*self.examples, _raw(b""))}
        if message.kind not in known:
            raise CoachError(f"unknown kind {message.kind!r}; known: {', '.join(known)}")
        wanted = known[message.kind]
        for name in (*wanted, *message.fields):
            if name not in wanted or type(wanted[name]) is not type(message.fields.get(name)):
                raise CoachError(f"{message.kind}: bad field {name!r}; it takes, say, {wanted}")
        if self._wire(message) is None:
            raise CoachError(f"{message.kind}: a value does not fit its field")

    def describe(self, message: Message) -> str:
        # Any text might be a secret.
        numbers = (f"{name}={n}" for name, n in message.fields.items() if isinstance(n, int))
        return " ".join((message.kind, *numbers))

    def essence(self, message: Message) -> Message | None:
        return None if message.kind == RAW else Message(message.kind)

    def is_opening(self, message: Message) -> bool:
        return message.kind == self.examples[0].kind

    def dialect(self, opening: Message) -> str:
        return ""

    def adapt(self, message: Message, opening: Message) -> Message:
        return message

    def patient(self, opening: Message, seconds: int) -> Message:
        return opening

    def openings(self) -> Sequence[Message]:
        return [example for example in self.examples if self.is_opening(example)]

    def catalogue(self, opening: Message) -> Sequence[Message]:
        return self.examples

    def variants(self, message: Message, hints: Hints) -> Iterator[Message]:
        numbers, words = (*hints.numbers, *_NUMBERS), (*hints.words, *_WORDS)
        for field in self.fields(message):
            for value in numbers if isinstance(field.value, int) else words:
                if value != field.value and (new := self.with_field(message, field.path, value)):
                    yield new

    def malformations(self, message: Message) -> Iterator[Message]:
        wire = self.encode(message)
        for at in range(min(len(wire), _MOST_TRUNCATIONS)):
            yield _raw(wire[:at] or b"\0")
            yield _raw(wire[:at] + bytes([wire[at] ^ 0xFF]) + wire[at + 1 :])

    def simplifications(self, message: Message) -> Iterator[Message]:
        for path, value, *_ in self.fields(message):
            half = int(value / 2) if isinstance(value, int) else value[: len(value) // 2]
            for simpler in (type(value)(), half) if value else ():
                if new := self.with_field(message, path, simpler):
                    yield new

    def fields(self, message: Message) -> Sequence[Field]:
        if message.kind == RAW:
            return [Field("hex", self.encode(message), secret=True)]
        return [
            Field(name, value if isinstance(value, int) else str(value).encode("latin-1"))
            for name, value in message.fields.items()
        ]

    def with_field(self, message: Message, path: str, value: int | bytes) -> Message | None:
        if message.kind == RAW:
            return _raw(value) if isinstance(value, bytes) else None
        stored = value if isinstance(value, int) else value.decode("latin-1")
        if type(message.fields.get(path)) is not type(stored):
            return None
        changed = Message(message.kind, {**message.fields, path: stored})
        wire = self._wire(changed)
        return changed if wire and self.read(wire) == changed else None

    def generate_opening(self, rng: Random, hints: Hints) -> Message:
        return rng.choice(self.openings())

    def generate(self, rng: Random, hints: Hints, opening: Message) -> Message:
        message = rng.choice(self.examples[1:] or self.examples)
        return rng.choice([message, *self.variants(message, hints)])

    def mutate(self, message: Message, rng: Random, hints: Hints) -> Message:
        changes = list(self.variants(message, hints)) if rng.random() < 0.8 else []
        return rng.choice(changes or list(self.malformations(message)) or [message])

    def exchange(self, rng: Random, hints: Hints, opening: Message) -> list[Message]:
        return [self.generate(rng, hints, opening) for _ in range(rng.randint(1, 5))]

    def conversation(self, rng: Random, hints: Hints) -> list[Step]:
        steps: list[Step] = []
        for name in "abc"[: rng.randint(2, 3)]:
            opening = self.generate_opening(rng, hints)
            said = (opening, *self.exchange(rng, hints, opening))
            steps += [Open(name), *(Send(name, message) for message in said)]
            steps += rng.choice(([], [Close(name)], [Wait(rng.choice((1, 60, 3600)))]))
        return steps

    def peer_conversation(self, rng: Random, hints: Hints, received: bytes) -> list[Message]:
        return [self.examples[0], *self.exchange(rng, hints, self.examples[0])]

    def answers(self, received: bytes, opening: Message) -> Sequence[Message]:
        return ()
