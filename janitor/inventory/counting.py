"""Counting the files of a tree one by one, for whatever a job's listing does not cover."""

import os
import stat
from collections.abc import Callable

from msgspec import Struct

from janitor.core import Amount
from janitor.core.control import Control
from janitor.core.errors import LeaveAloneError, describe
from janitor.core.reasons import Cause
from janitor.inventory.shares import ByKind
from janitor.spool import fs, tree
from janitor.spool.roots import Root

Inode = tuple[int, int]  # The device, and the inode's number on it.
KindOf = Callable[[str], str]
ONE_DIRECTORY = Amount(directories=1)


def add(by_kind: ByKind, kind: str, amount: Amount) -> None:
    by_kind[kind] = by_kind[kind] + amount if kind in by_kind else amount


def always(kind: str) -> KindOf:
    return lambda _: kind


class Count(Struct):
    by_kind: ByKind = {}
    # Files with several names are kept out of `by_kind`. Each must count once in the whole spool,
    # and only the code that adds up all counts can tell whether it has seen one before.
    hard_links: dict[Inode, tuple[str, Amount]] = {}
    newest: float = 0  # The latest mtime of any file, in seconds.
    errors: list[str] = []
    notices: list[str] = []
    unseen: list[str] = []  # Paths that belong to another account, and that this one cannot read.

    @property
    def is_complete(self) -> bool:
        return not (self.errors or self.unseen)

    def add_file(self, status: os.stat_result, kind: str) -> None:
        self.newest = max(self.newest, status.st_mtime)
        amount = Amount.of_file(status)
        if status.st_nlink > 1:
            self.hard_links.setdefault((status.st_dev, status.st_ino), (kind, amount))
        else:
            add(self.by_kind, kind, amount)

    def add_tree(
        self, root: Root, parts: tuple[str, ...], kind_of: KindOf, control: Control
    ) -> None:
        """`kind_of` is given the first part of each file's path inside the tree."""
        path = "/".join((root.path, *parts))
        try:
            with fs.Closing(root.open(parts[:-1], trusting=True)) as parent:
                for found in tree.walk(parent, parts[-1], lambda e: self.add_failure(path, e)):
                    control.proceed()
                    if not stat.S_ISDIR(found.status.st_mode):
                        self.add_file(found.status, kind_of(found.branch))
                    elif not found.done:
                        add(self.by_kind, kind_of(found.branch), ONE_DIRECTORY)
        except (OSError, LeaveAloneError) as error:
            self.add_failure(path, error)

    def add_failure(self, path: str, error: Exception) -> None:
        """A file that vanished while it was being counted is normal, and is not reported."""
        if isinstance(error, LeaveAloneError):
            if error.skip.cause is not Cause.CHANGED:
                self.notices.append(f"Not counted in {path}: {error}.")
        elif isinstance(error, PermissionError) and _belongs_to_another_account(path):
            self.unseen.append(path)
        elif not isinstance(error, FileNotFoundError):
            self.errors.append(f"Not counted in {path}: {describe(error)}.")


def _belongs_to_another_account(path: str) -> bool:
    """Being refused is an error for root and for the path's owner. For anyone else it is normal."""
    try:
        return os.geteuid() not in (0, os.lstat(path).st_uid)
    except OSError:
        return False
