"""Scenarios as a fuzzer's inputs: the bytes of one connection."""

from collections.abc import Iterator, Sequence
from typing import Self

from attrs import evolve, field, frozen

from coverage_coach import (
    Accept,
    Close,
    Grammar,
    Launch,
    Open,
    Reply,
    Scenario,
    Send,
)

#: AFL and AFLNet take no longer seed, and libFuzzer cuts one off here.
MOST_BYTES = 1 << 20
#: More in one input make each of a fuzzer's runs slow, and it would hardly ever mutate the first.
MOST_MESSAGES = 1000
#: A seed of this size counts as two small ones.
_HEAVY_BYTES = 1000
_CLIENT = "a"


@frozen(cache_hash=True)
class Seed:
    data: bytes
    #: The id of the scenario that it comes from.
    scenario: str = field(eq=False)

    @classmethod
    def of(
        cls, identity: str, played: Scenario, grammar: Grammar, replies: Sequence[Reply] = ()
    ) -> Self:
        return cls(b"".join(sent_bytes(played, grammar, replies).values()), identity)

    def cost(self) -> float:
        return 1 + len(self.data) / _HEAVY_BYTES


def sent_bytes(scenario: Scenario, grammar: Grammar, replies: Sequence[Reply]) -> dict[int, bytes]:
    """What each send puts on the wire, by step. A message may echo what the server has said."""
    heard: dict[int, list[Reply]] = {}
    for reply in replies:
        heard.setdefault(reply.step, []).append(reply)
    received: dict[str, bytes] = {}
    sent = {}
    for number, step in enumerate(scenario.steps):
        if isinstance(step, Open | Accept):
            received[step.connection] = b""
        elif type(step) is Send:
            so_far = received.get(step.connection, b"")
            copies = (grammar.encode(step.message, so_far, copy) for copy in range(step.times))
            sent[number] = b"".join(copies)
        for reply in heard.get(number, ()):
            received[reply.connection] = received.get(reply.connection, b"") + reply.data
    return sent


def fits(sends: Sequence[Send], grammar: Grammar) -> bool:
    return (
        sum(send.times for send in sends) <= MOST_MESSAGES
        and sum(send.times * len(grammar.encode(send.message)) for send in sends) <= MOST_BYTES
    )


def flattened(scenario: Scenario, launch: Launch, grammar: Grammar) -> Iterator[Scenario]:
    """Each client by itself, and then one client that says what all of them did.

    A client that talks to itself reaches much of what two clients do.
    """
    clients: list[list[Send]] = []
    named: dict[str, list[Send]] = {}
    after_openings: list[Send] = []
    for step in scenario.steps:
        if type(step) is Open:
            named[step.connection] = []
            clients.append(named[step.connection])
        elif type(step) is Send and step.connection in named:
            if named[step.connection]:
                after_openings.append(step)
            named[step.connection].append(step)
    clients = [sends for sends in clients if sends]
    if len(clients) > 1 and grammar.is_opening(opening := clients[0][0].message):
        adapted = (evolve(s, message=grammar.adapt(s.message, opening)) for s in after_openings)
        clients.append([clients[0][0], *adapted])
    for sends in clients:
        if fits(sends, grammar):
            steps = (Send(_CLIENT, send.message, send.times) for send in sends)
            yield Scenario(launch, (Open(_CLIENT), *steps, Close(_CLIENT)))
