"""The size of the queue's log, and the volume that it is on.

The schedd dies when that volume is full, so it matters as much as the volume of the spool.
"""

import contextlib
import os
from collections.abc import Iterable

from msgspec import Struct

from janitor.spool.roots import Volume


class QueueLogFile(Struct, frozen=True):
    path: str
    size: int
    own_volume: Volume | None  # None if the log is on one of the spool's volumes.


def find(path: str, spool_volumes: Iterable[Volume]) -> QueueLogFile:
    size, own_volume = 0, None
    with contextlib.suppress(OSError):  # There is no log yet, or this account cannot see it.
        volume = Volume.of(os.path.dirname(path))
        if all(volume.device != each.device for each in spool_volumes):
            own_volume = volume
        size = os.stat(path).st_size
    return QueueLogFile(path, size, own_volume)


def with_its_volume(spool_volumes: Iterable[Volume], log: QueueLogFile | None) -> list[Volume]:
    return [*spool_volumes, *([log.own_volume] if log and log.own_volume else [])]
