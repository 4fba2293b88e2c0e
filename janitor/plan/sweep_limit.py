"""Choosing which jobs one sweep takes from, when there are more than max_jobs_per_sweep."""

from collections.abc import Iterable

from janitor.config import Policy
from janitor.model import JobId, JobPlan, leave_alone
from janitor.reasons import Cause, Skip
from janitor.text import plural


def ranked(plans: Iterable[JobPlan]) -> list[JobPlan]:
    """The plan that frees the most bytes comes first."""
    return sorted(plans, key=lambda plan: (-plan.gain, -plan.waiting, plan.id, plan.path))


def within_limit(plans: Iterable[JobPlan], policy: Policy) -> list[JobPlan]:
    """All of the plans, ranked. Those past the limit are changed so that they take nothing.

    A job can have directories in two roots. Only the one with the larger gain is swept now.
    """
    most = policy.max_jobs_per_sweep
    past_the_limit = Skip(Cause.DEFERRED, f"one sweep cleans at most {plural(most, 'job')}")
    same_id = Skip(
        Cause.DEFERRED, "this sweep already cleans another directory with the same job id"
    )
    moving: set[JobId] = set()
    limited = []
    for plan in ranked(plans):
        if not plan.leaving:
            limited.append(plan)
        elif plan.id in moving or len(moving) >= most:
            limited.append(leave_alone(plan, same_id if plan.id in moving else past_the_limit))
        else:
            moving.add(plan.id)
            limited.append(plan)
    return limited
