"""Looking at this host's processes. Only root sees what other accounts' processes have open."""

import contextlib
import glob
import os
import re
from collections.abc import Collection, Iterator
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


class Process(NamedTuple):
    pid: int
    parent: int


def named(beginnings: tuple[bytes, ...], uids: Collection[int]) -> Iterator[Process]:
    """Any user can give a program any name, so only those of the accounts `uids` count."""
    for pid in filter(str.isdecimal, os.listdir("/proc") if os.path.isdir("/proc") else ()):
        with contextlib.suppress(OSError):  # The process has ended.
            # There can be many thousands of processes, and the name is quickest to read.
            with open(f"/proc/{pid}/comm", "rb", buffering=0) as name:
                if not name.read(99).startswith(beginnings):
                    continue
            status = Path(f"/proc/{pid}/status").read_bytes()
            # The first user id is the real one, which stays when an account runs a setuid program.
            found = re.search(rb"\nPPid:\t(\d+)\n.*?\nUid:\t(\d+)", status, re.DOTALL)
            if found and int(found[2]) in uids:
                yield Process(int(pid), int(found[1]))


def open_files(pid: int) -> Iterator[tuple[str, str]]:
    """For each open file, the path in /proc that leads to it, and where the file is or was."""
    return ((path, target.removesuffix(_DELETED)) for path, target in _descriptors(str(pid)))


def _descriptors(pids: str) -> Iterator[tuple[str, str]]:
    for descriptor in glob.iglob(f"/proc/{pids}/fd/*"):
        with contextlib.suppress(OSError):  # The process has closed it.
            yield descriptor, os.readlink(descriptor)


def deleted_on(device: int, control: Control) -> Iterator[DeletedFile]:
    """The deleted files that still use space. Each comes once for each program that has it."""
    seen = set()
    for descriptor, target in _descriptors("[0-9]*"):
        control.proceed()
        with contextlib.suppress(OSError):  # The process has ended, or has closed the file.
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
