"""Learns the names of what a server has of its own accord, such as its statistics.

With them one message can do what otherwise takes a history, which changes a line's class.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from coverage_coach.interfaces.grammar import Field, Grammar
from coverage_coach.model.execution import Reply
from coverage_coach.model.scenario import Message

PREFIXES = 2

_SEPARATOR = re.compile(rb"(?<=[A-Za-z])[^\w\s]")


class OwnNames:
    def __init__(self, grammar: Grammar) -> None:
        self._grammar = grammar
        self._heard: set[bytes] = set()
        #: How most of the names begin.
        self.prefixes: list[bytes] = []
        #: The kind and the text fields of the message that drew the most names.
        self._kind = ""
        self._fields: list[Field] = []

    def listen(self, opening: Message, asked: Message, replies: Sequence[Reply]) -> None:
        received = self._grammar.decode(b"".join(reply.data for reply in replies), opening)
        values = (field.value for message in received for field in self._grammar.fields(message))
        heard = {value for value in values if isinstance(value, bytes)}
        if len(heard) > max(len(self._heard), 1):
            self._heard, self._kind, self._fields = heard, asked.kind, self._texts(asked)
            starts = Counter(
                t[: mark.end()] for t in sorted(heard) for mark in _SEPARATOR.finditer(t)
            )
            self.prefixes = [prefix for prefix, count in starts.most_common(PREFIXES) if count > 1]

    def put_into(self, message: Message) -> Iterator[Message]:
        """The message, aimed at the server's own things in each way that suggests itself."""
        fields = {field.path: field.value for field in self._texts(message)}
        for path, proven, *_ in self._fields if message.kind == self._kind else ():
            if isinstance(value := fields.get(path), bytes):
                names = [proven]
                for prefix in self.prefixes:
                    names += (prefix + value, prefix + value.partition(prefix[-1:])[2])
                yield from filter(None, (self._grammar.with_field(message, path, n) for n in names))

    def _texts(self, message: Message) -> list[Field]:
        return [field for field in self._grammar.fields(message) if isinstance(field.value, bytes)]
