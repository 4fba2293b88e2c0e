"""Which jobs have directories in a root. Only a numbered directory that has changed is listed."""

import os
import time
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from msgspec import Struct

from janitor.core import JobId
from janitor.core.errors import describe
from janitor.inventory import stamps
from janitor.inventory.counting import Parts
from janitor.inventory.database import Inventory
from janitor.spool import fs, roots
from janitor.spool.roots import Level, Place, Root

_BATCH = 5000
_HERE = "root = ? AND level = ?"


class Layout(Struct):
    root: Root
    number: int  # The root's number in the inventory.
    others: list[Parts] = []  # All that is neither a job's nor a numbered directory.
    errors: list[str] = []
    notices: list[str] = []

    @property
    def cluster_files(self) -> dict[Parts, Place]:
        """The paths in `others` that are a cluster's shared files, each with the place of job 0."""
        places = ((parts, roots.cluster_file(self.root, parts)) for parts in self.others)
        return {parts: place for parts, place in places if place}


class Present(NamedTuple):
    """A job's directories in one root."""

    place: Place
    has_directory: bool  # If false, it has only a .tmp or .swap directory.
    is_swapping: bool  # It has a .swap directory, so HTCondor is replacing its files.


def update(inventory: Inventory, root: Root) -> Layout:
    """Also drops each job from the inventory whose directories have come or gone."""
    db, description = inventory.db, (ascii(root),)
    db.execute("INSERT OR IGNORE INTO roots (description) VALUES (?)", description)
    (number,) = db.execute("SELECT number FROM roots WHERE description = ?", description).fetchone()
    layout = Layout(root, number)
    with fs.Closing(root.open()) as fd:
        _Scan(inventory, layout).run(fd)
    for level, name in db.execute("SELECT level, name FROM others WHERE root = ?", (number,)):
        layout.others.append((*_parts(level), os.fsdecode(name)))
    return layout


def forget_all_but(inventory: Inventory, layouts: Sequence[Layout]) -> None:
    kept = f"({', '.join(str(layout.number) for layout in layouts)})"
    query = f"DELETE FROM roots WHERE number NOT IN {kept}"
    if inventory.db.execute(query).rowcount:
        _forget(inventory, f"root NOT IN {kept}")
        inventory.db.execute(f"DELETE FROM levels WHERE root NOT IN {kept}")


def present(inventory: Inventory, layouts: Iterable[Layout], where: str = "1") -> Iterator[Present]:
    query = f"""SELECT cluster, proc, level = '', has_directory, is_swapping FROM places
        WHERE root = ? AND {where}"""
    for layout in layouts:
        for cluster, proc, flat, has, swaps in inventory.db.execute(query, (layout.number,)):
            yield Present(Place(layout.root, JobId(cluster, proc), flat > 0), has > 0, swaps > 0)


def unread(inventory: Inventory, layouts: Iterable[Layout]) -> list[Present]:
    is_known = "SELECT 1 FROM known WHERE (cluster, proc) = (places.cluster, places.proc)"
    return list(present(inventory, layouts, f"NOT EXISTS ({is_known})"))


def with_files(inventory: Inventory, layout: Layout, jobs: Iterable[JobId]) -> set[JobId]:
    """Those of the jobs that have a directory, or their cluster's files, in this root."""
    query = "SELECT 1 FROM places WHERE root = ? AND level IN (?, '') AND cluster = ? AND proc = ?"
    of_clusters = {place.id for place in layout.cluster_files.values()}

    def has_directory(job: JobId) -> bool:
        level = "/".join(Place(layout.root, job).levels)
        return bool(inventory.db.execute(query, (layout.number, level, *job)).fetchone())

    return {job for job in jobs if job in of_clusters or has_directory(job)}


def count_directories(inventory: Inventory, layout: Layout) -> int:
    query = "SELECT count() FROM places WHERE root = ? AND has_directory"
    return int(inventory.db.execute(query, (layout.number,)).fetchone()[0])


def has_jobs(root: Root, levels: Parts = ()) -> bool:
    """Whether some job has a directory in this root."""
    try:
        with fs.Closing(root.open(levels, trusting=True)) as fd:
            found = Level.of(root, levels, fd)
    except OSError:
        return False
    has_one = any("" in endings for endings in found.jobs.values())
    return has_one or any(has_jobs(root, (*levels, name)) for name in found.levels)


def _parts(level: str) -> Parts:
    return tuple(level.split("/")) if level else ()


def _forget(inventory: Inventory, where: str, *values: object) -> None:
    db = inventory.db
    inventory.drop(db.execute(f"SELECT cluster, proc FROM places WHERE {where}", values).fetchall())
    for table in ("places", "others"):
        db.execute(f"DELETE FROM {table} WHERE {where}", values)


class _Scan:
    def __init__(self, inventory: Inventory, layout: Layout) -> None:
        self._inventory, self._db, self._layout = inventory, inventory.db, layout
        self._number, self._began = layout.number, time.time()
        self._has_sizes = inventory.has_sizes
        self._levels: list[tuple[object, ...]] = []
        self._places: list[tuple[int, str, int, int, bool, bool]] = []
        self._changed: set[tuple[int, int]] = set()

    def run(self, fd: int) -> None:
        self._visit(fd, "", has_changed=True, is_new=False)
        self._store()

    def _visit(self, fd: int, level: str, *, has_changed: bool, is_new: bool) -> None:
        query = "SELECT name, stamp FROM levels WHERE root = ? AND parent = ?"
        has_levels = "/" not in level and not is_new
        inner = dict(self._db.execute(query, (self._number, level))) if has_levels else {}
        names = self._list(fd, level, is_new) if has_changed else inner
        for name in inner.keys() - names if has_changed else ():
            self._forget_level(level, name)
        for name in names:
            stamp = stamps.of(name, fd)
            if stamp != inner.get(name) or not level:
                self._enter(fd, level, name, stamp, inner.get(name))

    def _enter(self, fd: int, parent: str, name: str, stamp: int, before: int | None) -> None:
        level, layout = f"{parent}/{name}" if parent else name, self._layout
        try:
            with fs.Closing(fs.open_directory(fd, name)) as below:
                self._visit(below, level, has_changed=stamp != before, is_new=before is None)
        except OSError as error:
            # The schedd removes a level when the last job in it leaves, so that is no error.
            self._store()
            self._forget_level(parent, name)
            stamp, path = stamps.UNRELIABLE, f"{layout.root.path}/{level}"
            if isinstance(error, NotADirectoryError):
                layout.others.append(_parts(level))
                layout.notices.append(
                    f"{path} is a link or a file, so janitor skips the jobs behind it."
                )
            elif not isinstance(error, FileNotFoundError):
                layout.errors.append(f"Cannot list {path}: {error.strerror or describe(error)}.")
        if stamp != before:
            self._levels.append((self._number, parent, name, stamps.to_keep(stamp, self._began)))
            if len(self._levels) >= _BATCH:
                self._store()

    def _list(self, fd: int, level: str, is_new: bool) -> list[str]:
        found, here = Level.of(self._layout.root, _parts(level), fd), (self._number, level)
        places = [(*here, *job, "" in ends, ".swap" in ends) for job, ends in found.jobs.items()]
        before = []
        if not is_new:
            before = self._db.execute(f"SELECT * FROM places WHERE {_HERE}", here).fetchall()
            self._db.execute(f"DELETE FROM places WHERE {_HERE}", here)
            self._db.execute(f"DELETE FROM others WHERE {_HERE}", here)
        if self._has_sizes:
            self._changed.update(row[2:4] for row in set(before).symmetric_difference(places))
        self._places += places
        if found.others:
            others = ((*here, os.fsencode(name)) for name in found.others)
            self._db.executemany("INSERT INTO others VALUES (?, ?, ?)", others)
        return found.levels

    def _forget_level(self, parent: str, name: str) -> None:
        level, number = f"{parent}/{name}" if parent else name, self._number
        # The levels inside "12" begin with "12/", and "0" is the character after "/".
        inside = "root = ? AND level >= ? AND level < ?"
        _forget(self._inventory, inside, number, level, f"{level}0")
        self._db.execute("DELETE FROM levels WHERE root = ? AND parent = ?", (number, level))
        query = "DELETE FROM levels WHERE root = ? AND parent = ? AND name = ?"
        self._db.execute(query, (number, parent, name))

    def _store(self) -> None:
        self._db.executemany("REPLACE INTO levels VALUES (?, ?, ?, ?)", self._levels)
        self._db.executemany("INSERT INTO places VALUES (?, ?, ?, ?, ?, ?)", self._places)
        self._inventory.drop(self._changed)
        self._levels, self._places, self._changed = [], [], set()
