"""Which clusters live. Runs in the child process."""

from janitor.condor import constraint
from janitor.condor.messages import AskCensus
from janitor.condor.schedd import Schedd
from janitor.model import Census, Job, JobId, Status

FIRST_LIMIT = 200


def take(request: AskCensus) -> Census:
    schedd = Schedd(request.rules)
    highest, living = _sample(schedd, set(request.clusters))
    jobs = schedd.jobs([job for job in living.values() if job.proc >= 0], request.remember)
    if factories := sorted(job.cluster for job in living.values() if job.proc < 0):
        wanted = f"{constraint.covering_clusters(factories)} && (ProcId ?: -1) < 0"
        for ad in schedd.ask(wanted, opts=schedd.bindings.QueryOpt.IncludeClusterAd):
            factory = schedd.reader.factory(ad)
            jobs[factory.id] = factory
    # A job may have left meanwhile. Its cluster may well live on.
    clusters = {cluster: jobs.get(job, Job(job, Status.UNKNOWN)) for cluster, job in living.items()}
    return Census(highest, clusters)


def _sample(schedd: Schedd, clusters: set[int]) -> tuple[int, dict[int, JobId]]:
    """The highest id, and one job of each cluster.

    A cluster can have 100,000 jobs, so the answers are limited. Each settles some clusters, and
    only one that stays below its limit shows that the rest are gone.
    """
    top = max([1, *clusters])
    highest, limit = 0, FIRST_LIMIT + 2 * len(clusters)
    living: dict[int, JobId] = {}
    open_clusters = set(clusters)
    while open_clusters or highest < top:
        wanted = constraint.covering_clusters(sorted(open_clusters))
        if highest < top:
            wanted += f" || ClusterId > {highest}"
        found = schedd.ids(wanted, limit=limit, opts=schedd.bindings.QueryOpt.IncludeClusterAd)
        for job in found:
            highest = max(highest, job.cluster)
            if job.cluster in open_clusters:
                living[job.cluster] = job
                if job.proc >= 0:
                    open_clusters.remove(job.cluster)
        if len(found) < limit:
            break
        limit *= 2
    return min(highest, top), living
