"""Walking a tree without following a link or entering a mount.

The walk does not recurse and keeps only the current directory open, so a tree can have any depth.
"""

import os
import stat
from collections.abc import Callable, Iterator
from typing import NamedTuple

from janitor.core.errors import LeaveAloneError
from janitor.core.reasons import Cause
from janitor.spool import fs


class Found(NamedTuple):
    parent: int  # The directory that contains `name`. It is open only until the walk continues.
    name: str
    status: os.stat_result
    depth: int
    branch: str  # The first component of the path below the top: "a" for both top/a and top/a/b.
    # A directory is yielded twice: before its contents, and then after them with `done` set.
    done: bool = False


class _Level(NamedTuple):
    identity: tuple[int, int]
    pending: list[str]  # The subdirectories that have not been entered yet.
    name: str
    status: os.stat_result


def _refuse(error: Exception) -> None:
    raise error


def walk(
    parent: int, name: str, on_error: Callable[[Exception], None] = _refuse
) -> Iterator[Found]:
    """Yields `name` and everything below it.

    If a directory cannot be entered, `on_error` is called with the error. By default it raises.
    """
    if (top := fs.lstat(parent, name)) is None:
        return
    yield Found(parent, name, top, 0, "")
    if not stat.S_ISDIR(top.st_mode):
        return
    mount = fs.mount_id(parent)
    levels = [_Level(fs.identity(parent), [name], "", top)]
    fd = os.dup(parent)
    try:
        while levels[-1].pending or len(levels) > 1:
            if not levels[-1].pending:
                left = levels.pop()
                fd = _replace_fd(
                    fd, os.dup(parent) if len(levels) == 1 else _open_parent(fd, levels[-1])
                )
                yield Found(fd, left.name, left.status, len(levels) - 1, "", done=True)
                continue
            child = levels[-1].pending.pop()
            try:
                fd = _replace_fd(fd, _enter(fd, child, mount))
            except (OSError, LeaveAloneError) as error:
                on_error(error)
                continue
            status = os.fstat(fd)
            levels.append(_Level((status.st_dev, status.st_ino), [], child, status))
            yield from _contents(fd, levels)
    finally:
        os.close(fd)


def _contents(fd: int, levels: list[_Level]) -> Iterator[Found]:
    depth = len(levels) - 1
    with os.scandir(fd) as items:
        for item in items:
            if status := fs.lstat(fd, item.name):
                if stat.S_ISDIR(status.st_mode):
                    levels[-1].pending.append(item.name)
                yield Found(
                    fd, item.name, status, depth, levels[2].name if depth > 1 else item.name
                )


def _replace_fd(old: int, new: int) -> int:
    os.close(old)
    return new


def _enter(parent: int, name: str, mount: int) -> int:
    fd = fs.open_directory(parent, name)
    if fs.mount_id(fd) != mount:
        os.close(fd)
        raise LeaveAloneError(Cause.UNSAFE_PATH, f"{name} is a mount point")
    return fd


def _open_parent(fd: int, expected: _Level) -> int:
    """Opens the parent directory, and checks that it is the one from which the walk came down."""
    above = fs.open_directory(fd, "..")
    if fs.identity(above) != expected.identity:
        os.close(above)
        raise LeaveAloneError(Cause.CHANGED, "a directory was moved while it was being read")
    return above
