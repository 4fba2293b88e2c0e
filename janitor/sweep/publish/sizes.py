"""Which ads need a new JanitorSpoolBytes."""

from janitor.model import Job, JobId, Origin, Status
from janitor.reasons import Skip
from janitor.survey import Survey
from janitor.sweep.outcome import Sweep

TOLERANCE = 0.1
# Past so many changes the sizes are rounded, so that they share transactions.
MAX_EXACT = 100


def changes(sweep: Sweep, seen: Survey, min_size: int) -> list[tuple[JobId, int | None]]:
    """Held jobs first, since their release may wait for it. Then by the size of the change."""
    outdated = [
        (job, size)
        for job, size in _measured(sweep, seen)
        if job.status is not Status.REMOVED and _is_outdated(job, size, min_size)
    ]
    outdated.sort(key=lambda pair: _urgency(*pair), reverse=True)
    found: list[tuple[JobId, int | None]] = []
    for rank, (job, size) in enumerate(outdated):
        value = size if rank < MAX_EXACT else max(min_size, _rounded_down(size))
        found.append((job.id, value if size >= min_size else None))
    return found


def _is_outdated(job: Job, size: int, min_size: int) -> bool:
    published = job.published_bytes
    if published is None:
        return size >= min_size
    if published < min_size or _fell_while_held(job, size):
        return True
    return abs(size - published) > TOLERANCE * published


def _fell_while_held(job: Job, size: int) -> bool:
    return job.status is Status.HELD and size < (job.published_bytes or 0)


def _urgency(job: Job, size: int) -> tuple[bool, int]:
    return _fell_while_held(job, size), abs(size - (job.published_bytes or 0))


def _rounded_down(size: int) -> int:
    """To two digits. Down, so that a ceiling never holds a job that is below it."""
    step: int = 10 ** max(0, len(str(size)) - 2)
    return size - size % step


def _measured(sweep: Sweep, seen: Survey) -> list[tuple[Job, int]]:
    if sweep.usage is None:
        # A sweep of a few jobs tallies nothing, but knows what it left of those that it swept.
        return [
            (plan.job, plan.total - sum(g.amount.size for g in own))
            for plan in sweep.swept
            if plan.job and sweep.changed_spool
            if (own := [g for g in plan.assessment.going if g.origin is Origin.DIRECTORY])
        ]
    totals, unmeasured = sweep.usage.job_bytes, sweep.usage.unmeasured
    measured = []
    for job in seen.jobs.values():
        size = totals.get(job.id, 0)
        out_of_sight = not size and (bool(seen.errors) or isinstance(seen.root_of(job), Skip))
        partly_counted = out_of_sight or job.id in unmeasured
        # What could be counted is a lower bound: it can raise a size, but not lower one.
        if not partly_counted or size > (job.published_bytes or 0):
            measured.append((job, size))
    return measured
