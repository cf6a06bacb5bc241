"""The shape of an object: named values in wire order, some of them packed into flag bytes."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from random import Random

from attrs import frozen

from coach_mqtt import data
from coach_mqtt.data import Value
from coach_mqtt.scalars import Leaf, Number, Shape, Text
from coach_mqtt.wire import BYTE, Reader, Writer
from coverage_coach import CoachError, Hints


@frozen
class Slot:
    name: str
    shape: Shape
    #: What the wire carries when the message leaves it out. With None, nothing.
    default: Value = None
    #: How often a generated message sets it.
    chance: float = 0.0
    #: Its share of mutations. With 0 any other value is a defect, as in a reserved bit.
    weight: int = 3
    #: It is on the wire only when that slot is set.
    needs: str = ""
    #: It is valid only when that slot is set, though the wire can carry it regardless.
    goes_with: str = ""
    #: Unless one of these is set, a packet may end before this slot; it then means its default.
    optional_unless: tuple[str, ...] = ()


@frozen
class Presence:
    """A bit that says whether a slot is on the wire."""

    name: str
    of: str


class Flags:
    """One byte of small values, each given with its lowest bit."""

    def __init__(self, name: str, *members: tuple[int, Slot | Presence], base: int = 0) -> None:
        self.name = name
        self.base = base
        self.bits = [(shift, slot) for shift, slot in members if isinstance(slot, Slot)]
        self.presences = [(shift, bit) for shift, bit in members if isinstance(bit, Presence)]

    def pack(self, value: Value) -> int:
        byte = self.base
        for shift, slot in self.bits:
            byte |= value.get(slot.name, slot.default) << shift
        for shift, bit in self.presences:
            byte |= (bit.of in value) << shift
        return byte

    def unpack(self, byte: int) -> Iterator[tuple[str, int]]:
        for shift, slot in self.bits:
            assert isinstance(slot.shape, Number)
            yield slot.name, byte >> shift & slot.shape.maximum
        for shift, bit in self.presences:
            yield bit.name, byte >> shift & 1


def _is_set(value: Value, name: str) -> bool:
    """Empty text counts as set; a QoS of 0 does not."""
    return value.get(name) not in (None, 0)


def _is_written(slot: Slot, value: Value) -> bool:
    if slot.needs and not _is_set(value, slot.needs):
        return False
    if slot.name in value:
        return True
    if slot.optional_unless:
        return not value.keys().isdisjoint(slot.optional_unless)
    return slot.default is not None


class Record(Shape):
    def __init__(self, *parts: Slot | Flags) -> None:
        self.parts = parts
        self.flags = {part.name: part for part in parts if isinstance(part, Flags)}
        self.presences = {b.name: b.of for f in self.flags.values() for _, b in f.presences}
        slots = [
            slot
            for part in parts
            for slot in ([part] if isinstance(part, Slot) else [bit for _, bit in part.bits])
        ]
        self.slots = {slot.name: slot for slot in slots}
        # What a slot depends on is drawn before it.
        self._drawn = sorted((s for s in slots if s.chance), key=lambda s: bool(s.goes_with))
        self._mutated = [slot for slot in slots for _ in range(slot.weight)]
        self.plain = self.tidy({s.name: s.shape.plain for s in slots if s.chance == 1})

    def tidy(self, value: Value) -> Value:
        tidied = {}
        for name, slot in self.slots.items():
            item = value.get(name)
            if item is None or (item == slot.default and not slot.optional_unless):
                continue
            if not slot.needs or _is_set(value, slot.needs):
                tidied[name] = slot.shape.tidy(item)
        return tidied

    def put(self, value: Value, slot: Slot, item: Value) -> Value:
        """With one slot set, along with any that it depends on; with None, without it."""
        changed = {**value, slot.name: item}
        if item is not None and slot.needs and not _is_set(value, slot.needs):
            changed[slot.needs] = self.slots[slot.needs].shape.plain
        return self.tidy(changed)

    def current(self, value: Value, slot: Slot) -> Value:
        return value.get(slot.name, slot.shape.plain if slot.default is None else slot.default)

    def write(self, value: Value, path: str, writer: Writer) -> bytes:
        prefix = path and f"{path}."
        out = b""
        for part in self.parts:
            if isinstance(part, Flags):
                out += BYTE[part.pack(value)]
            elif _is_written(part, value):
                item = value.get(part.name, part.default)
                out += part.shape.write(item, prefix + part.name, writer)
        return out

    def read(self, reader: Reader) -> Value:
        value: dict[str, Value] = {}
        # What the flags say is on the wire. A slot can need one that comes after it.
        announced: dict[str, int] = {}
        for part in self.parts:
            if isinstance(part, Flags):
                for name, bits in part.unpack(reader.integer(1)):
                    announced[self.presences.get(name, name)] = bits
                    if name in self.slots:
                        value[name] = self.slots[name].shape.assign(None, (), bits)
            elif announced.get(part.needs or part.name, 1) and (
                reader.left or not part.optional_unless
            ):
                value[part.name] = part.shape.read(reader)
        return self.tidy(value)

    def check(self, value: Value, path: str) -> None:
        data.check_keys(value, self.slots, path)
        for name, item in value.items():
            slot = self.slots[name]
            slot.shape.check(item, f"{path}.{name}" if path else name)
            if slot.needs and not _is_set(value, slot.needs):
                raise CoachError(f"{name} is sent only when {slot.needs} is set")

    def leaves(self, value: Value, path: str, writer: Writer) -> Iterator[Leaf]:
        prefix = path and f"{path}."
        for part in self.parts:
            if isinstance(part, Flags):
                byte = part.pack(value)
                yield Leaf(prefix + part.name, byte, 1)
                yield from (Leaf(prefix + name, bits, 0) for name, bits in part.unpack(byte))
            elif _is_written(part, value):
                item = value.get(part.name, part.default)
                yield from part.shape.leaves(item, prefix + part.name, writer)
            elif part.optional_unless and isinstance(part.shape, Number):
                yield Leaf(prefix + part.name, part.default, 0)

    def assign(self, value: Value, steps: Sequence[str], new: int | bytes) -> Value:
        name, *rest = steps or ("",)
        if slot := self.slots.get(name):
            item = slot.shape.assign(self.current(value, slot), rest, new)
            return None if item is None else self.put(value, slot, item)
        if rest or not isinstance(new, int):
            return None
        if name in self.presences and new in (0, 1):
            slot = self.slots[self.presences[name]]
            return self.put(value, slot, self.current(value, slot) if new else None)
        if flags := self.flags.get(name):
            for member, bits in flags.unpack(new):
                value = self.assign(value, (member,), bits)
            return value if flags.pack(value) == new else None
        return None

    def random(self, rng: Random, hints: Hints) -> Value:
        value: dict[str, Value] = {}
        for slot in self._drawn:
            other = slot.needs or slot.goes_with
            if rng.random() < slot.chance and (not other or _is_set(value, other)):
                item = slot.shape.random(rng, hints)
                if item != slot.default or slot.optional_unless:
                    value[slot.name] = item
        return value

    def mutate(self, value: Value, rng: Random, hints: Hints) -> Value:
        if not self._mutated:
            return value
        slot = rng.choice(self._mutated)
        if slot.chance < 1 and slot.name in value and rng.random() < 0.15:
            return self.put(value, slot, None)
        if slot.goes_with and not _is_set(value, slot.goes_with):
            value = {**value, slot.goes_with: self.slots[slot.goes_with].shape.plain}
        return self.put(value, slot, slot.shape.mutate(self.current(value, slot), rng, hints))

    def _each(
        self, value: Value, slots: Iterable[Slot], change: Callable[[Shape, Value], Iterable[Value]]
    ) -> Iterator[Value]:
        for slot in slots:
            for item in change(slot.shape, self.current(value, slot)):
                yield self.put(value, slot, item)

    def _in_use(self, value: Value) -> list[Slot]:
        """Slots that a sweep goes through in full. It merely adds each of the others."""
        return [
            slot
            for slot in self.slots.values()
            if slot.weight and (slot.optional_unless or _is_written(slot, value))
        ]

    def variants(self, value: Value) -> Iterator[Value]:
        for slot in self.slots.values():
            if slot.weight:
                yield self.put(value, slot, None if slot.name in value else slot.shape.plain)
        yield from self._each(value, self._in_use(value), lambda shape, v: shape.variants(v))

    def hinted(self, value: Value, hints: Hints) -> Iterator[Value]:
        slots = (slot for slot in self.slots.values() if slot.weight)
        return self._each(value, slots, lambda shape, item: shape.hinted(item, hints))

    def defects(self, value: Value) -> Iterator[Value]:
        for slot in self.slots.values():
            if not slot.weight and isinstance(slot.shape, Number):
                for bit in range(slot.shape.bits):
                    yield self.assign(value, (slot.name,), slot.default ^ 1 << bit)
        yield from self._each(value, self._in_use(value), lambda shape, v: shape.defects(v))

    def simpler(self, value: Value) -> Iterator[Value]:
        present = [slot for name, slot in self.slots.items() if name in value]
        for slot in present:
            # An empty topic or client id is shorter, but it is the stranger case.
            if not (slot.chance == 1 and isinstance(slot.shape, Text)):
                yield self.put(value, slot, None)
        yield from self._each(value, present, lambda shape, item: shape.simpler(item))
