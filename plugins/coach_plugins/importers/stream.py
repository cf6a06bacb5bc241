"""Bytes put back in order from pieces that come split, repeated, overlapping or late."""

import heapq
from bisect import bisect_left


class Stream:
    def __init__(self) -> None:
        #: All from the start up to the first byte that is missing.
        self.data = bytearray()
        #: The size of the whole, where a piece has told it.
        self.end: int | None = None
        self._early: list[tuple[int, bytes]] = []
        self._sizes: list[int] = []
        self._frames: list[int] = []

    def add(self, offset: int, piece: bytes, frame: int = 0) -> None:
        """Bytes that are already in place stay as they are, as they would in a receiver."""
        heapq.heappush(self._early, (offset, piece))
        while self._early and self._early[0][0] <= len(self.data):
            offset, piece = heapq.heappop(self._early)
            self.data += piece[len(self.data) - offset :]
            self._sizes.append(len(self.data))
            self._frames.append(frame)

    @property
    def has_gap(self) -> bool:
        return bool(self._early) or len(self.data) < (self.end or 0)

    def frame_with(self, size: int) -> int:
        """The frame after which the receiver had the first `size` bytes."""
        return self._frames[bisect_left(self._sizes, size)]
