"""Decides which job ads need a new value of JanitorSpoolBytes, the job's size in the spool."""

from collections.abc import Mapping, Sequence

from janitor.config import Config
from janitor.core import Job, JobId, Status
from janitor.core.reasons import Skip
from janitor.inventory.usage import Usage
from janitor.sweep.outcome import Sweep
from janitor.sweep.publish.ceiling import has_missed_its_hold

TOLERANCE = 0.1  # A size that has changed by at most this fraction is not normally written again.
# Only this many sizes are written exactly in one sweep. The rest are rounded, because jobs that get
# the same value can be edited in one transaction.
MAX_EXACT = 100


def least(config: Config, ceiling: int) -> int:
    """The smallest size that is published."""
    min_size = config.publish.min_size.bytes
    return min(min_size, ceiling + 1) if ceiling else min_size


def changes(
    sizes: Sequence[tuple[Job, int]], min_size: int, ceiling: int
) -> list[tuple[JobId, int | None]]:
    """Each job's new value, most urgent first. None unsets the size of a job below `min_size`.

    First come the changes that decide about a hold: those of jobs that have crossed the ceiling,
    and of held jobs that have shrunk. After that, larger changes come before smaller ones.
    """
    outdated = [
        (job, size)
        for job, size in sizes
        if job.status is not Status.REMOVED and _is_outdated(job, size, min_size, ceiling)
    ]
    outdated.sort(key=lambda pair: _urgency(pair[0], pair[1], ceiling), reverse=True)
    found: list[tuple[JobId, int | None]] = []
    for rank, (job, size) in enumerate(outdated):
        lowest = ceiling + 1 if size > ceiling > 0 else min_size
        value = size if rank < MAX_EXACT else max(lowest, _rounded_down(size))
        found.append((job.id, value if size >= min_size else None))
    return found


def _is_outdated(job: Job, size: int, min_size: int, ceiling: int) -> bool:
    published = job.published.size
    if published is None:
        return size >= min_size
    if published < min_size or _decides_about_a_hold(job, size, ceiling):
        return True
    return abs(size - published) > TOLERANCE * published or has_missed_its_hold(job, ceiling)


def _decides_about_a_hold(job: Job, size: int, ceiling: int) -> bool:
    published = job.published.size or 0
    has_crossed = ceiling > 0 and (size > ceiling) != (published > ceiling)
    return has_crossed or (job.status is Status.HELD and size < published)


def _urgency(job: Job, size: int, ceiling: int) -> tuple[bool, int]:
    return _decides_about_a_hold(job, size, ceiling), abs(size - (job.published.size or 0))


def _rounded_down(size: int) -> int:
    """Rounds down to two significant digits. Rounding up could put a job over the ceiling."""
    step: int = 10 ** max(0, len(str(size)) - 2)
    return size - size % step


def measured(
    sweep: Sweep, usage: Usage, jobs: Sequence[Job], totals: Mapping[JobId, int]
) -> list[tuple[Job, int]]:
    """The jobs whose size is known, each with it. A limited sweep covers those that it cleaned."""
    seen, found = usage.survey, []
    unmeasured = usage.inventory.unmeasured()
    for job in jobs if sweep.whole else [p.job for p in sweep.swept if p.job]:
        if job.in_spool and job.running and job.run.transferring:
            continue  # Its results arrive straight in its directory, and it is about to finish.
        size = totals.get(job.id, 0)
        root_may_be_unreadable = not size and (
            bool(seen.errors) or isinstance(seen.root_of(job), Skip)
        )
        partly_counted = root_may_be_unreadable or job.id in unmeasured
        # If only part of a job was counted, the true size is at least `size`. Such a count may
        # raise the published size, but must not lower it.
        if not partly_counted or size > (job.published.size or 0):
            found.append((job, size))
    return found
