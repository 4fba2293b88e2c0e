"""Making the reserve files, and releasing them. `spool/reserve.py` says what they are for."""

import contextlib
import os
import time
from collections.abc import Iterator

from msgspec import Struct
from msgspec.structs import replace

from janitor.condor.messages import Site
from janitor.config import Config
from janitor.core import Amount
from janitor.core.control import Control
from janitor.core.errors import JanitorError, LeaveAloneError, describe
from janitor.core.units import DAY
from janitor.quarantine import disk
from janitor.spool import fs, reserve
from janitor.spool.reserve import Reserve

_RELEASED = "reserve-released"  # An empty file in state_dir, with the time of the last release.
_STEP = 64 * 2**20  # The file grows by this much at a time, and the volume is checked in between.


class Released(Struct):
    freed: dict[str, Amount]  # By the path of each file that was deleted.
    volumes: list[Reserve]  # As they are afterwards.
    errors: list[str]


def find(config: Config, site: Site) -> list[Reserve]:
    return reserve.find(site.spool, site.queue_log, config.reserve.bytes)


def free_space_to_make(wanted: Reserve, config: Config) -> int:
    """How much must be free before janitor makes or completes a reserve.

    Once it is made, there must again be as much free as the reserve takes. That comes on top of the
    schedd's own need, and of the level at which janitor purges early.
    """
    volume = os.statvfs(wanted.directory)
    level = config.wanted_free(volume.f_blocks * volume.f_frsize)
    still_to_take = max(0, wanted.wanted - wanted.amount.allocated)
    return still_to_take + wanted.wanted + wanted.needed + level


def keep_up(config: Config, site: Site, control: Control, *, may_give_back: bool) -> None:
    """Brings each reserve to the configured size, as far as there is plenty of room."""
    failures = []
    for each in reserve.in_use(find(config, site)):
        try:
            if each.amount.files and not each.wanted and may_give_back:
                _delete(each)
            elif each.amount.size > each.wanted and may_give_back:
                with _opened(each) as (_, fd):
                    disk.shorten(fd, each.wanted)
            elif not each.is_complete and each.free >= free_space_to_make(each, config):
                _grow(each, config, control)
        except (OSError, LeaveAloneError) as error:
            failures.append(f"Cannot keep the reserve {each.path}: {describe(error)}.")
    if failures:
        raise JanitorError(f"{' '.join(failures)} Run `janitor check`.")


def _grow(wanted: Reserve, config: Config, control: Control) -> None:
    must_stay_free = free_space_to_make(wanted, config) - (wanted.wanted - wanted.amount.allocated)
    with _opened(wanted, os.O_CREAT) as (_, fd):
        os.fchmod(fd, 0o644)
        if not os.fstat(fd).st_size:
            os.write(fd, reserve.header_for(fd))
            os.fsync(fd)
        size_before = os.fstat(fd).st_size
        for offset in range(0, wanted.wanted, _STEP):
            control.proceed()
            length, volume = min(_STEP, wanted.wanted - offset), os.fstatvfs(fd)
            was_released = not os.fstat(fd).st_nlink
            if was_released or volume.f_bavail * volume.f_frsize < must_stay_free:
                return  # Something else is filling the volume, or an admin needs the space.
            try:
                os.posix_fallocate(fd, offset, length)
            except OSError:
                # A failed call can keep the blocks that it got, and so leave the volume full.
                disk.shorten(fd, size_before)
                raise
        os.fsync(fd)


def release(config: Config, site: Site) -> Released:
    """This needs no lock and no space, so it works beside a stuck service on a full volume."""
    before, freed, errors = find(config, site), {}, []
    for each in before:
        try:
            if each.amount.files or each.problem:
                _delete(each)
                freed[each.path] = each.amount
        except FileNotFoundError:
            pass  # Another janitor has just released it.
        except (OSError, LeaveAloneError) as error:
            errors.append(f"Cannot release {each.path}: {describe(error)}.")
    if freed:
        with contextlib.suppress(OSError):  # Without this file, `check` only warns sooner.
            config.state_dir.mkdir(0o700, exist_ok=True)
            (config.state_dir / _RELEASED).touch()
    # On a volume that is still full, only the deleted file knew how much is kept for root.
    recorded = {each.path: each.kept_for_root for each in before}
    after = [
        each if each.free else replace(each, kept_for_root=recorded.get(each.path))
        for each in find(config, site)
    ]
    return Released(freed, after, errors)


def was_released_today(config: Config) -> bool:
    """Whether an admin has released the reserves in the last 24 hours."""
    try:
        return time.time() - (config.state_dir / _RELEASED).stat().st_mtime < DAY
    except OSError:
        return False


def _delete(found: Reserve) -> None:
    with _opened(found) as (parent, fd):
        disk.shorten(fd, 0)
        disk.remove_file(parent, os.path.basename(found.path))


@contextlib.contextmanager
def _opened(found: Reserve, flags: int = 0) -> Iterator[tuple[int, int]]:
    """Yields the directory and the file. Raises for a link, or a file that is no reserve."""
    flags |= os.O_RDWR | os.O_NOFOLLOW | os.O_NONBLOCK | os.O_NOCTTY
    with (
        fs.Closing(os.open(found.directory, os.O_RDONLY | os.O_DIRECTORY)) as parent,
        fs.Closing(os.open(os.path.basename(found.path), flags, 0o600, dir_fd=parent)) as fd,
    ):
        reserve.read_header(fd)
        yield parent, fd
