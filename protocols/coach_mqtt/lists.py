"""The shapes of lists: items to the end of a packet, and level 5 properties."""

from abc import abstractmethod
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from random import Random

from attrs import frozen

from coach_mqtt import data
from coach_mqtt.data import Value
from coach_mqtt.scalars import Leaf, Shape, Text, around_hints, varint_leaves
from coach_mqtt.wire import MAX_VARINT, Malformed, Reader, Writer, varint
from coverage_coach import Hints

#: More than any packet needs, and few enough to check and encode at once.
MAX_ITEMS = 4096

#: The longest list that a hinted number may ask for: past 8 bits, and still readable.
MAX_HINTED_ITEMS = 300

#: Sweeps change only the first items of a list, since the rest would take the same paths.
SWEPT_ITEMS = 12


class Listed(Shape):
    """What the two kinds of list share: ways to add, drop and change their items."""

    @abstractmethod
    def split(self, item: Value) -> tuple[Shape, Value]:
        """An item's shape, and the value which has that shape."""

    @abstractmethod
    def rejoin(self, item: Value, inner: Value) -> Value: ...

    @abstractmethod
    def random_item(self, rng: Random, hints: Hints) -> Value: ...

    def replace(self, value: Value, index: int, inner: Value) -> Value:
        return [*value[:index], self.rejoin(value[index], inner), *value[index + 1 :]]

    def check_list(self, value: Value, path: str) -> None:
        if type(value) is not list or len(value) > MAX_ITEMS:
            raise data.wrong(path, f"a list of at most {MAX_ITEMS} items", value)

    def assign_item(self, value: Value, at: int, steps: Sequence[str], new: int | bytes) -> Value:
        shape, inner = self.split(value[at])
        inner = shape.assign(inner, steps, new)
        return None if inner is None else self.replace(value, at, inner)

    def mutate(self, value: Value, rng: Random, hints: Hints) -> Value:
        roll = rng.random()
        if not value or (roll < 0.25 and len(value) < MAX_HINTED_ITEMS):
            return [*value, self.random_item(rng, hints)]
        index = rng.randrange(len(value))
        if roll < 0.28 and len(value) < MAX_HINTED_ITEMS:
            return [*value, value[index]]
        if roll < 0.38 and len(value) > len(self.plain):
            return value[:index] + value[index + 1 :]
        shape, inner = self.split(value[index])
        return self.replace(value, index, shape.mutate(inner, rng, hints))

    def each(
        self, value: Value, change: Callable[[Shape, Value], Iterable[Value]]
    ) -> Iterator[Value]:
        for index, item in enumerate(value[:SWEPT_ITEMS]):
            for inner in change(*self.split(item)):
                yield self.replace(value, index, inner)

    def without_each(self, value: Value) -> Iterator[Value]:
        return (value[:at] + value[at + 1 :] for at in range(min(len(value), SWEPT_ITEMS)))

    def variants(self, value: Value) -> Iterator[Value]:
        yield from self.without_each(value)
        if len(value) < MAX_ITEMS:
            yield from ([*value, item] for item in value[:SWEPT_ITEMS])
        yield from self.each(value, lambda shape, inner: shape.variants(inner))

    def hinted(self, value: Value, hints: Hints) -> Iterator[Value]:
        return self.each(value, lambda shape, inner: shape.hinted(inner, hints))

    def defects(self, value: Value) -> Iterator[Value]:
        return self.each(value, lambda shape, inner: shape.defects(inner))

    def simpler(self, value: Value) -> Iterator[Value]:
        if len(value) > 2:
            yield from (value[: len(value) // 2], value[len(value) // 2 :])
        yield from self.without_each(value)
        yield from self.each(value, lambda shape, inner: shape.simpler(inner))


class Repeated(Listed):
    def __init__(self, item: Shape) -> None:
        self.item = item
        self.plain = [item.plain]

    def split(self, item: Value) -> tuple[Shape, Value]:
        return self.item, item

    def rejoin(self, item: Value, inner: Value) -> Value:
        return inner

    def random_item(self, rng: Random, hints: Hints) -> Value:
        return self.item.random(rng, hints)

    def tidy(self, value: Value) -> Value:
        return [self.item.tidy(item) for item in value]

    def write(self, value: Value, path: str, writer: Writer) -> bytes:
        write = self.item.write
        return b"".join([write(item, f"{path}.{at}", writer) for at, item in enumerate(value)])

    def read(self, reader: Reader) -> Value:
        items: list[Value] = []
        while reader.left and len(items) < MAX_ITEMS:
            start = reader.position
            try:
                items.append(self.item.read(reader))
            except Malformed:
                reader.position = start
                break
        return items

    def check(self, value: Value, path: str) -> None:
        self.check_list(value, path)
        for index, item in enumerate(value):
            self.item.check(item, f"{path}.{index}")

    def leaves(self, value: Value, path: str, writer: Writer) -> Iterator[Leaf]:
        yield Leaf(f"{path}.count", len(value), 0, True)
        for index, item in enumerate(value):
            yield from self.item.leaves(item, f"{path}.{index}", writer)

    def assign(self, value: Value, steps: Sequence[str], new: int | bytes) -> Value:
        if list(steps) == ["count"] and type(new) is int and 0 <= new <= MAX_ITEMS:
            return self._resized(value, new)
        if steps and steps[0].isdecimal() and int(steps[0]) < len(value):
            return self.assign_item(value, int(steps[0]), steps[1:], new)
        return None

    def _resized(self, value: Value, count: int) -> Value:
        return (value + self.plain * count)[:count]

    def random(self, rng: Random, hints: Hints) -> Value:
        count = 1 if rng.random() < 0.75 else rng.randint(2, 3)
        return [self.item.random(rng, hints) for _ in range(count)]

    def variants(self, value: Value) -> Iterator[Value]:
        yield from super().variants(value)
        # A reply with one code for each of these needs a two-byte length.
        yield self._resized(value, 130)

    def hinted(self, value: Value, hints: Hints) -> Iterator[Value]:
        yield from super().hinted(value, hints)
        yield from (self._resized(value, n) for n in around_hints(hints, MAX_HINTED_ITEMS))


@frozen
class Property:
    identifier: int
    name: str
    shape: Shape
    #: The packets that may hold it; WILL stands for a CONNECT's will.
    places: str
    #: How often a generated packet holds it.
    chance: float = 0.2
    #: The packets in which only a server may send it, though a client sends such packets too.
    server_only: str = ""


#: What follows an identifier that the protocol does not define.
_UNKNOWN = Text(("",), prefixed=False)
_UNKNOWN_IDENTIFIERS = (0, 4, 43, 127, 128, MAX_VARINT)


class Properties(Listed):
    """`[name, value]` pairs after their length. A number for a name is followed by raw bytes."""

    def __init__(self, table: Sequence[Property], place: str) -> None:
        self.plain = []
        self.by_name = {entry.name: entry for entry in table}
        self.by_identifier = {entry.identifier: entry for entry in table}
        self.allowed = [entry for entry in table if place in entry.places.split()]
        self._drawn = [entry for entry in self.allowed if entry.server_only != place]

    def split(self, item: Value) -> tuple[Shape, Value]:
        name, inner = item
        return self.by_name[name].shape if type(name) is str else _UNKNOWN, inner

    def rejoin(self, item: Value, inner: Value) -> Value:
        return [item[0], inner]

    def tidy(self, value: Value) -> Value:
        return value

    def _identifier(self, name: str | int) -> int:
        return self.by_name[name].identifier if isinstance(name, str) else name

    def _labels(self, value: Value) -> Iterator[str]:
        """A property's step in a path is its name, numbered from its second appearance."""
        seen: Counter[str | int] = Counter()
        for name, _ in value:
            seen[name] += 1
            yield f"{name}#{seen[name]}" if seen[name] > 1 else str(name)

    def _content(self, value: Value, path: str, writer: Writer) -> bytes:
        # Paths matter only to overrides.
        labels = self._labels(value) if writer.overrides else None
        out = []
        for item in value:
            shape, inner = self.split(item)
            out.append(varint(self._identifier(item[0])))
            out.append(shape.write(inner, f"{path}.{next(labels)}" if labels else path, writer))
        return b"".join(out)

    def write(self, value: Value, path: str, writer: Writer) -> bytes:
        content = self._content(value, path, writer) if value else b""
        return writer.length(f"{path}.length", len(content)) + content

    def read(self, reader: Reader) -> Value:
        inner = Reader(reader.take(reader.varint()))
        items: list[Value] = []
        while inner.left:
            if len(items) == MAX_ITEMS:
                raise Malformed
            identifier = inner.varint()
            entry = self.by_identifier.get(identifier)
            start = inner.position
            try:
                if entry:
                    items.append([entry.name, entry.shape.read(inner)])
                    continue
            except Malformed:
                inner.position = start
            items.append([identifier, _UNKNOWN.read(inner)])
        return items

    def check(self, value: Value, path: str) -> None:
        self.check_list(value, path)
        for item in value:
            if type(item) is not list or len(item) != 2:
                raise data.wrong(f"each item of {path}", "[name, value]", item)
            if type(item[0]) is int:
                data.check_integer(item[0], f"an identifier in {path}", MAX_VARINT)
            else:
                data.check_name(item[0], self.by_name, "property")
            self.split(item)[0].check(item[1], f"{path}.{item[0]}")

    def leaves(self, value: Value, path: str, writer: Writer) -> Iterator[Leaf]:
        length = len(self._content(value, path, writer))
        yield from varint_leaves(Leaf(f"{path}.length", length, 0, True, MAX_VARINT), writer)
        for label, item in zip(self._labels(value), value, strict=True):
            identifier = self._identifier(item[0])
            yield Leaf(f"{path}.{label}.id", identifier, len(varint(identifier)))
            yield from self.split(item)[0].leaves(item[1], f"{path}.{label}", writer)

    def _plain_item(self, identifier: int) -> Value:
        entry = self.by_identifier.get(identifier)
        return [entry.name, entry.shape.plain] if entry else [identifier, ""]

    def assign(self, value: Value, steps: Sequence[str], new: int | bytes) -> Value:
        label, *rest = steps or ("",)
        labels = list(self._labels(value))
        if label not in labels:
            if label not in self.by_name or len(value) == MAX_ITEMS:
                return None
            value = [*value, self._plain_item(self._identifier(label))]
            labels.append(label)
        index = labels.index(label)
        if rest != ["id"]:
            return self.assign_item(value, index, rest, new)
        if type(new) is not int or not 0 <= new <= MAX_VARINT:
            return None
        if new == self._identifier(value[index][0]):
            return value
        return [*value[:index], self._plain_item(new), *value[index + 1 :]]

    def random(self, rng: Random, hints: Hints) -> Value:
        roll = rng.random
        return [[e.name, e.shape.random(rng, hints)] for e in self._drawn if roll() < e.chance]

    def random_item(self, rng: Random, hints: Hints) -> Value:
        entry = rng.choice(self._drawn if rng.random() < 0.9 else list(self.by_name.values()))
        return [entry.name, entry.shape.random(rng, hints)]

    def _absent(self, value: Value, entries: Iterable[Property]) -> list[Property]:
        held = {name for name, _ in value}
        return [entry for entry in entries if entry.name not in held and len(value) < SWEPT_ITEMS]

    def variants(self, value: Value) -> Iterator[Value]:
        for entry in self._absent(value, self.by_name.values()):
            yield [*value, [entry.name, entry.shape.plain]]
        yield from super().variants(value)
        for entry in self._absent(value, self.allowed):
            item = [entry.name, entry.shape.plain]
            yield [*value, item, item]
            for inner in entry.shape.variants(entry.shape.plain):
                yield [*value, [entry.name, inner]]

    def hinted(self, value: Value, hints: Hints) -> Iterator[Value]:
        yield from super().hinted(value, hints)
        for entry in self._absent(value, self.allowed):
            for inner in entry.shape.hinted(entry.shape.plain, hints):
                yield [*value, [entry.name, inner]]

    def defects(self, value: Value) -> Iterator[Value]:
        yield from ([[identifier, "\0"]] for identifier in _UNKNOWN_IDENTIFIERS)
        yield from super().defects(value)
        for entry in self._absent(value, self.allowed):
            for inner in list(entry.shape.defects(entry.shape.plain))[:1]:
                yield [*value, [entry.name, inner]]
