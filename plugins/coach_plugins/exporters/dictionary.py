"""A dictionary in the syntax that AFL, AFL++, AFLNet and libFuzzer share."""

from collections import Counter
from collections.abc import Iterable

from coach_plugins.advice.groups import Group
from coverage_coach import Grammar

#: AFL tries every entry only up to this many, and picks at random beyond.
MOST_ENTRIES = 200
#: libFuzzer drops longer entries. Single bytes are found by mutation at once.
SIZES = range(2, 65)

_PLAIN = frozenset(range(0x20, 0x7F)) - frozenset(b'"\\')


def dictionary(group: Group, grammar: Grammar) -> str:
    """What the server compares against, whole messages to insert, and values that seeds share."""
    openings = grammar.openings()
    dialects = {grammar.dialect(opening): opening for opening in reversed(openings)}
    simplest: dict[tuple[str, str], bytes] = {}
    for dialect, opening in reversed(dialects.items()):
        for message in (opening, *grammar.catalogue(opening)):
            simplest.setdefault((dialect, message.kind), grammar.encode(message))
    values = Counter(
        field.value
        for seed in group.seeds
        for message in grammar.decode(seed.data)
        for field in grammar.fields(message)
        if isinstance(field.value, bytes)
    )
    kinds: dict[str, Iterable[bytes]] = {
        "compared": group.words,
        "message": simplest.values(),
        "value": (value for value, count in values.most_common() if count > 1),
    }
    entries: dict[bytes, str] = {}
    for kind, words in kinds.items():
        for word in words:
            if len(word) in SIZES and len(entries) < MOST_ENTRIES:
                entries.setdefault(word, f"{kind}_{len(entries)}")
    return "".join(f'{name}="{escaped(word)}"\n' for word, name in entries.items())


def escaped(word: bytes) -> str:
    return "".join(chr(byte) if byte in _PLAIN else f"\\x{byte:02x}" for byte in word)
