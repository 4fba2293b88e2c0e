"""The guard's check of the rule `deleted-by-job`.

A file may go only if it is dead, and if two uploads have come after it. Without a file list, it is
dead if it came in the job's latest run, and before that run's latest upload. `file_list.py`
checks a job that has a list. The job's note can also say that a file is dead.
"""

from bisect import bisect_right
from itertools import accumulate

from msgspec.structs import replace

from janitor.core import VM_UNIVERSE, Origin
from janitor.core.units import SECOND
from janitor.rules.evidence import HTCONDORS_OWN
from janitor.rules.guard import file_list
from janitor.rules.guard.removal import Removal, require


def check(removal: Removal) -> None:
    job = removal.evidence.job
    require(
        removal.origin is Origin.DIRECTORY
        and job.universe != VM_UNIVERSE
        and not (job.checkpointing.has_destination or job.in_spool),
        "this job's uploads do not show what it deleted",
    )
    _check_later_uploads(removal)
    what = "unlisted" if job.instructions.file_list else "unsent"
    noted = {(fact.name, fact.identity) for fact in removal.evidence.memory if fact.what == what}
    unproven = [entry for entry in removal.going if (entry.name, entry.identity) not in noted]
    (file_list.check if job.instructions.file_list else _check_times)(
        replace(removal, going=unproven)
    )


def _check_later_uploads(removal: Removal) -> None:
    job = removal.evidence.job
    # The note can show an earlier upload of a file that the job has since sent again.
    present = {entry.name: entry for entry in removal.evidence.entries}
    versions = set(present.values()) | {
        replace(present[fact.name], mtime=fact.identity[2], ctime=fact.value)
        for fact in removal.evidence.memory
        if fact.identity and fact.name in present
    }
    # These are the files that can be a checkpoint, oldest first.
    own = [
        entry
        for entry in sorted(versions, key=lambda entry: entry.mtime)
        if entry.name.lower() not in job.names.logs and not entry.name.startswith(HTCONDORS_OWN)
        if entry.name != job.instructions.file_list
    ]
    arrivals = [entry.mtime for entry in own]
    bytes_from = [*accumulate(entry.size for entry in reversed(own))][::-1]
    first_commit_from = [*accumulate((entry.ctime for entry in reversed(own)), min)][::-1]
    others = set(present.values()).difference(removal.going)
    times_can_be_equal = any(entry.ctime == entry.mtime for entry in others)
    for entry in removal.going:
        was_renamed_into_place = entry.ctime > entry.mtime
        require(was_renamed_into_place or times_can_be_equal, f"{entry.name} came in no upload")
        later = bisect_right(arrivals, entry.ctime)
        has_two = later < len(own) and first_commit_from[later] < arrivals[-1]
        require(has_two, f"fewer than two uploads came after {entry.name}")
        require(bytes_from[later] >= entry.size, f"the uploads after {entry.name} are too small")


def _check_times(removal: Removal) -> None:
    job = removal.evidence.job
    require(
        job.checkpointing.has_exit_code and not job.checkpointing.uploads_at_eviction,
        "an upload does not show which files the job deleted",
    )
    require(
        job.instructions.drop_deleted or not job.checkpointing.lists_files,
        "the job may only have moved these files",
    )
    newest = max((entry.mtime for entry in removal.staying), default=0)
    for entry in removal.going:
        require(
            0 < job.run.started <= job.run.upload_started <= job.run.upload_finished,
            "no upload has ended",
        )
        require(entry.mtime // SECOND > job.run.started, f"{entry.name} came in an earlier run")
        require(
            0 < entry.ctime < min(newest, job.run.upload_started * SECOND),
            f"{entry.name} may have come in the latest upload",
        )
