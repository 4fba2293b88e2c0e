"""Decides which job ads need a new JanitorStatus, which is janitor's message to the job's owner.

A status contains nothing that can change while the job does not, such as an age or a time in the
local time zone. It is therefore written once, and later sweeps need not edit it.
"""

import re
from collections.abc import Collection, Sequence

from janitor.config import Action, Mode, Retention
from janitor.model import Job, JobId, JobPlan, Status
from janitor.quarantine.purge import expiry
from janitor.quarantine.record import names_of
from janitor.quarantine.store import Holding
from janitor.reasons import ERRORS, Cause
from janitor.survey import Survey
from janitor.sweep.outcome import Sweep
from janitor.text import printable
from janitor.units import human_size, iso_time

MAX_NAME = 60
MAX_PROBLEM = 200
_DELETION = re.compile(r"janitor deleted .{1,120} at ([-0-9]{10} [:0-9]{5} UTC)\.$")


def changes(
    sweep: Sweep, seen: Survey, retention: Retention, now: float, releasable: Collection[JobId]
) -> list[tuple[JobId, str | None]]:
    """Each job's new status, most urgent first. None unsets the status.

    `releasable` are the jobs that the ceiling has held, and that are now under it.

    Statuses that report a deletion come first, because a later sweep would not know about the
    deletion. Jobs that have no status yet come next.
    """
    plans = {p.id: p for p in sweep.plans if not p.is_skipped(Cause.ELSEWHERE)}
    latest = {(h.record.job, h.record.submitted): h for h in sweep.holdings if h.items}
    ranked = []
    for job in seen.jobs.values():
        plan = plans.get(job.id)
        if job.status is Status.REMOVED or (
            _is_temporarily_unreadable(plan) if plan else not sweep.whole
        ):
            continue
        deletion = _deletion(sweep, plan, now) if plan else ""
        holding = latest.get((job.id, job.submitted))
        removal = deletion or _latest_removal(job, holding, retention, now)
        release = _how_to_release(job) if job.id in releasable else ""
        status = " ".join(filter(None, (release, _problem(job, plan), removal))) or None
        if status != job.published_status:
            ranked.append((not deletion, job.published_status is not None, job.id, status))
    return [(job, status) for *_, job, status in sorted(ranked)]


def _is_temporarily_unreadable(plan: JobPlan) -> bool:
    """Whether the job could not be read in this sweep, for a reason that may be temporary.

    Such a job keeps its status. Otherwise the status would vanish, and return in a later sweep.
    """
    temporary = plan.skip is not None and plan.skip.cause in {Cause.CHANGED, *ERRORS}
    return temporary and not plan.assessment.generations and not plan.assessment.remarks


def _how_to_release(job: Job) -> str:
    return f"This job is now under the limit. Run `condor_release {job.id}` to let it go on."


def _problem(job: Job, plan: JobPlan | None) -> str:
    """A sentence about the first mistake in the job's Janitor attributes, or "" if it has none."""
    problems = [f"janitor knows no attribute {name}" for name in job.misspelt]
    if job.barred and job.barred.cause in (Cause.BAD_AD, Cause.BAD_SERIES):
        problems.insert(0, job.barred.detail)
    problems += plan.assessment.remarks if plan else ()
    return f"Check this job: {_safe_for_ad(problems[0], MAX_PROBLEM)}." if problems else ""


def _deletion(sweep: Sweep, plan: JobPlan, now: float) -> str:
    """A sentence about the files that this sweep deleted from the job, or "" if there are none."""
    deleted = [
        claim for claim in plan.assessment.going if sweep.action.applied_to(claim) is Action.DELETE
    ]
    if sweep.mode is not Mode.COMMIT or not deleted:
        return ""
    names = [name for claim in deleted for name in claim.files]
    size = sum(claim.amount.size for claim in deleted)
    return f"janitor deleted {_describe_files(names, size)} at {_utc_minute(now)}."


def _latest_removal(job: Job, holding: Holding | None, retention: Retention, now: float) -> str:
    """A sentence about the job's latest quarantine entry or earlier deletion, or "".

    An earlier deletion is known only from the status that is already in the ad. That sentence is
    kept, unless its time is in the future, or before the job's submission or latest entry.
    """
    since = _utc_minute(holding.record.time if holding else job.submitted)
    published_deletion = _DELETION.search(job.published_status or "")
    if published_deletion and since <= published_deletion[1] <= _utc_minute(now):
        return published_deletion[0]
    if holding is None:
        return ""
    return (
        f"janitor quarantined {_describe_files(names_of(holding.items), holding.size)}; an admin"
        f" can restore that until {_utc_minute(expiry(holding, retention))}, unless the disk"
        " fills up first."
    )


def _describe_files(names: Sequence[str], size: int) -> str:
    more = f" and {len(names) - 1:,} more" if len(names) > 1 else ""
    return f"{_safe_for_ad(min(names), MAX_NAME)}{more} ({human_size(size)})"


def _utc_minute(timestamp: float) -> str:
    return f"{iso_time(timestamp)[:16].replace('T', ' ')} UTC"


def _safe_for_ad(text: str, most: int) -> str:
    """Makes text safe to put in an ad, and shortens it to `most` characters.

    "$$" becomes "$ $". When the schedd matches a job to a machine, it expands $$(NAME) in every
    attribute, and it holds the job if it cannot.
    """
    text = re.sub(r"\$(?=\$)", "$ ", printable(text))
    return text if len(text) <= most else f"{text[: most - 3]}..."
