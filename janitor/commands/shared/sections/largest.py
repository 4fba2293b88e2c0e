"""Putting small things of one origin together, so that many of them show as one large row."""

from collections.abc import Iterable, Iterator
from typing import TypeVar

from msgspec import Struct
from msgspec.structs import replace

from janitor.commands.shared.output.terminal import Page
from janitor.commands.shared.sections import sizes
from janitor.core import JobId
from janitor.inventory.database import Of
from janitor.inventory.rows import By, Row, Sort, largest_first
from janitor.inventory.usage import Usage

FEW_GROUPS = 5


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


def _join_small_clusters(groups: list[Group], sort: Sort) -> list[Group]:
    """Joins one owner's small clusters in the same state, if there are too many to list.

    A cluster or job is small if it has less than a twentieth of what all jobs have.
    """
    total = sum(sort.of(group.row.amount) for group in groups)
    joined: list[Group] = []
    small: dict[tuple[str, str], list[Group]] = {}
    for group in groups:
        if group.job_ids and sort.of(group.row.amount) < total / 20:
            small.setdefault((group.row.owner, group.row.state), []).append(group)
        else:
            joined.append(group)
    for alike in small.values():
        if len(alike) <= FEW_GROUPS:
            joined += alike
            continue
        rows = largest_first((row for group in alike for row in group.members), sort)
        jobs = [row for row in rows if isinstance(row.id, JobId)]
        clusters = {job.cluster for group in alike for job in group.job_ids}
        joined.append(_together(f"{len(jobs):,} jobs in {len(clusters):,} clusters", rows, jobs))
    return joined


def _together(name: str, rows: list[Row], jobs: list[Row]) -> Group:
    since = max(row.since for row in jobs)  # So that the time in the state is true of every job.
    total = replace(Row.sum(name, rows), owner=jobs[0].owner, state=jobs[0].state, since=since)
    return Group(total, rows)


def table(page: Page, usage: Usage, paths: Iterable[Group], sort: Sort, most: int) -> None:
    """Adds a table of the largest clusters, jobs, and paths that belong to no job."""
    of_jobs = _join_small_clusters(clusters_and_jobs(usage, sort), sort)
    rows, by = [group.row for group in ranked([*of_jobs, *paths], sort)], [By.JOB]
    shown = [sizes.SizeRow.of(row, by) for row in rows[:most]] + sizes.rest(rows[most:], by)
    sizes.table(page, by, shown, usage.inventory.total().amount, sort, "cluster, job or path")
