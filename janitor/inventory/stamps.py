"""A stamp is a change time. That of a directory moves when a name in it comes, goes or changes."""

import os

from janitor.core.units import SECOND

MISSING = 0
UNRELIABLE = -1  # The path cannot be examined.
_NEVER_EQUAL = -2
_RESOLUTION = 2  # The resolution of file times, in seconds, on the coarsest file system.


def of(path: str | bytes, parent: int | None = None) -> int:
    try:
        return os.lstat(path, dir_fd=parent).st_ctime_ns
    except FileNotFoundError:
        return MISSING
    except OSError:
        return UNRELIABLE


def to_keep(stamp: int, taken_at: float) -> int:
    """If a stamp is very recent, a second change could leave it as it is. It then matches none."""
    is_sure = MISSING <= stamp < (taken_at - _RESOLUTION) * SECOND
    return stamp if is_sure else _NEVER_EQUAL
