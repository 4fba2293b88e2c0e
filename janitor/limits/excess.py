"""Which limits are exceeded right now, and by whom."""

import time
from collections import Counter
from collections.abc import Iterator

from msgspec import Struct

from janitor.condor.queue import ScheddQueue
from janitor.config import Limits
from janitor.core import Job, Kind
from janitor.core.limits import NEVER
from janitor.inventory.query import Of
from janitor.inventory.rows import By
from janitor.inventory.usage import Usage

_MOST_JOBS = 100


class Excess(Struct, frozen=True):
    limit: str  # The key under [limits].
    name: str  # The owner or group, the volume's root, or the job.
    owner: str  # Of a volume, the owner who has the most on it.
    size: int  # By how much the limit is exceeded.
    job: Job | None = None


def ceiling(limits: Limits, queue: ScheddQueue) -> int:
    """The size in HTCondor's configuration, or else in janitor's, or else 0."""
    return queue.site().ceiling or (limits.job.bytes if limits.job else 0)


def find(usage: Usage, limits: Limits, queue: ScheddQueue) -> list[Excess]:
    """Within each kind of limit, the largest comes first."""
    over = sorted((each for each in usage.allowances if each.excess), key=lambda a: -a.excess)
    return [
        *_of_volumes(usage, limits),
        *(Excess("owner", each.name, each.name, each.excess) for each in over),
        *of_jobs(usage, ceiling(limits, queue), queue),
    ]


def _of_volumes(usage: Usage, limits: Limits) -> Iterator[Excess]:
    for volume in {each.device: each for each in reversed(usage.volumes)}.values():
        if (spare := limits.spare_on(volume) or 0) < 0:
            largest = usage.inventory.rows(By.OWNER, of=Of.OWNERS, most=1, device=volume.device)
            yield Excess("keep_free", volume.root, largest[0].key if largest else "", -spare)


def of_jobs(usage: Usage, limit: int, queue: ScheddQueue) -> Iterator[Excess]:
    """The jobs over the ceiling that can still grow, unless the excess is about to go."""
    if not limit:
        return
    sizes = Counter(usage.inventory.job_sizes())
    sizes.subtract(usage.inventory.job_sizes(Kind.DEAD_TRANSFER))
    over = {job for job, size in sizes.items() if size > limit}
    jobs = queue.jobs(over).values() if over else ()
    growing = [job for job in jobs if job.can_grow and not _is_given_time(job)]
    for job in sorted(growing, key=lambda job: -sizes[job.id])[:_MOST_JOBS]:
        yield Excess("job", str(job.id), job.owner, sizes[job.id] - limit, job)


def _is_given_time(job: Job) -> bool:
    return time.time() < (job.published.hold_after or 0) < NEVER
