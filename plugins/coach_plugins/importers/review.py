"""Says how far the starting inputs get, and what they never try."""

from collections import Counter
from collections.abc import Iterator, Sequence

from coverage_coach import INPUT_LIST, Ending, Grammar, MeasuredInput, Subject, hookimpl

_EXAMPLES = 3


@hookimpl
def coach_review(inputs: Sequence[MeasuredInput], subject: Subject) -> Iterator[str]:
    finished = [each for each in inputs if each.ending is Ending.FINISHED]
    dead = sum(not each.reach.past_opening for each in finished)
    yield f"Inputs that die in their opening packet: {_share(dead, inputs)}."
    yield from _never_tried(inputs, subject.grammar)
    idle = [each.name for each in finished if not each.adds_coverage]
    yield f"Inputs that add nothing to earlier ones: {_share(len(idle), inputs)}{_examples(idle)}."
    for ending in Counter(each.ending for each in inputs if each.ending is not Ending.FINISHED):
        names = [each.name for each in inputs if each.ending is ending]
        yield f"Inputs that end in '{ending}': {_share(len(names), inputs)}{_examples(names)}."


def _never_tried(inputs: Sequence[MeasuredInput], grammar: Grammar) -> Iterator[str]:
    reaches = {each.reach for each in inputs}
    openings = grammar.openings()
    kinds = dict.fromkeys(each.kind for opening in openings for each in grammar.catalogue(opening))
    dialects = sorted({grammar.dialect(opening) for opening in openings} - {""})
    occurring = {kind for reach in reaches for kind in reach.kinds}
    delivered = {kind for reach in reaches for kind in reach.delivered}
    asked = {dialect for reach in reaches for dialect in reach.dialects}
    accepted = {dialect for reach in reaches if reach.past_opening for dialect in reach.dialects}

    absent = [kind for kind in kinds if kind not in occurring]
    yield f"Packet types that never occur well-formed: {', '.join(absent) or 'none'}."
    if late := [kind for kind in kinds if kind in occurring - delivered]:
        yield f"Packet types that occur only after the server has hung up: {', '.join(late)}."
    absent = [dialect for dialect in dialects if dialect not in asked]
    yield f"Protocol levels that never occur: {', '.join(absent) or 'none'}."
    if refused := sorted(asked - accepted):
        yield f"Protocol levels that never get past the opening: {', '.join(refused)}."


def _share(count: int, inputs: Sequence[MeasuredInput]) -> str:
    return f"{count:,} of {len(inputs):,} ({count / len(inputs):.0%})"


def _examples(names: Sequence[str]) -> str:
    if len(names) > _EXAMPLES:
        return f"; {INPUT_LIST} in the campaign's folder names them"
    return f": {', '.join(names)}" if names else ""
