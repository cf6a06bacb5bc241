"""The shapes of single values. Each knows its wire form and the values worth trying."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from random import Random
from typing import NamedTuple

from coach_mqtt import data
from coach_mqtt.data import Value
from coach_mqtt.wire import MAX_VARINT, MAX_VARINT_WIDTH, Reader, Writer, varint
from coverage_coach import CoachError, Hints

MAX_STRING = 0xFFFF

#: The longest value that a hinted number may ask for: past 16 bits, and still quick to send.
MAX_HINTED_SIZE = 70_000

#: How often a valid random value comes from the hints. Most must come from the pools, to collide.
HINT_CHANCE = 0.06

#: Mutation edits only this much of a long value, so that its cost stays flat.
EDITED_BYTES = 48

ID_CARRIERS = ("PUBLISH", "PUBREC", "PUBREL", "SUBSCRIBE", "UNSUBSCRIBE")
TEXT_ECHOES = ("assigned_client_id", "authentication_data", "response_information", "topic")

#: One of each class that a UTF-8 string in MQTT must not or should not hold.
BAD_TEXT = tuple(
    data.from_bytes(b"a" + bytes.fromhex(digits))
    for group in (
        "00 01 1f 7f c280 c29f",  # NUL and control characters
        "efb790 efb7af efbfbe efbfbf f09fbfbe f48fbfbf",  # noncharacters
        "eda080 edbfbf f4908080 f5808080",  # surrogates, and beyond Unicode
        "c080 c1bf e08080 f0808080",  # over-long forms
        "80 ff f888808080",  # no such first byte
        "c3 e282 f09f98 c341 e28241 f09f9841",  # unfinished
    )
    for digits in group.split()
)


class Leaf(NamedTuple):
    """A value on the wire, which takes `size` bytes there."""

    path: str
    value: int | bytes
    size: int
    computed: bool = False
    #: The largest override that it takes; 0 if it is not set by an override.
    limit: int = 0


class Shape(ABC):
    """One entry in the table. Values are JSON, and no method changes the one it is given."""

    #: The plainest valid value.
    plain: Value

    @abstractmethod
    def write(self, value: Value, path: str, writer: Writer) -> bytes: ...

    @abstractmethod
    def read(self, reader: Reader) -> Value: ...

    @abstractmethod
    def check(self, value: Value, path: str) -> None: ...

    @abstractmethod
    def leaves(self, value: Value, path: str, writer: Writer) -> Iterable[Leaf]:
        """In wire order."""

    @abstractmethod
    def assign(self, value: Value, steps: Sequence[str], new: int | bytes) -> Value:
        """With the leaf at the end of `steps` set, or None if `new` cannot go there."""

    @abstractmethod
    def random(self, rng: Random, hints: Hints) -> Value:
        """A valid value."""

    @abstractmethod
    def mutate(self, value: Value, rng: Random, hints: Hints) -> Value: ...

    @abstractmethod
    def variants(self, value: Value) -> Iterable[Value]: ...

    @abstractmethod
    def hinted(self, value: Value, hints: Hints) -> Iterable[Value]: ...

    @abstractmethod
    def simpler(self, value: Value) -> Iterable[Value]: ...

    def defects(self, value: Value) -> Iterable[Value]:
        return ()

    def tidy(self, value: Value) -> Value:
        """Without defaults, and without what the wire would not carry."""
        return value


class Number(Shape):
    """An unsigned integer of so many bits; with 28, a variable-length one."""

    def __init__(self, bits: int, usual: Sequence[int], telling: Sequence[int] = ()) -> None:
        self.bits = bits
        self.maximum = (1 << bits) - 1
        self.size = 0 if self.maximum == MAX_VARINT else bits // 8
        self.usual = usual
        self.plain = usual[0]
        self.telling: tuple[Value, ...] = tuple(
            dict.fromkeys((*usual, *telling, 0, 1, self.maximum))
        )

    def write(self, value: Value, path: str, writer: Writer) -> bytes:
        return int.to_bytes(value, self.size) if self.size else writer.length(path, value)

    def read(self, reader: Reader) -> Value:
        return reader.integer(self.size) if self.size else reader.varint()

    def check(self, value: Value, path: str) -> None:
        data.check_integer(value, path, self.maximum)

    def tidy(self, value: Value) -> Value:
        # The same field may have had more bits at another protocol level.
        return min(value, self.maximum) if type(value) is int else value

    def leaves(self, value: Value, path: str, writer: Writer) -> Iterable[Leaf]:
        if self.size:
            return (Leaf(path, value, self.size),)
        return varint_leaves(Leaf(path, value, 0), writer)

    def assign(self, value: Value, steps: Sequence[str], new: int | bytes) -> Value:
        return new if not steps and type(new) is int and 0 <= new <= self.maximum else None

    def random(self, rng: Random, hints: Hints) -> Value:
        return rng.choice(self.usual)

    def mutate(self, value: Value, rng: Random, hints: Hints) -> Value:
        roll = rng.random()
        if roll < 0.5:
            return rng.choice(self.usual)
        if roll < 0.7 and hints.numbers:
            return near_hint(rng, hints) & self.maximum
        if roll < 0.88:
            return rng.choice(self.telling)
        if roll < 0.96 and type(value) is int:
            return (value + rng.choice((-1, 1))) & self.maximum
        return rng.getrandbits(self.bits)

    def variants(self, value: Value) -> Iterable[Value]:
        return self.telling

    def hinted(self, value: Value, hints: Hints) -> Iterable[Value]:
        return around_hints(hints, self.maximum)

    def simpler(self, value: Value) -> Iterable[Value]:
        return (self.plain, value // 2) if type(value) is int else (self.plain,)


class Quantity(Number):
    """A number for which every positive value is valid, so that hints can supply it."""

    def random(self, rng: Random, hints: Hints) -> Value:
        if hints.numbers and rng.random() < HINT_CHANCE:
            return near_hint(rng, hints) & self.maximum or 1
        return rng.choice(self.usual)


class Switch(Number):
    """One bit, written as true or false."""

    def __init__(self, plain: bool = True) -> None:
        super().__init__(1, (plain,))
        self.telling = (True, False)

    def check(self, value: Value, path: str) -> None:
        if type(value) is not bool:
            raise data.wrong(path, "true or false", value)

    def assign(self, value: Value, steps: Sequence[str], new: int | bytes) -> Value:
        return bool(new) if not steps and new in (0, 1) else None

    def mutate(self, value: Value, rng: Random, hints: Hints) -> Value:
        return not value

    def hinted(self, value: Value, hints: Hints) -> Iterable[Value]:
        return ()

    def simpler(self, value: Value) -> Iterable[Value]:
        return ()


class PacketId(Quantity):
    """Each copy of a message takes the next id. `answers` is the echo that suits this packet."""

    def __init__(self, answers: Value = None) -> None:
        super().__init__(16, (1, 1, 2, 3))
        self.answers = answers
        self.echoes = (answers, {**answers, "echo": "oldest"}) if answers else ()
        self.telling += self.echoes

    def write(self, value: Value, path: str, writer: Writer) -> bytes:
        if type(value) is dict:
            echoed = writer.resolve(value)
            if echoed is not None:
                return int.to_bytes(echoed, 2)
            value = 1
        if writer.copy:
            value = (value + writer.copy - 1) % self.maximum + 1
        return int.to_bytes(value, 2)

    def check(self, value: Value, path: str) -> None:
        if type(value) is not dict:
            super().check(value, path)
            return
        data.check_keys(value, ("echo", "of", "qos"), path)
        data.check_name(value.get("echo"), ("newest", "oldest"), f"{path}.echo")
        data.check_name(value.get("of"), ID_CARRIERS, f"{path}.of")
        if "qos" in value:
            data.check_integer(value["qos"], f"{path}.qos", 2, minimum=1)

    def leaves(self, value: Value, path: str, writer: Writer) -> Iterable[Leaf]:
        return (Leaf(path, int.from_bytes(self.write(value, path, writer)), 2),)

    def random(self, rng: Random, hints: Hints) -> Value:
        if self.echoes and rng.random() < 0.7:
            return rng.choice(self.echoes)
        return super().random(rng, hints)


class Text(Shape):
    """Bytes after a two-byte length, or else to the packet's end.

    `syntax` says which text is valid; without one, any bytes are.
    """

    def __init__(
        self,
        usual: Sequence[Value],
        telling: Sequence[Value] = (),
        syntax: re.Pattern[str] | None = None,
        prefixed: bool = True,
    ) -> None:
        self.usual = usual
        self.plain = usual[0]
        self.syntax = syntax
        self.prefixed = prefixed
        self.maximum = MAX_STRING if prefixed else data.MAX_BYTES
        self.telling = (*telling, "", data.filler(MAX_STRING))
        self.bad = BAD_TEXT if syntax else ()
        texts = (each for each in usual if type(each) is str)
        self._parents = sorted({t[: slash.end()] for t in texts for slash in re.finditer("/", t)})

    def content(self, value: Value, writer: Writer | None = None) -> bytes:
        if type(value) is dict and "echo" in value:
            value = (writer and writer.resolve(value)) or self.plain
        return data.to_bytes(value)

    def write(self, value: Value, path: str, writer: Writer) -> bytes:
        content = value.encode() if type(value) is str else self.content(value, writer)
        if not self.prefixed:
            return content
        if writer.overrides:
            return writer.overrides.get(f"{path}.length", len(content)).to_bytes(2) + content
        return len(content).to_bytes(2) + content

    def read(self, reader: Reader) -> Value:
        return data.from_bytes(reader.take(reader.integer(2) if self.prefixed else reader.left))

    def check(self, value: Value, path: str) -> None:
        if type(value) is dict and "echo" in value:
            data.check_keys(value, ("echo",), path)
            data.check_name(value["echo"], TEXT_ECHOES, f"{path}.echo")
        elif (size := data.checked_size(value, path)) > self.maximum:
            raise CoachError(f"{path} is {size} bytes long; the most is {self.maximum}")

    def leaves(self, value: Value, path: str, writer: Writer) -> Iterator[Leaf]:
        content = self.content(value)
        if self.prefixed:
            yield Leaf(f"{path}.length", len(content), 2, True, MAX_STRING)
        yield Leaf(path, content, len(content))

    def assign(self, value: Value, steps: Sequence[str], new: int | bytes) -> Value:
        if steps or not isinstance(new, bytes) or len(new) > self.maximum:
            return None
        return data.from_bytes(new)

    def random(self, rng: Random, hints: Hints) -> Value:
        value = rng.choice(self.usual)
        if hints.words and rng.random() < HINT_CHANCE:
            worded = rng.choice(self._worded(value, rng.choice(hints.words)))
            if not self.syntax or (type(worded) is str and self.syntax.fullmatch(worded)):
                return worded
        return value

    def mutate(self, value: Value, rng: Random, hints: Hints) -> Value:
        roll = rng.random()
        if roll < 0.1 and (moved := self._moved(value)):
            return rng.choice(moved)
        if roll < 0.5:
            return rng.choice(self.usual)
        if roll < 0.7 and hints.words:
            return rng.choice(self._worded(value, rng.choice(hints.words)))
        if roll < 0.75 and hints.numbers:
            return data.filler(near_hint(rng, hints) % (min(self.maximum, MAX_HINTED_SIZE) + 1))
        if roll < 0.88:
            return rng.choice(self.telling)
        if roll < 0.91 and self.bad:
            return rng.choice(self.bad)
        content = self.content(value)[:EDITED_BYTES]
        at = rng.randint(0, len(content))
        inserted = rng.choice((b"", b"/", b"+", b"#", b"$", b"a", rng.randbytes(1)))
        return data.from_bytes(content[:at] + inserted + content[at + rng.getrandbits(1) :])

    def _worded(self, value: Value, word: bytes) -> list[Value]:
        """The word alone, as a prefix and as a suffix."""
        content = self.content(value)[:EDITED_BYTES] or b"x"
        word = word[: self.maximum - EDITED_BYTES]
        return [data.from_bytes(joined) for joined in (word, word + content, content + word)]

    def variants(self, value: Value) -> Iterable[Value]:
        return (*self.usual, *self.telling, *self._moved(value))

    def _moved(self, value: Value) -> list[Value]:
        """The same topic levels, with or without the first, under each parent of a usual one."""
        if type(value) is not str or len(value) > EDITED_BYTES:
            return []
        tails = dict.fromkeys((value, value.split("/", 1)[-1]))
        return [parent + tail for parent in self._parents for tail in tails]

    def hinted(self, value: Value, hints: Hints) -> Iterator[Value]:
        for word in hints.words:
            yield from self._worded(value, word)
        yield from map(data.filler, around_hints(hints, min(self.maximum, MAX_HINTED_SIZE)))

    def defects(self, value: Value) -> Iterable[Value]:
        return self.bad

    def simpler(self, value: Value) -> Iterator[Value]:
        yield self.plain
        content = self.content(value)
        if len(content) > len(data.to_bytes(self.plain)):
            half = len(content) // 2
            yield data.filler(len(content))
            yield from map(data.from_bytes, (content[:half], content[half:]))
            if len(content) <= EDITED_BYTES:
                yield from map(data.from_bytes, (content[:-1], content[1:]))


def varint_leaves(leaf: Leaf, writer: Writer) -> tuple[Leaf, Leaf]:
    """A variable-length integer, and its width, which an override can pad."""
    assert isinstance(leaf.value, int)
    size = len(writer.length(leaf.path, leaf.value))
    width = Leaf(f"{leaf.path}.width", len(varint(leaf.value)), 0, True, MAX_VARINT_WIDTH)
    return leaf._replace(size=size), width


def near_hint(rng: Random, hints: Hints) -> int:
    return rng.choice(hints.numbers) + rng.choice((0, 0, 1, -1))


def around_hints(hints: Hints, maximum: int) -> Iterable[int]:
    near = (number + step for number in hints.numbers for step in (0, 1, -1))
    return dict.fromkeys(number for number in near if 0 <= number <= maximum)
