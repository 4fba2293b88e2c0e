"""Finding the files that a job sent earlier in its present run, and has stopped sending.

With each checkpoint, a job sends all the files that it has written in this run. HTCondor adds them
to the spool and removes nothing. So if the latest upload came without a file, the job has deleted
or moved that file. The rule `deleted-by-job` and the hints in `undeclared` both rely on this.
"""

from collections import Counter
from collections.abc import Iterable

from janitor.checkpoints import cut_short, facts, uploads
from janitor.checkpoints.evidence import HTCONDORS_OWN, Evidence
from janitor.checkpoints.uploads import MARGIN
from janitor.model import VM_UNIVERSE, Entry, Job, Status
from janitor.pattern import shape_of
from janitor.units import SECOND

HAS_FINISHED = "it has finished"


def files(evidence: Evidence) -> list[Entry]:
    """The files that the job has stopped sending, newest first.

    A file counts only if the times on the disk and the times in the job's ad both show it.
    """
    if why_unknown(evidence):
        return []
    job, latest = evidence.job, set(in_latest_upload(evidence))
    newest_arrival = max(entry.mtime for entry in latest)
    # The ad's times can be a little late. `latest` can then hold two uploads, and the job may have
    # stopped sending a file in it. Only a file that really came in an upload can prove that: a
    # file that was copied in by hand must not count as a newer upload. HTCondor renames each
    # uploaded file into place, which makes its ctime later than its mtime. On a coarse clock the
    # two can be equal, so a file also counts if its name differs from another's only in numbers.
    shapes = Counter(shape_of(entry.name) for entry in latest)
    uploaded = [e.mtime for e in latest if e.ctime > e.mtime or shapes[shape_of(e.name)] > 1]
    newest_sure_arrival = max(uploaded, default=0)
    unsent = [
        entry
        for entry in evidence.entries
        if uploads.came_before([entry], newest_sure_arrival if entry in latest else newest_arrival)
        and entry.ctime < job.upload_started * SECOND
        and uploads.came_in_latest_run(entry, job)
        and not evidence.pin([entry])
    ]
    return sorted(unsent, key=lambda entry: (entry.mtime, entry.name), reverse=True)


def still_needed(unsent: list[Entry], latest: Iterable[Entry], evidence: Evidence) -> set[Entry]:
    """Those of the unsent files that must stay, because the latest upload may be cut short."""
    if not unsent:
        return set()
    newest_checkpoint = [
        entry
        for entry in set(latest).difference(unsent)
        if not entry.name.startswith(HTCONDORS_OWN) and entry.name.lower() not in evidence.job.logs
    ]
    return cut_short.possible_last_good_checkpoint(
        unsent, newest_checkpoint, uploads.of(evidence), evidence.job
    )


def removable(evidence: Evidence) -> list[Entry]:
    """What `deleted-by-job` would take if the job's owner turned it on, newest first."""
    unsent = files(evidence)
    needed = still_needed(unsent, in_latest_upload(evidence), evidence)
    return [entry for entry in unsent if entry not in needed]


def why_unknown(evidence: Evidence) -> str:
    """Why nobody can tell at present what the job has stopped sending, or "" if one can."""
    job = evidence.job
    if why := why_never_known(job):
        return why
    if job.file_list:
        return "janitor uses its file list instead of the files' times"
    if job.upload_finished < max(job.started, 1) or not job.upload_started:
        return "its ad shows no checkpoint from its latest run"
    if job.upload_finished < job.upload_started:
        return "its latest upload has not finished"
    if facts.clock_set_back(evidence):
        return "the clock was set back, so its runs cannot be told apart"
    if not in_latest_upload(evidence):
        return "no file in the spool has the time of the latest upload that its ad shows"
    return ""


def why_never_known(job: Job) -> str:
    """Why no upload of this job can show what the job has deleted, or "" if one can."""
    if job.universe == VM_UNIVERSE:
        return "it is a VM job"
    if not (job.checkpoints_itself or (job.file_list and job.uploads_at_eviction)):
        return "it has no checkpoint_exit_code"
    if job.uploads_at_eviction and not job.file_list:
        return (
            "it also uploads at an eviction (ON_EXIT_OR_EVICT), which can happen between two "
            "checkpoints; JanitorFileList works for such a job"
        )
    if job.checkpoints_elsewhere:
        return "it has a checkpoint_destination"
    if job.in_spool:
        return (
            "it was submitted with -spool, so janitor cannot tell its results from its checkpoints"
        )
    if job.has_finished or job.status is Status.REMOVED:
        return HAS_FINISHED
    return ""


def in_latest_upload(evidence: Evidence) -> list[Entry]:
    """The files that were written between the times that the ad gives for the latest upload.

    The newest files on the disk are not simply taken, because people also copy files in by hand.
    The period is widened a little, because the ad has only whole seconds.
    """
    job = evidence.job
    began = (job.upload_started - MARGIN) * SECOND
    return [
        entry
        for entry in evidence.entries
        if began <= entry.mtime and not uploads.came_after_latest_upload(entry, job)
    ]
