"""Opening the home of a quarantine entry, and checking whether its files may go back there.

An entry's "home" is the directory that its files came from. That is the job's directory, the job's
.tmp directory, or for an orphan a numbered directory such as SPOOL/12/3.
"""

import contextlib
import os
from collections.abc import Iterator

from msgspec.structs import replace

from janitor.core import Job, Origin, Status
from janitor.core.errors import LeaveAloneError
from janitor.core.reasons import Cause
from janitor.core.units import SECOND
from janitor.quarantine.store import QuarantineEntry, is_vmx
from janitor.spool import fs
from janitor.spool.directory import JobDirectory, refuse_mounts
from janitor.spool.roots import Place


def home_of(entry: QuarantineEntry) -> JobDirectory:
    """Opens the job's directory. Raises if it is gone, or if it has another owner now."""
    try:
        directory = JobDirectory(entry.place)
    except LeaveAloneError:
        if not entry.damage or entry.root.open_to_all:
            raise
        # A damaged record does not say whether the job's directory was directly in the root.
        directory = JobDirectory(replace(entry.place, flat=True))
    # For a damaged record, the uid is taken from the files, and 0 means that it is unknown.
    owner_unknown = entry.damage and entry.record.uid == 0
    if os.fstat(directory.fd).st_uid != entry.record.uid and not owner_unknown:
        with directory:
            raise LeaveAloneError(Cause.UNSAFE_PATH, "its directory has another owner now")
    return directory


@contextlib.contextmanager
def opened(entry: QuarantineEntry) -> Iterator[tuple[int, str]]:
    """Opens the directory that the entry's files came from, and yields its descriptor and path.

    For a .tmp directory, this raises if another upload has arrived since the files were taken.
    """
    origin = entry.record.origin
    if entry.record.of_orphan:
        levels = entry.place.levels_of(origin)
        with fs.Closing(_open_levels(entry.place, levels)) as fd:
            yield fd, os.path.join(entry.root.path, *levels)
        return
    with home_of(entry) as directory:
        if origin is Origin.DIRECTORY:
            yield directory.fd, directory.place.path
            return
        files, obstacle = directory.transfer()
        if obstacle or any(file.mtime / SECOND > entry.record.time for file in files):
            raise LeaveAloneError(
                Cause.TRANSFERRING, "another transfer has arrived since the files were removed"
            )
        with fs.Closing(directory.open_transfer()) as fd:
            yield fd, directory.place.path + ".tmp"


def _open_levels(place: Place, levels: tuple[str, ...]) -> int:
    """Opens a numbered directory, such as SPOOL/12/3, and creates any level that is missing.

    HTCondor removes these directories when they are empty. They are made again with the mode and
    the owner that HTCondor would give them.
    """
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


def check_safe_to_restore(entry: QuarantineEntry, job: Job | None) -> None:
    """Raises if restoring the entry could disturb `job`, which has the entry's job id now.

    The files must not come from an earlier job with the same id. A dead transfer or an orphan's
    files also must not go back to a job that has run since they were taken.
    """
    record = entry.record
    if job is None:
        return
    # Job ids are used again after job_queue.log is lost. The submit time tells such jobs apart.
    if job.submitted > record.time or record.submitted not in (
        0,
        job.submitted or record.submitted,
    ):
        raise LeaveAloneError(Cause.CHANGED, "these are the files of an earlier job with that id")
    if record.origin is Origin.DIRECTORY:
        # The job could resume from the old memory image, with disks that have changed since.
        has_run = job.run.started > record.time and job.status is not Status.HELD
        if has_run and any(is_vmx(item.name) for item in entry.items):
            raise LeaveAloneError(
                Cause.CHANGED, "its virtual machine has run since, and the job is not held"
            )
        return
    if job.is_finished_or_removed:
        raise LeaveAloneError(Cause.CHANGED, "the job has ended, and HTCondor would delete them")
    started = job.run.starts != record.starts and record.origin is Origin.TRANSFER
    if started or job.running or job.run.has_shadow or job.run.started >= int(record.time):
        raise LeaveAloneError(Cause.CHANGED, "the job has run since the files were removed")
    if record.origin is Origin.LEVEL and record.owner not in ("", job.owner):
        raise LeaveAloneError(Cause.CHANGED, f"that id now belongs to a job of {job.owner}")


def waits_for_a_start(job: Job | None) -> bool:
    """Whether the job will get what is put into its directory now.

    Any other job can end without another start, and HTCondor then deletes the directory.
    """
    if job is None or job.has_finished or job.run.has_shadow:
        return False
    return job.status in (Status.IDLE, Status.HELD)


def check_same_job_on_disk(entry: QuarantineEntry) -> None:
    """Raises unless the disk shows that the job is still the one that the files were taken from.

    This check is used when there is no ad to compare with. It passes if the job's directory still
    has a file from before the sweep. It never passes for a transfer or an orphan.
    """
    if entry.record.origin is Origin.DIRECTORY:
        with home_of(entry) as directory:
            if any(e.mtime / SECOND <= entry.record.time for e in directory.entries()):
                return
    raise LeaveAloneError(Cause.NO_SCHEDD, "only the schedd can tell whether it is the same job")
