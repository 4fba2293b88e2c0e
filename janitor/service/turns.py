"""A service's dry run gives way to any other janitor at work, and holds up no commit."""

import contextlib
import fcntl
import os
import struct
from collections.abc import Iterator

from janitor.config import Config, Mode
from janitor.errors import LockedError
from janitor.quarantine.session import locked
from janitor.spool import fs

_FLOCK = struct.Struct("hhqqi4x")  # type, whence, start, length, pid


@contextlib.contextmanager
def taken(config: Config) -> Iterator[None]:
    """Raises LockedError if this sweep should give way."""
    # A commit locks for itself. A dry run creates nothing, not even state_dir.
    if config.mode is Mode.COMMIT or not os.access(config.state_dir, os.R_OK):
        yield
        return
    with locked(config.state_dir) as probe:
        fd = fs.open_directory(probe, ".")
    with fs.Closing(fd):
        if not _claim(fd):
            raise LockedError(
                f"Another `janitor serve` is at work with {config.state_dir}. "
                "Stop one, or give each its own state_dir."
            )
        yield


def _claim(directory: int) -> bool:
    """With a record lock, which a commit's flock does not see.

    A directory takes shared ones only, so this first asks whether anyone else has one.
    """
    holder = fcntl.fcntl(directory, fcntl.F_OFD_GETLK, _FLOCK.pack(fcntl.F_WRLCK, 0, 0, 0, 0))
    if _FLOCK.unpack(holder)[0] != fcntl.F_UNLCK:
        return False
    fcntl.fcntl(directory, fcntl.F_OFD_SETLK, _FLOCK.pack(fcntl.F_RDLCK, 0, 0, 0, 0))
    return True
