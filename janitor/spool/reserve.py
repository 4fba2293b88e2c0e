"""Finding the reserve files, and working out whether they are enough to start the schedd.

A schedd dies when its volume is full. To start again it must write a second copy of the queue's
log. A reserve is a file that takes space for no other purpose than to be deleted at that time.
"""

import os
import re
import stat

from msgspec import Struct

from janitor.core import Amount
from janitor.core.errors import LeaveAloneError, describe
from janitor.core.limits import RESERVE_FILE
from janitor.core.reasons import Cause
from janitor.spool import fs
from janitor.spool.queue_log import find as find_queue_log
from janitor.spool.roots import Volume

OTHER_WRITES = 200_000  # The bytes that a starting schedd needs besides the copy of its log.
_FIRST_LINE = b"This is janitor's reserve. `janitor reserve release` gives its space back.\n"
_HEADER = re.compile(re.escape(_FIRST_LINE) + rb"Kept for root: ([0-9]{1,20})\n")


class Reserve(Struct, frozen=True, kw_only=True):
    """One of the schedd's volumes, and the reserve file on it. The file need not exist."""

    path: str
    wanted: int  # The size that the configuration asks for, or 0.
    amount: Amount  # The file as it is now.
    problem: str  # Why the file cannot be used, or "".
    queue_log: int  # The size of the queue's log, or 0 if it is on another volume.
    free: int  # The free space that any account can use.
    free_for_root: int
    # ext4 keeps some free space for root alone. This is None if janitor cannot tell how much.
    kept_for_root: int | None

    @property
    def directory(self) -> str:
        return os.path.dirname(self.path)

    @property
    def is_complete(self) -> bool:
        return self.amount.allocated >= self.wanted

    @property
    def needed(self) -> int:
        """The free space that the schedd needs on this volume to start."""
        return self.queue_log + OTHER_WRITES

    @property
    def is_needed(self) -> bool:
        """The schedd could not start, or rewrite its log, in the space that is free now."""
        return self.free < self.needed

    @property
    def room(self) -> int:
        """The free space that HTCondor's account has once the reserve is released."""
        return max(0, self._balance)

    @property
    def missing(self) -> int:
        """How much more must be freed, after the reserve, before the schedd can start."""
        return max(0, self.needed - self._balance)

    @property
    def _balance(self) -> int:
        """This is negative if root has used up its own share, which freed space refills first."""
        if self.kept_for_root is None:
            return self.amount.allocated
        return self.free_for_root + self.amount.allocated - self.kept_for_root


def in_use(reserves: list[Reserve]) -> list[Reserve]:
    """Those that the configuration asks for, and those whose file exists."""
    return [each for each in reserves if each.wanted or each.amount.files]


def find(spool: str, queue_log: str, wanted: int) -> list[Reserve]:
    """The reserve in SPOOL, and the one beside the queue's log if that is on another volume."""
    log_directory, log_name = os.path.split(queue_log)
    log = find_queue_log(queue_log, [Volume.of(spool)])
    is_apart, log_size = log.own_volume is not None, log.size
    found = [_look_at(os.path.join(spool, RESERVE_FILE), wanted, 0 if is_apart else log_size)]
    # Several schedds can keep their logs in one directory, so the name says whose reserve it is.
    beside_log = os.path.join(log_directory, f"{RESERVE_FILE}-for-{log_name}")
    if is_apart or os.path.lexists(beside_log):
        found.append(_look_at(beside_log, wanted if is_apart else 0, log_size))
    return found


def _look_at(path: str, wanted: int, queue_log: int) -> Reserve:
    directory, name = os.path.split(path)
    amount, problem, recorded = Amount(), "", None
    with fs.Closing(os.open(directory, os.O_PATH | os.O_DIRECTORY)) as parent:
        try:
            with fs.Closing(fs.open_file(parent, name)) as fd:
                recorded, status = read_header(fd), os.fstat(fd)
            amount = Amount.of_file(status)
        except FileNotFoundError:
            pass
        except (OSError, LeaveAloneError) as error:
            problem = describe(error)
    volume = os.statvfs(directory)
    return Reserve(
        path=path,
        wanted=wanted,
        amount=amount,
        problem=problem,
        queue_log=queue_log,
        free=volume.f_bavail * volume.f_frsize,
        free_for_root=volume.f_bfree * volume.f_frsize,
        kept_for_root=_kept_for_root(volume) if volume.f_bavail else recorded,
    )


def _kept_for_root(volume: os.statvfs_result) -> int:
    return max(0, volume.f_bfree - volume.f_bavail) * volume.f_frsize


def header_for(fd: int) -> bytes:
    """The first lines of a reserve. They record root's share, which a full volume does not show."""
    return _FIRST_LINE + f"Kept for root: {_kept_for_root(os.fstatvfs(fd))}\n".encode()


def read_header(fd: int) -> int | None:
    """Returns root's share, or None for an empty file. Raises if janitor did not make the file."""
    status = os.fstat(fd)
    if stat.S_ISREG(status.st_mode) and status.st_nlink == 1:
        if not status.st_size:
            return None
        if header := _HEADER.match(os.pread(fd, 200, 0)):
            return int(header[1])
    raise LeaveAloneError(
        Cause.UNSAFE_PATH, "janitor did not create this file, so it does not touch it"
    )
