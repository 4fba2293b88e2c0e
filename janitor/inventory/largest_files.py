"""Naming the largest files, and a job's largest directories.

The inventory knows how large each job's largest file is. So only a few jobs must be listed again.
"""

import contextlib
import heapq
import os
import stat
import sys
from collections.abc import Iterator, Sequence
from itertools import chain

from msgspec.structs import replace

from janitor.core import Amount, JobId
from janitor.core.control import Control
from janitor.core.errors import LeaveAloneError
from janitor.inventory.counting import Parts
from janitor.inventory.rows import Row, Sort, largest_first
from janitor.inventory.sizes import TRANSFERS
from janitor.inventory.usage import Usage
from janitor.spool import fs, tree
from janitor.spool.directory import refuse_mounts
from janitor.spool.roots import Place, Root


def files(
    usage: Usage,
    most: int,
    control: Control,
    device: int | None = None,
    jobs: Sequence[Row] | None = None,
) -> list[Row]:
    """Largest first. A row's key is the file's path, and its other fields say whose it is.

    With `jobs`, which are rows by job, only those are listed.
    """
    found: list[Row] = []
    counted: set[tuple[int, int]] = set()
    for bound, whose in _to_list(usage, jobs):
        if len(found) == most and bound <= found[-1].amount.on_disk:
            break
        for root, parts in _paths_of(whose, usage):
            if device not in (None, root.device):
                continue
            there = (row for row, _ in _files_in(root, parts, whose, counted, control))
            found = heapq.nlargest(most, chain(found, there), lambda row: row.amount.on_disk)
    return largest_first(found, Sort.SIZE)


def directories(
    usage: Usage, control: Control, sort: Sort = Sort.SIZE, jobs: Sequence[Row] | None = None
) -> list[Row]:
    """The top-level directories of `jobs`, or else of all jobs. Call this only for a few jobs."""
    found: dict[str, Row] = {}
    counted: set[tuple[int, int]] = set()
    for _, whose in _to_list(usage, jobs):
        for root, parts in _paths_of(whose, usage) if isinstance(whose.id, JobId) else ():
            for row, top in _files_in(root, parts, whose, counted, control):
                if top != row.key:
                    so_far = found[top].amount if top in found else Amount()
                    found[top] = replace(row, key=top, keys=(top,), amount=so_far + row.amount)
    return largest_first(found.values(), sort)


def _to_list(usage: Usage, jobs: Sequence[Row] | None) -> Iterator[tuple[int, Row]]:
    if jobs is None:
        return usage.inventory.by_largest_file()
    return ((sys.maxsize, replace(job, key="")) for job in jobs)


def _paths_of(whose: Row, usage: Usage) -> Iterator[tuple[Root, Parts]]:
    roots = usage.survey.roots
    if whose.key:
        root = max((r for r in roots if whose.key.startswith(f"{r.path}/")), key=lambda r: r.path)
        yield root, tuple(whose.key.removeprefix(f"{root.path}/").split("/"))
    elif isinstance(whose.id, JobId):
        for place in (Place(root, whose.id, flat) for root in roots for flat in (False, True)):
            with contextlib.suppress(LeaveAloneError):
                refuse_mounts(place)
                for suffix in ("", *TRANSFERS):
                    yield place.root, (*place.levels, place.name + suffix)


def _files_in(
    root: Root, parts: Parts, whose: Row, counted: set[tuple[int, int]], control: Control
) -> Iterator[tuple[Row, str]]:
    """Each file, with the path of the top-level name that it is or lies in.

    Whatever cannot be read is left out, because the inventory already reports it.
    """
    with (
        contextlib.suppress(OSError, LeaveAloneError),
        fs.Closing(root.open(parts[:-1], trusting=True)) as parent,
    ):
        start = "/".join((root.path, *parts))
        for found in tree.walk(parent, parts[-1], on_error=lambda _: None):
            control.proceed()
            status = found.status
            if stat.S_ISDIR(status.st_mode) or (status.st_dev, status.st_ino) in counted:
                continue
            if status.st_nlink > 1:
                counted.add((status.st_dev, status.st_ino))
            path = f"{_path_of(found.parent, start)}/{found.name}" if found.depth else start
            amount = Amount.of_file(status)
            row = replace(whose, key=path, keys=(path,), amount=amount, going=0, kind="")
            yield row, f"{start}/{found.branch}" if found.depth else start


def _path_of(directory: int, top: str) -> str:
    """A tree can be deeper than a path can be long."""
    try:
        return os.readlink(f"/proc/self/fd/{directory}")
    except OSError:
        return f"{top}/..."
