"""Learning from job_queue.log which jobs' ads have changed. The ads come from the schedd."""

import os
import re
from collections import Counter
from typing import NamedTuple

from msgspec import Struct

from janitor.core import JobId
from janitor.core.queue_log import HEADER_BYTES, Header
from janitor.spool import fs

MOST_BYTES = 32 * 2**20  # After more changes than this, it is cheaper to ask about all jobs.
# A line that makes, ends or changes an ad. The key of a cluster's ad ends in "-1".
_KEY = re.compile(rb"\n10[1-4] ([0-9]{1,11})\.(-1|[0-9]{1,10})(?=\s)")
_EDIT = re.compile(rb"\n103 ([0-9]{1,11})\.([0-9]{1,10}) (\w{1,100}) .*")
_LATEST_BYTES = 4 * 2**20


class Position(Struct, frozen=True):
    file: tuple[int, int, Header]  # The device, the inode and the header.
    offset: int


class News(NamedTuple):
    position: Position | None  # None if the log cannot be read.
    named: set[JobId] | None  # A cluster has proc -1. None means that any ad may have changed.


def read(path: str, last: Position | None) -> News:
    """Call this before asking the schedd, so that no change can fall between the two."""
    try:
        with fs.Closing(os.open(path, os.O_RDONLY | os.O_NONBLOCK)) as fd:
            status, header = os.fstat(fd), Header.parse(os.pread(fd, HEADER_BYTES, 0))
            if header is None:
                return News(None, None)
            end = Position((status.st_dev, status.st_ino, header), status.st_size)
            if not (last and last.file == end.file and 0 <= end.offset - last.offset <= MOST_BYTES):
                return News(end, None)
            added = os.pread(fd, end.offset - last.offset + 1, last.offset - 1)
    except OSError:
        return News(None, None)
    # The last line may be incomplete, so the next reading begins with it.
    position = Position(end.file, last.offset + max(0, added.rfind(b"\n")))
    return News(position, {JobId(int(c), int(p)) for c, p in set(_KEY.findall(added))})


def most_edited(path: str) -> tuple[JobId, str] | None:
    """A job and an attribute, if that cluster's edits of it make up most of the log's end."""
    try:
        with fs.Closing(os.open(path, os.O_RDONLY | os.O_NONBLOCK)) as fd:
            latest = os.pread(fd, _LATEST_BYTES, max(0, os.fstat(fd).st_size - _LATEST_BYTES))
    except OSError:
        return None
    sizes: Counter[tuple[bytes, bytes]] = Counter()
    for edit in _EDIT.finditer(latest):
        sizes[edit[1], edit[3]] += len(edit[0])
        if sizes[edit[1], edit[3]] > len(latest) / 2:
            return JobId(int(edit[1]), int(edit[2])), edit[3].decode()
    return None
