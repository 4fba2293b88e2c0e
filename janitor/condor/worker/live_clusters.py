"""Asking the schedd which clusters still exist.

Each cluster has a "cluster ad" with the attributes that its jobs share. A cluster can exist without
any jobs if it is a "factory", for which the schedd creates jobs a few at a time.
"""

import contextlib
from collections.abc import Iterator

from janitor.condor.job_table import ClusterTable, JobTable
from janitor.condor.long_lists import LongLists
from janitor.condor.messages import AdminExpressions
from janitor.condor.worker import constraint, settings
from janitor.condor.worker.schedd import Schedd
from janitor.core import Job, JobId, Status
from janitor.core.job import Matches
from janitor.core.queue_log import HEADER_BYTES, Header

# A cluster can have 100,000 jobs, and janitor needs only one of them. So the first query asks for
# every 32nd job. The second asks for all jobs, but only of clusters in which the first found none.
STRIDES = (32, 1)
_FACTORIES_PER_QUERY = 200  # Their ads are fetched whole, and can be large.


def find(admin: AdminExpressions, wanted_clusters: list[int]) -> ClusterTable:
    schedd = Schedd(admin)
    existing = _one_job_per_cluster(schedd, set(wanted_clusters))
    highest = _highest_cluster(schedd, max(existing, default=0), max([1, *wanted_clusters]))
    queued = [job for job in existing.values() if job.proc >= 0]
    jobs = schedd.jobs(queued) if queued else {}
    factories = [job.cluster for job in existing.values() if job.proc < 0]
    jobs |= {job.id: job for job in map(LongLists().fit, _as_jobs(schedd, factories))}
    # A job may have left the queue between the queries. Its cluster may still have other jobs, so
    # the cluster is reported as existing, with a placeholder job.
    clusters = [
        jobs.get(job, Job(job, Status.UNKNOWN, matches=Matches(selected=False)))
        for job in existing.values()
    ]
    return ClusterTable(highest, JobTable.of(clusters), queue_created())


def _as_jobs(schedd: Schedd, factories: list[int]) -> Iterator[Job]:
    for start in range(0, len(factories), _FACTORIES_PER_QUERY):
        for page in _pages(schedd, set(factories[start : start + _FACTORIES_PER_QUERY])):
            wanted = f"{page} && (ProcId ?: -1) < 0"
            for ad in schedd.ask(wanted, opts=schedd.bindings.QueryOpt.IncludeClusterAd):
                yield schedd.reader.cluster_as_job(ad)


def queue_created() -> int:
    """When the queue was created, or 0 if that is unknown.

    The time is in the first line of job_queue.log. The schedd keeps it when it rewrites the log.
    """
    with contextlib.suppress(OSError), open(settings.queue_log(), "rb") as log:
        if header := Header.parse(log.read(HEADER_BYTES)):
            return header.created
    return 0


def _pages(schedd: Schedd, clusters: set[int]) -> Iterator[str]:
    if clusters:
        longest = schedd.longest_constraint
        yield from constraint.in_parts(constraint.covering_clusters, sorted(clusters), longest)


def _one_job_per_cluster(schedd: Schedd, clusters: set[int]) -> dict[int, JobId]:
    """Maps each cluster that exists to one of its jobs, or to proc -1 if it has no job."""
    existing: dict[int, JobId] = {}
    for stride in STRIDES:
        for page in _pages(schedd, clusters):
            found = _sample(schedd, page, stride)
            existing |= {job.cluster: job for job in sorted(found)}
            clusters = clusters - {job.cluster for job in found if job.proc >= 0}
    return existing


def _highest_cluster(schedd: Schedd, known: int, cap: int) -> int:
    """The highest cluster id in the queue, but at most `cap`. Cluster `known` exists, or is 0."""
    if known >= cap or _sample(schedd, f"ClusterId >= {cap}", stride=1, limit=1):
        return cap
    # The sample includes every cluster ad, so it misses no cluster although it skips most jobs.
    higher = _sample(schedd, f"ClusterId > {known}", STRIDES[0])
    return min(max([known, *(job.cluster for job in higher)]), cap)


def _sample(schedd: Schedd, wanted: str, stride: int, limit: int = -1) -> list[JobId]:
    """The ids of the matching cluster ads, and of every `stride`-th matching job."""
    return schedd.ids(
        f"{wanted} && ((ProcId ?: -1) < 0 || ProcId % {stride} == 0)",
        limit=limit,
        opts=schedd.bindings.QueryOpt.IncludeClusterAd,
    )
