"""Decides which job ads need a new value of JanitorSpoolBytes, the job's size in the spool."""

from janitor.model import Job, JobId, Origin, Status
from janitor.reasons import Skip
from janitor.survey import Survey
from janitor.sweep.outcome import Sweep

TOLERANCE = 0.1  # A size that has changed by at most this fraction is not normally written again.
# Only this many sizes are written exactly in one sweep. The rest are rounded, because jobs that get
# the same value can be edited in one transaction.
MAX_EXACT = 100


def changes(sweep: Sweep, seen: Survey, min_size: int) -> list[tuple[JobId, int | None]]:
    """Each job's new value, most urgent first. None unsets the size of a job below `min_size`.

    Held jobs that have shrunk come first, because their owners may be waiting for the new size
    before they release them. After that, larger changes come before smaller ones.
    """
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
    if published < min_size or _shrank_while_held(job, size):
        return True
    return abs(size - published) > TOLERANCE * published


def _shrank_while_held(job: Job, size: int) -> bool:
    return job.status is Status.HELD and size < (job.published_bytes or 0)


def _urgency(job: Job, size: int) -> tuple[bool, int]:
    return _shrank_while_held(job, size), abs(size - (job.published_bytes or 0))


def _rounded_down(size: int) -> int:
    """Rounds down to two significant digits.

    The admin can set a ceiling, which is a size above which HTCondor holds a job. Rounding up could
    get a job held although it is below the ceiling.
    """
    step: int = 10 ** max(0, len(str(size)) - 2)
    return size - size % step


def _measured(sweep: Sweep, seen: Survey) -> list[tuple[Job, int]]:
    """The jobs whose size is known after this sweep, each with its size in bytes."""
    if sweep.usage is None:
        # A sweep that is limited to some jobs does not measure the spool. For each job that lost
        # files, the new size is the size before the sweep minus the size of those files.
        return [
            (plan.job, plan.total - sum(g.amount.size for g in claims))
            for plan in sweep.swept
            if plan.job and sweep.changed_spool
            if (claims := [g for g in plan.assessment.going if g.origin is Origin.DIRECTORY])
        ]
    totals, unmeasured = sweep.usage.job_bytes, sweep.usage.unmeasured
    measured = []
    for job in seen.jobs.values():
        size = totals.get(job.id, 0)
        root_may_be_unreadable = not size and (
            bool(seen.errors) or isinstance(seen.root_of(job), Skip)
        )
        partly_counted = root_may_be_unreadable or job.id in unmeasured
        # If only part of a job was counted, the true size is at least `size`. Such a count may
        # raise the published size, but must not lower it.
        if not partly_counted or size > (job.published_bytes or 0):
            measured.append((job, size))
    return measured
