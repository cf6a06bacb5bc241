"""Which executable line of one version of a source is which line of another.

Functions are paired first, and then the lines of each pair. A line whose text occurs once on both
sides anchors its neighbours, wherever it has moved. Spacing never matters.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from difflib import SequenceMatcher
from typing import NamedTuple

#: By file: (number, function, text) for each executable line.
type Listing = Mapping[str, Sequence[tuple[int, str, str]]]
type Place = tuple[str, int]

#: The share of two functions' lines, or of two lines' characters, that makes one an edit of the
#: other.
SIMILAR = 0.6
#: Between functions, a shorter text such as `return rc;` says nothing about where a line went.
TELLING_LENGTH = 16
#: How far below its place an edited line is looked for. It bounds the cost of a rewritten function.
_LOOK_AHEAD = 20


class _Function(NamedTuple):
    file: str
    name: str


class _Line(NamedTuple):
    place: Place
    text: str


type _Bodies = dict[_Function, list[_Line]]


def match_lines(old: Listing, new: Listing) -> dict[Place, Place]:
    """From old to new, one to one. Lines that were removed or rewritten are left out."""
    before, after = _bodies(old), _bodies(new)
    pairs = [(before[one], after[other]) for one, other in _pair_functions(before, after).items()]
    matching = _Matching()
    for old_body, new_body in pairs:
        matching.same_text(old_body, new_body)
    # Code that went to another function, as when a helper is split off.
    matching.around_anchors(
        [line for body in before.values() for line in body],
        [line for body in after.values() for line in body],
        TELLING_LENGTH,
    )
    for old_body, new_body in pairs:
        matching.edited(old_body, new_body)
    return matching.forward


def _bodies(listing: Listing) -> _Bodies:
    bodies: _Bodies = defaultdict(list)
    for file, lines in listing.items():
        for number, function, text in sorted(lines):
            bodies[_Function(file, function)].append(_Line((file, number), "".join(text.split())))
    return bodies


def _unique_on_both_sides[T](
    old: Sequence[T],
    new: Sequence[T],
    old_key: Callable[[T], Hashable],
    new_key: Callable[[T], Hashable],
) -> list[tuple[T, T]]:
    old_counts, new_counts = Counter(map(old_key, old)), Counter(map(new_key, new))
    partners = {new_key(item): item for item in new}
    return [
        (item, partners[key])
        for item in old
        if old_counts[key := old_key(item)] == new_counts[key] == 1
    ]


def _pair_functions(before: _Bodies, after: _Bodies) -> dict[_Function, _Function]:
    """By file and name; then by name, for those that moved; then by content, for the renamed."""
    pairs = {function: function for function in before if function in after}

    def left() -> tuple[list[_Function], list[_Function]]:
        taken = set(pairs.values())
        return [f for f in before if f not in pairs], [f for f in after if f not in taken]

    pairs.update(_unique_on_both_sides(*left(), lambda f: f.name, lambda f: f.name))
    old, new = left()
    texts = {function: {line.text for line in after[function]} for function in new}
    holders = defaultdict(list)
    for function in new:
        for text in texts[function]:
            holders[text].append(function)
    likenesses = []
    for one in old:
        own = {line.text for line in before[one]}
        for other, shared in Counter(f for text in own for f in holders[text]).items():
            likeness = 2 * shared / (len(own) + len(texts[other]))
            if likeness >= SIMILAR:
                likenesses.append((one.name == other.name, likeness, one, other))
    for *_, one, other in sorted(likenesses, reverse=True):
        if one not in pairs and other in texts:
            pairs[one] = other
            del texts[other]
    return pairs


class _Matching:
    def __init__(self) -> None:
        self.forward: dict[Place, Place] = {}
        self._taken: set[Place] = set()

    def _link(self, old: _Line, new: _Line) -> None:
        self.forward[old.place] = new.place
        self._taken.add(new.place)

    def _free(self, old: Sequence[_Line], new: Sequence[_Line]) -> tuple[list[int], list[int]]:
        return (
            [at for at, line in enumerate(old) if line.place not in self.forward],
            [at for at, line in enumerate(new) if line.place not in self._taken],
        )

    def _neighbours(
        self, old: Sequence[_Line], new: Sequence[_Line], anchor: tuple[int, int], direction: int
    ) -> Iterator[tuple[_Line, _Line]]:
        """The unmatched lines that run side by side from an anchor."""
        i, j = anchor[0] + direction, anchor[1] + direction
        while 0 <= i < len(old) and 0 <= j < len(new):
            if old[i].place in self.forward or new[j].place in self._taken:
                return
            yield old[i], new[j]
            i, j = i + direction, j + direction

    def around_anchors(self, old: Sequence[_Line], new: Sequence[_Line], shortest: int = 0) -> None:
        unique = _unique_on_both_sides(
            *self._free(old, new), lambda at: old[at].text, lambda at: new[at].text
        )
        anchors = [(i, j) for i, j in unique if len(old[i].text) >= shortest]
        for i, j in anchors:
            self._link(old[i], new[j])
        # Downwards first: a common line such as `return 1;` belongs to the test above it.
        for direction in (1, -1):
            for anchor in anchors:
                for one, other in self._neighbours(old, new, anchor, direction):
                    if one.text != other.text:
                        break
                    self._link(one, other)

    def same_text(self, old: Sequence[_Line], new: Sequence[_Line]) -> None:
        if [line.text for line in old] == [line.text for line in new]:
            for pair in zip(old, new, strict=True):
                self._link(*pair)
            return
        self.around_anchors(old, new)
        for olds, news in self._gaps(old, new):
            a, b = ([line.text for line in side] for side in (olds, news))
            for i, j, size in SequenceMatcher(a=a, b=b, autojunk=False).get_matching_blocks():
                for offset in range(size):
                    self._link(olds[i + offset], news[j + offset])

    def edited(self, old: Sequence[_Line], new: Sequence[_Line]) -> None:
        """Lines that stand in the same place and read much the same."""
        for olds, news in self._gaps(old, new):
            for one in olds:
                nearby = news[:_LOOK_AHEAD]
                ratios = [SequenceMatcher(None, one.text, other.text).ratio() for other in nearby]
                if ratios and max(ratios) >= SIMILAR:
                    best = ratios.index(max(ratios))
                    self._link(one, news[best])
                    news = news[best + 1 :]

    def _gaps(
        self, old: Sequence[_Line], new: Sequence[_Line]
    ) -> list[tuple[list[_Line], list[_Line]]]:
        """The runs of unmatched lines that follow the same matched line on both sides."""
        gaps: defaultdict[Place | None, tuple[list[_Line], list[_Line]]] = defaultdict(
            lambda: ([], [])
        )
        above = None
        for line in old:
            if line.place in self.forward:
                above = self.forward[line.place]
            else:
                gaps[above][0].append(line)
        above = None
        for line in new:
            if line.place in self._taken:
                above = line.place
            else:
                gaps[above][1].append(line)
        return list(gaps.values())
