"""The states in which a job's files must not be touched, as far as the job's ad shows them."""

from janitor.core.job import PARALLEL_UNIVERSE, Job, Status
from janitor.core.reasons import Cause, Skip

SPOOLING_INPUT = 16  # The HoldReasonCode of a job whose input condor_submit is still sending.


def is_spooling_input(job: Job) -> bool:
    return job.status is Status.HELD and job.hold.code == SPOOLING_INPUT


def reasons_to_skip(job: Job) -> list[Skip]:
    """Reasons to skip a job, most important first. A rule can be exempt from some."""
    first = job.barred or _because_of_its_type_or_status(job) or _because_files_may_move(job)
    reasons = [first] if first else []
    if job.runs_locally:
        reasons.append(Skip(Cause.RUNS_LOCALLY, "it is running on the access point itself"))
    if job.in_spool:
        reasons.append(Skip(Cause.SPOOLED, "its working directory is its spool directory"))
    return reasons


def _because_of_its_type_or_status(job: Job) -> Skip | None:
    if job.universe == PARALLEL_UNIVERSE:
        return Skip(Cause.PARALLEL, "it is a parallel-universe job")
    if job.status in (Status.REMOVED, Status.COMPLETED, Status.FAILED):
        return Skip(Cause.FINISHED, f"it is {job.status.label}")
    if job.run.ended:
        return Skip(Cause.FINISHED, "it has ended, but the schedd has not recorded that yet")
    if job.status in (Status.BLOCKED, Status.PREPARING):
        return Skip(Cause.BLOCKED, f"it is {job.status.label}")
    return None


def _because_files_may_move(job: Job) -> Skip | None:
    """HTCondor may be reading or writing the job's directory right now."""
    if job.status is Status.TRANSFERRING_OUTPUT:
        return Skip(Cause.TRANSFERRING, "it is transferring its output")
    if is_spooling_input(job):
        return Skip(Cause.SPOOLING, "it is held while its input is spooled")
    if job.run.has_shadow and not job.running:
        # A job's status changes as soon as it is held, but its run can still send a checkpoint.
        return Skip(Cause.VACATING, f"it is {job.status.label}, but its last run has not ended")
    if job.running and not job.run.executing and not job.runs_locally:
        return Skip(Cause.STARTING, "it is starting, and its program does not run yet")
    if job.running and job.run.transferring:
        return Skip(Cause.TRANSFERRING, "it is transferring files, or waiting to do so")
    return None
