"""The inventory: what the walk found, in SQLite, and the queries that reports make of it."""

import json
import sqlite3
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Self

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from janitor.condor.log_follower import Position
from janitor.core import ClusterId, JobId, Kind
from janitor.inventory import totals
from janitor.inventory.counting import Severity
from janitor.inventory.item import Item
from janitor.inventory.query import PATH, SUMS, Of, Query, id_of, summed
from janitor.inventory.reading import Result
from janitor.inventory.rows import Key, Row, Sort
from janitor.inventory.schema import SCHEMA, SHARES, TOTALS
from janitor.rules.hints.hint import Hint


class Progress(Struct):
    """What one refresh leaves for the next. changes.py says what it is for."""

    valid_for: str = ""  # See Survey.settings. It is empty until a refresh has ended.
    refreshed_at: float = 0
    log: Position | None = None
    all_asked_at: float = 0
    uncounted: dict[int, int] = {}  # For each device, the bytes in use that are not in the spool.
    links_to_elsewhere: set[str] = set()
    totalled: int = 0  # The last row of `shares` that the totals include.


# sqlite3 is much slower to pass None and bytes than numbers and bytearrays.
_NULL = -2
_VALUES = {"TEXT": "CAST(? AS TEXT)", "INTEGER": "?", "REAL": "?"}
_INSERT = "INSERT INTO shares VALUES ({}, 1)".format(
    ", ".join(
        f"nullif(?, {_NULL})" if name in ("largest", "inode") else _VALUES[kind]
        for name, kind in SHARES.items()
    )
)
# A file with several names counts for the job with the lowest id, or else for a cluster. So
# HTCondor's exe-* files, which are links to clusters' executables, count for their owners.
_COUNT_EACH_INODE_ONCE = """
UPDATE shares SET is_counted = rowid IN (
    SELECT first_value(rowid) OVER (
        PARTITION BY inode
        ORDER BY cluster IS NULL, proc IS NULL, cluster, proc, path, is_transfer, kind
    ) FROM shares WHERE inode NOTNULL
) WHERE inode NOTNULL
"""
_BATCH = 5000


class Inventory:
    def __init__(self, *, is_kept: bool = False) -> None:
        self.is_kept = is_kept  # It will be refreshed again, as that of the service is.
        self.clear()

    def clear(self) -> None:
        self.db = sqlite3.connect(":memory:", isolation_level=None, check_same_thread=False)
        self.db.text_factory = lambda data: data.decode(errors="surrogatepass")
        self.db.executescript(SCHEMA)
        self.db.execute("BEGIN")  # One long transaction is quicker than one for each statement.
        self.progress = Progress()
        # The plans that this process has made and kept. A copy has none.
        self.results: dict[JobId, list[Result]] = {}
        self._waiting: list[tuple[object, ...]] = []

    def copy_to(self, target: sqlite3.Connection) -> None:
        self._total()
        self.db.execute("DELETE FROM progress")
        self.db.execute("INSERT INTO progress VALUES (?)", (msgspec.json.encode(self.progress),))
        self.db.commit()
        try:
            self.db.backup(target)
        finally:
            self.db.execute("BEGIN")

    @classmethod
    def copy_of(cls, source: sqlite3.Connection) -> Self:
        inventory = cls()
        inventory.db.commit()
        source.backup(inventory.db)
        (progress,) = inventory.db.execute("SELECT json FROM progress").fetchone()
        inventory.progress = msgspec.json.decode(progress, type=Progress)
        inventory.db.execute("BEGIN")
        return inventory

    @property
    def has_sizes(self) -> bool:
        return self.db.execute("SELECT 1 FROM shares").fetchone() is not None

    def add(self, item: Item) -> None:
        """Queries see the item only after `settle`."""
        cluster, proc = _numbers(item.id)
        self._waiting += _records(item)
        for severity, text in item.problems:
            row = cluster, proc, bool(item.path), severity, as_stored(text)
            self.db.execute("INSERT INTO problems VALUES (?, ?, ?, ?, CAST(? AS TEXT))", row)
        if item.hint:
            hint = json.dumps(msgspec.to_builtins(item.hint))
            self.db.execute("INSERT INTO hints VALUES (?, ?, ?)", (cluster, proc, hint))
        if len(self._waiting) >= _BATCH:
            self._store()

    def _store(self) -> None:
        self.db.executemany(_INSERT, self._waiting)
        self._waiting.clear()

    def choose(self, jobs: Iterable[tuple[int, int]]) -> None:
        """Fills the table `chosen`."""
        self.db.execute("DELETE FROM chosen")
        self.db.executemany("INSERT INTO chosen VALUES (?, ?)", jobs)

    def drop(self, jobs: Collection[tuple[int, int]]) -> None:
        """Forgets what these jobs have, so that they are read again."""
        if jobs:
            self.choose(jobs)
            self._drop_shares("(cluster, proc) IN chosen")
            for table in ("known", "read_once", "problems", "hints"):
                self.db.execute(f"DELETE FROM {table} WHERE (cluster, proc) IN chosen")
            for job in jobs:
                self.results.pop(JobId(*job), None)

    def drop_paths(self) -> None:
        """Forgets all that is not in a job's directories."""
        self._drop_shares("path != ''")
        self.db.execute("DELETE FROM problems WHERE has_path")
        self.db.execute("DELETE FROM volumes")

    def drop_sizes(self) -> None:
        """Keeps only where the jobs are, and whose. A report on some jobs starts from that."""
        for table in ("shares", "problems", "hints", *TOTALS):
            self.db.execute(f"DELETE FROM {table}")
        self.progress.totalled, self.results = 0, {}

    def _drop_shares(self, where: str) -> None:
        totals.change(self.db, "-", f"{where} AND +rowid <= {self.progress.totalled}")
        self.db.execute(f"DELETE FROM shares WHERE {where}")
        self.progress.totalled = min(self.progress.totalled, self._last_row())

    def _last_row(self) -> int:
        return int(self.db.execute("SELECT coalesce(max(rowid), 0) FROM shares").fetchone()[0])

    def _total(self) -> None:
        if self.progress.totalled < (last := self._last_row()):
            totals.change(self.db, "+", f"rowid > {self.progress.totalled}")
            self.progress.totalled = last

    def links_to_elsewhere(self) -> set[str]:
        """The files that have more names than the inventory knows, each with how many more."""
        self._store()
        query = """SELECT inode || ' ' || (max(names) - count()) FROM shares WHERE inode NOTNULL
            GROUP BY inode HAVING count() < max(names)"""
        return {link for (link,) in self.db.execute(query)}

    def settle(self, others: Iterable[Item]) -> None:
        """Decides for whom each hard link counts. `others` take part, but are not kept."""
        self._store()
        last = self._last_row()
        for item in others:
            self.add(item)
        self._store()
        self.db.execute(_COUNT_EACH_INODE_ONCE)
        self.db.execute("DELETE FROM shares WHERE rowid > ?", (last,))

    def name_volume(self, device: int, root: str) -> None:
        self.db.execute(
            "INSERT INTO volumes VALUES (?, CAST(? AS TEXT))", (device, as_stored(root))
        )

    def set_attribute(self, name: str, values: Mapping[JobId | ClusterId, str]) -> None:
        """Makes a job attribute a key that `rows` can group by."""
        rows = ((name, *_numbers(whose), as_stored(value)) for whose, value in values.items())
        self.db.executemany("INSERT INTO attributes VALUES (?, ?, ?, CAST(? AS TEXT))", rows)

    def rows(
        self,
        *by: Key,
        sort: Sort = Sort.SIZE,
        of: Of = Of.EVERYTHING,
        most: int | None = None,
        device: int | None = None,
        clusters: Collection[int] | None = None,
    ) -> list[Row]:
        """See `Query`."""
        return self.answer(Query(by, sort, of, most, device, clusters))

    def answer(self, query: Query) -> list[Row]:
        if query.view:
            self._total()
        return query.rows(self.db)

    def count(self, *by: Key, sort: Sort) -> int:
        self._total()
        return Query(by, sort).count(self.db)

    def with_newest_job(self, row: Row) -> Row:
        """Gives a row of one state, and of a cluster or an owner, the id and time of that job."""
        whose = "cluster = :cluster" if row.id else "owner = CAST(:owner AS TEXT)"
        query = f"SELECT cluster, proc, max(since) FROM shares WHERE {Of.JOBS} AND state = :state"
        values = {
            "cluster": row.id and row.id.cluster,
            "owner": as_stored(row.owner),
            "state": row.state,
        }
        cluster, proc, since = self.db.execute(f"{query} AND {whose}", values).fetchone()
        return replace(row, id=id_of(cluster, proc) or row.id, since=since or 0)

    def by_largest_file(self) -> Iterator[tuple[int, Row]]:
        """Each job and each other path, with a size that none of its files exceeds, in that order.

        A row's key is its path, or "" for a job. It has no amount.
        """
        query = """SELECT largest, path, cluster, proc, owner, state, since FROM shares
            WHERE largest NOTNULL ORDER BY largest DESC"""
        for largest, path, cluster, proc, owner, state, since in self.db.execute(query):
            yield largest, Row(path, id=id_of(cluster, proc), owner=owner, state=state, since=since)

    def paths(self, of: Of) -> list[Row]:
        """A row for each file of a cluster, or for each path of no job."""
        return self.rows(PATH, sort=Sort.FILES, of=of)

    def total(self, device: int | None = None) -> Row:
        self._total()
        query = f"SELECT {SUMS} FROM counted_by_owner WHERE device = coalesce(?, device)"
        return summed(self.db.execute(query, (device,)).fetchone())

    def job_sizes(self, kind: str | None = None) -> dict[JobId, int]:
        """What each job in the queue has on the disk, or its files of one kind.

        This leaves out the files of its cluster. It also leaves out a transfer that is still
        arriving, which would double the job's size for a moment, and a local job's scratch.
        """
        query = f"""
            SELECT cluster, proc, total(on_disk) FROM counted
            WHERE {Of.JOBS} AND path = '' AND state NOT IN ('{Kind.ORPHAN}', '{Kind.IN_DOUBT}')
                AND (NOT is_transfer OR kind = '{Kind.DEAD_TRANSFER}') AND kind = coalesce(?, kind)
            GROUP BY cluster, proc"""
        return {JobId(c, p): int(size) for c, p, size in self.db.execute(query, (kind,))}

    def counted_elsewhere(self) -> dict[JobId, int]:
        """The bytes of the hard links in each job's directory that count under another name."""
        query = f"""
            SELECT cluster, proc, total(size) FROM shares INDEXED BY apart
            WHERE inode NOTNULL AND NOT is_counted AND NOT is_transfer AND {Of.JOBS}
            GROUP BY cluster, proc"""
        return {JobId(c, p): int(size) for c, p, size in self.db.execute(query)}

    def sizes_for_limits(self) -> dict[str, int]:
        """By owner or group. Files without an ad count for the account that owns them."""
        self._total()
        query = f"""SELECT counts_for, total(on_disk) FROM counted_by_owner
            WHERE {Of.OWNERS} AND files GROUP BY counts_for"""
        return {name: int(size) for name, size in self.db.execute(query)}

    def sizes_of(self, jobs: Iterable[JobId]) -> tuple[Counter[str], Counter[int]]:
        """What these jobs and their clusters have on the disk: by owner or group, and by device."""
        self.choose(jobs)
        query = """SELECT counts_for, device, sum(on_disk) FROM counted
            WHERE (cluster, proc) IN chosen
                OR proc IS NULL AND cluster IN (SELECT cluster FROM chosen)
            GROUP BY counts_for, device"""
        by_name, by_device = Counter[str](), Counter[int]()
        for name, device, size in self.db.execute(query):
            by_name[name] += size
            by_device[device] += size
        return by_name, by_device

    def hints(self) -> dict[JobId, Hint]:
        """Largest first."""
        rows = self.db.execute("SELECT cluster, proc, hint FROM hints ORDER BY cluster, proc")
        found = [(JobId(c, p), msgspec.convert(json.loads(hint), Hint)) for c, p, hint in rows]
        return dict(sorted(found, key=lambda pair: -pair[1].size))

    def problems(self, severity: Severity) -> list[str]:
        query = "SELECT text FROM problems WHERE severity = ? ORDER BY rowid"
        return [text for (text,) in self.db.execute(query, (severity,))]

    def unmeasured(self) -> set[JobId]:
        """The jobs of which some or all files could not be counted."""
        query = f"SELECT cluster, proc FROM problems WHERE {Of.JOBS} AND severity != ?"
        return {JobId(*row) for row in self.db.execute(query, (Severity.NOTICE,))}

    def each_size(
        self, owners: Collection[str]
    ) -> Iterator[tuple[int, str, str, int, int, str, int, int, int]]:
        """For the history: each job of these owners, each cluster's files, each path of no job.

        Yields the device, owner, kind, cluster, proc, path, the bytes on the disk and allocated,
        and the inodes. Only a path of no job has a kind and a path. A missing number is -1.
        """
        query = """
            SELECT device, owner, iif(cluster IS NULL, kind, '') AS of_kind, coalesce(cluster, -1),
                coalesce(proc, -1), iif(cluster IS NULL, path, '') AS of_path, sum(on_disk),
                CAST(total(allocated) AS INTEGER), sum(files + directories)
            FROM counted WHERE owner IN (SELECT value FROM json_each(?))
            GROUP BY cluster, proc, device, owner, of_kind, of_path HAVING sum(files)"""
        return self.db.execute(query, (json.dumps(list(owners)),))


def as_stored(text: str) -> bytearray:
    """sqlite3 refuses the strings in which Python keeps names that are not UTF-8."""
    return bytearray(text, "utf-8", "surrogatepass")


def _numbers(whose: JobId | ClusterId | None) -> tuple[int | None, int | None]:
    return whose if isinstance(whose, JobId) else (whose.cluster if whose else None, None)


def _records(item: Item) -> Iterator[tuple[object, ...]]:
    """The values of the columns in SHARES."""
    owner, counts_for = as_stored(item.owner), as_stored(item.counts_for or item.owner)
    whose = *_numbers(item.id), as_stored(item.path), owner, counts_for, str(item.state), item.since
    largest = item.largest or (0 if any(share.amount.files for share in item.shares) else -1)
    for index, share in enumerate(item.shares):
        yield (
            *whose,
            item.device,
            _NULL if index else largest,
            str(share.kind),
            float(share.amount.size),
            share.amount.allocated,
            share.amount.on_disk,
            share.amount.files,
            share.amount.directories,
            float(share.going),
            int(share.is_transfer),
            share.inode or _NULL,
            share.names,
        )
