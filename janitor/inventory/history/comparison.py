"""The present inventory beside the history, for recording and for reports alike."""

import json
import sqlite3
from collections.abc import Collection, Sequence
from typing import NamedTuple

from janitor.inventory.database import Inventory, as_stored
from janitor.inventory.history.store import FIGURES, ITEM, ITEM_COLUMNS, MissingError
from janitor.inventory.query import Of
from janitor.inventory.rows import By
from janitor.spool.roots import Volume


class Account(NamedTuple):
    """What one owner's jobs have on one volume, or one kind of file that belongs to no job."""

    root: str
    owner: str
    kind: str = ""  # Empty for jobs.


class Total(NamedTuple):
    on_disk: int = 0
    allocated: int = 0
    inodes: int = 0


class Sample(NamedTuple):
    id: int
    time: float


def samples(db: sqlite3.Connection) -> list[Sample]:
    """Oldest first."""
    return [Sample(*row) for row in db.execute("SELECT id, time FROM samples ORDER BY id")]


def samples_before(db: sqlite3.Connection, now: float) -> list[Sample]:
    """There is at least one. Others can exist if the clock was set back."""
    if found := [sample for sample in samples(db) if sample.time <= now]:
        return found
    raise MissingError


class Comparison:
    def __init__(
        self, db: sqlite3.Connection, inventory: Inventory, volumes: Sequence[Volume]
    ) -> None:
        self._db, self._inventory = db, inventory
        self._roots = {volume.device: volume.root for volume in volumes}
        rows = inventory.rows(By.VOLUME, By.OWNER, of=Of.OWNERS)
        rows += inventory.rows(By.VOLUME, By.OWNER, By.KIND, of=Of.NO_JOB)
        self.now = {
            Account(*row.keys): Total(row.amount.on_disk, row.amount.allocated, row.amount.inodes)
            for row in rows
        }
        stored = db.execute("SELECT id, root, owner, kind FROM accounts")
        self.accounts = {number: Account(*names) for number, *names in stored}
        new = self.now.keys() - self.accounts.values()
        self.new_accounts = dict(enumerate(new, max(self.accounts, default=0) + 1))
        self.accounts |= self.new_accounts
        self.ids = {account: number for number, account in self.accounts.items()}

    def totals_at(self, sample: Sample) -> dict[Account, Total]:
        query = f"SELECT account, {FIGURES} FROM totals WHERE sample = ?"
        found = self._db.execute(query, (sample.id,))
        return {self.accounts[number]: Total(*figures) for number, *figures in found}

    def grown_since(self, sample: Sample) -> dict[Account, Total]:
        """Only the accounts that have changed."""
        then, nothing = self.totals_at(sample), Total()
        return {
            account: Total(*(a - b for a, b in zip(new, old, strict=True)))
            for account in then.keys() | self.now.keys()
            if (new := self.now.get(account, nothing)) != (old := then.get(account, nothing))
        }

    def compare_items(self, accounts: Collection[Account]) -> None:
        """Fills two temporary tables with the jobs, clusters' files and paths of these accounts.

        `present` has their sizes, and `unrecorded` their changes since the latest sample.
        """
        db = self._db
        for table in ("present", "unrecorded"):
            db.execute(f"DROP TABLE IF EXISTS temp.{table}")
            db.execute(
                f"CREATE TEMP TABLE {table} ({ITEM_COLUMNS}, PRIMARY KEY ({ITEM})) WITHOUT ROWID"
            )
        if not accounts:
            return
        ids = {
            (device, account.owner, account.kind): self.ids[account]
            for device, root in self._roots.items()
            for account in accounts
            if account.root == root
        }
        items = self._inventory.each_size({account.owner for account in accounts})
        db.executemany(
            "INSERT INTO present VALUES (?, ?, ?, CAST(? AS TEXT), ?, ?, ?)",
            (
                (number, cluster, proc, path and as_stored(path), *figures)
                for device, owner, kind, cluster, proc, path, *figures in items
                if (number := ids.get((device, owner, kind)))
            ),
        )
        db.execute(f"""
            INSERT INTO unrecorded
            SELECT {ITEM}, present.on_disk - coalesce(sizes.on_disk, 0),
                present.allocated - coalesce(sizes.allocated, 0),
                present.inodes - coalesce(sizes.inodes, 0)
            FROM present LEFT JOIN sizes USING ({ITEM})
            WHERE (present.on_disk, present.allocated, present.inodes)
                IS NOT (sizes.on_disk, sizes.allocated, sizes.inodes)""")
        db.execute(f"""
            INSERT INTO unrecorded
            SELECT {ITEM}, -sizes.on_disk, -sizes.allocated, -sizes.inodes
            FROM sizes LEFT JOIN present USING ({ITEM})
            WHERE account IN {self._list(accounts)} AND present.on_disk IS NULL""")

    def changes_since(self, sample: Sample, accounts: Collection[Account]) -> str:
        """A query for the items' changes, to be added up. Call `compare_items` first."""
        wanted = f"account IN {self._list(accounts)}"
        return f"""
            SELECT {ITEM}, {FIGURES} FROM changes
            WHERE sample IN (SELECT id FROM samples WHERE id > {sample.id:d}) AND {wanted}
            UNION ALL SELECT * FROM unrecorded WHERE {wanted}"""

    def _list(self, accounts: Collection[Account]) -> str:
        numbers = json.dumps([self.ids[account] for account in accounts])
        return f"(SELECT value FROM json_each('{numbers}'))"
