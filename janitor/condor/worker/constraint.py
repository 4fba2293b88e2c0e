"""Building a constraint (a query's filter expression) that cheaply selects a set of job ids.

The schedd evaluates a constraint on every job in the queue. A chain of `||` would cost one step for
each id, so the constraints here are binary searches over ranges of ids. They are built only from
numbers, and contain no text from a user.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import groupby, pairwise
from typing import TypeVar

from janitor.core import JobId

MAX_RANGES = 2000

T = TypeVar("T")
Span = tuple[JobId, JobId]


def covering(ids: Sequence[JobId]) -> str:
    """A constraint that is true for these ids, which must be sorted.

    If the ids form more than MAX_RANGES ranges, the closest ranges are merged. The constraint is
    then also true for the ids between the merged ranges.
    """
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
    # In a long queue, most jobs fail this first test, which spares them the search.
    within = f"ClusterId >= {ids[0].cluster} && ClusterId <= {ids[-1].cluster} && "
    return f"({within}{_search('ClusterId', cases)})" if cases[1:] else _search("ClusterId", cases)


def pages(ids: Iterable[JobId], size: int, longest: int | None = None) -> Iterator[str]:
    """Yields constraints that each match at most `size` ids, and together exactly these ids."""
    page: list[JobId] = []
    ranges = 0
    for job in sorted(ids):
        starts_range = not page or _gap(page[-1], job) != (0, 1)
        if len(page) == size or (starts_range and ranges == MAX_RANGES):
            yield from in_parts(covering, page, longest)
            page, ranges, starts_range = [], 0, True
        page.append(job)
        ranges += starts_range
    if page:
        yield from in_parts(covering, page, longest)


def in_parts(
    cover: Callable[[Sequence[T]], str], items: Sequence[T], longest: int | None
) -> Iterator[str]:
    """Yields constraints of at most `longest` characters, which together cover the items."""
    whole, middle = cover(items), len(items) // 2
    if longest is None or len(whole) <= longest or not middle:
        yield whole
    else:
        yield from in_parts(cover, items[:middle], longest)
        yield from in_parts(cover, items[middle:], longest)


def covering_clusters(clusters: Sequence[int]) -> str:
    """A constraint that matches the jobs and the cluster ads of these clusters, given in order.

    A cluster ad holds the attributes that all jobs of the cluster share.
    """
    cases = []
    for _, run in groupby(enumerate(clusters), key=lambda pair: pair[1] - pair[0]):
        members = [cluster for _, cluster in run]
        cases.append((members[0], members[-1], "true"))
    return _search("ClusterId", cases) if cases else "false"


def _gap(earlier: JobId, later: JobId) -> tuple[int, int]:
    """The distance between two ids, as (clusters, procs). Consecutive jobs give (0, 1)."""
    if earlier.cluster == later.cluster:
        return 0, later.proc - earlier.proc
    return later.cluster - earlier.cluster, 0


def _by_cluster(spans: list[Span]) -> list[tuple[tuple[int, int], int, int]]:
    """Splits the spans into items of the form ((first cluster, last cluster), low, high).

    `low` and `high` are the limits for ProcId. For example, the span from 3.5 to 7.2 becomes procs
    5 and up of cluster 3, all procs of clusters 4 to 6, and procs 0 to 2 of cluster 7.
    """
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
    """An expression that finds the attribute's value among sorted ranges by binary search.

    Each case is (lowest value, highest value, further condition that must hold in that range).
    """
    low, high = cases[0][0], cases[-1][1]
    within = (
        f"{attribute} == {low}" if low == high else f"{attribute} >= {low} && {attribute} <= {high}"
    )
    if len(cases) == 1:
        return f"({within})" if cases[0][2] == "true" else f"({within} && {cases[0][2]})"
    middle = len(cases) // 2
    below, above = _search(attribute, cases[:middle]), _search(attribute, cases[middle:])
    return f"({attribute} < {cases[middle][0]} ? {below} : {above})"
