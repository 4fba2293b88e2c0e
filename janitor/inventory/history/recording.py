"""Adding to the history, and thinning it.

A sample has every account's total, and the changes of single items since the sample before it.
The numbers of samples and of changes in each are limited, so the size of the file is too.
"""

import math
import sqlite3
from collections.abc import Iterable, Sequence
from pathlib import Path

from janitor.core.units import DAY, HOUR
from janitor.inventory.database import Inventory, as_stored
from janitor.inventory.history import store
from janitor.inventory.history.comparison import Comparison, Sample, samples
from janitor.inventory.history.store import FIGURES, ITEM, OTHER_JOBS, DamagedError
from janitor.spool.roots import Volume

KEEP_SECONDS = 110 * DAY  # The oldest samples are up to 12 days apart, and 90 days are promised.
MOST_CHANGES = 8000  # In one sample, of jobs and again of clusters.
_GAPS_IN_AN_AGE = 8  # Samples that are 8 hours old are kept at most one hour apart.
_ADD_UP = f"""ON CONFLICT (sample, {ITEM}) DO UPDATE
    SET on_disk = on_disk + excluded.on_disk, allocated = allocated + excluded.allocated,
        inodes = inodes + excluded.inodes"""


def record(state_dir: Path, inventory: Inventory, volumes: Sequence[Volume], now: float) -> None:
    """`inventory` must be of the whole spool. Raises HistoryError."""
    with store.writing(state_dir) as db:
        earlier = samples(db)
        # Damage can lie where only reports read. And equal totals can hide that one job has
        # replaced another. So once in each hour, everything is checked.
        is_thorough = not earlier or earlier[-1].time // HOUR != now // HOUR
        if is_thorough and db.execute("PRAGMA quick_check(1)").fetchone() != ("ok",):
            raise DamagedError(state_dir)
        new = Sample(earlier[-1].id + 1 if earlier else 1, now)
        found = Comparison(db, inventory, volumes)
        found.compare_items(found.ids if is_thorough else found.grown_since(earlier[-1]))
        _add_sample(db, new, found)
        if earlier:
            db.execute("INSERT INTO changes SELECT ?, * FROM unrecorded", (new.id,))
        _thin_samples(db, earlier, new)
        _add_volumes(db, volumes, now)
        if is_thorough:
            db.execute("DELETE FROM accounts WHERE id NOT IN (SELECT account FROM totals)")


def record_volumes(state_dir: Path, readings: Iterable[tuple[float, Sequence[Volume]]]) -> None:
    """Adds the volumes' use at times between two sweeps. Raises HistoryError."""
    with store.writing(state_dir) as db:
        for time, volumes in readings:
            _add_volumes(db, volumes, time)


def _add_sample(db: sqlite3.Connection, new: Sample, found: Comparison) -> None:
    db.execute("INSERT INTO samples VALUES (?, ?)", new)
    db.executemany(
        "INSERT INTO accounts VALUES (?, CAST(? AS TEXT), CAST(? AS TEXT), CAST(? AS TEXT))",
        ((number, *map(as_stored, account)) for number, account in found.new_accounts.items()),
    )
    db.executemany(
        "INSERT INTO totals VALUES (?, ?, ?, ?, ?)",
        ((new.id, found.ids[account], *total) for account, total in found.now.items()),
    )
    db.execute(f"DELETE FROM sizes WHERE ({ITEM}) IN (SELECT {ITEM} FROM unrecorded)")
    db.execute(
        f"INSERT INTO sizes SELECT present.* FROM unrecorded CROSS JOIN present USING ({ITEM})"
    )


def _add_volumes(db: sqlite3.Connection, volumes: Sequence[Volume], now: float) -> None:
    db.executemany(
        "REPLACE INTO volumes VALUES (CAST(? AS TEXT), ?, ?, ?)",
        ((as_stored(volume.root), now, volume.used, volume.used_inodes) for volume in volumes),
    )
    times = {time for (time,) in db.execute("SELECT time FROM volumes")}
    unwanted = times - _worth_keeping(times, now) - {now, *(each.time for each in samples(db))}
    db.executemany("DELETE FROM volumes WHERE time = ?", ((time,) for time in unwanted))


def _worth_keeping(times: Iterable[float], now: float) -> set[float]:
    """The first time in each period. Periods double with their age, so two always become one."""
    first: dict[tuple[int, float], float] = {}
    for time in sorted(times):
        if 0 < now - time <= KEEP_SECONDS:
            power = math.floor(math.log2((now - time) / _GAPS_IN_AN_AGE))
            first.setdefault((power, time // 2**power), time)
    return set(first.values())


def _thin_samples(db: sqlite3.Connection, earlier: list[Sample], new: Sample) -> None:
    """The changes of a sample that goes are added to those of the next one that stays."""
    kept = _worth_keeping((sample.time for sample in earlier), new.time)
    following, enlarged = new.id, {new.id}
    for sample in reversed(earlier):
        if sample.time in kept:
            following = sample.id
            continue
        db.execute(
            f"""INSERT INTO changes SELECT ?, {ITEM}, {FIGURES} FROM changes
            WHERE sample = ? {_ADD_UP}""",
            (following, sample.id),
        )
        enlarged.add(following)
        for table, column in (("changes", "sample"), ("totals", "sample"), ("samples", "id")):
            db.execute(f"DELETE FROM {table} WHERE {column} = ?", (sample.id,))
    # Nothing asks what happened before the oldest sample.
    db.execute("DELETE FROM changes WHERE sample = ?", (following,))
    for number in enlarged:
        _limit_changes(db, number)


def _limit_changes(db: sqlite3.Connection, sample: int) -> None:
    """Keeps the largest changes of what still exists. Other jobs count only for their cluster."""
    of_sample = f"changes WHERE sample = {sample:d}"

    def beyond_the_limit(which: str, same: str) -> str:
        return f"""{of_sample} AND ({ITEM}) IN (
            SELECT {ITEM} FROM {of_sample} AND {which} ORDER BY EXISTS (
                SELECT 1 FROM sizes
                WHERE account = changes.account AND cluster = changes.cluster AND {same}
            ) DESC, abs(allocated) + 4096 * abs(inodes) DESC LIMIT -1 OFFSET {MOST_CHANGES})"""

    db.execute(f"DELETE FROM {of_sample} AND ({FIGURES}) = (0, 0, 0)")
    if db.execute(f"SELECT count() FROM {of_sample}").fetchone()[0] <= MOST_CHANGES:
        return
    small_jobs = beyond_the_limit("proc >= 0", "proc = changes.proc")
    db.execute(f"""INSERT INTO changes SELECT sample, account, cluster, {OTHER_JOBS}, path,
        {FIGURES} FROM {small_jobs} {_ADD_UP}""")
    db.execute(f"DELETE FROM {small_jobs}")
    db.execute(f"DELETE FROM {beyond_the_limit('proc < 0', '1')}")
