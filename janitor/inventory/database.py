"""The inventory: what the walk found, in SQLite, and the queries that reports make of it."""

import json
import sqlite3
import time
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from enum import StrEnum

import msgspec
from msgspec import Struct

from janitor.core import Amount, ClusterId, JobId, Kind
from janitor.core.units import DAY
from janitor.inventory.counting import Problem, Severity, Share
from janitor.inventory.rows import By, Key, Row, Sort, largest_first
from janitor.rules.hints.hint import Hint


class Item(Struct, frozen=True, gc=False):
    """A job's directories in one root, a file of a cluster, or a path that belongs to no job."""

    id: JobId | ClusterId | None
    owner: str  # For a path of no job, its state in brackets.
    state: str
    device: int
    since: int = 0  # When the job entered its state. Without an ad, when it last wrote a file.
    counts_for: str = ""  # Against whose limit it counts, if that is not `owner`.
    path: str = ""  # Empty for a job.
    shares: Sequence[Share] = ()
    problems: Sequence[Problem] = ()
    hint: Hint | None = None
    largest: int = 0  # No file has more on the disk than this.


# The columns of the table `shares`, in the order of `_records`. `proc` is NULL for a cluster's
# file, and `cluster` too for a path of no job. Sizes are REAL, which is exact up to 9 PB, because a
# sum of integers would fail on a few huge sparse files.
_SHARES = {
    "cluster": "INTEGER",
    "proc": "INTEGER",
    "path": "TEXT",
    "owner": "TEXT",
    "counts_for": "TEXT",
    "state": "TEXT",
    "since": "INTEGER",
    "device": "INTEGER",
    "largest": "INTEGER",
    "kind": "TEXT",
    "size": "REAL",
    "allocated": "REAL",
    "on_disk": "INTEGER",
    "files": "INTEGER",
    "directories": "INTEGER",
    "going": "REAL",
    "is_transfer": "INTEGER",
    "inode": "TEXT",
    "names": "INTEGER",
}
_INSERT = f"INSERT INTO shares VALUES ({', '.join(f'CAST(? AS {t})' for t in _SHARES.values())}, 1)"
_SCHEMA = f"""
PRAGMA temp_store = MEMORY;
PRAGMA journal_mode = OFF;
CREATE TABLE shares ({", ".join(map(" ".join, _SHARES.items()))}, is_counted INTEGER);
CREATE INDEX hard_links ON shares (inode) WHERE inode IS NOT NULL;
CREATE VIEW counted AS SELECT rowid, * FROM shares WHERE is_counted;
CREATE TABLE problems (cluster INTEGER, proc INTEGER, severity INTEGER, text TEXT);
CREATE TABLE hints (cluster INTEGER, proc INTEGER, hint TEXT);
CREATE TABLE attributes (
    name TEXT, cluster INTEGER, proc INTEGER, value TEXT, UNIQUE (name, cluster, proc)
);
CREATE TABLE volumes (device INTEGER PRIMARY KEY ON CONFLICT IGNORE, root TEXT);
CREATE TABLE dropped (cluster INTEGER, proc INTEGER);
"""
# A file with several names counts for the job with the lowest id, or else for a cluster. So
# HTCondor's exe-* files, which are links to clusters' executables, count for their owners.
_COUNT_EACH_INODE_ONCE = """
UPDATE shares SET is_counted = rowid IN (
    SELECT first_value(rowid) OVER (
        PARTITION BY inode
        ORDER BY cluster IS NULL, proc IS NULL, cluster, proc, path, is_transfer, kind
    ) FROM shares WHERE inode IS NOT NULL
) WHERE inode IS NOT NULL
"""
# The rows of `--by age`, each with its upper bound in days.
_AGES = {"0-1d": 1, "1-7d": 7, "7-14d": 14, "14-30d": 30, "30-90d": 90}
_AGE = " ".join(f"WHEN :now - since < {days * DAY} THEN '{age}'" for age, days in _AGES.items())
_COLUMNS: dict[Key, str] = {
    By.JOB: "coalesce(cluster || '.' || proc, '(cluster ' || cluster || ')', owner)",
    By.OWNER: "owner",
    By.STATE: "state",
    By.KIND: "kind",
    By.VOLUME: "(SELECT root FROM volumes WHERE volumes.device = counted.device)",
    By.CLUSTER: "coalesce(CAST(cluster AS TEXT), owner)",
    By.AGE: f"""CASE WHEN cluster IS NULL THEN owner WHEN since = 0 THEN '(unknown)' {_AGE}
        ELSE '90d+' END""",
}
_ATTRIBUTE = f"""coalesce(
    (SELECT iif(value = '', '(none)', value) FROM attributes AS a
     WHERE name = :{{}} AND a.cluster = counted.cluster AND a.proc IS counted.proc),
    CASE WHEN cluster IS NULL THEN owner WHEN state = '{Kind.ORPHAN}' THEN '(orphan)'
    ELSE '(unknown)' END
)"""
_SUMS = """total(size) AS size, total(allocated) AS allocated, total(files) AS files,
    total(on_disk) AS on_disk, total(directories) AS directories, total(going) AS going"""
_BATCH = 5000


class Of(StrEnum):
    """Which files a query covers."""

    EVERYTHING = "1"
    OWNERS = "cluster IS NOT NULL"
    JOBS = "proc IS NOT NULL"
    CLUSTERS = "cluster IS NOT NULL AND proc IS NULL"
    NO_JOB = "cluster IS NULL"


class Inventory:
    def __init__(self) -> None:
        self._db = sqlite3.connect(":memory:")
        self._db.text_factory = lambda data: data.decode(errors="surrogatepass")
        self._db.row_factory = sqlite3.Row
        self._db.executescript(_SCHEMA)
        self._waiting: list[tuple[object, ...]] = []

    def add(self, item: Item) -> None:
        """Queries see the item only after `settle`."""
        cluster, proc = _numbers(item.id)
        self._waiting += _records(item)
        for severity, text in item.problems:
            row = cluster, proc, severity, _text(text)
            self._db.execute("INSERT INTO problems VALUES (?, ?, ?, CAST(? AS TEXT))", row)
        if item.hint:
            hint = json.dumps(msgspec.to_builtins(item.hint))
            self._db.execute("INSERT INTO hints VALUES (?, ?, ?)", (cluster, proc, hint))
        if len(self._waiting) >= _BATCH:
            self._store()

    def _store(self) -> None:
        self._db.executemany(_INSERT, self._waiting)
        self._waiting.clear()

    def drop(self, jobs: Collection[JobId]) -> None:
        """Forgets these jobs, and all that is not a job's."""
        self._store()
        self._db.executemany("INSERT INTO dropped VALUES (?, ?)", jobs)
        for table in ("shares", "problems", "hints"):
            self._db.execute(
                f"DELETE FROM {table} WHERE proc IS NULL OR (cluster, proc) IN dropped"
            )
        self._db.execute("DELETE FROM dropped")

    def has_links_to_elsewhere(self) -> bool:
        """Whether a file has more names than the inventory knows."""
        self._store()
        query = (
            "SELECT 1 FROM shares WHERE inode NOTNULL GROUP BY inode HAVING count() < max(names)"
        )
        return self._db.execute(query).fetchone() is not None

    def settle(self, others: Iterable[Item]) -> None:
        """Decides for whom each hard link counts. `others` take part, but are not kept."""
        self._store()
        (last,) = self._db.execute("SELECT coalesce(max(rowid), 0) FROM shares").fetchone()
        for item in others:
            self.add(item)
        self._store()
        self._db.execute(_COUNT_EACH_INODE_ONCE)
        self._db.execute("DELETE FROM shares WHERE rowid > ?", (last,))

    def name_volume(self, device: int, root: str) -> None:
        self._db.execute("INSERT INTO volumes VALUES (?, CAST(? AS TEXT))", (device, _text(root)))

    def set_attribute(self, name: str, values: Mapping[JobId | ClusterId, str]) -> None:
        """Makes a job attribute a key that `rows` can group by."""
        rows = ((name, *_numbers(whose), _text(value)) for whose, value in values.items())
        self._db.executemany("INSERT INTO attributes VALUES (?, ?, ?, CAST(? AS TEXT))", rows)

    def rows(
        self,
        *by: Key,
        sort: Sort = Sort.SIZE,
        of: Of = Of.EVERYTHING,
        most: int | None = None,
        least: int = 0,
        device: int | None = None,
        clusters: Collection[int] | None = None,
        among: tuple[By, Collection[str]] | None = None,
    ) -> list[Row]:
        """One row for each combination of the keys' values, largest first.

        Only files on that `device` and of these `clusters` count. A row must have `least` bytes on
        the disk. `among` is a key, and the only values of it that count.

        A row that has only directories is left out, unless the rows are sorted by inodes.
        """
        columns = [_COLUMNS.get(key) or _ATTRIBUTE.format(f"key{n}") for n, key in enumerate(by)]
        names = {f"key{n}": key for n, key in enumerate(by)}
        where = [str(of)]
        if device is not None:
            where.append(f"device = {device:d}")
        if clusters is not None:
            where.append(f"cluster IN (SELECT value FROM json_each('{sorted(clusters)}'))")
        if among:
            where.append(f"{_COLUMNS[among[0]]} IN (SELECT value FROM json_each(:among))")
            names["among"] = json.dumps(list(among[1]))
        return self._rows(columns, sort, " AND ".join(where), most, least, now=time.time(), **names)

    def by_largest_file(self) -> Iterator[tuple[int, Row]]:
        """Each job and each other path, with a size that none of its files exceeds, in that order.

        A row's key is its path, or "" for a job.
        """
        query = f"""SELECT path, {_SUMS}, cluster, proc, owner, state, since, kind,
            max(largest) AS largest FROM shares
            GROUP BY cluster, proc, path ORDER BY largest DESC"""
        return ((each["largest"], _row(each, each[:1])) for each in self._db.execute(query))

    def paths(self, of: Of) -> list[Row]:
        """A row for each file of a cluster, or for each path of no job."""
        return self._rows(["path"], Sort.FILES, of, None)

    def total(self, device: int | None = None) -> Row:
        query = f"SELECT {_SUMS} FROM counted WHERE device = coalesce(?, device)"
        found = self._db.execute(query, (device,)).fetchone()
        return Row("total", _amount(found), int(found["going"]))

    def _rows(
        self,
        columns: list[str],
        sort: Sort,
        where: str,
        most: int | None,
        least: int = 0,
        **values: object,
    ) -> list[Row]:
        keys = ", ".join(columns)
        # With min() in a query, SQLite takes the plain columns from the row that has the minimum.
        query = f"""
            SELECT {keys}, {_SUMS}, cluster, proc, owner, state, since, kind, min(rowid)
            FROM counted WHERE {where} GROUP BY {keys}
            HAVING {"sum(files)" if sort is Sort.SIZE else "1"} AND sum(on_disk) >= {least:d}
            ORDER BY {"sum(on_disk)" if sort is Sort.SIZE else "sum(files + directories)"} DESC,
                total(size) DESC, {keys}
            LIMIT {most or -1:d}"""
        found = self._db.execute(query, values)
        return largest_first((_row(each, each[: len(columns)]) for each in found), sort)

    def job_sizes(self, kind: str | None = None) -> dict[JobId, int]:
        """The size of each job in the queue, or that of its files of one kind.

        This leaves out the files of its cluster. It also leaves out a transfer that is still
        arriving, which would double the job's size for a moment.
        """
        query = f"""
            SELECT cluster, proc, total(size) FROM counted
            WHERE {Of.JOBS} AND state NOT IN ('{Kind.ORPHAN}', '{Kind.IN_DOUBT}')
                AND (NOT is_transfer OR kind = '{Kind.DEAD_TRANSFER}') AND kind = coalesce(?, kind)
            GROUP BY cluster, proc"""
        return {JobId(c, p): int(size) for c, p, size in self._db.execute(query, (kind,))}

    def counted_elsewhere(self) -> dict[JobId, int]:
        """The bytes of the hard links in each job's directory that count under another name."""
        query = f"""
            SELECT cluster, proc, total(size) FROM shares
            WHERE inode NOTNULL AND NOT is_counted AND NOT is_transfer AND {Of.JOBS}
            GROUP BY cluster, proc"""
        return {JobId(c, p): int(size) for c, p, size in self._db.execute(query)}

    def sizes_for_limits(self) -> dict[str, int]:
        """By owner or group. Files without an ad count for the account that owns them."""
        query = f"""SELECT counts_for, total(size) FROM counted WHERE {Of.OWNERS} AND files
            GROUP BY counts_for"""
        return {name: int(size) for name, size in self._db.execute(query)}

    def hints(self) -> dict[JobId, Hint]:
        """Largest first."""
        rows = self._db.execute("SELECT cluster, proc, hint FROM hints ORDER BY cluster, proc")
        found = [(JobId(c, p), msgspec.convert(json.loads(hint), Hint)) for c, p, hint in rows]
        return dict(sorted(found, key=lambda pair: -pair[1].size))

    def problems(self, severity: Severity) -> list[str]:
        query = "SELECT text FROM problems WHERE severity = ? ORDER BY rowid"
        return [text for (text,) in self._db.execute(query, (severity,))]

    def unmeasured(self) -> set[JobId]:
        """The jobs of which some or all files could not be counted."""
        query = f"SELECT cluster, proc FROM problems WHERE {Of.JOBS} AND severity != ?"
        return {JobId(*row) for row in self._db.execute(query, (Severity.NOTICE,))}

    def each_size(
        self, owners: Collection[str]
    ) -> Iterator[tuple[int, str, str, int, int, str, int, int]]:
        """For the history: each job of these owners, each cluster's files, each path of no job.

        Yields the device, owner, kind, cluster, proc, path, and the bytes on the disk and
        allocated. Only a path of no job has a kind and a path. A missing number is -1.
        """
        query = """
            SELECT device, owner, iif(cluster IS NULL, kind, '') AS of_kind, coalesce(cluster, -1),
                coalesce(proc, -1), iif(cluster IS NULL, path, '') AS of_path, sum(on_disk),
                CAST(total(allocated) AS INTEGER)
            FROM counted WHERE files AND owner IN (SELECT value FROM json_each(?))
            GROUP BY cluster, proc, device, owner, of_kind, of_path"""
        return self._db.execute(query, (json.dumps(list(owners)),))

    def groups(self, *by: By, sort: Sort, most: int, device: int | None = None) -> list[Row]:
        """Like `rows` of owners, with counts of jobs. `id` and `since` are of the newest job."""
        keys = ", ".join(_COLUMNS[key] for key in by)
        query = f"""
            SELECT {keys}, {_SUMS}, cluster, proc, owner, state, since, kind,
                max(iif(proc IS NULL, -1, since)), count(DISTINCT cluster || '.' || proc) AS jobs,
                count(DISTINCT iif(proc IS NULL, NULL, cluster)) AS clusters
            FROM counted WHERE {Of.OWNERS} AND device = coalesce(?, device)
                AND {"files" if sort is Sort.SIZE else "1"} GROUP BY {keys}
            ORDER BY {"sum(on_disk)" if sort is Sort.SIZE else "sum(files + directories)"} DESC
            LIMIT {most:d}"""
        return [
            msgspec.structs.replace(
                _row(each, each[: len(by)]), jobs=each["jobs"], clusters=each["clusters"]
            )
            for each in self._db.execute(query, (device,))
        ]

    def count(self, *by: Key, sort: Sort) -> int:
        """How many rows `rows` has without `most`."""
        columns = [_COLUMNS.get(key) or _ATTRIBUTE.format(f"key{n}") for n, key in enumerate(by)]
        names = {f"key{n}": key for n, key in enumerate(by)}
        query = f"""SELECT count() FROM (SELECT DISTINCT {", ".join(columns)} FROM counted
            WHERE {"files" if sort is Sort.SIZE else "1"})"""
        return int(self._db.execute(query, {"now": time.time(), **names}).fetchone()[0])


def _text(text: str) -> bytes:
    """sqlite3 refuses the strings in which Python keeps names that are not UTF-8."""
    return text.encode(errors="surrogatepass")


def _numbers(whose: JobId | ClusterId | None) -> tuple[int | None, int | None]:
    return whose if isinstance(whose, JobId) else (whose.cluster if whose else None, None)


def _records(item: Item) -> Iterator[tuple[object, ...]]:
    """The values of the columns in _SHARES."""
    owner, counts_for = _text(item.owner), _text(item.counts_for or item.owner)
    whose = *_numbers(item.id), _text(item.path), owner, counts_for, item.state, item.since
    for share in item.shares:
        yield (
            *whose,
            item.device,
            item.largest,
            str(share.kind),
            float(share.amount.size),
            float(share.amount.allocated),
            share.amount.on_disk,
            share.amount.files,
            share.amount.directories,
            float(share.going),
            int(share.is_transfer),
            share.inode,
            share.names,
        )


def _amount(found: sqlite3.Row) -> Amount:
    return Amount(
        size=int(found["size"]),
        allocated=int(found["allocated"]),
        on_disk=int(found["on_disk"]),
        files=int(found["files"]),
        directories=int(found["directories"]),
    )


def _row(found: sqlite3.Row, keys: tuple[str, ...]) -> Row:
    cluster, proc = found["cluster"], found["proc"]
    of_cluster = None if cluster is None else ClusterId(cluster)
    return Row(
        ",".join(keys),
        _amount(found),
        going=int(found["going"]),
        keys=keys,
        id=of_cluster if proc is None else JobId(cluster, proc),
        owner=found["owner"],
        state=found["state"],
        since=found["since"],
        kind=found["kind"],
    )
