"""Which ads need a new JanitorStatus.

A status holds nothing that changes by itself, such as an age or a local time. So it is written
once, and the next sweep finds it right.
"""

import re
from collections.abc import Sequence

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
    sweep: Sweep, seen: Survey, retention: Retention, now: float
) -> list[tuple[JobId, str | None]]:
    """Deletions first, since no later sweep knows of them. Then jobs that have no status yet."""
    plans = {p.id: p for p in sweep.plans if not p.is_skipped(Cause.ELSEWHERE)}
    latest = {(h.record.job, h.record.submitted): h for h in sweep.holdings if h.items}
    ranked = []
    for job in seen.jobs.values():
        plan = plans.get(job.id)
        if job.status is Status.REMOVED or (_is_unread(plan) if plan else not sweep.whole):
            continue
        deletion = _deletion(sweep, plan, now) if plan else ""
        holding = latest.get((job.id, job.submitted))
        news = deletion or _earlier_news(job, holding, retention, now)
        status = " ".join(filter(None, (_problem(job, plan), news))) or None
        if status != job.published_status:
            ranked.append((not deletion, job.published_status is not None, job.id, status))
    return [(job, status) for *_, job, status in sorted(ranked)]


def _is_unread(plan: JobPlan) -> bool:
    """For the moment, so that its status would only come and go."""
    passing = plan.skip is not None and plan.skip.cause in {Cause.CHANGED, *ERRORS}
    return passing and not plan.assessment.generations and not plan.assessment.remarks


def _problem(job: Job, plan: JobPlan | None) -> str:
    problems = [f"janitor knows no attribute {name}" for name in job.misspelt]
    if job.barred and job.barred.cause in (Cause.BAD_AD, Cause.BAD_SERIES):
        problems.insert(0, job.barred.detail)
    problems += plan.assessment.remarks if plan else ()
    return f"Check this job: {_as_text(problems[0], MAX_PROBLEM)}." if problems else ""


def _deletion(sweep: Sweep, plan: JobPlan, now: float) -> str:
    deleted = [
        group for group in plan.assessment.going if sweep.action.applied_to(group) is Action.DELETE
    ]
    if sweep.mode is not Mode.COMMIT or not deleted:
        return ""
    names = [name for group in deleted for name in group.files]
    size = sum(group.amount.size for group in deleted)
    return f"janitor deleted {_what(names, size)} at {_minute(now)}."


def _earlier_news(job: Job, holding: Holding | None, retention: Retention, now: float) -> str:
    """The ad itself is the only memory of a deletion."""
    since = _minute(holding.record.time if holding else job.submitted)
    told = _DELETION.search(job.published_status or "")
    if told and since <= told[1] <= _minute(now):
        return told[0]
    if holding is None:
        return ""
    return (
        f"janitor quarantined {_what(names_of(holding.items), holding.size)}; an admin can restore"
        f" that until {_minute(expiry(holding, retention))}, unless the disk fills up first."
    )


def _what(names: Sequence[str], size: int) -> str:
    more = f" and {len(names) - 1:,} more" if len(names) > 1 else ""
    return f"{_as_text(min(names), MAX_NAME)}{more} ({human_size(size)})"


def _minute(timestamp: float) -> str:
    return f"{iso_time(timestamp)[:16].replace('T', ' ')} UTC"


def _as_text(text: str, most: int) -> str:
    """The schedd expands $$(NAME) in every attribute at a match, and holds the job if it cannot."""
    text = re.sub(r"\$(?=\$)", "$ ", printable(text))
    return text if len(text) <= most else f"{text[: most - 3]}..."
