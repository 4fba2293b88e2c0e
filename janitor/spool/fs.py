"""Opening and examining names in an open directory, without following symbolic links."""

import os
import re
import stat
from collections.abc import Sequence

from janitor.core.errors import LeaveAloneError
from janitor.core.reasons import Cause

_DIRECTORY = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW
# Without O_NONBLOCK, opening a FIFO or a file on which a process holds a lease would block.
_FILE = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK | os.O_NOCTTY


class Closing:
    """`with Closing(fd) as fd` closes a descriptor."""

    __slots__ = ("_fd",)

    def __init__(self, fd: int) -> None:
        self._fd = fd

    def __enter__(self) -> int:
        return self._fd

    def __exit__(self, *_: object) -> None:
        os.close(self._fd)


def _open(parent: int | None, name: str, flags: int) -> int:
    """Opens a name without updating its access time, if this account is allowed to do so."""
    try:
        return os.open(name, flags | os.O_NOATIME, dir_fd=parent)
    except PermissionError:
        return os.open(name, flags, dir_fd=parent)


def open_directory(parent: int | None, name: str) -> int:
    """Raises NotADirectoryError if `name` is a symbolic link, even to a directory."""
    return _open(parent, name, _DIRECTORY)


def descend(parent: int, parts: Sequence[str]) -> int:
    fd = os.dup(parent)
    for part in parts:
        with Closing(fd) as above:
            fd = open_directory(above, part)
    return fd


def open_file(parent: int | None, name: str) -> int:
    """Opens a regular file for reading.

    A file with several hard links is refused, because it may be another user's file.
    """
    fd = _open(parent, name, _FILE)
    status = os.fstat(fd)
    if not stat.S_ISREG(status.st_mode) or status.st_nlink > 1:
        os.close(fd)
        raise LeaveAloneError(Cause.UNSAFE_PATH, f"{name} is a link or a special file")
    return fd


def lstat(parent: int, name: str) -> os.stat_result | None:
    try:
        return os.stat(name, dir_fd=parent, follow_symlinks=False)
    except FileNotFoundError:
        return None


def identity(fd: int) -> tuple[int, int]:
    status = os.fstat(fd)
    return status.st_dev, status.st_ino


def mount_id(fd: int) -> int:
    """The id of the mount that `fd` is on. Unlike st_dev, it also differs for a bind mount."""
    with Closing(os.open(f"/proc/self/fdinfo/{fd}", os.O_RDONLY)) as info:
        return int(os.read(info, 4096).partition(b"mnt_id:")[2].split()[0])


def mount_points() -> list[str]:
    with open("/proc/self/mountinfo", "rb") as stream:
        points = [line.split(b" ")[4] for line in stream]
    unescape = re.compile(rb"\\([0-7]{3})")
    return [os.fsdecode(unescape.sub(lambda m: bytes([int(m[1], 8)]), point)) for point in points]
