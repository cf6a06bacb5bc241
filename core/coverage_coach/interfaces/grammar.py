"""What a protocol plugin knows, so that classifiers and builders need not."""

from collections.abc import Iterator, Sequence
from random import Random
from typing import NamedTuple, Protocol

from attrs import frozen

from coverage_coach.model.scenario import Message, Step


@frozen
class Hints:
    """Values that the server is known to compare against, for generation and mutation to use."""

    words: Sequence[bytes] = ()
    numbers: Sequence[int] = ()


class Field(NamedTuple):
    """One value in a message. Text is given as its bytes."""

    path: str
    value: int | bytes
    #: A length or count that the grammar works out, unless someone sets it on purpose.
    computed: bool = False
    #: It may hold a credential, as may any bytes that the grammar could not decode.
    secret: bool = False


class Grammar(Protocol):
    """The entry-point group `coverage_coach.protocol`.

    An *opening* is the first message on a connection; it settles the dialect of the rest. Where a
    method takes one, the result suits a connection that began with it. On a connection that the
    server made, the player's opening is its answer to the server's.
    """

    #: The TCP port by which tools that read captures recognise the protocol.
    port: int

    def speaking(self, dialects: Sequence[str]) -> Grammar:
        """The grammar for a server that knows only these. It seldom generates the others."""

    def default_corpus(self) -> Sequence[bytes]:
        """Inputs to start from when the user brings none."""

    def decode(self, data: bytes, opening: Message | None = None) -> list[Message]:
        """Any bytes as messages, raw where they must be. They encode back unchanged."""

    def encode(self, message: Message, received: bytes = b"", copy: int = 0) -> bytes:
        """The wire form. Echoed values come from `received`: all that this connection has read.

        Copies after the first differ in whatever tells one such message from another.
        """

    def check(self, message: Message) -> None:
        """Raise CoachError, naming the field, if a hand-written message cannot be encoded."""

    def describe(self, message: Message) -> str:
        """One short line, without secrets."""

    def essence(self, message: Message) -> Message | None:
        """What a regression test may assert of a server's message, if anything.

        That leaves out whatever varies with the server's version, the time or chance.
        """

    def is_opening(self, message: Message) -> bool: ...

    def dialect(self, opening: Message) -> str:
        """The name of the protocol version that a client asks for; empty if there is none such."""

    def adapt(self, message: Message, opening: Message) -> Message:
        """The nearest message in that opening's dialect."""

    def patient(self, opening: Message, seconds: int) -> Message:
        """The nearest opening after which the server lets a connection be silent for that long."""

    def openings(self) -> Sequence[Message]:
        """Valid client openings that between them use every dialect and feature, simplest first."""

    def catalogue(self, opening: Message) -> Sequence[Message]:
        """Well-formed messages that between them use every kind and feature, simplest first."""

    def variants(self, message: Message, hints: Hints) -> Iterator[Message]:
        """One field at a time set to each telling value, added or removed; framing stays right."""

    def malformations(self, message: Message) -> Iterator[Message]:
        """One defect at a time: each truncation, wrong length, reserved bit and bad encoding."""

    def simplifications(self, message: Message) -> Iterator[Message]:
        """Strictly simpler messages, boldest first. Following them always comes to an end."""

    def fields(self, message: Message) -> Sequence[Field]: ...

    def with_field(self, message: Message, path: str, value: int | bytes) -> Message | None:
        """The message with one field set, or None if the value cannot go there."""

    def generate_opening(self, rng: Random, hints: Hints) -> Message:
        """A random, valid client opening."""

    def generate(self, rng: Random, hints: Hints, opening: Message) -> Message:
        """A random, well-formed message, mostly of the kinds that keep a connection alive."""

    def mutate(self, message: Message, rng: Random, hints: Hints) -> Message:
        """One random change, mostly well-formed."""

    def exchange(self, rng: Random, hints: Hints, opening: Message) -> list[Message]:
        """A random conversation on one open connection, sometimes left unfinished."""

    def conversation(self, rng: Random, hints: Hints) -> list[Step]:
        """A random, whole conversation between several clients, with reconnections and time."""

    def peer_conversation(self, rng: Random, hints: Hints, received: bytes) -> list[Message]:
        """What a peer might say to a server that dialled it and sent `received`, opening first."""

    def answers(self, received: bytes, opening: Message) -> Sequence[Message]:
        """The messages that would properly answer what the server has sent, newest first."""
