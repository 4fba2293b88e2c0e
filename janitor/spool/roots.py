"""Spool roots, and the job directories in them."""

import os
import re
import stat
from collections.abc import Sequence
from typing import NamedTuple

from msgspec import Struct

from janitor.errors import JanitorError, LeaveAloneError, describe
from janitor.model import QUARANTINE, JobId, Origin
from janitor.reasons import Cause
from janitor.spool import fs

BUCKETS = 10_000
_LEVEL = re.compile(r"0|[1-9][0-9]{0,3}")
_JOB_NAME = re.compile(
    r"cluster(0|[1-9][0-9]{0,9})\.proc(0|[1-9][0-9]{0,9})\.subproc0(|\.tmp|\.swap)"
)


_CLUSTER_FILE = re.compile(
    r"cluster([1-9][0-9]{0,9})\.ickpt\.subproc0|condor_submit\.([1-9][0-9]{0,9})\.(?:digest|items)"
)


class Volume(NamedTuple):
    root: str
    free: int
    size: int
    inodes: int = 0  # 0 where the file system has no fixed number
    free_inodes: int = 0


class Root(Struct, frozen=True, cache_hash=True):
    path: str
    identity: tuple[int, int]
    trusted: tuple[int, int]  # root, and the owner of SPOOL
    open_to_all: bool
    mounts: tuple[str, ...]  # below it

    @property
    def quarantine_path(self) -> str:
        return f"{self.path}/{QUARANTINE}"

    def volume(self) -> Volume:
        status = os.statvfs(self.path)
        free, size = status.f_bavail * status.f_frsize, status.f_blocks * status.f_frsize
        return Volume(self.path, free, size, status.f_files, status.f_favail)

    def open(self, levels: Sequence[str] = (), *, trusting: bool = False) -> int:
        """The root, or one of its numbered levels. Only counting bytes may trust any owner."""
        fd = fs.open_directory(None, self.path)
        if fs.identity(fd) != self.identity:
            os.close(fd)
            raise LeaveAloneError(Cause.UNSAFE_PATH, f"{self.path} was replaced")
        for level in levels:
            with fs.Closing(fd) as above:
                fd = fs.open_directory(above, level)
            if not trusting and os.fstat(fd).st_uid not in self.trusted:
                os.close(fd)
                raise _foreign(os.path.join(self.path, *levels))
        return fd


class Place(Struct, frozen=True, gc=False, cache_hash=True):
    """Where a job's directory is."""

    root: Root
    id: JobId
    flat: bool = False  # directly in the root, as before HTCondor 7.5.5

    @property
    def levels(self) -> tuple[str, ...]:
        return () if self.flat else (str(self.id.cluster % BUCKETS), str(self.id.proc % BUCKETS))

    def levels_of(self, origin: Origin) -> tuple[str, ...]:
        """Those that lead to a cluster's files, or else to a job's directories."""
        return self.levels[:1] if origin is Origin.CLUSTER else self.levels

    @property
    def name(self) -> str:
        return self.id.directory_name

    @property
    def path(self) -> str:
        cluster, proc = self.id
        levels = "" if self.flat else f"{cluster % BUCKETS}/{proc % BUCKETS}/"
        return f"{self.root.path}/{levels}{self.id.directory_name}"


class Layout(Struct):
    """All that the top three levels of a root hold."""

    root: Root
    places: list[Place] = []
    transfers: list[tuple[Place, str]] = []  # with the suffix, .tmp or .swap
    others: list[tuple[str, ...]] = []
    errors: list[str] = []
    notices: list[str] = []

    @property
    def cluster_files(self) -> dict[tuple[str, ...], Place]:
        """Those among `others` that are a cluster's, each with the place of its job 0."""
        found = {}
        for parts in self.others:
            if match := _CLUSTER_FILE.fullmatch(parts[-1]):
                place = Place(self.root, JobId(int(match[1] or match[2]), 0), len(parts) == 1)
                if place.levels[:1] == parts[:-1] and not (place.flat and self.root.open_to_all):
                    found[parts] = place
        return found


def _foreign(path: str) -> LeaveAloneError:
    return LeaveAloneError(
        Cause.UNSAFE_PATH, f"{path} is not owned by root or the owner of SPOOL all the way down"
    )


def _root(path: str, spool_owner: int | None) -> Root:
    real = os.path.realpath(path, strict=True)
    with fs.Closing(fs.open_directory(None, real)) as fd:
        status = os.fstat(fd)
    trusted = (0, status.st_uid if spool_owner is None else spool_owner)
    if status.st_uid not in trusted:
        raise _foreign(path)
    mounts = tuple(point for point in fs.mount_points() if point.startswith(real + "/"))
    open_to_all = bool(status.st_mode & stat.S_IWOTH)
    return Root(real, (status.st_dev, status.st_ino), trusted, open_to_all, mounts)


def main_root(path: str) -> Root:
    try:
        return _root(path, None)
    except OSError as error:
        denied = isinstance(error, PermissionError)
        remedy = Cause.NO_PERMISSION.remedy if denied else "Check the path."
        raise JanitorError(f"Cannot open the spool {path}: {error.strerror}. {remedy}") from error


def alternate_root(path: str, main: Root) -> Root:
    """The path may come from an ad, so its owner decides whether it is a root."""
    if not os.path.isabs(path) or "\0" in path:
        raise LeaveAloneError(Cause.UNSAFE_PATH, f"its spool root {path} is no absolute path")
    root = _root(path, main.trusted[1])
    # Another schedd's jobs have the same ids as ours.
    marks = (os.path.join(root.path, name) for name in ("spool_version", "job_queue.log"))
    if root.identity != main.identity and any(map(os.path.lexists, marks)):
        raise LeaveAloneError(Cause.UNSAFE_PATH, f"{path} is the SPOOL of another schedd")
    return root


# For each lowest level, its stamp and what it held. The service keeps this between sweeps.
Levels = dict[tuple[Root, tuple[str, ...]], tuple[fs.Stamp, Layout]]


def scan(root: Root, earlier: Levels | None = None) -> Layout:
    """A lowest level that is as it was in `earlier` is not listed again."""
    layout = Layout(root)
    with fs.Closing(root.open()) as fd:
        _scan_level(layout, fd, (), earlier)
    return layout


def _scan_level(layout: Layout, fd: int, levels: tuple[str, ...], earlier: Levels | None) -> None:
    root = layout.root
    for name in os.listdir(fd):
        if len(levels) < 2 and _LEVEL.fullmatch(name):
            if levels and earlier is not None:
                _recall(layout, fd, (*levels, name), earlier)
            else:
                _descend(layout, fd, (*levels, name), earlier)
            continue
        if match := _JOB_NAME.fullmatch(name):
            place = Place(root, JobId(int(match[1]), int(match[2])), flat=not levels)
            # Anyone can make a flat job directory in a root like /tmp.
            if place.levels == levels and not (place.flat and root.open_to_all):
                if match[3]:
                    layout.transfers.append((place, match[3]))
                else:
                    layout.places.append(place)
                continue
        layout.others.append((*levels, name))


def _descend(layout: Layout, fd: int, levels: tuple[str, ...], earlier: Levels | None) -> None:
    try:
        with fs.Closing(fs.open_directory(fd, levels[-1])) as below:
            _scan_level(layout, below, levels, earlier)
    except FileNotFoundError:
        pass  # The schedd removes a level with its last job.
    except OSError as error:
        path = os.path.join(layout.root.path, *levels)
        if isinstance(error, NotADirectoryError):
            layout.others.append(levels)
            layout.notices.append(f"{path} is a link or a file; no job behind it is swept.")
        else:
            layout.errors.append(f"Cannot list {path}: {error.strerror or describe(error)}.")


def _recall(layout: Layout, fd: int, levels: tuple[str, ...], earlier: Levels) -> None:
    key, stamp = (layout.root, levels), fs.stamp(levels[-1], fd)
    then, level = earlier.get(key, (None, None))
    if level is None or stamp is None or stamp != then:
        level = Layout(layout.root)
        _descend(level, fd, levels, None)
        layout.errors += level.errors
        layout.notices += level.notices
        if stamp and not (level.errors or level.notices):
            earlier[key] = stamp, level
    layout.places += level.places
    layout.transfers += level.transfers
    layout.others += level.others
