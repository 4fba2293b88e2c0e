"""The metrics file, which keeps the metrics across restarts. Several processes may write it."""

import contextlib
import errno
import fcntl
import math
import os
import time
from collections.abc import Iterator
from pathlib import Path

from prometheus_client.parser import text_string_to_metric_families
from prometheus_client.samples import Sample

from janitor.config import Config
from janitor.core.errors import LeaveAloneError
from janitor.spool import fs

IN_STATE_DIR = "metrics.prom"
LOCK_SECONDS = 5


def path_for(config: Config) -> Path | None:
    """The path of the metrics file: metrics.textfile if it is set, or else a file in state_dir.

    Returns None if state_dir is needed but is missing or not writable. It is missing until a
    commit or the service's history creates it.
    """
    if config.metrics.textfile:
        return config.metrics.textfile
    return config.state_dir / IN_STATE_DIR if os.access(config.state_dir, os.W_OK) else None


def directory_of(path: Path) -> fs.Closing:
    return fs.Closing(os.open(path.parent, os.O_RDONLY | os.O_DIRECTORY))


def read(directory: int, name: str) -> list[Sample]:
    """The samples in the file, or [] if it is missing or corrupt. The next write replaces it."""
    try:
        with open(fs.open_file(directory, name), encoding="utf-8", errors="replace") as stream:
            families = list(text_string_to_metric_families(stream.read()))
    except (FileNotFoundError, LeaveAloneError, ValueError):
        return []
    return [s for family in families for s in family.samples if 0 <= s.value < math.inf]


@contextlib.contextmanager
def locked(directory: int, name: str) -> Iterator[None]:
    """Locks the metrics file against other janitor processes.

    The lock is on a separate file that only this account can open. Any user can open the metrics
    file and its directory, and could block janitor by holding a lock on either.
    """
    flags = os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW | os.O_NONBLOCK
    with fs.Closing(os.open(f"{name}.lock", flags, 0o600, dir_fd=directory)) as fd:
        deadline = time.monotonic() + LOCK_SECONDS
        while not _try_lock(fd):
            if time.monotonic() > deadline:
                raise OSError(errno.EBUSY, "another janitor has been writing it for too long")
            time.sleep(0.02)
        yield


def _try_lock(fd: int) -> bool:
    try:
        fcntl.flock(fd, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
