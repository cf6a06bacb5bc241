"""The campaign folder: an append-only SQLite ledger, and scenario files for people to read."""

import fcntl
import os
import sqlite3
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from importlib.resources import files
from pathlib import Path
from typing import Any

from coverage_coach.errors import CoachError
from coverage_coach.program import Coverage

FORMAT_VERSION = 1
LEDGER_FILE = "ledger.sqlite"
SCENARIO_FOLDER = "scenarios"


def pack(coverage: Coverage) -> bytes:
    return zlib.compress(coverage.to_bytes((coverage.bit_length() + 7) // 8, "little"), 1)


def unpack(blob: bytes) -> Coverage:
    return int.from_bytes(zlib.decompress(blob), "little")


class Ledger:
    def __init__(self, folder: Path, database: sqlite3.Connection) -> None:
        self.folder = folder
        self._database = database
        database.row_factory = sqlite3.Row

    def rows(self, query: str, *parameters: object) -> sqlite3.Cursor:
        return self._database.execute(query, parameters)

    def row(self, query: str, *parameters: object) -> sqlite3.Row | None:
        return next(self.rows(query, *parameters), None)

    def value(self, query: str, *parameters: object) -> Any:
        row = self.row(query, *parameters)
        return row and row[0]

    def append(self, table: str, **columns: object) -> int:
        """Add a row, unless one with its key is there. Returns the newest row's number."""
        marks = ",".join("?" * len(columns))
        query = f"INSERT INTO {table} ({','.join(columns)}) VALUES ({marks}) ON CONFLICT DO NOTHING"
        return self._database.execute(query, tuple(columns.values())).lastrowid or 0

    def extend(self, table: str, width: int, rows: Iterable[Sequence[object]]) -> None:
        query = f"INSERT INTO {table} VALUES ({','.join('?' * width)}) ON CONFLICT DO NOTHING"
        self._database.executemany(query, rows)

    def commit(self) -> None:
        self._database.commit()

    def scenario_path(self, scenario: str) -> Path:
        return self.folder / SCENARIO_FOLDER / f"{scenario}.json"

    def _check_format(self) -> bool:
        """False if the file is new."""
        version = self.value("PRAGMA user_version")
        if version > FORMAT_VERSION:
            raise CoachError(
                f"the campaign in {self.folder} has format {version}, but this release reads "
                f"up to {FORMAT_VERSION}; upgrade Coverage Coach"
            )
        return bool(version)

    def _create(self) -> None:
        schema = files("coverage_coach").joinpath("ledger.sql").read_text()
        self._database.execute("PRAGMA journal_mode = WAL")
        self._database.executescript(f"BEGIN; {schema}")
        for (table,) in list(self.rows("SELECT name FROM sqlite_master WHERE type = 'table'")):
            for change in ("UPDATE", "DELETE"):
                self._database.execute(
                    f"CREATE TRIGGER no_{change}_{table} BEFORE {change} ON {table} "
                    "BEGIN SELECT RAISE(ABORT, 'the ledger is append-only'); END"
                )
        self._database.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
        self.commit()


@contextmanager
def _connected(folder: Path) -> Iterator[Ledger]:
    try:
        with closing(sqlite3.connect(folder / LEDGER_FILE)) as database:
            yield Ledger(folder, database)
    except sqlite3.DatabaseError as error:
        raise CoachError(f"{folder / LEDGER_FILE}: {error}") from error


@contextmanager
def reading(folder: Path) -> Iterator[Ledger]:
    """One consistent view of a campaign, even while a run adds to it."""
    missing = CoachError(f"there is no campaign in {folder}; `coach run TARGET` starts one")
    if not (folder / LEDGER_FILE).is_file():
        raise missing
    with _connected(folder) as ledger:
        ledger.rows("BEGIN")
        if not ledger._check_format() or not ledger.row("SELECT 1 FROM campaign"):
            raise missing
        yield ledger


@contextmanager
def writing(folder: Path) -> Iterator[Ledger]:
    """The ledger, for this process alone. Whatever is not committed by the end is dropped."""
    with ExitStack() as stack:
        try:
            # A campaign may hold credentials from the user's corpus.
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            (folder / SCENARIO_FOLDER).mkdir(exist_ok=True)
            lock = os.open(folder / "lock", os.O_RDWR | os.O_CREAT, 0o600)
        except OSError as error:
            raise CoachError(f"cannot keep a campaign in {folder}: {error.strerror}") from None
        stack.callback(os.close, lock)
        try:
            # A POSIX lock is not inherited, so a worker that lingers cannot block the next run.
            fcntl.lockf(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError:
            raise CoachError(
                f"the campaign in {folder} is in use by another run; wait for it, or choose "
                "another --campaign"
            ) from None
        ledger = stack.enter_context(_connected(folder))
        if not ledger._check_format():
            ledger._create()
        ledger.rows("PRAGMA synchronous = NORMAL")
        yield ledger
