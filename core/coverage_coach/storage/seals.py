"""A hash chain over the ledger's commits, which shows a row that was changed, removed or added.

It holds no secret, so whoever rewrites every later seal can hide a change. A seal that was noted
down elsewhere shows that too.
"""

import json
import sqlite3
from collections import Counter
from collections.abc import Iterable, Iterator
lazy import hashlib  # It loads OpenSSL, which commands that only read can do without.

_BELOW_EVERY_ROWID = -1


def _blob(data: bytes) -> list[str]:
    """In a list, so that no text has the same hash."""
    return [data.hex()]


_encode = json.JSONEncoder(default=_blob, check_circular=False).encode


def _hash(value: object) -> str:
    return hashlib.sha256(_encode(value).encode()).hexdigest()[:32]


def tables(database: sqlite3.Connection) -> list[str]:
    query = "SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT LIKE 'sqlite%'"
    return [name for (name,) in database.execute(query)]


def _start_of_chain(database: sqlite3.Connection) -> str:
    """Indexes and triggers are left out, because they change no answer."""
    definitions = database.execute(
        "SELECT sql FROM sqlite_master WHERE type IN ('table', 'view') AND name NOT LIKE 'sqlite%'"
    )
    return _hash(sorted(sql for (sql,) in definitions))


def _batch(database: sqlite3.Connection, table: str, first: int, last: int) -> list[object]:
    cursor = database.cursor()
    cursor.row_factory = None
    query = f"SELECT rowid, * FROM {table} WHERE rowid BETWEEN ? AND ? ORDER BY rowid"
    return cursor.execute(query, (first, last)).fetchall()


def _last_rowid(database: sqlite3.Connection, table: str) -> int:
    (last,) = database.execute(f"SELECT max(rowid) FROM {table}").fetchone()
    return _BELOW_EVERY_ROWID if last is None else int(last)


def newest_seal(database: sqlite3.Connection) -> str:
    row = database.execute("SELECT hash FROM seals ORDER BY id DESC LIMIT 1").fetchone()
    return str(row[0]) if row else _start_of_chain(database)


class Sealer:
    """Seals only what its own writer adds, so a later run never vouches for a planted row."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database
        self._last_before: dict[str, int] = {}

    def expect(self, table: str) -> None:
        """Call before adding to a table."""
        if table not in self._last_before:
            self._last_before[table] = _last_rowid(self._database, table)

    def seal(self) -> None:
        """Call before committing."""
        database, batches = self._database, {}
        for table, before in sorted(self._last_before.items()):
            first, last = before + 1, _last_rowid(database, table)
            if rows := _batch(database, table, first, last):
                batches[table] = first, last, _hash(rows)
        self._last_before.clear()
        if batches:
            text = json.dumps(batches, separators=(",", ":"))
            link = _hash([newest_seal(database), text])
            database.execute("INSERT INTO seals (batches, hash) VALUES (?, ?)", (text, link))


def breaches(database: sqlite3.Connection) -> Iterator[str]:
    """A sentence for each way in which the ledger is not what its commits made it."""
    previous = _start_of_chain(database)
    sealed = Counter[str]()
    for number, text, link in database.execute("SELECT * FROM seals ORDER BY id"):
        if link != _hash([previous, text]):
            before = "the seals before it have" if sealed else "the definition of a table has"
            yield f"seal {number} does not follow: it has changed, or {before}"
            return
        previous = link
        for table, (first, last, expected) in json.loads(text).items():
            rows = _batch(database, table, first, last)
            sealed[table] += len(rows)
            if _hash(rows) != expected:
                place = f"row {last}" if first == last else f"a row from {first} to {last}"
                yield f"{table}: {place} was changed, removed or added after commit {number}"
    yield from _unsealed(database, sealed, set(tables(database)) - {"seals"})


def _unsealed(
    database: sqlite3.Connection, sealed: Counter[str], names: Iterable[str]
) -> Iterator[str]:
    for table in sorted(names):
        (count,) = database.execute(f'SELECT count(*) FROM "{table}"').fetchone()
        if count > sealed[table]:
            yield f"{table}: no commit added {count - sealed[table]:,} of its rows"
