"""What has grown in a given time, for `janitor usage --since`."""

import sqlite3
import time
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct

from janitor.inventory.database import as_stored
from janitor.inventory.history import store
from janitor.inventory.history.comparison import Account, Comparison, Sample, samples_before
from janitor.inventory.history.store import ITEM
from janitor.inventory.rows import By, Key
from janitor.inventory.survey import Scope
from janitor.inventory.usage import Usage

# These give the same values as the inventory's keys.
_COLUMNS: dict[Key, str] = {
    By.JOB: """CASE WHEN cluster < 0 THEN owner WHEN proc < 0 THEN '(cluster ' || cluster || ')'
        ELSE cluster || '.' || proc END""",
    By.CLUSTER: "iif(cluster < 0, owner, CAST(cluster AS TEXT))",
    By.OWNER: "owner",
    By.VOLUME: "root",
}


class Growth(Struct, frozen=True):
    """Bytes on the disk. They are negative for what has shrunk."""

    start: float  # The time of the sample that is nearest to the one asked for.
    total: int
    rows: dict[tuple[str, ...], int]  # By the keys' values, largest first. All exist now.
    count: int  # How many rows there would be without `most`.


def find(
    usage: Usage, state_dir: Path, age: float, by: Sequence[Key], scope: Scope, most: int | None
) -> Growth:
    """`by` can have job, cluster, owner and volume. Raises HistoryError."""
    now = time.time()
    with store.reading(state_dir) as db:
        sample = min(samples_before(db, now), key=lambda each: abs(now - age - each.time))
        present = Comparison(db, usage.inventory, usage.all_volumes)
        accounts = [account for account in present.ids if scope.owner in (None, account.owner)]
        if scope.jobs or scope.constrained or scope.counts_for is not None:
            return _of_items(db, present, sample, list(present.now), by, most, only_present=True)
        grown = present.grown_since(sample)
        sizes = {account: grown[account].on_disk for account in accounts if account in grown}
        if By.JOB in by or By.CLUSTER in by:
            found = _of_items(db, present, sample, accounts, by, most, only_present=False)
            return Growth(sample.time, sum(sizes.values()), found.rows, found.count)
        return _of_accounts(present, sample, sizes, by, most)


def _of_accounts(
    present: Comparison,
    sample: Sample,
    grown: dict[Account, int],
    by: Sequence[Key],
    most: int | None,
) -> Growth:
    def keys(account: Account) -> tuple[str, ...]:
        return tuple(account.owner if key == By.OWNER else account.root for key in by)

    sums = Counter({keys(account): 0 for account in present.now})  # Largest first.
    for account, size in grown.items():
        if keys(account) in sums:
            sums[keys(account)] += size
    return Growth(sample.time, sum(grown.values()), dict(sums.most_common(most)), len(sums))


def _of_items(
    db: sqlite3.Connection,
    present: Comparison,
    sample: Sample,
    accounts: list[Account],
    by: Sequence[Key],
    most: int | None,
    only_present: bool,
) -> Growth:
    """With `only_present`, the inventory has some jobs only, so the others have not left."""
    present.compare_items(accounts)
    db.execute("CREATE TEMP TABLE names (account INTEGER PRIMARY KEY, root TEXT, owner TEXT)")
    db.executemany(
        "INSERT INTO names VALUES (?, CAST(? AS TEXT), CAST(? AS TEXT))",
        ((present.ids[each], as_stored(each.root), as_stored(each.owner)) for each in accounts),
    )
    # A job's row must not count what another owner's job of the same id once had.
    is_present = f"cluster < 0 OR ({ITEM}) IN (SELECT {ITEM} FROM present)"
    wanted = is_present if only_present or By.JOB in by else "1"
    keys = ", ".join(_COLUMNS[key] for key in by)
    found = db.execute(f"""
        SELECT sum(sum(grown)) OVER (), count() OVER (), sum(grown), {keys} FROM (
            SELECT {ITEM}, on_disk AS grown, NULL AS size
            FROM ({present.changes_since(sample, accounts)}) WHERE {wanted}
            UNION ALL SELECT {ITEM}, 0, on_disk FROM present
        ) JOIN names USING (account)
        GROUP BY {keys} HAVING count(size)
        ORDER BY sum(grown) DESC, sum(size) DESC, {keys} LIMIT {most or -1:d}""").fetchall()
    total, count = found[0][:2] if found else (0, 0)
    return Growth(sample.time, total, {row[3:]: row[2] for row in found}, count)
