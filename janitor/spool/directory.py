"""Reading one job's directory through an open descriptor.

An upload first arrives in a sibling directory whose name ends in ".tmp". HTCondor then "commits"
the upload: it renames the files into the job's directory, and the files that they replace pass
through a second sibling, ".swap".
"""

import contextlib
import errno
import os
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple, Self

from janitor.core import MAX_JOB_READ, Entry, Form
from janitor.core.errors import LeaveAloneError
from janitor.core.reasons import Cause, Skip
from janitor.core.units import HOUR, SECOND, human_size
from janitor.spool import fs, listing
from janitor.spool.roots import Place

COMMIT_MARKER = ".ccommit.con"  # HTCondor creates this file in .tmp when an upload is complete.
# Each read counts as at least this many bytes, so that many tiny reads reach the limit too.
_MIN_READ_COST = 4096


class Transfer(NamedTuple):
    """What lies in a job's .tmp directory."""

    entries: Sequence[Entry] = ()
    obstacle: Skip | None = None  # A reason to leave the job alone, however old the files are.

    def reason_to_wait(self, now: float) -> Skip | None:
        """Why the job must be left alone because of its .tmp directory, or None.

        An upload counts as under way until its newest file is an hour old.
        """
        if self.obstacle or not self.entries:
            return self.obstacle
        if now - max(entry.mtime for entry in self.entries) / SECOND < HOUR:
            return Skip(Cause.TRANSFERRING, "a file arrived in its .tmp directory in the last hour")
        return None


class JobDirectory:
    def __init__(self, place: Place) -> None:
        self.place = place
        self._name = place.name
        self._budget = MAX_JOB_READ
        refuse_mounts(place)
        self._parent = -1
        try:
            self._parent = place.root.open(place.levels)
            self.fd = fs.open_directory(self._parent, self._name)
        except OSError as error:
            if self._parent >= 0:
                os.close(self._parent)
            if isinstance(error, NotADirectoryError):
                raise LeaveAloneError(
                    Cause.UNSAFE_PATH, "its directory is a link or a file"
                ) from None
            if isinstance(error, FileNotFoundError):
                raise LeaveAloneError(Cause.CHANGED, "its directory is gone") from None
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        os.close(self.fd)
        os.close(self._parent)

    def entries(self, only: Collection[str] | None = None) -> list[Entry]:
        names = listing.names_in(self.fd)
        return listing.entries_of(self.fd, names if only is None else set(names).intersection(only))

    def link_targets(self, entries: Iterable[Entry]) -> frozenset[str]:
        """The top-level names that the symbolic links among `entries` point to or into.

        Only the text of each link is read. For example, a link to "step-9/model.pt" gives "step-9".
        """
        targets = set()
        for entry in entries:
            if entry.form is Form.IRREGULAR:
                with contextlib.suppress(OSError):  # The entry is not a symbolic link.
                    text = os.path.normpath(os.readlink(entry.name, dir_fd=self.fd))
                    targets.add(text.rpartition(self._name + "/")[2].partition("/")[0])
        return frozenset(targets)

    def in_place(self) -> bool:
        """Whether the job's path still leads to this directory."""
        status = fs.lstat(self._parent, self._name)
        return status is not None and (status.st_dev, status.st_ino) == fs.identity(self.fd)

    def open_transfer(self) -> int:
        return fs.open_directory(self._parent, self._name + ".tmp")

    def transfer(self) -> Transfer:
        """Lists .tmp, and looks for an upload that HTCondor has not finished committing.

        The job's ad is not enough for this, because the schedd learns of uploads late.
        """
        if fs.lstat(self._parent, self._name + ".swap"):
            return Transfer(
                (), Skip(Cause.COMMIT_PENDING, "HTCondor is putting a new checkpoint in place")
            )
        try:
            fd = self.open_transfer()
        except FileNotFoundError:
            return Transfer()
        except NotADirectoryError:
            return Transfer((), Skip(Cause.UNSAFE_PATH, "its .tmp directory is a link or a file"))
        with fs.Closing(fd):
            names = listing.names_in(fd)
            if COMMIT_MARKER in names:
                detail = "a checkpoint has arrived, and HTCondor has not put it in place yet"
                return Transfer((), Skip(Cause.COMMIT_PENDING, detail))
            return Transfer(listing.entries_of(fd, names))

    def read(self, path: str, length: int, offset: int = 0) -> bytes:
        self._count_read(length)
        try:
            if "/" in path:
                *parents, name = path.split("/")
                with fs.Closing(fs.descend(self.fd, parents)) as parent:
                    fd = fs.open_file(parent, name)
            else:
                fd = fs.open_file(self.fd, path)
        except OSError as error:
            if error.errno in (errno.ENOENT, errno.ELOOP, errno.ENOTDIR, errno.ENXIO):
                raise LeaveAloneError(
                    Cause.CHANGED, f"{path} changed after it was listed"
                ) from None
            raise
        try:
            return os.pread(fd, length, offset)
        finally:
            os.close(fd)

    def children(self, path: str) -> list[Entry]:
        try:
            with fs.Closing(fs.descend(self.fd, path.split("/"))) as fd:
                names = listing.names_in(fd)
                self._count_read(len(names))
                return listing.entries_of(fd, names)
        except NotADirectoryError:
            raise LeaveAloneError(
                Cause.UNSAFE_PATH, f"{path} is a link or a special file"
            ) from None
        except FileNotFoundError:
            raise LeaveAloneError(Cause.CHANGED, f"{path} changed after it was listed") from None

    def _count_read(self, length: int) -> None:
        """Raises if these bytes take the job over the limit on what janitor reads from one job."""
        self._budget -= max(length, _MIN_READ_COST)
        if self._budget < 0:
            detail = (
                f"janitor would have to read more than {human_size(MAX_JOB_READ)} to examine it"
            )
            raise LeaveAloneError(Cause.LIMIT, detail)


def refuse_mounts(place: Place) -> None:
    """Raises if a mount point below the root is at, above or inside the job's directories.

    This uses only the mount table, because even a stat of a dead mount can hang.
    """
    if not place.root.mounts:
        return  # This runs for every job, and most spools have no mount points.
    path = place.path
    for point in place.root.mounts:
        contains_job = (path + "/").startswith(point + "/")
        if contains_job or point.startswith((path + "/", path + ".")):
            raise LeaveAloneError(Cause.UNSAFE_PATH, f"{point} is a mount point")
