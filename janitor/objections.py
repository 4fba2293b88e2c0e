"""What in a job's state forbids touching its directory."""

from janitor.model import PARALLEL_UNIVERSE, Job, Status
from janitor.reasons import Cause, Skip

SPOOLING_INPUT = 16  # a HoldReasonCode


def is_spooling_input(job: Job) -> bool:
    return job.status is Status.HELD and job.hold_code == SPOOLING_INPUT


def objections(job: Job) -> list[Skip]:
    """The weightiest first. Each binds every rule that is not excused from it."""
    found = [skip] if (skip := job.barred or _of_its_kind(job) or _of_its_run(job)) else []
    if job.runs_locally:
        found.append(Skip(Cause.RUNS_LOCALLY, "it is running on the access point itself"))
    if job.in_spool:
        found.append(Skip(Cause.SPOOLED, "its working directory is its spool directory"))
    return found


def _of_its_kind(job: Job) -> Skip | None:
    if job.universe == PARALLEL_UNIVERSE:
        return Skip(Cause.PARALLEL, "it is a parallel-universe job")
    if job.status in (Status.REMOVED, Status.COMPLETED, Status.FAILED):
        return Skip(Cause.FINISHED, f"it is {job.status.label}")
    if job.ended:
        return Skip(Cause.FINISHED, "it has ended, though the schedd has yet to account for it")
    if job.status in (Status.BLOCKED, Status.PREPARING):
        return Skip(Cause.BLOCKED, f"it is {job.status.label}")
    return None


def _of_its_run(job: Job) -> Skip | None:
    if job.status is Status.TRANSFERRING_OUTPUT:
        return Skip(Cause.TRANSFERRING, "it is transferring its output")
    if is_spooling_input(job):
        return Skip(Cause.SPOOLING, "it is held while its input is spooled")
    if job.has_shadow and not job.running:
        # A hold shows at once, while the run may still send its last checkpoint.
        return Skip(Cause.VACATING, f"it is {job.status.label}, but its last run has not ended")
    if job.running and not job.executing and not job.runs_locally:
        return Skip(Cause.STARTING, "this run is not executing yet")
    if job.running and job.transferring:
        return Skip(Cause.TRANSFERRING, "it is transferring files, or queued to")
    return None
