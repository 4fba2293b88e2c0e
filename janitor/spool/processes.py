"""Looking at this host's processes. Only root sees what other accounts' processes have open."""

import contextlib
import glob
import os
import re
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import NamedTuple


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
    for descriptor in glob.iglob(f"/proc/{pid}/fd/*"):
        with contextlib.suppress(OSError):  # The process has closed it.
            yield descriptor, os.readlink(descriptor).removesuffix(" (deleted)")
