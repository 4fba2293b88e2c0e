"""Listing an open directory. A job with too many files or too deep a tree is left alone."""

import os
import stat
from collections.abc import Iterable, Mapping
from itertools import islice

from janitor.core import BLOCK, MAX_DEPTH, MAX_NAMES, MAX_TREE_ENTRIES, Amount, Entry, Form, Origin
from janitor.core.errors import LeaveAloneError
from janitor.core.reasons import Cause
from janitor.spool import tree


def names_in(fd: int) -> list[str]:
    with os.scandir(fd) as items:
        names = [item.name for item in islice(items, MAX_NAMES + 1)]
    if len(names) > MAX_NAMES:
        raise LeaveAloneError(Cause.LIMIT, f"a directory holds more than {MAX_NAMES:,} names")
    return names


def entries_of(fd: int, names: Iterable[str]) -> list[Entry]:
    entries = []
    remaining = MAX_TREE_ENTRIES
    # A sweep spends most time in this loop, and local names are faster to look up.
    lstat, is_file, plain = os.lstat, stat.S_ISREG, Form.FILE
    for name in names:
        try:
            s = lstat(name, dir_fd=fd)
        except FileNotFoundError:
            raise LeaveAloneError(Cause.CHANGED, f"{name} vanished while it was listed") from None
        if is_file(s.st_mode) and s.st_nlink == 1:
            form = plain
        elif stat.S_ISDIR(s.st_mode):
            entry, remaining = _directory_entry(fd, name, s, remaining)
            entries.append(entry)
            continue
        else:
            form = Form.IRREGULAR
        entries.append(
            Entry(name, form, s.st_size, s.st_mtime_ns, s.st_ino, s.st_ctime_ns, s.st_blocks)
        )
    return entries


def _directory_entry(fd: int, name: str, top: os.stat_result, remaining: int) -> tuple[Entry, int]:
    """Sums up a whole tree as one Entry.

    `remaining` is how many more names may be visited. What is left of it is returned too.
    """
    form, newest, oldest = Form.DIRECTORY, None, None
    size = blocks = on_disk = largest = files = digest = 0
    directories = 1
    for found in tree.walk(fd, name):
        if found.done or not found.depth:
            continue
        remaining -= 1
        if remaining < 0:
            raise LeaveAloneError(Cause.LIMIT, f"it holds more than {MAX_TREE_ENTRIES:,} files")
        if found.depth > MAX_DEPTH:
            raise LeaveAloneError(Cause.LIMIT, f"{name} is more than {MAX_DEPTH} levels deep")
        s = found.status
        number = int.from_bytes(os.fsencode(found.name))  # Every process hashes a number alike.
        digest ^= hash((number, s.st_ino, s.st_size, s.st_mtime_ns, s.st_ctime_ns))
        if stat.S_ISDIR(s.st_mode):
            directories += 1
            continue
        if not stat.S_ISREG(s.st_mode) or s.st_nlink > 1:
            form = Form.IRREGULAR
        size, blocks, files = size + s.st_size, blocks + s.st_blocks, files + 1
        stored = min(s.st_size, s.st_blocks * BLOCK)
        on_disk, largest = on_disk + stored, max(largest, stored)
        newest = s.st_mtime_ns if newest is None else max(newest, s.st_mtime_ns)
        oldest = s.st_mtime_ns if oldest is None else min(oldest, s.st_mtime_ns)
    mtime = top.st_mtime_ns if newest is None else newest
    inode, ctime = top.st_ino, top.st_ctime_ns
    inside = files, digest, oldest, directories, on_disk, largest
    return Entry(name, form, size, mtime, inode, ctime, blocks, *inside), remaining


def fingerprint(entries: Iterable[Entry]) -> int:
    """A hash that changes with any inode, size or time. It is the same in every process."""
    return hash(
        frozenset([(e.inode, e.size, e.mtime, e.ctime, e.blocks, e.digest) for e in entries])
    )


def fingerprint_of(listing: Mapping[Origin, Iterable[Entry]]) -> int:
    """A hash of the listings of several directories, such as a job's directory and its .tmp.

    It covers the names too, and is valid in this process only.
    """
    return hash(
        frozenset(
            entry if origin is Origin.DIRECTORY else (origin, entry)
            for origin in listing
            for entry in listing[origin]
        )
    )


def amount_of_tree(parent: int, name: str) -> Amount:
    """Measures a file, or all files below a directory, with no limit on their number or depth.

    A directory that cannot be entered is skipped.
    """
    return Amount.sum(
        Amount.of_file(found.status)
        for found in tree.walk(parent, name, on_error=lambda _: None)
        if not stat.S_ISDIR(found.status.st_mode)
    )
