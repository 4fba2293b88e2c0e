"""The SQL that groups the inventory's files into rows, from the running totals where it can."""

import json
import sqlite3
import time
from collections.abc import Collection, Sequence
from enum import StrEnum
from typing import Any

from msgspec import Struct

from janitor.core import Amount, ClusterId, JobId, Kind
from janitor.core.units import DAY
from janitor.inventory import totals
from janitor.inventory.rows import By, Key, Row, Sort, largest_first
from janitor.inventory.schema import FIGURES

PATH = "(path)"  # A key that no job attribute can be mistaken for.
SUMS = ", ".join(f"total({figure})" for figure in FIGURES)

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
    PATH: "path",
}
# The column that each key needs, if the totals have it.
_TOTALLED: dict[Key, str] = {
    By.OWNER: "owner",
    By.STATE: "state",
    By.KIND: "kind",
    By.VOLUME: "device",
    By.CLUSTER: "cluster",
}
_ATTRIBUTE = f"""coalesce(
    (SELECT iif(value = '', '(none)', value) FROM attributes AS a
     WHERE name = :{{}} AND a.cluster = counted.cluster AND a.proc IS counted.proc),
    CASE WHEN cluster IS NULL THEN owner WHEN state = '{Kind.ORPHAN}' THEN '(orphan)'
    ELSE '(unknown)' END
)"""
# An index has the shares in this order, which saves sorting them.
_BY_JOB = "cluster, proc"


class Of(StrEnum):
    """Which files a query covers."""

    EVERYTHING = "1"
    OWNERS = "cluster IS NOT NULL"
    JOBS = "proc IS NOT NULL"
    CLUSTERS = "cluster IS NOT NULL AND proc IS NULL"
    NO_JOB = "cluster IS NULL"


class Query(Struct, frozen=True):
    """One row for each combination of the keys' values, largest first.

    A row that has only directories is left out, unless the rows are sorted by inodes.
    """

    by: Sequence[Key]
    sort: Sort = Sort.SIZE
    of: Of = Of.EVERYTHING
    most: int | None = None
    device: int | None = None
    # With either of these, only files of the listed clusters or owners count.
    clusters: Collection[int] | None = None
    owners: Collection[str] | None = None
    counts_clusters: bool = False

    @property
    def view(self) -> str | None:
        """The view of the totals that can answer this."""
        needed = [_TOTALLED.get(key, "") for key in self.by]
        needs_clusters = self.clusters is not None or self.counts_clusters
        return totals.view_with([*needed, *["cluster"] * needs_clusters])

    def rows(self, db: sqlite3.Connection) -> list[Row]:
        # With min() in a query, SQLite takes the plain columns from the row that has the minimum.
        first = "cluster, proc, owner, state, since, kind, min(rowid)"
        if self.view:
            cluster = "cluster" if By.CLUSTER in self.by else "NULL"
            kind = "kind" if By.KIND in self.by else "''"
            first = f"{cluster}, NULL, min(owner), min(state), 0, {kind}"
        by_size = self.sort is Sort.SIZE
        jobs = "jobs_with_files" if by_size else "jobs"
        clusters = f"count(DISTINCT iif({jobs}, cluster, NULL))" if self.counts_clusters else "0"
        found = db.execute(
            f"""SELECT {self._keys}, {SUMS}, sum({jobs}), {clusters}, {first} {self._grouped}
            ORDER BY {"sum(on_disk)" if by_size else "sum(files + directories)"} DESC,
                total(size) DESC, {self._groups}
            LIMIT {self.most or -1:d}""",
            self._values,
        )
        return largest_first((_row(each, len(self.by)) for each in found), self.sort)

    def count(self, db: sqlite3.Connection) -> int:
        """How many rows there are without `most`."""
        query = f"SELECT count() FROM (SELECT 1 {self._grouped})"
        return int(db.execute(query, self._values).fetchone()[0])

    @property
    def _keys(self) -> str:
        numbered = enumerate(self.by)
        return ", ".join(_COLUMNS.get(key) or _ATTRIBUTE.format(f"key{n}") for n, key in numbered)

    @property
    def _groups(self) -> str:
        is_by_job = list(self.by) == [By.JOB] and self.of in (Of.JOBS, Of.OWNERS)
        return _BY_JOB if is_by_job else self._keys

    @property
    def _grouped(self) -> str:
        where = [str(self.of)]
        if self.device is not None:
            where.append(f"device = {self.device:d}")
        if PATH in self.by:
            where.append("path != ''")
        among = {"cluster": self.clusters, "owner": self.owners}
        if chosen := [name for name, values in among.items() if values is not None]:
            where.append(" OR ".join(f"{n} IN (SELECT value FROM json_each(:{n}))" for n in chosen))
        return f"""FROM {self.view or "counted"} AS counted WHERE ({") AND (".join(where)})
            GROUP BY {self._groups} HAVING {"sum(files)" if self.sort is Sort.SIZE else "1"}"""

    @property
    def _values(self) -> dict[str, object]:
        return {
            "now": time.time(),
            "cluster": json.dumps(list(self.clusters or ())),
            "owner": json.dumps(list(self.owners or ())),
            **{f"key{n}": key for n, key in enumerate(self.by)},
        }


def summed(sums: Sequence[float]) -> Row:
    """Takes the values of SUMS."""
    size, allocated, on_disk, files, directories, going = map(int, sums)
    amount = Amount(
        size=size, allocated=allocated, on_disk=on_disk, files=files, directories=directories
    )
    return Row("total", amount, going)


def id_of(cluster: int | None, proc: int | None) -> JobId | ClusterId | None:
    if cluster is None:
        return None
    return ClusterId(cluster) if proc is None else JobId(cluster, proc)


def _row(found: tuple[Any, ...], count: int) -> Row:
    keys, total = found[:count], summed(found[count : count + len(FIGURES)])
    jobs, clusters, cluster, proc, owner, state, since, kind = found[count + len(FIGURES) :][:8]
    name, whose = ",".join(keys), id_of(cluster, proc)
    return Row(
        name, total.amount, total.going, keys, whose, owner, state, since, kind, jobs, clusters
    )
