"""Messages near a given one: other dialects, variants, defects, simpler ones and mutations."""

import json
from collections.abc import Container, Iterable, Iterator
from itertools import chain
from random import Random

from coach_mqtt import codec, names
from coach_mqtt.codec import CUT, REMAINING, layout_of, overridden, overrides_of, rebuilt, values
from coach_mqtt.data import Value
from coach_mqtt.generation import generate
from coach_mqtt.lists import Properties
from coach_mqtt.scalars import BAD_TEXT, Leaf
from coach_mqtt.table import OPENINGS, RAW
from coach_mqtt.vocabulary import OLD_REFUSALS
from coach_mqtt.wire import MAX_VARINT_WIDTH
from coverage_coach import Hints, Message

#: A server drops a connection at its first defect, so few mutations make one.
DEFECT_CHANCE = 0.06

#: How often a mutation of a message with overrides removes them, so that a lineage can recover.
REPAIR_CHANCE = 0.3

#: The share of an opening's mutations that move it to another level.
DIALECT_CHANCE = 0.08

#: Truncations and wrong lengths stop after this many values; a long list only repeats itself.
SWEPT_LEAVES = 120

#: A length just past what a small packet holds, yet too small to make a server allocate much.
_TOO_LONG = 300

_CONTRADICTIONS: dict[str, list[dict[str, Value]]] = {
    "CONNECT": [
        {"client_id": "", "clean_start": False},
        {"will_topic": names.TOPICS[0], "will_qos": 3},
        {"will_topic": ""},
        {"will_topic": "#"},
        {"username": BAD_TEXT[0]},
    ],
    "CONNACK": [{"session_present": True, "reason": 0x80}],
    "PUBLISH": [
        {"qos": 1, "packet_id": 0},
        {"payload": {"hex": "ff"}, "properties": [["payload_format", 1]]},
    ],
    "SUBSCRIBE": [{"filters": [{"topic": f"$share/g/{names.TOPICS[0]}", "no_local": True}]}],
}

_NEW_REFUSALS = {new: old for old, new in OLD_REFUSALS.items()}


def at_level(message: Message, level: int) -> Message:
    old = codec.level_of(message)
    if message.kind == RAW or old == level or (message.kind != "CONNECT" and 5 not in (old, level)):
        return message
    fields = {k: v for k, v in values(message).items() if k not in ("level", "protocol")}
    if message.kind == "CONNACK" and (reason := fields.get("reason")):
        fields["reason"] = (OLD_REFUSALS if level == 5 else _NEW_REFUSALS).get(reason, reason)
    if message.kind == "UNSUBACK":
        fields["reasons"] = [0]
    moved = codec.packet(message.kind, level, **fields)
    return rebuilt(moved, moved.fields, overrides_of(message))


def patient(opening: Message, seconds: int) -> Message:
    """No keep-alive at all is the last resort: some brokers refuse it."""
    fields = values(opening)
    keepalive = fields.get("keepalive", 60)
    if opening.kind != "CONNECT" or not keepalive or keepalive >= seconds:
        return opening
    return rebuilt(opening, {**fields, "keepalive": seconds if seconds <= 0xFFFF else 0})


def _tidy(message: Message) -> Value:
    return layout_of(message).tidy(message.fields)


def _distinct(message: Message, candidates: Iterable[Message]) -> Iterator[Message]:
    seen = {_identity(message)}
    for candidate in candidates:
        if (identity := _identity(candidate)) not in seen:
            seen.add(identity)
            yield candidate


def _identity(message: Message) -> int:
    """Equal for messages that always put the same bytes on the wire."""
    content = codec.encode(message)
    return hash(repr(message.fields) if "echoes" in message.memo else content)


def variants(message: Message, hints: Hints) -> Iterator[Message]:
    """Hinted values come last, because there can be many of them."""
    layout, fields = layout_of(message), _tidy(message)
    levels = (4, 5, 3) if message.kind == "CONNECT" else ()
    changed = chain(layout.variants(fields), layout.hinted(fields, hints))
    return _distinct(
        message,
        chain((at_level(message, n) for n in levels), (rebuilt(message, new) for new in changed)),
    )


def malformations(message: Message) -> Iterator[Message]:
    return _distinct(message, _malformations(message))


def _malformations(message: Message) -> Iterator[Message]:
    whole = codec.encode(message)
    if message.kind != RAW:
        layout, fields = layout_of(message), _tidy(message)
        leaves = codec.leaves(message)[:SWEPT_LEAVES]
        yield from (overridden(message, {CUT: kept}) for kept in _cuts(leaves))
        for leaf in leaves:
            yield from (overridden(message, {leaf.path: wrong}) for wrong in _wrong_lengths(leaf))
        if "trailing" in layout.slots:
            for extra in ("\0", "\0\1x"):
                yield rebuilt(message, layout.tidy({**fields, "trailing": extra}))
        yield from (rebuilt(message, changed) for changed in layout.defects(fields))
        yield from _truncated_properties(message)
        yield from _truncated_options(message)
        yield from _contradictions(message)
        # The layout of the other dialect, and a type number that the protocol reserves.
        if message.kind != "CONNECT":
            yield at_level(message, 4 if codec.level_of(message) == 5 else 5)
        yield codec.raw(bytes([whole[0] & 0x0F]) + whole[1:])
    # The stream ends inside the packet.
    yield from (codec.raw(whole[:kept]) for kept in (1, 2, len(whole) - 1))


def _cuts(leaves: Iterable[Leaf], only: Container[str] | None = None) -> Iterator[int]:
    """Offsets in the body at which each value starts, and one inside it."""
    offset = 0
    for leaf in leaves:
        if leaf.size and leaf.path not in ("header", REMAINING):
            if only is None or leaf.path in only:
                yield offset
                if leaf.size > 1:
                    yield offset + leaf.size - 1
            offset += leaf.size


def _wrong_lengths(leaf: Leaf) -> list[int]:
    if not leaf.limit or not isinstance(leaf.value, int):
        return []
    if leaf.limit == MAX_VARINT_WIDTH:
        return [width for width in (2, 4, MAX_VARINT_WIDTH) if width > leaf.value]
    lengths = (0, leaf.value - 1, leaf.value + 1, leaf.limit)
    return [length for length in lengths if 0 <= length <= leaf.limit and length != leaf.value]


def _truncated_properties(message: Message) -> Iterator[Message]:
    """Each allowed property alone, with the packet ending inside it and all lengths agreeing."""
    layout, fields = layout_of(message), _tidy(message)
    for name, slot in layout.slots.items():
        if not isinstance(slot.shape, Properties) or (slot.needs and slot.needs not in fields):
            continue
        for entry in slot.shape.allowed:
            alone = rebuilt(
                message, layout.put(fields, slot, [[entry.name, entry.shape.plain]]), {}
            )
            leaves = codec.leaves(alone)
            inside = [leaf for leaf in leaves if leaf.path.startswith(f"{name}.{entry.name}")]
            start = max(_cuts(leaves[: leaves.index(inside[0]) + 1]))
            for kept in _cuts(inside):
                if kept:
                    yield overridden(alone, {f"{name}.length": kept, CUT: start + kept})


def _truncated_options(message: Message) -> Iterator[Message]:
    """Each field that the message lacks, announced by the flags and then cut short."""
    layout, fields = layout_of(message), _tidy(message)
    present = {leaf.path for leaf in codec.leaves(message)}
    needed = (slot.needs for slot in layout.slots.values() if slot.needs)
    for name in dict.fromkeys((*layout.presences.values(), *needed)):
        slot = layout.slots[name]
        added = {slot.goes_with: layout.slots[slot.goes_with].shape.plain} if slot.goes_with else {}
        fuller = rebuilt(message, layout.tidy({name: slot.shape.plain, **added, **fields}), {})
        leaves = codec.leaves(fuller)
        new = {leaf.path for leaf in leaves} - present
        yield from (overridden(fuller, {CUT: kept}) for kept in _cuts(leaves, new))


def _contradictions(message: Message) -> Iterator[Message]:
    """Defects that take two changes at once, or a change to a field that the message lacks."""
    layout, fields = layout_of(message), _tidy(message)
    for changes in _CONTRADICTIONS.get(message.kind, ()):
        yield rebuilt(message, layout.tidy({**fields, **changes}))


def complexity(message: Message) -> tuple[int, int, str]:
    """The order for "simpler": a shorter JSON form, then fewer bytes, then the earlier text."""
    text = json.dumps(message.fields, sort_keys=True)
    return len(text), len(codec.encode(message)), text


def simplifications(message: Message) -> Iterator[Message]:
    bound = complexity(message)
    seen = set()
    for candidate in _simplifications(message):
        if (rank := complexity(candidate)) < bound and rank not in seen:
            seen.add(rank)
            yield candidate


def _simplifications(message: Message) -> Iterator[Message]:
    layout, fields = layout_of(message), _tidy(message)
    overrides = overrides_of(message)
    if message.kind != RAW:
        yield codec.packet(message.kind, codec.level_of(message), **layout.plain)
    if message.kind == "CONNECT":
        yield at_level(message, 4)
    for dropped in overrides:
        yield rebuilt(message, fields, {k: v for k, v in overrides.items() if k != dropped})
    yield from (rebuilt(message, changed) for changed in layout.simpler(fields))


def mutate(message: Message, rng: Random, hints: Hints) -> Message:
    layout = layout_of(message)
    if overrides_of(message) and rng.random() < REPAIR_CHANCE:
        return rebuilt(message, _tidy(message), {})
    roll = rng.random()
    if message.kind == "CONNECT" and roll > 1 - DIALECT_CHANCE:
        old = codec.level_of(message)
        return at_level(message, rng.choice([level for level in (3, 4, 5, 5) if level != old]))
    if roll > DEFECT_CHANCE or message.kind == RAW:
        # A draw from a small pool often gives the value that was there.
        for _ in range(4):
            mutant = rebuilt(message, layout.mutate(message.fields, rng, hints))
            if mutant.fields != message.fields:
                return mutant
        if message.kind != RAW:
            # It has little or nothing to change, so another message takes its place.
            return mutant if message.kind in OPENINGS else generate(rng, hints, message)
    return _damaged(message, rng)


def _damaged(message: Message, rng: Random) -> Message:
    layout, whole = layout_of(message), codec.encode(message)
    roll = rng.random()
    if message.kind == RAW:
        return codec.raw(whole[: rng.randint(0, len(whole))] + rng.randbytes(1))
    if roll < 0.35 and len(whole) > 2:
        return overridden(message, {CUT: rng.randrange(len(whole) - 2)})
    if roll < 0.65:
        leaf = rng.choice([leaf for leaf in codec.leaves(message) if leaf.limit])
        wrong = rng.choice(_wrong_lengths(leaf) or [leaf.limit])
        return overridden(message, {leaf.path: min(wrong, _TOO_LONG)})
    if roll < 0.8 and "trailing" in layout.slots:
        changed = layout.assign(message.fields, ("trailing",), rng.randbytes(rng.randint(1, 3)))
    else:
        name, flags = rng.choice(list(layout.flags.items()))
        flipped = flags.pack(message.fields) ^ 1 << rng.randrange(4 if name == "header" else 8)
        changed = layout.assign(message.fields, (name,), flipped)
    return rebuilt(message, changed)
