"""What a server said, in a form that another build of it should repeat exactly."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby
from typing import Any

from attrs import define, field

from coverage_coach import Accept, Ending, Execution, Grammar, Message, Open, Reply, Scenario, Send

#: (step, connection, kind), then the fields if there are any, then the count if it is repeated.
type Said = tuple[Any, ...]

CLOSED = "closed"


@define
class _Stream:
    """What has come on one connection."""

    opening: Message | None = None
    replies: list[Reply] = field(factory=list)


def said(scenario: Scenario, execution: Execution, grammar: Grammar) -> list[Said]:
    """Within a step, by connection: the order between connections is the kernel's."""
    found = [
        each for stream in _streams(scenario, execution, grammar) for each in _read(stream, grammar)
    ]
    found.sort(key=lambda each: each[:2])
    if execution.ending is Ending.REFUSED_TO_START:
        found.append((execution.ending.value,))
    runs = ((each, len(list(run))) for each, run in groupby(found))
    return [each if count == 1 else (*each, count) for each, count in runs]


def _streams(scenario: Scenario, execution: Execution, grammar: Grammar) -> list[_Stream]:
    by_step = defaultdict(list)
    for reply in execution.replies:
        by_step[reply.step].append(reply)
    streams: list[_Stream] = []
    named: dict[str, _Stream] = {}
    for number, step in enumerate((*scenario.steps, None)):
        if isinstance(step, Open | Accept):
            streams.append(_Stream())
            named[step.connection] = streams[-1]
        elif (
            isinstance(step, Send) and step.connection in named and grammar.is_opening(step.message)
        ):
            named[step.connection].opening = named[step.connection].opening or step.message
        for reply in by_step[number]:
            named[reply.connection].replies.append(reply)
    return streams


def _read(stream: _Stream, grammar: Grammar) -> Iterator[Said]:
    """A message belongs to the step in which its last byte came."""
    essence = getattr(grammar, "essence", lambda message: message)
    pending = iter(reply for reply in stream.replies if reply.data)
    unread = 0
    for message in grammar.decode(b"".join(r.data for r in stream.replies), stream.opening):
        unread -= len(grammar.encode(message))
        while unread < 0:
            reply = next(pending)
            unread += len(reply.data)
        if kept := essence(message):
            yield reply.step, reply.connection, kept.kind, *([kept.fields] if kept.fields else [])
    yield from ((r.step, r.connection, CLOSED) for r in stream.replies if not r.data)
