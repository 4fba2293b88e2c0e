"""Opening one name in an open directory."""

import os
import re
import stat
import time
from collections.abc import Sequence

from janitor.errors import LeaveAloneError
from janitor.reasons import Cause

_DIRECTORY = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW
# O_NONBLOCK: a FIFO or a lease must not make us wait.
_FILE = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK | os.O_NOCTTY
_TICK = 2  # seconds, on the coarsest file system

Stamp = tuple[int, int]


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
    """Without touching the access time, where we may."""
    try:
        return os.open(name, flags | os.O_NOATIME, dir_fd=parent)
    except PermissionError:
        return os.open(name, flags, dir_fd=parent)


def open_directory(parent: int | None, name: str) -> int:
    """Raises NotADirectoryError for a link."""
    return _open(parent, name, _DIRECTORY)


def descend(parent: int, parts: Sequence[str]) -> int:
    fd = os.dup(parent)
    for part in parts:
        with Closing(fd) as above:
            fd = open_directory(above, part)
    return fd


def open_file(parent: int, name: str) -> int:
    """A plain file with one name: a hard link may be someone else's file."""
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


def stamp(path: str, parent: int | None = None) -> Stamp | None:
    """Changes whenever a name in a directory does. None if it cannot be relied on."""
    try:
        status = os.lstat(path, dir_fd=parent)
    except FileNotFoundError:
        return 0, 0
    except OSError:
        return None
    if status.st_ctime > time.time() - _TICK:
        return None  # A second change in the same tick would leave its times alone.
    return status.st_ino, status.st_ctime_ns


def identity(fd: int) -> tuple[int, int]:
    status = os.fstat(fd)
    return status.st_dev, status.st_ino


def mount_id(fd: int) -> int:
    """Unlike st_dev, this tells a bind mount from the directory around it."""
    with Closing(os.open(f"/proc/self/fdinfo/{fd}", os.O_RDONLY)) as info:
        return int(os.read(info, 4096).partition(b"mnt_id:")[2].split()[0])


def mount_points() -> list[str]:
    with open("/proc/self/mountinfo", "rb") as stream:
        points = [line.split(b" ")[4] for line in stream]
    unescape = re.compile(rb"\\([0-7]{3})")
    return [os.fsdecode(unescape.sub(lambda m: bytes([int(m[1], 8)]), point)) for point in points]
