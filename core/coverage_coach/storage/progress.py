"""A campaign's totals over time. A long run leaves too many to read, but they only ever rise."""

import sqlite3
from bisect import bisect_left, bisect_right

from coverage_coach.storage.ledger import Ledger


class Progress:
    """Rows of the table `progress`, found by bisection."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._ids = range(1, ledger.value("SELECT max(id) FROM progress") + 1)
        #: The baseline, and the totals now.
        self.first, self.last = self._row(self._ids[0]), self._row(self._ids[-1])

    def at(self, seconds: float) -> sqlite3.Row:
        """The newest by then. The baseline stands for any time before it."""
        return self._row(bisect_right(self._ids, seconds, key=lambda at: self._row(at)["seconds"]))

    def first_with(self, lines: float) -> sqlite3.Row:
        fewer = bisect_left(self._ids, lines, key=lambda at: self._row(at)["lines"])
        return self._row(fewer + 1)

    def _row(self, number: int) -> sqlite3.Row:
        row = self._ledger.row("SELECT * FROM progress WHERE id >= ? ORDER BY id LIMIT 1", number)
        assert row, "a campaign is committed together with its first totals"
        return row
