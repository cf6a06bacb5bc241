"""Random choices, several times as fast as `Random.choice` and `Random.randrange`."""

from collections.abc import Sequence
from random import Random

#: How often a file or setup holds a defect for which the broker refuses to start. A defect needs
#: to be seen once, while everything else needs a broker that serves.
FATAL = 0.08


def pick[T](rng: Random, items: Sequence[T]) -> T:
    return items[int(rng.random() * len(items))]


def usual[T](rng: Random, items: Sequence[T]) -> T:
    """Any item, but the earlier ones more often."""
    return items[int(rng.random() ** 2 * len(items))]


def times(rng: Random, least: int, most: int) -> range:
    return range(least + int(rng.random() * (most - least + 1)))
