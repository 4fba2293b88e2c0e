"""The audit log: one JSON line for each thing done to a user's files."""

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


class Audit:
    """A full volume delays lines. It must not stop the work that frees space."""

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
                self._unwritten[:0] = b"\n"  # A crash tore the last line.
        return self._fd

    def add(self, event: str, job: JobId, names: Sequence[str], size: int, **more: str) -> None:
        facts = {"sweep": self._sweep_id, "job": str(job), **more, "bytes": size}
        structlog.get_logger().info(event, **facts, names=len(names))
        head = {"version": VERSION, "time": iso_time(time.time()), "event": event}
        self._unwritten += to_json(head | facts | {"names": list(map(escape, names))}) + b"\n"
        self.flush()

    def flush(self) -> str:
        """Returns what went wrong, if lines are still waiting."""
        try:
            while self._unwritten:
                del self._unwritten[: os.write(self._open(), self._unwritten)]
        except OSError as error:
            return describe(error)
        return ""

    def close(self) -> str:
        """Returns what went wrong, if lines are lost."""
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
