"""Work that waits its turn: the lowest rank first, and within a rank the oldest."""

import heapq
from collections import deque
from collections.abc import Callable
from typing import Any


class Worklist:
    """Millions of actions share a few ranks, so only the ranks are kept in a heap."""

    def __init__(self) -> None:
        self._ranks: list[tuple[int, int]] = []
        self._queues: dict[tuple[int, int], deque[tuple[Any, ...]]] = {}

    def __bool__(self) -> bool:
        return bool(self._ranks)

    def add(self, rank: tuple[int, int], action: Callable[..., None], *arguments: Any) -> None:
        if (queue := self._queues.get(rank)) is None:
            queue = self._queues[rank] = deque()
            heapq.heappush(self._ranks, rank)
        queue.append((action, arguments))

    def run(self) -> None:
        """Until nothing is left, of what the actions add either."""
        ranks, queues = self._ranks, self._queues
        while ranks:
            queue = queues[ranks[0]]
            action, arguments = queue.popleft()
            if not queue:
                del queues[heapq.heappop(ranks)]
            action(*arguments)
