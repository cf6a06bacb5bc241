"""The graph along which values flow to guards, built backwards from each guard.

Fields are told apart by type and name, not by object. A string stands for all of its bytes.
"""

from collections.abc import Callable, Hashable, Iterable, Iterator
from functools import partial
from typing import Any, NamedTuple

from attrs import Factory, define

from coach_plugins.gimple.causes import FREE, Cause
from coach_plugins.gimple.ir import Edge, Node, Routine, Statement
from coach_plugins.gimple.spans import Span


class Seed(NamedTuple):
    """A value that comes from no other value."""

    value: Span | bytes
    cause: Cause = FREE
    #: initial (the zero that memory starts with), counter, clock, or empty
    kind: str = ""


@define(eq=False, repr=False)
class Slot:
    """Somewhere that values meet: kind is cell, parameter, result, local or operand."""

    kind: str
    #: A cell's key.
    name: str = ""
    routine: Routine | None = None
    key: tuple[Any, ...] = ()
    inputs: list[Term] = Factory(list)


class Term(NamedTuple):
    """One way for a value to arrive."""

    start: Seed | Slot
    #: The statement that makes the value, reads it from a cell, or passes it on.
    site: Statement | None = None
    #: What is done to it on the way, as (operator, constant).
    steps: tuple[tuple[str, int | bytes], ...] = ()
    #: What must run for it to arrive.
    gates: tuple[Node | Edge, ...] = ()
    #: The statement that puts it in the slot.
    write: Statement | None = None


def stepped(terms: Iterable[Term], operator: str, constant: int | bytes = 0) -> Iterator[Term]:
    return (term._replace(steps=(*term.steps, (operator, constant))) for term in terms)


def gated(
    terms: Iterable[Term], *gates: Node | Edge | None, write: Statement | None = None
) -> Iterator[Term]:
    more = tuple(filter(None, gates))
    return (Term(t.start, t.site, t.steps, t.gates + more, write or t.write) for t in terms)


class Slots:
    """Makes each slot when something first refers to it, and fills it later, so cycles are fine."""

    def __init__(self) -> None:
        self.all: dict[Hashable, Slot] = {}
        self._unfilled: dict[Slot, Callable[[], Iterable[Term]]] = {}

    def get(
        self,
        kind: str,
        inputs: Callable[..., Iterable[Term]],
        *key: Hashable,
        name: str = "",
        routine: Routine | None = None,
    ) -> Slot:
        """The slot whose terms are `inputs(*key)`."""
        if (slot := self.all.get((inputs, key))) is None:
            slot = self.all[inputs, key] = Slot(kind, name, routine, key)
            self._unfilled[slot] = partial(inputs, *key)
        return slot

    def terms(self, slot: Slot) -> list[Term]:
        if inputs := self._unfilled.pop(slot, None):
            self._fill(slot, inputs)
        return slot.inputs

    def fill(self) -> None:
        while self._unfilled:
            self._fill(*self._unfilled.popitem())

    @staticmethod
    def _fill(slot: Slot, inputs: Callable[[], Iterable[Term]]) -> None:
        slot.inputs += dict.fromkeys(inputs())
