"""Quota projects of XFS and ext4.

A directory can hand its project down to all that is made in it. Such a directory refuses a file of
another project, as if it were on another volume.
"""

import contextlib
import fcntl
import struct
from collections.abc import Iterable

from janitor.core import Entry
from janitor.core.errors import LeaveAloneError
from janitor.core.reasons import Cause
from janitor.spool import fs

# These are FS_IOC_FSGETXATTR, FS_IOC_FSSETXATTR, FS_XFLAG_PROJINHERIT and fsxattr in linux/fs.h.
_GET, _SET, _HANDS_DOWN = 0x801C581F, 0x401C5820, 0x200
_ATTRIBUTES = struct.Struct("=I8sI12s")  # The flags, two other fields, the project, and the rest.


def _attributes(fd: int) -> tuple[int, bytes, int, bytes]:
    data = bytes(_ATTRIBUTES.size)
    with contextlib.suppress(OSError):  # This file system has no projects.
        data = fcntl.ioctl(fd, _GET, data)
    flags, other, project, rest = _ATTRIBUTES.unpack(data)
    return flags, other, project, rest


def project_of(fd: int) -> int:
    return _attributes(fd)[2]


def only_project_admitted(directory: int) -> int | None:
    """None if the directory takes files of any project."""
    flags, _, project, _ = _attributes(directory)
    return project if flags & _HANDS_DOWN else None


def admit_every_project(directory: int) -> None:
    """Files that are moved in keep their own project."""
    flags, *others = _attributes(directory)
    if flags & _HANDS_DOWN:
        with contextlib.suppress(OSError):  # The move will then fail, and say why.
            fcntl.ioctl(directory, _SET, _ATTRIBUTES.pack(flags & ~_HANDS_DOWN, *others))


def require_way_back(directory: int, entries: Iterable[Entry]) -> None:
    """Raises if the directory would refuse one of its own files, once that had been moved out.

    That is so for a file which is older than the directory's project.
    """
    if (admitted := only_project_admitted(directory)) is None:
        return
    for entry in entries:
        open_entry = fs.open_directory if entry.directories else fs.open_file
        with fs.Closing(open_entry(directory, entry.name)) as fd:
            if project_of(fd) != admitted:
                raise LeaveAloneError(
                    Cause.ERROR,
                    f"{entry.name} is not in its directory's quota project, so it could not be put "
                    "back. Give the whole directory one project",
                )
