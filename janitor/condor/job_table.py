"""The form in which many jobs travel from the child process to its parent."""

from collections.abc import Iterable
from typing import Any, Self

from msgspec import Struct
from msgspec.structs import astuple, fields

from janitor.condor.calls import checked
from janitor.condor.long_lists import LongLists
from janitor.core import Job, JobId, LiveClusters


class JobTable(Struct):
    """It has one column for each field of Job. A value that many jobs have is sent only once."""

    # For each column, its distinct values, and for each job the index of its value.
    columns: list[tuple[list[Any], list[int]]] = []

    @classmethod
    def of(cls, jobs: Iterable[Job]) -> Self:
        columns = []
        for column in zip(*map(astuple, jobs), strict=True):
            distinct: dict[Any, int] = {}
            indexes = [distinct.setdefault(value, len(distinct)) for value in column]
            columns.append((list(distinct), indexes))
        return cls(columns)

    def jobs(self, ids: Iterable[JobId] = ()) -> list[Job]:
        """The jobs share equal values with each other, and their ids with the caller."""
        if not self.columns:
            return []
        own_ids, columns = {job: job for job in ids}, []
        for field, (distinct, indexes) in zip(fields(Job), self.columns, strict=True):
            values = checked(distinct, list[field.type])  # type: ignore[name-defined]
            if field.type is JobId:
                values = [own_ids.get(job, job) for job in values]
            columns.append([values[index] for index in indexes])
        return list(map(Job, *columns))


class Page(Struct):
    """The answer about one page of ids. An id that appears nowhere in it is not in the queue."""

    table: JobTable
    # Ads can be so large that the child reads only some. The parent must ask for these pages next.
    postponed: list[list[JobId]] = []


class ClusterTable(Struct):
    """The form in which LiveClusters travels."""

    highest_cluster: int
    table: JobTable
    queue_created: int

    def live_clusters(self) -> LiveClusters:
        lists = LongLists()
        clusters = {job.id.cluster: lists.fit(job) for job in self.table.jobs()}
        return LiveClusters(self.highest_cluster, clusters, self.queue_created)
