"""Makes the service skip a dry run while another janitor is working with the same state_dir.

The dry run takes the commit lock only for a moment, to see that the lock is free. A commit can
therefore start while the dry run is still in progress.
"""

import contextlib
import fcntl
import os
import struct
from collections.abc import Iterator

from janitor.config import Config, Mode
from janitor.core.errors import LockedError
from janitor.quarantine.session import locked
from janitor.spool import fs

_FLOCK = struct.Struct("hhqqi4x")  # type, whence, start, length, pid


@contextlib.contextmanager
def take_turn(config: Config) -> Iterator[None]:
    """Wraps one sweep of the service. Raises LockedError if the sweep should be skipped."""
    # A commit takes its own lock. A dry run must not create anything, so it takes no lock if
    # state_dir does not exist.
    if config.mode is Mode.COMMIT or not os.access(config.state_dir, os.R_OK):
        yield
        return
    with locked(config.state_dir) as probe:
        fd = fs.open_directory(probe, ".")
    with fs.Closing(fd):
        if not _try_mark_in_use(fd):
            raise LockedError(
                f"Another `janitor serve` already uses {config.state_dir}. Stop one of them, or "
                "give each its own state_dir."
            )
        yield


def _try_mark_in_use(directory: int) -> bool:
    """Marks state_dir as in use by a dry run. Returns False if another service has marked it.

    The mark is an fcntl record lock, which does not conflict with the flock that a commit takes. A
    directory can have only shared record locks, and those do not exclude each other. This function
    therefore first asks whether any other process holds one.
    """
    holder = fcntl.fcntl(directory, fcntl.F_OFD_GETLK, _FLOCK.pack(fcntl.F_WRLCK, 0, 0, 0, 0))
    if _FLOCK.unpack(holder)[0] != fcntl.F_UNLCK:
        return False
    fcntl.fcntl(directory, fcntl.F_OFD_SETLK, _FLOCK.pack(fcntl.F_RDLCK, 0, 0, 0, 0))
    return True
