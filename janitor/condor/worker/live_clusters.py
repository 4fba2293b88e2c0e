"""Which clusters live."""

import re

from janitor.condor.messages import AskLiveClusters
from janitor.condor.worker import constraint, settings
from janitor.condor.worker.schedd import Schedd
from janitor.model import Job, JobId, LiveClusters, Status

# A cluster can have 100,000 jobs and one will do, so few of them are asked for at first.
STRIDES = (32, 1)


def find(request: AskLiveClusters) -> LiveClusters:
    schedd = Schedd(request.rules)
    living = _members(schedd, set(request.clusters))
    highest = _highest(schedd, max(living, default=0), max([1, *request.clusters]))
    jobs = schedd.jobs([job for job in living.values() if job.proc >= 0], request.remember)
    if factories := sorted(job.cluster for job in living.values() if job.proc < 0):
        wanted = f"{constraint.covering_clusters(factories)} && (ProcId ?: -1) < 0"
        for ad in schedd.ask(wanted, opts=schedd.bindings.QueryOpt.IncludeClusterAd):
            factory = schedd.reader.factory(ad)
            jobs[factory.id] = factory
    # A job may have left meanwhile. Its cluster may well live on.
    clusters = {
        cluster: jobs.get(job, Job(job, Status.UNKNOWN, selected=False))
        for cluster, job in living.items()
    }
    return LiveClusters(highest, clusters, queue_created())


def queue_created() -> int:
    """When the queue was created. The header of its log keeps that through every compaction."""
    try:
        with open(settings.queue_log(), "rb") as log:
            header = re.fullmatch(
                rb"107 [0-9]+ CreationTimestamp ([0-9]{1,12})\n", log.readline(99)
            )
    except OSError:
        return 0
    return int(header[1]) if header else 0


def _members(schedd: Schedd, clusters: set[int]) -> dict[int, JobId]:
    """One job of each cluster that lives, or else the cluster's own ad."""
    living: dict[int, JobId] = {}
    for stride in STRIDES:
        if clusters:
            found = _sample(schedd, constraint.covering_clusters(sorted(clusters)), stride)
            living |= {job.cluster: job for job in sorted(found)}
            clusters = clusters - {job.cluster for job in found if job.proc >= 0}
    return living


def _highest(schedd: Schedd, known: int, cap: int) -> int:
    if known >= cap or _sample(schedd, f"ClusterId >= {cap}", stride=1, limit=1):
        return cap
    # Every cluster has an ad of its own, so the widest stride misses none.
    higher = _sample(schedd, f"ClusterId > {known}", STRIDES[0])
    return min(max([known, *(job.cluster for job in higher)]), cap)


def _sample(schedd: Schedd, wanted: str, stride: int, limit: int = -1) -> list[JobId]:
    return schedd.ids(
        f"{wanted} && ((ProcId ?: -1) < 0 || ProcId % {stride} == 0)",
        limit=limit,
        opts=schedd.bindings.QueryOpt.IncludeClusterAd,
    )
