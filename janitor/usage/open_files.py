"""Finding deleted files that still use space, because a process has them open."""

import contextlib
import glob
import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from janitor.model import BLOCK

_DELETED = " (deleted)"  # Linux adds this to the path that it shows in /proc.


class DeletedFile(NamedTuple):
    path: str  # Where the file was.
    allocated: int
    pid: int  # One of the processes that have it open.
    program: str


def deleted_on(device: int, is_on_volume: Callable[[Path], bool]) -> Iterator[DeletedFile]:
    """Yields each file once. Only root can see the files of other accounts' processes.

    `is_on_volume` is asked about a file's path before the file is looked at, because a look into a
    dead NFS mount would never return.
    """
    seen = set()
    for descriptor in glob.iglob("/proc/[0-9]*/fd/*"):
        with contextlib.suppress(OSError):  # The process has ended, or has closed the file.
            target = os.readlink(descriptor)
            path = Path(target.removesuffix(_DELETED))
            if not (target.endswith(_DELETED) and path.is_absolute() and is_on_volume(path)):
                continue
            status = os.stat(descriptor)
            if status.st_dev == device and status.st_nlink == 0 and status.st_ino not in seen:
                process = Path(descriptor).parents[1]
                program = os.fsdecode((process / "comm").read_bytes()).removesuffix("\n")
                seen.add(status.st_ino)
                yield DeletedFile(str(path), status.st_blocks * BLOCK, int(process.name), program)
