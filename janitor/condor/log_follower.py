"""Learning from job_queue.log which jobs' ads have changed. The ads come from the schedd."""

import os
import re
from collections import Counter
from functools import cache
from typing import NamedTuple

from msgspec import Struct

from janitor.core import JobId
from janitor.core.queue_log import HEADER_BYTES, Header
from janitor.spool import fs

MOST_BYTES = 256 * 2**20  # After more changes than this, it is cheaper to ask about all jobs.
_BLOCK = 2**20
# A line that makes, ends or changes an ad. The key of a cluster's ad ends in "-1".
_LINE = re.compile(rb"\n10(?:[12]|([34])) ([0-9]{1,11})\.(-1|[0-9]{1,10})(?=\s)(?(1) (\S*))")
_EDIT = re.compile(rb"\n103 ([0-9]{1,11})\.([0-9]{1,10}) (\w{1,100}) .*")
_LATEST_BYTES = 4 * 2**20


class Position(Struct, frozen=True):
    file: tuple[int, int, Header]  # The device, the inode and the header.
    offset: int


class News(NamedTuple):
    position: Position | None  # None if the log cannot be read.
    named: set[JobId] | None  # A cluster has proc -1. None means that any ad may have changed.


def read(path: str, last: Position | None, attributes: str = r"\S+") -> News:
    """Call this before asking the schedd, so that no change can fall between the two.

    An edit counts only if the pattern `attributes` matches its name. A running job has many others.
    """
    try:
        with open(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb") as log:
            status, header = os.fstat(log.fileno()), Header.parse(log.read(HEADER_BYTES) or b"")
            if header is None:
                return News(None, None)
            end = Position((status.st_dev, status.st_ino, header), status.st_size)
            if not (last and last.file == end.file and 0 <= end.offset - last.offset <= MOST_BYTES):
                return News(end, None)
            offset, keys = last.offset, set()
            matters = cache(re.compile(attributes.encode(), re.IGNORECASE).fullmatch)
            log.seek(offset - 1)
            newline = log.read(1)
            while offset < end.offset and (block := log.read(_BLOCK) + log.readline(MOST_BYTES)):
                lines = _LINE.findall(newline + block)
                keys |= {(c, p) for is_edit, c, p, name in lines if not is_edit or matters(name)}
                # The last line may be incomplete, so the next reading begins with it.
                offset, newline = offset + block.rfind(b"\n") + 1, b"\n"
                if not block.endswith(newline):
                    break
    except OSError:
        return News(None, None)
    return News(Position(end.file, offset), {JobId(int(c), int(p)) for c, p in keys})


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
