"""Finding deleted files that still use space, because a process has them open."""

import contextlib
import glob
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from janitor.core import BLOCK
from janitor.core.control import Control

_DELETED = " (deleted)"  # Linux adds this to the path that it shows in /proc.


class DeletedFile(NamedTuple):
    path: str  # Where the file was.
    allocated: int
    pid: int  # One of the program's processes that have it open.
    program: str
    descriptor: str  # The path in /proc through which the file can still be read.


def deleted_on(device: int, control: Control) -> Iterator[DeletedFile]:
    """Yields a file once for each program. Only root can see other accounts' processes."""
    seen = set()
    for descriptor in glob.iglob("/proc/[0-9]*/fd/*"):
        control.proceed()
        with contextlib.suppress(OSError):  # The process has ended, or has closed the file.
            target = os.readlink(descriptor)
            if not (target.endswith(_DELETED) and _is_on_device(Path(descriptor), device)):
                continue
            status = os.stat(descriptor)
            process = Path(descriptor).parents[1]
            program = os.fsdecode((process / "comm").read_bytes()).removesuffix("\n")
            if status.st_nlink == 0 and (status.st_ino, program) not in seen:
                seen.add((status.st_ino, program))
                path, allocated = target.removesuffix(_DELETED), status.st_blocks * BLOCK
                yield DeletedFile(path, allocated, int(process.name), program, descriptor)


def _is_on_device(descriptor: Path, device: int) -> bool:
    """This uses only the process's mount table, because a stat on dead NFS would never return."""
    process = descriptor.parents[1]
    mount = re.search(rb"mnt_id:\s*([0-9]+)", (process / "fdinfo" / descriptor.name).read_bytes())
    numbers = f"{os.major(device)}:{os.minor(device)}".encode()
    # Each line begins with the mount's id, its parent's id, and the numbers of its device.
    mounts = (line.split(b" ") for line in (process / "mountinfo").read_bytes().split(b"\n")[:-1])
    return mount is not None and any((each[0], each[2]) == (mount[1], numbers) for each in mounts)
