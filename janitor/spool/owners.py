"""Finding out from the disk whose job a directory is, when there is no ad to say so."""

import contextlib
import os
import pwd
from functools import lru_cache

from janitor.core import Origin
from janitor.core.errors import LeaveAloneError
from janitor.spool import fs, orphan_files
from janitor.spool.roots import Place


def owner_on_disk(place: Place) -> str:
    """The account that owns the job's directory, or else any other file that the job has left."""
    paths = [(place.levels, place.name + ending) for ending in ("", ".tmp", ".swap")]
    paths += [(place.levels[:1], name) for name in orphan_files.candidates(place, Origin.CLUSTER)]
    for levels, name in paths:
        with contextlib.suppress(OSError, LeaveAloneError):
            with fs.Closing(place.root.open(levels)) as parent:
                uid = os.lstat(name, dir_fd=parent).st_uid
            return account_name(uid)
    return ""


@lru_cache(maxsize=4096)
def account_name(uid: int) -> str:
    try:
        return pwd.getpwuid(uid).pw_name
    except KeyError:
        return f"uid {uid}"
