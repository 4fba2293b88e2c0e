"""Writing the audit log, which has one JSON line for each thing that janitor does to users' files.

A line can fail to arrive, through a crash or a full volume. So what the line says also stays in the
quarantine until `Audit.sync` has succeeded. `unlogged.py` makes the missing lines from that.
"""

import errno
import os
import time
from collections import deque
from collections.abc import Iterable, Sequence
from typing import Any

from janitor.core.errors import NO_SPACE, describe
from janitor.core.text import to_json
from janitor.core.units import iso_time
from janitor.quarantine import disk
from janitor.quarantine.record import Item, Record, size_of

FILE = "audit.jsonl"
VERSION = 1
# The space that the log holds beyond its end: enough for the lines of several full sweeps.
_ROOM = 2 * 2**20

NewLine = dict[str, Any]


def lines_for(
    event: str, entry: str, stored: Record, items: Sequence[Item], when: float = 0, **more: object
) -> list[NewLine]:
    """One line for each rule that took some of these items."""
    lines: list[NewLine] = []
    head = {"version": VERSION, "time": iso_time(when or time.time()), "event": event}
    facts = {"job": str(stored.job), "owner": stored.owner, "entry": entry, "origin": stored.origin}
    for rule in dict.fromkeys(item.rule for item in items):
        own = [item for item in items if item.rule == rule]
        files = {"bytes": size_of(own), "names": [item.name for item in own]}
        lines.append({**head, **facts, **({"rule": rule} if rule else {}), **more, **files})
    return lines


class Audit:
    """Lines that cannot be written wait in memory, since a full volume must not stop a deletion."""

    def __init__(self, state_dir: int, sweep_id: str) -> None:
        from janitor.core import logs

        self._log = logs.logger()
        self._state_dir = state_dir
        self._sweep_id = sweep_id
        self._fd: int | None = None
        self._waiting: deque[bytes] = deque()
        self._is_synced = False
        self._problem = ""
        try:
            self._open()
        except OSError as error:
            if error.errno not in NO_SPACE:
                raise
            self._is_synced = True  # A command that adds no line needs no log.

    def _open(self) -> int:
        if self._fd is None:
            flags = os.O_RDWR | os.O_APPEND | os.O_CREAT | os.O_NOFOLLOW
            self._fd = os.open(FILE, flags, 0o600, dir_fd=self._state_dir)
            size = os.fstat(self._fd).st_size
            if not size:
                os.fsync(self._state_dir)
            elif os.pread(self._fd, 1, size - 1) != b"\n":
                self._waiting.appendleft(b"\n")  # A crash left the last line incomplete.
        return self._fd

    def add(self, lines: Iterable[NewLine]) -> None:
        for line in lines:
            facts = {k: v for k, v in line.items() if k not in ("version", "time", "names")}
            self._log.info(sweep=self._sweep_id, **facts, names=len(line["names"]))
            self._waiting.append(to_json({**line, "sweep": self._sweep_id}) + b"\n")
            self._is_synced = False

    def sync(self) -> bool:
        """Writes the waiting lines. Returns whether every line is now on the disk."""
        if self._is_synced:
            return True
        try:
            fd = self._open()
            while self._waiting:
                _append(fd, self._waiting[0])
                self._waiting.popleft()
            volume = os.fstatvfs(fd)
            disk.allocate_beyond_end(fd, min(_ROOM, volume.f_bavail * volume.f_frsize // 8))
            os.fsync(fd)
        except OSError as error:
            self._problem = describe(error)
            return False
        self._is_synced = True
        return True

    def needs_an_inode_of(self, directory: int) -> bool:
        """Whether the log cannot be created until a file on that directory's volume is gone."""
        volume = os.fstatvfs(self._state_dir)
        is_shared = os.fstat(directory).st_dev == os.fstat(self._state_dir).st_dev
        return self._fd is None and is_shared and volume.f_files > 0 and not volume.f_favail

    def close(self) -> str:
        """Returns the error in words if lines are still missing, or else ""."""
        is_whole = self.sync()
        if self._fd is not None:
            os.close(self._fd)
        return "" if is_whole else self._problem


def _append(fd: int, line: bytes) -> None:
    """Writes the whole line, or nothing."""
    size = os.fstat(fd).st_size
    if os.write(fd, line) < len(line):
        disk.shorten(fd, size)
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
