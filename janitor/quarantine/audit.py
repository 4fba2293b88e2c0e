"""The audit log, which gets one JSON line for each thing that janitor does to a user's files."""

import os
import time
from collections.abc import Sequence

import structlog

from janitor.errors import NO_SPACE, describe
from janitor.model import JobId
from janitor.quarantine.record import escape
from janitor.text import to_json
from janitor.units import iso_time

FILE = "audit.jsonl"
VERSION = 1
CUT_SHORT = "a run was cut short"  # The `reason` of a line that recovery writes.


class Audit:
    """Appends to the audit log.

    Lines that cannot be written wait in memory and are tried again, because a full volume must not
    stop the work that frees space.
    """

    def __init__(self, state_dir: int, sweep_id: str) -> None:
        self._state_dir = state_dir
        self._sweep_id = sweep_id
        self._fd: int | None = None
        self._unwritten = bytearray()
        try:
            self._open()
        except OSError as error:
            if error.errno not in NO_SPACE:
                raise

    def _open(self) -> int:
        if self._fd is None:
            flags = os.O_RDWR | os.O_APPEND | os.O_CREAT | os.O_NOFOLLOW
            self._fd = os.open(FILE, flags, 0o600, dir_fd=self._state_dir)
            size = os.fstat(self._fd).st_size
            if size and os.pread(self._fd, 1, size - 1) != b"\n":
                self._unwritten[:0] = b"\n"  # A crash left the last line incomplete.
        return self._fd

    def add(self, event: str, job: JobId, names: Sequence[str], size: int, **more: str) -> None:
        facts = {"sweep": self._sweep_id, "job": str(job), **more, "bytes": size}
        structlog.get_logger().info(event, **facts, names=len(names))
        head = {"version": VERSION, "time": iso_time(time.time()), "event": event}
        self._unwritten += to_json(head | facts | {"names": list(map(escape, names))}) + b"\n"
        self.flush()

    def flush(self) -> str:
        """Writes the waiting lines. Returns the error in words, or "" if all were written."""
        try:
            while self._unwritten:
                del self._unwritten[: os.write(self._open(), self._unwritten)]
        except OSError as error:
            return describe(error)
        return ""

    def close(self) -> str:
        """Returns the error in words if lines may be lost, or else "".

        Lines that still cannot be written go to janitor's ordinary log.
        """
        problem = self.flush()
        if self._fd is not None:
            try:
                os.fsync(self._fd)
            except OSError as error:
                problem = describe(error)
            os.close(self._fd)
        if self._unwritten:
            structlog.get_logger().error(
                "audit lines not written", lines=self._unwritten.decode(errors="replace")
            )
        return problem
