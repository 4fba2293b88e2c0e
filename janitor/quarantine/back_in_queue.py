"""Finding jobs that are back in the queue after their files were quarantined as orphans.

That happens when a schedd loses its queue, and an admin then puts the old job_queue.log back.
"""

from collections.abc import Sequence

from janitor.condor.queue import HostQueue
from janitor.core import Origin
from janitor.quarantine.store import QuarantineEntry


def find(entries: Sequence[QuarantineEntry], queue: HostQueue) -> list[QuarantineEntry]:
    """The orphans' entries whose job is in the queue again.

    The queue is not asked if `entries` has no entry of an orphan.
    """
    directories = [e for e in entries if e.record.origin is Origin.LEVEL]
    cluster_files = [e for e in entries if e.record.origin is Origin.CLUSTER]
    pairs = []
    if directories:
        jobs = queue.jobs({e.record.job for e in directories})
        pairs += [(e, jobs.get(e.record.job)) for e in directories]
    if cluster_files:
        clusters = queue.live_clusters({e.record.job.cluster for e in cluster_files}).clusters
        pairs += [(e, clusters.get(e.record.job.cluster)) for e in cluster_files]
    # A job that was submitted after the sweep is a different job that has the same id.
    return [entry for entry, job in pairs if job and job.submitted <= entry.record.time]


def notices(entries: Sequence[QuarantineEntry], janitor: str = "janitor") -> list[str]:
    """One notice for each job. `janitor` is the command, with any option that this host needs."""
    return [
        f"Job {job} is back in the queue, but its files are in the quarantine. janitor moved them "
        "there while the job was not in the queue. They are not purged unless you name the job. "
        f"Restore them before the job starts: {janitor} quarantine restore {job}"
        for job in sorted({entry.record.job for entry in entries})
    ]


def orphans_to_keep(
    entries: Sequence[QuarantineEntry], queue: HostQueue, janitor: str = "janitor"
) -> tuple[list[QuarantineEntry], list[str]]:
    """The orphans' entries that `janitor quarantine purge` keeps, and notices that say why.

    An entry is kept if its job is back in the queue, or if the queue's contents are unknown.
    """
    orphans = [entry for entry in entries if entry.record.of_orphan]
    back = find(orphans, queue)
    if queue.is_whole or not orphans:
        return back, notices(back, janitor)
    return orphans, [
        "janitor cannot ask the schedd or read the job queue log, so it cannot tell whether an "
        "orphan's job is back in the queue. The files of orphans therefore stay in the "
        f"quarantine. To purge those of one job, name it: {janitor} quarantine purge JOB --commit"
    ]
