"""Spool roots, and where the jobs' directories lie in them.

A "root" is SPOOL, or another directory in which ALTERNATE_JOB_SPOOL puts jobs. The directory of job
12.3 is ROOT/12/3/cluster12.proc3.subproc0. The numbered directories 12 and 3 are called "levels".
"""

import os
import re
import stat
from collections.abc import Sequence
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from janitor.core import QUARANTINE, JobId, Origin
from janitor.core.errors import JanitorError, LeaveAloneError
from janitor.core.reasons import Cause
from janitor.spool import fs

BUCKETS = 10_000  # A level's name is the cluster or proc number modulo this number.
_LEVEL = re.compile(r"0|[1-9][0-9]{0,3}")
_JOB_NAME = re.compile(
    r"cluster(0|[1-9][0-9]{0,9})\.proc(0|[1-9][0-9]{0,9})\.subproc0(|\.tmp|\.swap)"
)


_CLUSTER_FILE = re.compile(
    r"cluster([1-9][0-9]{0,9})\.ickpt\.subproc0|condor_submit\.([1-9][0-9]{0,9})\.(?:digest|items)"
)

NEARLY_FULL_PERCENT = 90


class Volume(NamedTuple):
    root: str
    free: int
    size: int
    inodes: int = 0  # This is 0 if the file system has no fixed number of inodes.
    free_inodes: int = 0
    used: int = 0  # This is less than `size` minus `free` if the volume keeps space for root.
    device: int = 0

    @classmethod
    def of(cls, directory: str) -> "Volume":
        status = os.statvfs(directory)
        return cls(
            directory,
            free=status.f_bavail * status.f_frsize,
            size=status.f_blocks * status.f_frsize,
            inodes=status.f_files,
            free_inodes=status.f_favail,
            used=(status.f_blocks - status.f_bfree) * status.f_frsize,
            device=os.stat(directory).st_dev,
        )

    @property
    def used_inodes(self) -> int:
        return self.inodes - self.free_inodes

    @property
    def percent_full(self) -> int:
        return _percent_used(self.free, self.size)

    @property
    def percent_of_inodes(self) -> int:
        return _percent_used(self.free_inodes, self.inodes)

    @property
    def highest_percent(self) -> int:
        """How full it is, in bytes or in inodes, whichever is more."""
        return max(self.percent_full, self.percent_of_inodes)

    @property
    def is_short_of_inodes(self) -> bool:
        """Whether at least half of the inodes are used, and they will run out before the bytes."""
        return self.percent_of_inodes >= 50 and self.percent_of_inodes > self.percent_full


def _percent_used(free: int, total: int) -> int:
    """Some file systems report a total of 0, and those never count as full."""
    return 100 * (total - free) // total if total else 0


class Root(Struct, frozen=True, cache_hash=True):
    path: str
    identity: tuple[int, int]  # The device and inode numbers of the directory.
    trusted: tuple[int, int]  # The uids that may own a root or a level: 0, and the owner of SPOOL.
    open_to_all: bool  # Every user can write to the directory, as with /tmp.
    mounts: tuple[str, ...]  # The mount points below the root.
    spool: str = ""  # For an alternate root, the path of the SPOOL whose schedd uses it.

    @property
    def quarantine_path(self) -> str:
        return f"{self.path}/{QUARANTINE}"

    @property
    def device(self) -> int:
        return self.identity[0]

    def volume(self) -> Volume:
        return Volume.of(self.path)

    def open(self, levels: Sequence[str] = (), *, trusting: bool = False) -> int:
        """Opens the root, or the numbered directory that `levels` leads to.

        Raises if the root was replaced, or if a level's owner is not trusted. `trusting` skips the
        check of the owner, and may be used only for counting bytes.
        """
        fd = fs.open_directory(None, self.path)
        if fs.identity(fd) != self.identity:
            os.close(fd)
            raise LeaveAloneError(Cause.UNSAFE_PATH, f"{self.path} was replaced")
        for level in levels:
            with fs.Closing(fd) as above:
                fd = fs.open_directory(above, level)
            if not trusting and os.fstat(fd).st_uid not in self.trusted:
                os.close(fd)
                raise _untrusted_owner_error(os.path.join(self.path, *levels))
        return fd


class Place(Struct, frozen=True, gc=False, cache_hash=True):
    """Where a job's directory is."""

    root: Root
    id: JobId
    flat: bool = False  # The directory is directly in the root, as before HTCondor 7.5.5.

    @property
    def levels(self) -> tuple[str, ...]:
        return () if self.flat else (str(self.id.cluster % BUCKETS), str(self.id.proc % BUCKETS))

    def levels_of(self, origin: Origin) -> tuple[str, ...]:
        """The levels that lead to the cluster's files for CLUSTER, or else to the job's own."""
        return self.levels[:1] if origin is Origin.CLUSTER else self.levels

    @property
    def name(self) -> str:
        return self.id.directory_name

    @property
    def path(self) -> str:
        cluster, proc = self.id
        levels = "" if self.flat else f"{cluster % BUCKETS}/{proc % BUCKETS}/"
        return f"{self.root.path}/{levels}{self.id.directory_name}"


class Level(Struct):
    """The names in a root, or in one of its numbered directories."""

    levels: list[str] = []
    # Each job's directories, by the endings of their names: "", ".tmp" or ".swap".
    jobs: dict[JobId, list[str]] = {}
    others: list[str] = []

    @classmethod
    def of(cls, root: Root, levels: tuple[str, ...], fd: int) -> "Level":
        found = cls()
        for name in os.listdir(fd):
            if match := _JOB_NAME.fullmatch(name):
                job = JobId(int(match[1]), int(match[2]))
                if _is_in_its_place(Place(root, job, not levels), levels):
                    found.jobs.setdefault(job, []).append(match[3])
                    continue
            is_level = len(levels) < 2 and _LEVEL.fullmatch(name)
            (found.levels if is_level else found.others).append(name)
        return found


def cluster_file(root: Root, parts: tuple[str, ...]) -> Place | None:
    """If this path is that of a cluster's shared file, the place of the cluster's job 0."""
    if match := _CLUSTER_FILE.fullmatch(parts[-1]):
        place = Place(root, JobId(int(match[1] or match[2]), 0), len(parts) == 1)
        if _is_in_its_place(place, parts[:-1], Origin.CLUSTER):
            return place
    return None


def _is_in_its_place(place: Place, levels: tuple[str, ...], origin: Origin = Origin.LEVEL) -> bool:
    """In a root like /tmp, any user could make such a name directly in the root."""
    return place.levels_of(origin) == levels and not (place.flat and place.root.open_to_all)


def _untrusted_owner_error(path: str) -> LeaveAloneError:
    return LeaveAloneError(
        Cause.UNSAFE_PATH,
        f"a directory in {path} belongs neither to root nor to the owner of SPOOL",
    )


def _root(path: str, spool_owner: int | None) -> Root:
    real = os.path.realpath(path, strict=True)
    with fs.Closing(fs.open_directory(None, real)) as fd:
        status = os.fstat(fd)
    trusted = (0, status.st_uid if spool_owner is None else spool_owner)
    if status.st_uid not in trusted:
        raise _untrusted_owner_error(path)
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
    """Checks a directory that ALTERNATE_JOB_SPOOL names, and returns it as a root.

    The path may come from a job's ad, which a user controls. So the directory must belong to the
    root account or to the owner of SPOOL.
    """
    if not os.path.isabs(path) or "\0" in path:
        raise LeaveAloneError(
            Cause.UNSAFE_PATH, f"its spool directory {path} is not an absolute path"
        )
    root = _root(path, main.trusted[1])
    # The SPOOL of another schedd is refused, because its jobs have the same ids as this schedd's.
    marks = (os.path.join(root.path, name) for name in ("spool_version", "job_queue.log"))
    if root.identity == main.identity:
        return root
    if any(map(os.path.lexists, marks)):
        raise LeaveAloneError(Cause.UNSAFE_PATH, f"{path} is the SPOOL of another schedd")
    return replace(root, spool=main.path)
