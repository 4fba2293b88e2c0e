"""Finding the files that a job sent earlier in its present run, and has stopped sending.

With each checkpoint, a job sends all the files that it has written in this run. HTCondor adds them
to the spool and removes nothing. So if the latest upload came without a file, the job has deleted
or moved that file. The rule `deleted-by-job` and the hints in `undeclared` both rely on this.
"""

from janitor.core import VM_UNIVERSE, Entry, Job
from janitor.core.units import SECOND
from janitor.rules.checkpoints import facts, uploads
from janitor.rules.checkpoints.uploads import MARGIN
from janitor.rules.deleted_by_job import dead
from janitor.rules.evidence import Evidence

HAS_FINISHED = "it has finished"
_CLOCK_SET_BACK = "the clock was set back, so its runs cannot be told apart"


def files(evidence: Evidence) -> list[Entry]:
    """The files that the job has stopped sending.

    A file counts only if the times on the disk and the times in the job's ad both show it.
    """
    if why_unknown(evidence):
        return []
    job, latest = evidence.job, set(in_latest_upload(evidence))
    newest_arrival = max(entry.mtime for entry in latest)
    # The ad's times can be a little late. `latest` can then hold two uploads, and the job may have
    # stopped sending a file in it. A file that was written by hand must not prove that.
    newest_sure_arrival = max((e.mtime for e in latest if e.ctime > e.mtime), default=0)
    return [
        entry
        for entry in evidence.entries
        if uploads.came_before([entry], newest_sure_arrival if entry in latest else newest_arrival)
        and entry.ctime < job.run.upload_started * SECOND
        and uploads.came_in_latest_run(entry, job)
    ]


def unprotected(evidence: Evidence) -> list[Entry]:
    """Those of `files` that no protection keeps, such as being named in the ad."""
    return [entry for entry in files(evidence) if not evidence.pin([entry])]


def removable(evidence: Evidence) -> set[Entry]:
    """What `deleted-by-job` would take if the job's owner turned it on."""
    if not (unsent := unprotected(evidence)):
        return set()
    return dead.due(unsent, dead.delivered(evidence, in_latest_upload(evidence)), evidence)


def why_not_recorded(evidence: Evidence) -> str:
    """Why the ad's times are of no use for the rest of the job's latest run, or ""."""
    job = evidence.job
    has_new_shadow = job.run.reconnected > max(job.run.started, job.run.upload_finished)
    if has_new_shadow or (
        job.run.reconnected
        and any(
            uploads.came_after_latest_upload(entry, job) and uploads.came_in_latest_run(entry, job)
            for entry in evidence.entries
        )
    ):
        return (
            "HTCondor reconnected to the job, as after a restart of the schedd, and does not "
            "record the times of its uploads until its next run"
        )
    return _CLOCK_SET_BACK if facts.clock_set_back(evidence) else ""


def why_unknown(evidence: Evidence) -> str:
    """Why nobody can tell at present what the job has stopped sending, or "" if one can."""
    job = evidence.job
    if why := why_never_known(job):
        return why
    if job.instructions.file_list:
        return "janitor uses its file list instead of the files' times"
    if job.run.upload_finished < max(job.run.started, 1) or not job.run.upload_started:
        return "its ad shows no checkpoint from its latest run"
    if job.run.upload_finished < job.run.upload_started:
        return "its latest upload has not finished"
    if facts.clock_set_back(evidence):
        return _CLOCK_SET_BACK
    if not in_latest_upload(evidence):
        return "no file in the spool has the time of the latest upload that its ad shows"
    return ""


def why_never_known(job: Job) -> str:
    """Why no upload of this job can show what the job has deleted, or "" if one can."""
    if job.universe == VM_UNIVERSE:
        return "it is a VM job"
    if not (
        job.checkpointing.has_exit_code
        or (job.instructions.file_list and job.checkpointing.uploads_at_eviction)
    ):
        return "it has no checkpoint_exit_code"
    if job.checkpointing.uploads_at_eviction and not job.instructions.file_list:
        return (
            "it also uploads at an eviction (ON_EXIT_OR_EVICT), which can happen between two "
            "checkpoints; +JanitorFileList works for such a job"
        )
    if job.checkpointing.has_destination:
        return "it has a checkpoint_destination"
    if job.in_spool:
        return (
            "it was submitted with -spool, so janitor cannot tell its results from its checkpoints"
        )
    if job.is_finished_or_removed:
        return HAS_FINISHED
    return ""


def in_latest_upload(evidence: Evidence) -> list[Entry]:
    """The files that were written between the times that the ad gives for the latest upload.

    The newest files on the disk are not simply taken, because people also copy files in by hand.
    The period is widened a little, because the ad has only whole seconds.
    """
    job = evidence.job
    began = (job.run.upload_started - MARGIN) * SECOND
    return [
        entry
        for entry in evidence.entries
        if began <= entry.mtime and not uploads.came_after_latest_upload(entry, job)
    ]
