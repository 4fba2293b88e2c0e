"""Putting small things of one origin together, so that many of them show as one large row."""

from collections.abc import Iterable, Iterator, Sequence
from typing import TypeVar

from msgspec import Struct
from msgspec.structs import replace

from janitor.commands.shared.output.terminal import Page
from janitor.commands.shared.sections import sizes
from janitor.core import JobId
from janitor.inventory.query import Of, Query
from janitor.inventory.rows import By, Row, Sort, largest_first
from janitor.inventory.usage import Usage

FEW_GROUPS = 5
_MOST_SHOWN = 10
_ENOUGH_ROWS = 200  # What comes after these has under 0.5% of the spool.


class Group(Struct, frozen=True):
    row: Row  # The sum of the members. Its key is a name for people.
    members: list[Row]  # Largest first.

    @property
    def job_ids(self) -> list[JobId]:
        return [row.id for row in self.members if isinstance(row.id, JobId)]


G = TypeVar("G", bound=Group)


def ranked(groups: Iterable[G], sort: Sort) -> list[G]:
    return sorted(groups, key=lambda group: (-sort.of(group.row.amount), group.row.key))


def alone(row: Row) -> Group:
    return Group(row, [row])


def split_off_the_large(rows: Iterable[Row], sort: Sort) -> tuple[list[Row], list[Row]]:
    """Returns each row that is over twice as large as all smaller rows together, and the rest."""
    ordered = largest_first(rows, sort)
    smaller = sum(sort.of(row.amount) for row in ordered)
    for index, row in enumerate(ordered):
        smaller -= sort.of(row.amount)
        if sort.of(row.amount) <= 2 * smaller:
            return ordered[:index], ordered[index:]
    return ordered, []


def clusters_and_jobs(usage: Usage, sort: Sort) -> list[Group]:
    """The jobs of one cluster that are in the same state form a group. Largest first."""
    by_cluster: dict[tuple[int, str], list[Row]] = {}
    for row in usage.inventory.rows(By.JOB, sort=sort, of=Of.OWNERS):
        if row.id is not None:
            by_cluster.setdefault((row.id.cluster, row.state), []).append(row)
    groups = (g for (cluster, _), rows in by_cluster.items() for g in _groups(cluster, rows, sort))
    return ranked(groups, sort)


def _groups(cluster: int, rows: list[Row], sort: Sort) -> Iterator[Group]:
    large, rest = split_off_the_large(rows, sort)
    yield from map(alone, large)
    jobs = [row for row in rest if isinstance(row.id, JobId)]
    if len(jobs) < 2:
        yield from map(alone, rest)
        return
    yield _together(f"cluster {cluster} ({len(jobs):,} jobs)", rest, jobs)


def _together(name: str, rows: list[Row], jobs: list[Row]) -> Group:
    since = max(row.since for row in jobs)  # So that the time in the state is true of every job.
    total = replace(Row.sum(name, rows), owner=jobs[0].owner, state=jobs[0].state, since=since)
    return Group(total, rows)


def find(usage: Usage, paths: Iterable[Group], sort: Sort, device: int | None = None) -> list[Row]:
    """The largest clusters, jobs, and paths that belong to no job, on one volume or on all."""
    inventory, most = usage.inventory, _ENOUGH_ROWS
    query = Query([By.CLUSTER, By.STATE], sort, Of.OWNERS, most, device=device)
    clusters = [
        replace(inventory.with_newest_job(row), clusters=min(row.jobs, 1))
        for row in inventory.answer(query)
    ]
    numbers = {row.id.cluster for row in clusters[:_MOST_SHOWN] if row.id}
    jobs = inventory.answer(replace(query, by=[By.JOB], clusters=numbers))
    rows = [part for cluster in clusters for part in _parts(cluster, jobs, sort)]
    if len(clusters) > FEW_GROUPS:
        owners = inventory.answer(replace(query, by=[By.OWNER, By.STATE], counts_clusters=True))
        rows = _join_small_clusters(rows, owners, sort)
    # Each of these takes a pass through all jobs, so only the rows that can be shown get one.
    rows = largest_first(rows, sort)[:_MOST_SHOWN]
    rows = [row if row.id else inventory.with_newest_job(row) for row in rows]
    for group in paths:
        if there := [row for row in group.members if device in (None, _device_of(row, usage))]:
            rows.append(Row.sum(group.row.key, there))
    return largest_first(rows, sort)


def _device_of(path: Row, usage: Usage) -> int:
    around = (volume for volume in usage.volumes if path.key.startswith(f"{volume.root}/"))
    return max(around, key=lambda volume: volume.root, default=usage.volumes[0]).device


def _parts(cluster: Row, jobs: list[Row], sort: Sort) -> Iterator[Row]:
    """Splits off each job that is over twice as large as all smaller ones together."""
    number, left = cluster.keys[0], cluster
    for row in jobs:
        if not row.id or (str(row.id.cluster), row.state) != cluster.keys:
            continue
        if left.jobs > 1 and 3 * sort.of(row.amount) <= 2 * sort.of(left.amount):
            break
        is_job = isinstance(row.id, JobId)
        yield replace(row, jobs=int(is_job), clusters=int(is_job and left.jobs == 1))
        left = _without(left, [replace(row, jobs=int(is_job))])
    if left.jobs > 1:
        yield replace(left, key=f"cluster {number} ({left.jobs:,} jobs)")
    elif left.amount.files > 0:
        is_one_job = left.jobs == cluster.jobs == 1
        name = str(left.id) if is_one_job else f"(cluster {number})"
        yield replace(left, key=name, clusters=left.jobs)


def _without(row: Row, parts: Sequence[Row]) -> Row:
    taken = Row.sum("", parts)
    return replace(
        row,
        keys=(),
        amount=row.amount - taken.amount,
        going=row.going - taken.going,
        jobs=row.jobs - sum(part.jobs for part in parts),
        clusters=row.clusters - sum(part.clusters for part in parts),
    )


def _join_small_clusters(rows: list[Row], owners: list[Row], sort: Sort) -> list[Row]:
    """Joins one owner's small clusters in the same state, if there are too many to list.

    A cluster or job is small if it has less than a twentieth of what all jobs have.
    """
    small = sum(sort.of(row.amount) for row in owners) / 20
    joined: list[Row] = []
    for owner in owners:
        own = [row for row in rows if (row.owner, row.state) == owner.keys]
        large = [row for row in own if sort.of(row.amount) >= small]
        left = _without(owner, large)
        if left.clusters > FEW_GROUPS:
            own = [*large, replace(left, key=f"{left.jobs:,} jobs in {left.clusters:,} clusters")]
        joined += own
    return joined


def write(page: Page, rows: Sequence[Row], total: Row, sort: Sort) -> None:
    every = [replace(row, keys=()) for row in (*rows, *sizes.rest(rows, total))]
    shown = [sizes.SizeRow.of(row, [By.JOB]) for row in every]
    sizes.table(page, [By.JOB], shown, total.amount, sort, "cluster, job or path")
