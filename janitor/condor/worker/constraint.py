"""A constraint for a set of jobs that costs the schedd little.

The schedd evaluates it on every job in the queue. A chain of `||` costs a step per term; this
is a binary search, built from numbers alone.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, pairwise

from janitor.model import JobId

MAX_RANGES = 2000

Span = tuple[JobId, JobId]


def covering(ids: Sequence[JobId]) -> str:
    """True for these sorted ids. Past MAX_RANGES runs of them, for some that lie between too."""
    if not ids:
        return "false"
    gaps = [(_gap(a, b), index) for index, (a, b) in enumerate(pairwise(ids), start=1)]
    cuts = sorted(
        index for gap, index in sorted(gaps, reverse=True)[: MAX_RANGES - 1] if gap > (0, 1)
    )
    spans = [(ids[start], ids[end - 1]) for start, end in pairwise([0, *cuts, len(ids)])]
    cases = []
    for (first, last), group in groupby(_by_cluster(spans), key=lambda case: case[0]):
        procs = [(low, high, "true") for _, low, high in group]
        cases.append((first, last, _search("ProcId", procs)))
    return _search("ClusterId", cases)


def pages(ids: Iterable[JobId], size: int) -> Iterator[str]:
    """Constraints that together are true for exactly these ids, each for at most `size`."""
    page: list[JobId] = []
    ranges = 0
    for job in sorted(ids):
        apart = not page or _gap(page[-1], job) != (0, 1)
        if len(page) == size or (apart and ranges == MAX_RANGES):
            yield covering(page)
            page, ranges, apart = [], 0, True
        page.append(job)
        ranges += apart
    if page:
        yield covering(page)


def covering_clusters(clusters: Sequence[int]) -> str:
    """True for these sorted clusters, and for the ad that each has of its own."""
    cases = []
    for _, run in groupby(enumerate(clusters), key=lambda pair: pair[1] - pair[0]):
        members = [cluster for _, cluster in run]
        cases.append((members[0], members[-1], "true"))
    return _search("ClusterId", cases) if cases else "false"


def _gap(earlier: JobId, later: JobId) -> tuple[int, int]:
    if earlier.cluster == later.cluster:
        return 0, later.proc - earlier.proc
    return later.cluster - earlier.cluster, 0


def _by_cluster(spans: list[Span]) -> list[tuple[tuple[int, int], int, int]]:
    """Each span as ranges of procs within ranges of clusters."""
    last_proc = 2**31 - 1
    cases = []
    for first, last in spans:
        if first.cluster == last.cluster:
            cases.append(((first.cluster, first.cluster), first.proc, last.proc))
            continue
        cases.append(((first.cluster, first.cluster), first.proc, last_proc))
        if last.cluster - first.cluster > 1:
            cases.append(((first.cluster + 1, last.cluster - 1), 0, last_proc))
        cases.append(((last.cluster, last.cluster), 0, last.proc))
    return cases


def _search(attribute: str, cases: list[tuple[int, int, str]]) -> str:
    low, high = cases[0][0], cases[-1][1]
    within = (
        f"{attribute} == {low}" if low == high else f"{attribute} >= {low} && {attribute} <= {high}"
    )
    if len(cases) == 1:
        return f"({within})" if cases[0][2] == "true" else f"({within} && {cases[0][2]})"
    middle = len(cases) // 2
    below, above = _search(attribute, cases[:middle]), _search(attribute, cases[middle:])
    return f"({attribute} < {cases[middle][0]} ? {below} : {above})"
