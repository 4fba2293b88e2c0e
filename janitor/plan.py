"""The planner: jobs, generations, policy and a clock in; verdicts out. It is pure."""

from collections.abc import Iterable

from msgspec.structs import replace

from janitor.checkpoints.evidence import Evidence, seconds
from janitor.config import Action, Policy
from janitor.model import PARALLEL_UNIVERSE, Assessment, Job, JobPlan, Status, Verdict
from janitor.reasons import Cause, Reason, Skip
from janitor.text import plural

_SPOOLING_INPUT = 16


def objection(job: Job) -> Skip | None:
    """Why the job's ad forbids touching its directory."""
    if job.barred:
        return job.barred
    if job.universe == PARALLEL_UNIVERSE:
        return Skip(Cause.PARALLEL, "it is a parallel-universe job")
    if job.status in (Status.REMOVED, Status.COMPLETED):
        return Skip(Cause.FINISHED, f"it is {job.status.label}")
    if job.status is Status.TRANSFERRING_OUTPUT:
        return Skip(Cause.TRANSFERRING, "it is transferring its output")
    if job.status is Status.HELD and job.hold_code == _SPOOLING_INPUT:
        return Skip(Cause.SPOOLING, "it is held while its input is spooled")
    if job.has_shadow and not job.running:
        # A hold shows at once, while the run may still send its last checkpoint.
        return Skip(Cause.VACATING, f"it is {job.status.label}, but its last run has not ended")
    if job.running and not job.executing:
        return Skip(Cause.STARTING, "this run is not executing yet")
    if job.running and job.transferring:
        return Skip(Cause.TRANSFERRING, "it is transferring files, or queued to")
    return None


def plan_job(
    path: str, evidence: Evidence, assessment: Assessment, transfer: Skip | None, policy: Policy
) -> JobPlan:
    job, entries = evidence.job, evidence.entries
    leaving = {name for group in assessment.going for name in group.files}
    going = [entry for entry in entries if entry.name in leaving] if leaving else []
    plan = JobPlan(
        job.id,
        job.owner,
        path,
        job,
        assessment,
        total=sum([entry.size for entry in entries]),
        gain=sum([entry.size for entry in going]),
        files=sum([entry.files for entry in going]),
    )
    skip = objection(job) or transfer or assessment.doubt or _unsettled(evidence, policy)
    if not skip and leaving and assessment.timestamps_only and policy.action is Action.DELETE:
        skip = Skip(
            Cause.TIMESTAMPS_ONLY, "a vmx has no settings, and times alone justify no delete"
        )
    return leave_alone(plan, skip) if skip else plan


def _unsettled(evidence: Evidence, policy: Policy) -> Skip | None:
    if not policy.settle.seconds or not evidence.entries:
        return None
    newest = max(evidence.entries, key=lambda entry: (entry.mtime, entry.name))
    if evidence.now - seconds(newest) >= policy.settle.seconds:
        return None
    return evidence.from_the_future(newest.name, seconds(newest)) or Skip(
        Cause.SETTLING, f"a file is less than {policy.settle} old"
    )


def leave_alone(plan: JobPlan, skip: Skip) -> JobPlan:
    generations = tuple(
        replace(
            g,
            verdict=Verdict.KEEP,
            reason=Reason.LEFT_ALONE,
            detail=f"{g.detail}, but {skip.detail}",
        )
        if g.verdict is Verdict.REMOVE
        else g
        for g in plan.assessment.generations
    )
    assessment = replace(plan.assessment, generations=generations, leftovers=None)
    return replace(
        plan, assessment=assessment, skip=skip, gain=0, files=0, waiting=plan.waiting + plan.gain
    )


def ranked(plans: Iterable[JobPlan]) -> list[JobPlan]:
    """Largest gain first."""
    return sorted(plans, key=lambda plan: (-plan.gain, -plan.waiting, plan.id, plan.path))


def within_limit(plans: Iterable[JobPlan], policy: Policy) -> list[JobPlan]:
    room = policy.max_jobs_per_sweep
    deferred = Skip(Cause.DEFERRED, f"one sweep takes only {plural(room, 'job')}")
    limited = []
    for plan in ranked(plans):
        moves = bool(plan.assessment.going)
        limited.append(leave_alone(plan, deferred) if moves and room < 1 else plan)
        room -= moves
    return limited
