"""Counting files by kind. This is the only code that turns files into sizes for the inventory."""

import os
import stat
from collections.abc import Callable, Iterable, Sequence
from enum import IntEnum

from msgspec import Struct

from janitor.core import Amount, Entry, Form
from janitor.core.control import Control
from janitor.core.errors import LeaveAloneError, describe
from janitor.core.reasons import Cause
from janitor.core.units import SECOND
from janitor.spool import fs, tree
from janitor.spool.roots import Root

KindOf = Callable[[str], str]
Parts = tuple[str, ...]  # A path, as the names that lead to it from its root.


class Share(Struct, frozen=True, gc=False):
    """Files of one kind. A file with several names is a share of its own for each name."""

    kind: str
    amount: Amount
    going: int = 0  # The bytes that a sweep would take.
    is_transfer: bool = False  # The files are in a job's .tmp or .swap directory.
    inode: str | None = None  # The device and the inode, if the file has several names.
    names: int = 1


class Severity(IntEnum):
    NOTICE = 0
    ERROR = 1
    UNSEEN = 2  # The text is a path of another account, which this one cannot read.


Problem = tuple[Severity, str]


def always(kind: str) -> KindOf:
    return lambda _: kind


class Count:
    def __init__(self, root: Root, control: Control) -> None:
        self._root, self._control = root, control
        self._by_kind: dict[str, Amount] = {}
        self._hard_links: list[Share] = []
        self.newest = 0  # The latest mtime of any file, in seconds.
        self.largest = 0  # What the largest file has on the disk.
        self.problems: list[Problem] = []

    @property
    def shares(self) -> list[Share]:
        return [Share(kind, amount) for kind, amount in self._by_kind.items()] + self._hard_links

    def add(self, kind: str, amount: Amount) -> None:
        so_far = self._by_kind.get(kind)
        self._by_kind[kind] = so_far + amount if so_far else amount

    def add_directories(self, count: int, default_kind: str) -> None:
        """They have no kind of their own. Adding them to one that there is saves a row."""
        self.add(next(iter(self._by_kind), default_kind), Amount(directories=count))

    def add_listing(self, parent: Parts, entries: Sequence[Entry], kind_of: KindOf) -> None:
        """A listing does not say which files are hard links, so whatever has one is read again."""
        by_kind: dict[str, list[Entry]] = {}
        for entry in entries:
            if entry.form is not Form.IRREGULAR:
                by_kind.setdefault(kind_of(entry.name), []).append(entry)
        for kind, alike in by_kind.items():
            self.add(kind, Amount.of(alike))
        for entry in entries:
            if entry.form is Form.IRREGULAR:
                self.add_tree((*parent, entry.name), always(kind_of(entry.name)))
        self.newest = max(self.newest, _last_write(entries))
        sizes = [entry.largest_inside if entry.directories else entry.on_disk for entry in entries]
        self.largest = max([self.largest, *sizes])

    def add_tree(self, parts: Parts, kind_of: KindOf) -> None:
        """Counts a file or a tree. `kind_of` is given the first part of each path inside it."""
        try:
            with fs.Closing(self._root.open(parts[:-1], trusting=True)) as parent:
                for found in tree.walk(parent, parts[-1], lambda e: self.add_failure(parts, e)):
                    self._control.proceed()
                    if not stat.S_ISDIR(found.status.st_mode):
                        self.add_file(found.status, kind_of(found.branch))
                    elif not found.done:
                        self.add(kind_of(found.branch), Amount(directories=1))
        except (OSError, LeaveAloneError) as error:
            self.add_failure(parts, error)

    def add_file(self, status: os.stat_result, kind: str) -> None:
        self.newest = max(self.newest, status.st_mtime_ns // SECOND)
        amount = Amount.of_file(status)
        self.largest = max(self.largest, amount.on_disk)
        if status.st_nlink > 1:
            inode = f"{status.st_dev}:{status.st_ino}"
            self._hard_links.append(Share(kind, amount, inode=inode, names=status.st_nlink))
        else:
            self.add(kind, amount)

    def add_failure(self, parts: Parts, error: Exception) -> None:
        """A file that vanished while it was being counted is normal, and is not reported."""
        path = "/".join((self._root.path, *parts))
        if isinstance(error, LeaveAloneError):
            if error.skip.cause is not Cause.CHANGED:
                self.problems.append((Severity.NOTICE, f"Not counted in {path}: {error}."))
        elif isinstance(error, PermissionError) and _belongs_to_another_account(path):
            self.problems.append((Severity.UNSEEN, path))
        elif not isinstance(error, FileNotFoundError):
            self.problems.append((Severity.ERROR, f"Not counted in {path}: {describe(error)}."))


def _last_write(entries: Iterable[Entry]) -> int:
    return max([entry.mtime for entry in entries if entry.files], default=0) // SECOND


def _belongs_to_another_account(path: str) -> bool:
    """Being refused is an error for root and for the path's owner. For anyone else it is normal."""
    try:
        return os.geteuid() not in (0, os.lstat(path).st_uid)
    except OSError:
        return False
