"""Noticing that job_queue.log is no longer the file in which the running schedd keeps its queue.

Somebody has then deleted, moved, replaced or emptied it. The schedd goes on working from its
memory, and loses its jobs at its next start.
"""

import contextlib
import os
import stat
import sys
from collections.abc import Iterator
from typing import NamedTuple

from msgspec import Struct

from janitor.condor.queue import Queue, ScheddQueue
from janitor.core.errors import ScheddError
from janitor.core.queue_log import HEADER_BYTES, Header, RunningSchedd
from janitor.inventory import running_service
from janitor.spool import fs, processes


class _File(NamedTuple):
    identity: tuple[int, int]  # The device and the inode.
    header: Header | None
    size: int

    def is_same(self, other: "_File | None") -> bool:
        return other is not None and (self.identity, self.header) == (other.identity, other.header)


class OpenLog(NamedTuple):
    """A queue log that a schedd has open. Only root sees these, and the service does not."""

    pid: int
    descriptor: str  # The path in /proc through which it can be read, even if it is deleted.
    path: str  # Where it is, or was.
    file: _File


class LostLog(Struct, frozen=True):
    path: str
    exists: bool  # Some file has the log's name.
    real: OpenLog | None = None  # The file that does have the queue, if janitor can reach it.

    @property
    def summary(self) -> str:
        what = "replaced or cut short" if self.exists else "deleted or moved"
        return (
            f"The job queue log {self.path} was {what} while the schedd was running. Do not stop "
            "or restart the schedd yet, because it could lose every job."
        )

    @property
    def notice(self) -> str:
        return f"{self.summary} Run `janitor advise` as root, which shows how to save the queue."


class _Watch:
    """Notices that the log was cut short, or replaced with a copy, since the last look.

    While one schedd runs, its log only grows, until the schedd replaces it with a later version.
    """

    def __init__(self) -> None:
        self.lost_log_of = 0  # The process id of the schedd, while its log is lost.
        self._good: tuple[str, int, _File] | None = None

    def look(self, path: str, pid: int, now: _File) -> LostLog | None:
        self.lost_log_of = 0 if self._follows(path, pid, now) else pid
        # A command looks only once, so it asks the service what that has seen.
        if self.lost_log_of or any(each.lost_log_of == pid for each in running_service.others()):
            return LostLog(path, True)
        return None

    def _follows(self, path: str, pid: int, now: _File) -> bool:
        if self._good and self._good[:2] == (path, pid):
            was = self._good[2]
            if now.is_same(was) and now.size < was.size:
                # Growing again will not make it whole.
                self._good = path, pid, was._replace(size=sys.maxsize)
                return False
            is_later = now.header and was.header and now.header.version > was.header.version
            if not (is_later or now.is_same(was)):
                return False
        self._good = path, pid, now
        return True


WATCH = _Watch()  # There is one for the process, so that it outlasts a reload of the service.


def find(queue: Queue) -> LostLog | None:
    site, path = queue.site(), queue.site().queue_log
    if not path:
        return None  # The jobs come from a file.
    try:
        log, open_logs = _read(path), list(_open_logs(site.spool))
        for each in open_logs:
            if log and log.is_same(each.file):
                return WATCH.look(path, each.pid, log) if log.header else LostLog(path, True)
        schedd, again = _ask(queue.live) if queue.live else None, _read(path)
    except OSError:
        return None  # This account may not read the log.
    if not (log.is_same(again) if log else again is None):
        return None  # The schedd has just rewritten it.
    if real := _real_log(open_logs, os.path.realpath(path), schedd):
        return LostLog(path, log is not None, real)
    if schedd is None:
        return None
    if log is None:
        # systemd may hide the whole directory from the service, which `janitor check` reports.
        return LostLog(path, False) if os.path.isdir(os.path.dirname(path)) else None
    if log.header is None or schedd.queue_created not in (0, log.header.created):
        return LostLog(path, True)
    return WATCH.look(path, schedd.pid, log)


def _real_log(open_logs: list[OpenLog], path: str, schedd: RunningSchedd | None) -> OpenLog | None:
    for each in open_logs:
        is_ours = each.path == path or (schedd and each.pid == schedd.pid)
        # While the schedd rewrites its log, the new one has the ending .tmp.
        if is_ours and each.file.header and each.path != f"{path}.tmp":
            return each
    return None


def _ask(queue: ScheddQueue) -> RunningSchedd | None:
    with contextlib.suppress(ScheddError):
        return queue.running_schedd()
    return None


def _read(path: str) -> _File | None:
    try:
        with fs.Closing(os.open(path, os.O_RDONLY | os.O_NONBLOCK)) as fd:
            status, header = os.fstat(fd), Header.parse(os.pread(fd, HEADER_BYTES, 0))
    except FileNotFoundError:
        return None
    return _File((status.st_dev, status.st_ino), header, status.st_size)


def _open_logs(spool: str) -> Iterator[OpenLog]:
    schedds = dict(processes.named((b"condor_schedd\n",), {0, os.stat(spool).st_uid}))
    # A schedd forks to answer a query, and such a child can still have an earlier log open.
    for pid in (pid for pid, parent in schedds.items() if parent not in schedds):
        for descriptor, target in processes.open_files(pid):
            with contextlib.suppress(OSError):
                # Jobs' own logs are open only for writing. They may be on NFS, so are not touched.
                is_read_write = ~os.lstat(descriptor).st_mode & 0o600 == 0
                if not (is_read_write and stat.S_ISREG(os.stat(descriptor).st_mode)):
                    continue
                if file := _read(descriptor):
                    yield OpenLog(pid, descriptor, target, file)
