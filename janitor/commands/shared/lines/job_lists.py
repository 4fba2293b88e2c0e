"""Constraints for printed commands that match exactly the jobs of a list, however long it is."""

from collections.abc import Collection, Sequence
from itertools import groupby

from janitor.core import JobId

# Linux allows 128 kB for one argument. Much less keeps each command cheap for the schedd.
_LONGEST = 12_000
_FEW = 4
_MOST_LISTED = 200

_Group = tuple[list[int], list[int]]  # Some clusters, and the procs that are meant in each of them.


def constraints(ids: Collection[JobId]) -> list[str]:
    """One constraint for each command. All of them test ProcId, so none matches a cluster's ad."""
    jobs = sorted(ids)
    if not jobs:
        return []
    procs = {
        cluster: [job.proc for job in some] for cluster, some in groupby(jobs, lambda j: j.cluster)
    }
    text = _search([(list(clusters), same) for same, clusters in groupby(procs, procs.__getitem__)])
    if len(text) <= _LONGEST:
        return [text]
    return constraints(jobs[: len(jobs) // 2]) + constraints(jobs[len(jobs) // 2 :])


def covering_clusters(clusters: Collection[int]) -> str:
    """One short constraint. If the clusters are many, it also matches those between them."""
    if len(clusters) > _MOST_LISTED:
        return f"ClusterId >= {min(clusters)} && ClusterId <= {max(clusters)}"
    return of_clusters(clusters)


def of_clusters(clusters: Collection[int]) -> str:
    return _among("ClusterId", sorted(clusters))


def proc_ranges(ids: Collection[JobId]) -> str:
    """A test of ProcId alone, for jobs of one cluster, in a form that an owner can read."""
    procs = sorted(job.proc for job in ids)
    runs = groupby(enumerate(procs), key=lambda pair: pair[1] - pair[0])
    return " || ".join(_among("ProcId", [proc for _, proc in run]) for _, run in runs)


def _search(groups: Sequence[_Group]) -> str:
    """The schedd tries a constraint on every job in the queue, so a long one is a binary search."""
    if len(groups) <= _FEW:
        tests = (f"{_among('ClusterId', c)} && {_among('ProcId', p)}" for c, p in groups)
        return f"({' || '.join(tests)})"
    below, above = groups[: len(groups) // 2], groups[len(groups) // 2 :]
    return f"(ClusterId < {above[0][0][0]} ? {_search(below)} : {_search(above)})"


def _among(name: str, numbers: list[int]) -> str:
    first, last = numbers[0], numbers[-1]
    if first == last:
        return f"{name} == {first}"
    within = f"{name} >= {first} && {name} <= {last}"
    if last - first + 1 == len(numbers):
        return within
    listed = f"member({name}, {{{','.join(map(str, numbers))}}})"
    return listed if len(numbers) <= _FEW else f"{within} && {listed}"
