"""The campaign folder: an append-only SQLite ledger, and scenario files for people to read."""

import errno
import fcntl
import os
import sqlite3
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any

from coverage_coach.errors import CoachError
from coverage_coach.storage import seals
lazy from coverage_coach.model.program import Coverage

FORMAT_VERSION = 1
LEDGER_FILE = "ledger.sqlite"
SCENARIO_FOLDER = "scenarios"
#: A scenario file until it is whole. There is one writer, so one name will do.
_DRAFT_FILE = ".draft"
NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def pack(coverage: Coverage) -> bytes:
    return zlib.compress(coverage.to_bytes((coverage.bit_length() + 7) // 8, "little"), 1)


def unpack(blob: bytes) -> Coverage:
    return int.from_bytes(zlib.decompress(blob), "little")


class Ledger:
    def __init__(self, folder: Path, database: sqlite3.Connection) -> None:
        self.folder = folder
        self._database = database
        self._sealer = seals.Sealer(database)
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
        self._sealer.expect(table)
        marks = ",".join("?" * len(columns))
        query = f"INSERT INTO {table} ({','.join(columns)}) VALUES ({marks}) ON CONFLICT DO NOTHING"
        return self._database.execute(query, tuple(columns.values())).lastrowid or 0

    def extend(self, table: str, width: int, rows: Iterable[Sequence[object]]) -> None:
        self._sealer.expect(table)
        query = f"INSERT INTO {table} VALUES ({','.join('?' * width)}) ON CONFLICT DO NOTHING"
        self._database.executemany(query, rows)

    def commit(self) -> None:
        self._sealer.seal()
        self._database.commit()

    @property
    def seal(self) -> str:
        """The hash that stands for everything that has been committed."""
        return seals.newest_seal(self._database)

    def breaches(self) -> Iterator[str]:
        """How the ledger differs from what was committed to it. It reads every row."""
        try:
            if (damage := self.value("PRAGMA integrity_check(1)")) != "ok":
                yield f"the file is damaged: {damage}"
            yield from seals.breaches(self._database)
        except sqlite3.DatabaseError as error:
            yield f"the file is damaged: {error}"

    def scenario_path(self, scenario: str) -> Path:
        return self.folder / SCENARIO_FOLDER / f"{scenario}.json"

    def write_scenario_file(self, scenario: str, text: str) -> None:
        """Whole or not at all. A file that is there already may hold the user's edits."""
        if not (path := self.scenario_path(scenario)).exists():
            draft = self.folder / _DRAFT_FILE
            try:
                draft.write_text(text)
                draft.replace(path)
            finally:
                draft.unlink(missing_ok=True)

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
        schema = Path(__file__).with_name("ledger.sql").read_text()
        self._database.execute("PRAGMA journal_mode = WAL")
        self._database.executescript(f"BEGIN; {schema}")
        for table in seals.tables(self._database):
            for change in ("UPDATE", "DELETE"):
                self._database.execute(
                    f"CREATE TRIGGER no_{change}_{table} BEFORE {change} ON {table} "
                    "BEGIN SELECT RAISE(ABORT, 'the ledger is append-only'); END"
                )
        self._database.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
        self.commit()


def _connect_to_read(path: Path) -> sqlite3.Connection:
    """Readers share an index file with any writer. A read-only or full disk cannot take one."""
    if os.access(path, os.W_OK) or Path(f"{path}-shm").exists():
        shared = sqlite3.connect(path)
        try:
            shared.execute("PRAGMA user_version")
        except sqlite3.OperationalError as error:
            shared.close()
            if error.sqlite_errorname.startswith("SQLITE_BUSY"):
                raise
        else:
            return shared
    # A run that is going has made that file, so there is none. One that was killed left a log.
    how = "mode=ro&vfs=unix-none" if Path(f"{path}-wal").exists() else "immutable=1"
    alone = sqlite3.connect(f"{path.absolute().as_uri()}?{how}", uri=True)
    alone.execute("PRAGMA locking_mode = EXCLUSIVE")
    return alone


@contextmanager
def _connected(folder: Path, connect: Callable[[Path], sqlite3.Connection]) -> Iterator[Ledger]:
    try:
        with closing(connect(folder / LEDGER_FILE)) as database:
            yield Ledger(folder, database)
    except sqlite3.DatabaseError as error:
        raise CoachError(f"{folder / LEDGER_FILE}: {error}") from error


@contextmanager
def _explaining_a_full_disk(folder: Path) -> Iterator[None]:
    advice = "Whatever was recorded is kept: make room, and the same command resumes"
    try:
        yield
    except OSError as error:
        if error.errno not in NO_ROOM:
            raise
        raise CoachError(f"{error.filename or folder}: {error.strerror}. {advice}") from None
    except CoachError as error:
        code = getattr(error.__cause__, "sqlite_errorname", "")
        if code not in ("SQLITE_FULL", "SQLITE_IOERR_WRITE", "SQLITE_IOERR_SHMSIZE"):
            raise
        raise CoachError(f"{error}. {advice}") from None


@contextmanager
def reading(folder: Path) -> Iterator[Ledger]:
    """One consistent view of a campaign, even while a run adds to it."""
    missing = CoachError(f"there is no campaign in {folder}; `coach run TARGET` starts one")
    if not (folder / LEDGER_FILE).is_file():
        raise missing
    with _connected(folder, _connect_to_read) as ledger:
        ledger.rows("BEGIN")
        begun = "SELECT 1 FROM campaign UNION ALL SELECT 1 FROM progress"
        if not ledger._check_format() or not ledger.row(begun):
            raise missing
        yield ledger


@contextmanager
def writing(folder: Path) -> Iterator[Ledger]:
    """The ledger, for this process alone. Whatever is not committed by the end is dropped."""
    with _explaining_a_full_disk(folder), ExitStack() as stack:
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
        (folder / _DRAFT_FILE).unlink(missing_ok=True)
        ledger = stack.enter_context(_connected(folder, sqlite3.connect))
        if not ledger._check_format():
            ledger._create()
        ledger.rows("PRAGMA synchronous = NORMAL")
        yield ledger
