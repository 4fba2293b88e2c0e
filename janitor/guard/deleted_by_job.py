"""The guard's check of the rule `deleted-by-job`.

Without a file list, a file may go only if it came in the job's latest run, and before that run's
latest upload. `guard/file_list.py` checks a job that has a list.
"""

from janitor.checkpoints.evidence import HTCONDORS_OWN
from janitor.guard import file_list
from janitor.guard.removal import Removal, require
from janitor.model import VM_UNIVERSE, Origin
from janitor.units import SECOND


def check(removal: Removal) -> None:
    job = removal.evidence.job
    require(
        removal.origin is Origin.DIRECTORY
        and job.universe != VM_UNIVERSE
        and not (job.checkpoints_elsewhere or job.in_spool),
        "this job's uploads do not show what it deleted",
    )
    # These are the staying files that can be a checkpoint.
    own = [
        entry
        for entry in removal.staying
        if entry.name.lower() not in job.logs and not entry.name.startswith(HTCONDORS_OWN)
        if entry.name != job.file_list
    ]
    require(
        any(entry.size for entry in own) or not any(entry.size for entry in removal.going),
        "only empty files would stay",
    )
    if job.file_list:
        file_list.check(removal)
    else:
        _check_times(removal)


def _check_times(removal: Removal) -> None:
    job = removal.evidence.job
    require(
        job.checkpoints_itself and not job.uploads_at_eviction,
        "an upload does not show which files the job deleted",
    )
    require(0 < job.started <= job.upload_started <= job.upload_finished, "no upload has finished")
    require(job.drop_deleted or not job.lists_files, "the job may only have moved these files")
    newest = max((entry.mtime for entry in removal.staying), default=0)
    for entry in removal.going:
        require(entry.mtime // SECOND > job.started, f"{entry.name} came in an earlier run")
        require(
            0 < entry.ctime < min(newest, job.upload_started * SECOND),
            f"{entry.name} may have come in the latest upload",
        )
