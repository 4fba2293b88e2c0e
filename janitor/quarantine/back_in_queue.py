"""Finding jobs that are back in the queue after their files were quarantined as orphans.

That happens when a schedd loses its queue, and an admin then puts the old job_queue.log back.
"""

from collections.abc import Sequence

from janitor.condor.queue import HostQueue
from janitor.core import Origin
from janitor.quarantine.store import QuarantineEntry


def entries(holdings: Sequence[QuarantineEntry], queue: HostQueue) -> list[QuarantineEntry]:
    """The orphans' entries whose job is in the queue again.

    The queue is not asked if `holdings` has no entry of an orphan.
    """
    directories = [h for h in holdings if h.record.origin is Origin.LEVEL]
    cluster_files = [h for h in holdings if h.record.origin is Origin.CLUSTER]
    pairs = []
    if directories:
        jobs = queue.jobs({h.record.job for h in directories})
        pairs += [(h, jobs.get(h.record.job)) for h in directories]
    if cluster_files:
        clusters = queue.live_clusters({h.record.job.cluster for h in cluster_files}).clusters
        pairs += [(h, clusters.get(h.record.job.cluster)) for h in cluster_files]
    # A job that was submitted after the sweep is a different job that has the same id.
    return [holding for holding, job in pairs if job and job.submitted <= holding.record.time]


def notices(holdings: Sequence[QuarantineEntry], janitor: str = "janitor") -> list[str]:
    """One notice for each job. `janitor` is the command, with any option that this host needs."""
    return [
        f"Job {job} is back in the queue, but its files are in the quarantine. janitor moved them "
        "there while the job was not in the queue. They are not purged unless you name the job. "
        f"Restore them before the job starts: {janitor} quarantine restore {job}"
        for job in sorted({holding.record.job for holding in holdings})
    ]
