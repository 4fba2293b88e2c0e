"""Opening history.db. Later releases must read this format, which docs/formats.md describes."""

import contextlib
import os
import sqlite3
from collections.abc import Iterator
from pathlib import Path

from janitor.core.errors import JanitorError

FILE = "history.db"
DAMAGED_FILE = "history.db.damaged"  # Somebody may be able to repair it.
VERSION = 1
# The proc of a cluster's own files is -1, and so are both numbers of a path of no job.
OTHER_JOBS = -2  # The proc under which the small changes of a cluster's jobs are added up.

ITEM = "account, cluster, proc, path"
ITEM_COLUMNS = """account INTEGER, cluster INTEGER, proc INTEGER, path TEXT,
    on_disk INTEGER, allocated INTEGER, inodes INTEGER"""
FIGURES = "on_disk, allocated, inodes"
_SCHEMA = f"""
PRAGMA auto_vacuum = FULL;
BEGIN IMMEDIATE;
CREATE TABLE volumes (
    root TEXT, time REAL, used INTEGER, inodes INTEGER, PRIMARY KEY (root, time)
) WITHOUT ROWID;
CREATE TABLE samples (id INTEGER PRIMARY KEY, time REAL);
CREATE TABLE accounts (id INTEGER PRIMARY KEY, root TEXT, owner TEXT, kind TEXT);
CREATE TABLE totals (
    sample INTEGER, account INTEGER, on_disk INTEGER, allocated INTEGER, inodes INTEGER,
    PRIMARY KEY (sample, account)
) WITHOUT ROWID;
CREATE TABLE sizes ({ITEM_COLUMNS}, PRIMARY KEY ({ITEM})) WITHOUT ROWID;
CREATE TABLE changes (sample INTEGER, {ITEM_COLUMNS}, PRIMARY KEY (sample, {ITEM})) WITHOUT ROWID;
PRAGMA user_version = {VERSION};
COMMIT;
"""
# SQLITE_ERROR is what a missing table gives.
_DAMAGE = ("SQLITE_CORRUPT", "SQLITE_NOTADB", "SQLITE_ERROR", "SQLITE_CONSTRAINT")
_WAIT_SECONDS = 2


class HistoryError(JanitorError):
    """The history cannot be used. This must never stop a sweep or a report."""


class DamagedError(HistoryError):
    def __init__(self, state_dir: Path) -> None:
        super().__init__(f"{state_dir / FILE} is damaged. The service starts a new history.")


class ForbiddenError(HistoryError):
    """This account may not read the history, which is normal for anybody but root."""


class MissingError(HistoryError):
    def __init__(self) -> None:
        super().__init__("The service has recorded no history yet.")


@contextlib.contextmanager
def reading(state_dir: Path) -> Iterator[sqlite3.Connection]:
    try:
        os.close(os.open(state_dir / FILE, os.O_RDONLY | os.O_NONBLOCK))
    except OSError as error:
        # By default each account has its own state_dir, so another account finds no file there.
        if os.geteuid() != 0 and isinstance(error, FileNotFoundError | PermissionError):
            raise ForbiddenError("Only the service's account can read the history.") from error
        if isinstance(error, FileNotFoundError):
            raise MissingError from error
        raise HistoryError(f"Cannot read {state_dir / FILE}: {error.strerror}.") from error
    with _connected(state_dir, "ro") as db:
        db.execute("BEGIN")  # So that all queries see the same samples.
        if not _version(db, state_dir):
            raise MissingError
        yield db


@contextlib.contextmanager
def writing(state_dir: Path) -> Iterator[sqlite3.Connection]:
    """One transaction. The file is created if it is missing."""
    try:
        if not (state_dir / FILE).exists():
            state_dir.mkdir(0o700, parents=True, exist_ok=True)
            (state_dir / FILE).touch(0o600)
    except OSError as error:
        raise HistoryError(f"Cannot write {state_dir / FILE}: {error.strerror}.") from error
    with _connected(state_dir, "rw") as db:
        if not _version(db, state_dir):
            db.executescript(_SCHEMA)
        db.execute("BEGIN IMMEDIATE")
        yield db
        db.execute("COMMIT")


@contextlib.contextmanager
def _connected(state_dir: Path, mode: str) -> Iterator[sqlite3.Connection]:
    path = state_dir / FILE
    address = f"{path.absolute().as_uri()}?mode={mode}"
    try:
        with contextlib.closing(
            sqlite3.connect(address, _WAIT_SECONDS, isolation_level=None, uri=True)
        ) as db:
            db.text_factory = lambda data: data.decode(errors="surrogatepass")
            db.execute("PRAGMA temp_store = MEMORY")
            yield db
    except sqlite3.Error as error:
        if getattr(error, "sqlite_errorname", "").startswith(_DAMAGE):
            raise DamagedError(state_dir) from error
        verb = "read" if mode == "ro" else "write"
        raise HistoryError(f"Cannot {verb} {path}: {error}.") from error
    except (UnicodeDecodeError, TypeError, KeyError) as error:  # SQLite does not check values.
        raise DamagedError(state_dir) from error


def _version(db: sqlite3.Connection, state_dir: Path) -> int:
    version: int = db.execute("PRAGMA user_version").fetchone()[0]
    if version > VERSION:
        raise HistoryError(f"{state_dir / FILE} is from a newer janitor, so this one leaves it.")
    return version
