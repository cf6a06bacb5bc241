"""Merges what many launches add into one config, a piece at a time, for as long as that pays."""

import heapq
import time
from collections.abc import Mapping, Sequence

from attrs import frozen

from coach_plugins.advice.additions import Addition
from coach_plugins.advice.cover import LineSet, minimal_cover, union
from coach_plugins.advice.plain import PlainValues
from coach_plugins.advice.seeds import Seed
from coach_plugins.advice.trials import Trials

#: A line that an option shuts off weighs more than one that it opens: behind it lie others that
#: only a long run of the fuzzer would have found.
LOSS_WEIGHT = 2
#: The lines that each option must bring, so that a config stays short enough to read. Merely
#: parsing one runs up to about half as many.
OPTION_PRICE = 12
#: Seeds played between two looks at whether a merge has already lost more than it gains.
_SEEDS_AT_ONCE = 12


@frozen(eq=False)
class Donor:
    addition: Addition
    #: Seeds that show what it is good for, and what they reach with it alone.
    seeds: Sequence[Seed]
    lines: LineSet


class Merger:
    """Builds one config. Lines in `ignored` count neither as gains nor as losses."""

    def __init__(self, trials: Trials, seeds: Sequence[Seed], ignored: LineSet) -> None:
        self._trials, self._ignored = trials, ignored
        #: Many donors are much alike. Lines that two have failed to bring tempt no third.
        self._offered = self._hopeless = 0
        self.addition = Addition()
        self._hold(self._play(self.addition, seeds))

    def merge(self, donors: Sequence[Donor], deadline: float) -> None:
        """Each donor gets one chance, the most promising first."""

        def rank(index: int) -> tuple[float, int]:
            promise = self._promise(donors[index])
            size = 1 + len(donors[index].addition.options)
            return -promise / size**0.5 if promise >= OPTION_PRICE else 0, index

        queue = sorted(map(rank, range(len(donors))))
        while queue and time.monotonic() < deadline:
            promise, index = current = rank(heapq.heappop(queue)[1])
            if promise and queue and current > queue[0]:
                heapq.heappush(queue, current)
            elif promise:
                self._offer(donors[index])
                self._hopeless |= self._offered & donors[index].lines
                self._offered |= donors[index].lines

    def make_plain(self, values: PlainValues, deadline: float) -> None:
        """Replace each odd value by the first plain one that loses no line."""
        for at, option in enumerate(self.addition.options):
            for plain in values.in_place_of(option) if time.monotonic() < deadline else ():
                changed = self.addition.with_option(at, plain)
                if reached := self._unless_harmful(changed, list(self.reached)[:1], profit=0):
                    self.addition = changed
                    self._hold(reached)
                    break

    def _offer(self, donor: Donor) -> None:
        # What its seeds reach without it is no merit of its options.
        self._hold(self.reached | self._play(self.addition, donor.seeds))
        if self._promise(donor) < OPTION_PRICE:
            return
        for merged in self.addition.merged_with(donor.addition):
            if merged != self.addition and (gain := self._gain(merged, donor)) >= OPTION_PRICE:
                merged, gain = self._pruned(merged, donor, gain)
                options = max(1, len(merged.options) - len(self.addition.options))
                profit = gain - OPTION_PRICE * options
                if reached := self._unless_harmful(merged, donor.seeds, profit):
                    self.addition = merged
                    self._hold(reached)
                    return

    def _pruned(self, merged: Addition, donor: Donor, gain: int) -> tuple[Addition, int]:
        """Without those of the donor's options that do not bring their price."""
        for option in reversed(donor.addition.options):
            if merged.options.count(option) > self.addition.options.count(option):
                shorter = merged.without_last(option)
                left = self._gain(shorter, donor)
                if left > gain - OPTION_PRICE:
                    merged, gain = shorter, left
        return merged, gain

    def _unless_harmful(
        self, merged: Addition, first: Sequence[Seed], profit: int
    ) -> dict[Seed, LineSet]:
        """What each seed reaches after the merge; nothing if the losses eat up the profit."""
        reached = self._play(merged, first) if profit >= 0 else {}
        seeds = list(self.reached)
        for end in range(_SEEDS_AT_ONCE, len(seeds) + _SEEDS_AT_ONCE, _SEEDS_AT_ONCE):
            if not reached:
                break
            reached |= self._play(merged, seeds[end - _SEEDS_AT_ONCE : end])
            lost = union(self.reached[seed] for seed in seeds[:end]) & ~union(reached.values())
            if LOSS_WEIGHT * lost.bit_count() > profit:
                return {}
        return reached

    def _hold(self, reached: Mapping[Seed, LineSet]) -> None:
        #: A few seeds that show all that the config reaches, and so any harm done to it.
        self.reached = {seed: reached[seed] for seed in minimal_cover(reached, cost=Seed.cost)}
        self.lines = union(reached.values())

    def _play(self, addition: Addition, seeds: Sequence[Seed]) -> dict[Seed, LineSet]:
        reached = self._trials.lines(addition, seeds)
        return {seed: lines & ~self._ignored for seed, lines in reached.items()}

    def _gain(self, merged: Addition, donor: Donor) -> int:
        return self._new(union(self._trials.lines(merged, donor.seeds).values()))

    def _promise(self, donor: Donor) -> int:
        return self._new(donor.lines & ~self._hopeless)

    def _new(self, lines: LineSet) -> int:
        return (lines & ~self.lines & ~self._ignored).bit_count()
