"""The file in which metrics outlive a process, and which several janitors may write."""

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
from janitor.errors import LeaveAloneError
from janitor.spool import fs

IN_STATE_DIR = "metrics.prom"
LOCK_SECONDS = 5


def path_for(config: Config) -> Path | None:
    """A dry run does not create state_dir."""
    if config.metrics.textfile:
        return config.metrics.textfile
    return config.state_dir / IN_STATE_DIR if os.access(config.state_dir, os.W_OK) else None


def directory_of(path: Path) -> fs.Closing:
    return fs.Closing(os.open(path.parent, os.O_RDONLY | os.O_DIRECTORY))


def read(directory: int, name: str) -> list[Sample]:
    """Empty for a file that is missing or garbled, which the next write replaces."""
    try:
        with open(fs.open_file(directory, name), encoding="utf-8", errors="replace") as stream:
            families = list(text_string_to_metric_families(stream.read()))
    except (FileNotFoundError, LeaveAloneError, ValueError):
        return []
    return [s for family in families for s in family.samples if 0 <= s.value < math.inf]


@contextlib.contextmanager
def locked(directory: int, name: str) -> Iterator[None]:
    """On a private file: anyone could hold a lock on the text file or on its directory."""
    flags = os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW | os.O_NONBLOCK
    with fs.Closing(os.open(f"{name}.lock", flags, 0o600, dir_fd=directory)) as fd:
        deadline = time.monotonic() + LOCK_SECONDS
        while not _take(fd):
            if time.monotonic() > deadline:
                raise OSError(errno.EBUSY, "another janitor is stuck in writing it")
            time.sleep(0.02)
        yield


def _take(fd: int) -> bool:
    try:
        fcntl.flock(fd, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
