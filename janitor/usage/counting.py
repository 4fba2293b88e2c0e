"""Counting files by kind, where no listing has done it."""

import os
import stat
from collections.abc import Callable

from msgspec import Struct

from janitor.control import Control
from janitor.errors import LeaveAloneError, describe
from janitor.model import BLOCK, Kind
from janitor.reasons import Cause
from janitor.spool import fs, tree
from janitor.spool.roots import Root

SIZE, FILES, ALLOCATED = range(3)
Totals = dict[Kind, list[int]]  # by those indices
Inode = tuple[int, int]


def add(totals: Totals, kind: Kind, size: int, files: int, allocated: int) -> None:
    if total := totals.get(kind):
        total[SIZE] += size
        total[FILES] += files
        total[ALLOCATED] += allocated
    else:
        totals[kind] = [size, files, allocated]


def always(kind: Kind) -> Callable[[str], Kind]:
    return lambda _: kind


class Count(Struct):
    totals: Totals = {}
    # Kept apart, since only the first of their names in the whole spool counts.
    hard_links: dict[Inode, tuple[Kind, int, int]] = {}
    newest: float = 0
    errors: list[str] = []
    notices: list[str] = []
    unseen: list[str] = []

    @property
    def whole(self) -> bool:
        return not (self.errors or self.unseen)

    def file(self, status: os.stat_result, kind: Kind) -> None:
        self.newest = max(self.newest, status.st_mtime)
        allocated = status.st_blocks * BLOCK
        if status.st_nlink > 1:
            inode = status.st_dev, status.st_ino
            self.hard_links.setdefault(inode, (kind, status.st_size, allocated))
        else:
            add(self.totals, kind, status.st_size, 1, allocated)

    def tree(
        self, root: Root, parts: tuple[str, ...], kind_of: Callable[[str], Kind], control: Control
    ) -> None:
        """`kind_of` is asked about the names one level down."""
        path = "/".join((root.path, *parts))
        try:
            with fs.Closing(root.open(parts[:-1], trusting=True)) as parent:
                for found in tree.walk(parent, parts[-1], lambda error: self.missed(path, error)):
                    control.proceed()
                    if not stat.S_ISDIR(found.status.st_mode):
                        self.file(found.status, kind_of(found.branch))
        except (OSError, LeaveAloneError) as error:
            self.missed(path, error)

    def missed(self, path: str, error: Exception) -> None:
        if isinstance(error, LeaveAloneError):
            if error.skip.cause is not Cause.CHANGED:
                self.notices.append(f"Not counted in {path}: {error}.")
        elif isinstance(error, PermissionError) and _is_anothers(path):
            self.unseen.append(path)
        elif not isinstance(error, FileNotFoundError):
            self.errors.append(f"Not counted in {path}: {describe(error)}.")


def _is_anothers(path: str) -> bool:
    """Root is meant to see everything, and an owner what is theirs."""
    try:
        return os.geteuid() not in (0, os.lstat(path).st_uid)
    except OSError:
        return False
