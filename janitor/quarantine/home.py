"""Where an entry's files came from, and whether they may go back there."""

import contextlib
import os
from collections.abc import Iterator

from msgspec.structs import replace

from janitor.errors import LeaveAloneError
from janitor.model import Job, Origin
from janitor.quarantine.store import Holding
from janitor.reasons import Cause
from janitor.spool import fs
from janitor.spool.directory import JobDirectory, refuse_mounts
from janitor.spool.roots import Place
from janitor.units import SECOND


def home_of(holding: Holding) -> JobDirectory:
    """The job's directory, provided that it is still the same owner's."""
    try:
        directory = JobDirectory(holding.place)
    except LeaveAloneError:
        if not holding.damage or holding.root.open_to_all:
            raise
        directory = JobDirectory(replace(holding.place, flat=True))
    unknown = holding.damage and holding.record.uid == 0
    if os.fstat(directory.fd).st_uid != holding.record.uid and not unknown:
        with directory:
            raise LeaveAloneError(Cause.UNSAFE_PATH, "its directory has another owner now")
    return directory


@contextlib.contextmanager
def opened(holding: Holding) -> Iterator[tuple[int, str]]:
    """The directory that the entry's names left, and its path."""
    origin = holding.record.origin
    if holding.record.of_orphan:
        levels = holding.place.levels_of(origin)
        with fs.Closing(_open_levels(holding.place, levels)) as fd:
            yield fd, os.path.join(holding.root.path, *levels)
        return
    with home_of(holding) as directory:
        if origin is Origin.DIRECTORY:
            yield directory.fd, directory.place.path
            return
        entries, obstacle = directory.incoming()
        if obstacle or any(entry.mtime / SECOND > holding.record.time for entry in entries):
            raise LeaveAloneError(Cause.TRANSFERRING, "another transfer has come since")
        with fs.Closing(directory.open_incoming()) as fd:
            yield fd, directory.place.path + ".tmp"


def _open_levels(place: Place, levels: tuple[str, ...]) -> int:
    """HTCondor removes a level once it is empty, so they are made again as it would."""
    refuse_mounts(place)
    for depth, level in enumerate(levels):
        with fs.Closing(place.root.open(levels[:depth])) as above:
            if not fs.lstat(above, level):
                os.mkdir(level, dir_fd=above)
                with fs.Closing(fs.open_directory(above, level)) as made:
                    os.fchmod(made, 0o755)
                    if os.geteuid() == 0:
                        os.fchown(made, place.root.trusted[1], os.fstat(above).st_gid)
    return place.root.open(levels)


def check_safe_to_restore(holding: Holding, job: Job | None) -> None:
    """Raises if the files would disturb the job that the queue now has under their id."""
    record = holding.record
    if job is None:
        return
    # Ids begin again when the queue's log is lost.
    if job.submitted > record.time or record.submitted not in (
        0,
        job.submitted or record.submitted,
    ):
        raise LeaveAloneError(Cause.CHANGED, "these are the files of an earlier job with that id")
    if record.origin is Origin.DIRECTORY:
        return
    started = job.starts != record.starts and record.origin is Origin.TRANSFER
    if started or job.running or job.has_shadow or job.started >= int(record.time):
        raise LeaveAloneError(Cause.CHANGED, "the job has run since")
    if record.origin is Origin.LEVEL and record.owner not in ("", job.owner):
        raise LeaveAloneError(Cause.CHANGED, f"that id now belongs to a job of {job.owner}")


def check_same_job_on_disk(holding: Holding) -> None:
    """With no word from the queue, a file from before the sweep shows that the job is the same."""
    if holding.record.origin is Origin.DIRECTORY:
        with home_of(holding) as directory:
            if any(e.mtime / SECOND <= holding.record.time for e in directory.entries()):
                return
    raise LeaveAloneError(Cause.NO_SCHEDD, "only the schedd can tell whether it is the same job")
