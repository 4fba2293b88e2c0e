"""Choosing which jobs one sweep takes from, when there are more than max_jobs_per_sweep."""

from collections.abc import Iterable

from janitor.core import JobId, Plan, leave_alone
from janitor.core.reasons import Cause, Skip
from janitor.core.text import plural
from janitor.rules.policy import Policy


def ranked(plans: Iterable[Plan]) -> list[Plan]:
    """The plan that frees the most bytes comes first."""

    def order(plan: Plan) -> tuple[int, int, JobId, str]:
        going = sum([claim.amount.size for claim in plan.assessment.going])
        return -going, -plan.waiting, plan.id, plan.path

    return sorted(plans, key=order)


def within_limit(plans: Iterable[Plan], policy: Policy) -> list[Plan]:
    """All of the plans, ranked. Those past the limit are changed so that they take nothing.

    A job can have directories in two roots. Only the one from which more goes is swept now.
    """
    most = policy.max_jobs_per_sweep
    past_the_limit = Skip(Cause.DEFERRED, f"one sweep cleans at most {plural(most, 'job')}")
    same_id = Skip(
        Cause.DEFERRED, "this sweep already cleans another directory with the same job id"
    )
    moving: set[JobId] = set()
    limited = []
    for plan in ranked(plans):
        if not plan.assessment.going:
            limited.append(plan)
        elif plan.id in moving or len(moving) >= most:
            limited.append(leave_alone(plan, same_id if plan.id in moving else past_the_limit))
        else:
            moving.add(plan.id)
            limited.append(plan)
    return limited
