"""Decides whether, and from when, HTCondor may hold a job that is over the ceiling.

HTCondor holds such a job only once the time in its attribute JanitorHoldAfter has come.
"""

import random
from collections import Counter
from collections.abc import Sequence

from janitor.condor.queue import ScheddQueue
from janitor.config import Config, Mode
from janitor.core import Job, JobId, Kind, Plan, Status
from janitor.core.limits import AT_ONCE, NEVER
from janitor.core.reasons import Cause
from janitor.sweep.outcome import Sweep

# The wait must end after some sweeps, because a job that writes all the time never settles.
SWEEPS_TO_WAIT = 3
_MOST_TRIALS = 100  # A sweep tries the policies for held jobs on at most this many jobs.
# Reasons to skip a job that pass by themselves, so that a later sweep takes its old files.
_PASSING = {
    Cause.SETTLING,
    Cause.TRANSFERRING,
    Cause.COMMIT_PENDING,
    Cause.STARTING,
    Cause.VACATING,
    Cause.CHANGED,
    Cause.ROLLED_BACK,
    Cause.DEFERRED,
}


def safe_to_hold(
    measured: Sequence[tuple[Job, int]], ceiling: int, queue: ScheddQueue
) -> set[JobId]:
    """The jobs over the ceiling that no policy, of the site or their own, would remove if held."""
    over = {job.id: size for job, size in measured if size > ceiling > 0 and job.can_be_held}
    earlier = {job.id: job.published.hold_after for job, _ in measured if job.id in over}
    # Those without an earlier result come first. The others take turns.
    in_order = sorted(over, key=lambda job: (earlier[job] is not None, random.random()))
    conflicts = queue.conflicts_with_ceiling({job: over[job] for job in in_order[:_MOST_TRIALS]})
    safe = {job for job, found in conflicts.items() if all(c.action != "remove" for c in found)}
    return safe | {job for job in in_order[_MOST_TRIALS:] if earlier[job] not in (None, NEVER)}


def changes(
    sweep: Sweep,
    measured: Sequence[tuple[Job, int]],
    safe: set[JobId],
    ceiling: int,
    config: Config,
    now: float,
) -> list[tuple[JobId, int | None]]:
    """Each job's new JanitorHoldAfter. None unsets it."""
    wait = SWEEPS_TO_WAIT * (config.interval.seconds + config.policy.settle.seconds)
    end_of_wait = int(now + wait)
    usage = sweep.usage
    dead = Counter(usage.inventory.job_sizes(Kind.DEAD_TRANSFER) if usage and ceiling else {})
    # A dry run takes nothing, so waiting for it would be of no use.
    going_soon = {p.id: _going_soon(p) for p in sweep.plans} if sweep.mode is Mode.COMMIT else {}
    found: list[tuple[JobId, int | None]] = []
    for job, size in measured:
        present, was_over = job.published.hold_after, (job.published.size or 0) > ceiling
        if size <= ceiling or not ceiling:
            # It must stay until the ad has the smaller size, or the job would be held in between.
            # A running job may still have the lower ceiling with which it started.
            stays = (ceiling and was_over) or (job.running and present == NEVER)
            wanted = present if stays else None
        elif size - dead[job.id] <= ceiling:
            wanted = NEVER  # HTCondor discards a dead transfer when the job next starts.
        elif not job.can_be_held:
            wanted = None  # After a release, the policies must be tried again.
        elif job.id not in safe:
            wanted = NEVER
        elif size - dead[job.id] - going_soon.get(job.id, 0) <= ceiling:
            is_waiting = was_over and present is not None and 0 < present <= end_of_wait
            wanted = present if is_waiting else end_of_wait
        else:
            wanted = AT_ONCE
        if (
            wanted != present or has_missed_its_hold(job, ceiling)
        ) and job.status is not Status.REMOVED:
            found.append((job.id, wanted))
    return found


def has_missed_its_hold(job: Job, ceiling: int) -> bool:
    """A slow shadow can miss an edit that follows another, so such a job's are made again."""
    is_due = job.published.hold_after == AT_ONCE and (job.published.size or 0) > ceiling > 0
    return is_due and job.running and not job.runs_locally


def _going_soon(plan: Plan) -> int:
    causes = {claim.held_back_by.cause for claim in plan.assessment.waiting if claim.held_back_by}
    return plan.waiting if causes & _PASSING else 0


def can_be_released(size: int | None, hold_after: int | None, ceiling: int) -> bool:
    """Whether the ceiling would let a job run whose ad has these values."""
    return ceiling > 0 and ((size or 0) <= ceiling or hold_after == NEVER)
