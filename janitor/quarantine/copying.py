"""Copying files for a restore, where they cannot or must not leave the quarantine."""

import contextlib
import errno
import os
import stat
from collections.abc import Iterator

from janitor.core import MAX_DEPTH
from janitor.core.errors import LeaveAloneError
from janitor.core.reasons import Cause
from janitor.quarantine import disk
from janitor.quarantine.session import new_id
from janitor.spool import fs


def copy_out(source: int, name: str, private: int, target: int) -> None:
    """Copies a file or a tree from the open directory `source` to the open directory `target`.

    The copy is made in the directory `private`, and is renamed into place only when it is complete.
    Nothing is overwritten.
    """
    try:
        _copy(source, name, private, 0)
        disk.rename_new(private, name, target, name, True)
    finally:
        disk.remove(private, name)


@contextlib.contextmanager
def private_directory_in(parent: int) -> Iterator[int]:
    name = f".janitor-restore-{new_id()}"
    os.mkdir(name, 0o700, dir_fd=parent)
    with fs.Closing(fs.open_directory(parent, name)) as fd:
        status = os.fstat(fd)
        if status.st_uid != os.geteuid() or status.st_mode & 0o022:
            raise LeaveAloneError(
                Cause.UNSAFE_PATH, "janitor cannot create a private directory there"
            )
        try:
            yield fd
        finally:
            disk.remove_empty(parent, name)


def _copy(source: int, name: str, target: int, depth: int) -> None:
    if depth > MAX_DEPTH:
        raise LeaveAloneError(Cause.LIMIT, f"it is more than {MAX_DEPTH} levels deep")
    if stat.S_ISDIR(os.lstat(name, dir_fd=source).st_mode):
        with (
            fs.Closing(fs.open_directory(source, name)) as old,
            fs.Closing(disk.ensure_directory(target, name)) as new,
        ):
            for child in os.listdir(old):
                _copy(old, child, new, depth + 1)
            _copy_status(old, new)
    else:
        with (
            fs.Closing(fs.open_file(source, name)) as old,
            fs.Closing(disk.create(target, name)) as new,
        ):
            _copy_data(old, new)
            _copy_status(old, new)


def _copy_data(old: int, new: int) -> None:
    """Keeps a sparse file sparse, because a virtual machine's disks are mostly holes."""
    size, position = os.fstat(old).st_size, 0
    while position < size:
        try:
            position = os.lseek(old, position, os.SEEK_DATA)
        except OSError as error:
            if error.errno != errno.ENXIO:
                raise
            break
        end = os.lseek(old, position, os.SEEK_HOLE)
        while position < end and (chunk := os.pread(old, min(end - position, 2**22), position)):
            position += os.pwrite(new, chunk, position)
    os.ftruncate(new, size)


def _copy_status(old: int, new: int) -> None:
    status = os.fstat(old)
    if os.geteuid() == 0:
        os.fchown(new, status.st_uid, status.st_gid)
    os.fchmod(new, stat.S_IMODE(status.st_mode))
    os.utime(new, ns=(status.st_atime_ns, status.st_mtime_ns))
    os.fsync(new)
