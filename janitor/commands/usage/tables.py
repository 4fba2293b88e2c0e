"""The one table that `janitor usage` prints with --by or --since."""

import re
import time
from collections.abc import Collection, Sequence
from pathlib import Path

from msgspec import Struct

from janitor.commands.shared.output.result import AbsentIfNone, Spread, TextOnly, Time
from janitor.commands.shared.sections import sizes
from janitor.commands.shared.sections.sizes import Grown, SizeRow, Sizes
from janitor.commands.usage import attributes
from janitor.condor.queue import HostQueue
from janitor.core import ClusterId, JobId
from janitor.core.control import Control
from janitor.core.units import MINUTE, human_duration, local_time
from janitor.inventory import largest_files
from janitor.inventory.history import since
from janitor.inventory.history.store import HistoryError
from janitor.inventory.query import Query
from janitor.inventory.rows import By, Key, Row, Sort
from janitor.inventory.survey import Scope
from janitor.inventory.usage import Usage

FILE = "file"
FEW_ROWS = 20


class PathRow(Struct, frozen=True):
    key: str
    sizes: Spread[Sizes]
    job: JobId | None
    cluster: int | None
    owner: str
    state: str

    @classmethod
    def of(cls, row: Row) -> "PathRow":
        job = row.id if isinstance(row.id, JobId) else None
        cluster = row.id.cluster if isinstance(row.id, JobId | ClusterId) else None
        return cls(row.key, Sizes.of(row), job, cluster, row.owner, row.state)


class Period(Struct, frozen=True):
    """Both are None without a history."""

    grown_since: Time[float | None] = None
    grown_bytes: int | None = None


class Table(Struct, frozen=True):
    rows: list[SizeRow] | list[PathRow]
    rest: TextOnly[list[SizeRow]] = []
    directories: AbsentIfNone[list[PathRow] | None] = None  # Only with --by file and --job.
    period: Spread[Period | None] = None  # Only with --since.
    notices: TextOnly[list[str]] = []


def of_keys(
    usage: Usage, queue: HostQueue, by: Sequence[Key], sort: Sort, most: int | None
) -> Table:
    attributes.fetch(by, usage, queue)
    rows, rest = _largest(usage, by, sort, most)
    return Table([SizeRow.of(row, by) for row in rows], [SizeRow.of(row, by) for row in rest])


def _largest(
    usage: Usage, by: Sequence[Key], sort: Sort, most: int | None
) -> tuple[list[Row], list[Row]]:
    rows = usage.inventory.rows(*by, sort=sort, most=most)
    count = usage.inventory.count(*by, sort=sort) if len(rows) == most else len(rows)
    return rows, sizes.rest(rows, usage.inventory.total(), count)


def of_files(usage: Usage, control: Control, with_directories: bool, most: int) -> Table:
    rows, total = largest_files.files(usage, most, control), usage.inventory.total()
    rest = sizes.rest(rows, total, total.amount.files if len(rows) == most else 0)
    directories = largest_files.directories(usage, control)[:most] if with_directories else None
    return Table(
        [PathRow.of(row) for row in rows],
        [SizeRow.of(row, [FILE]) for row in rest],
        None if directories is None else [PathRow.of(row) for row in directories],
    )


def of_growth(
    usage: Usage, state_dir: Path, age: float, by: Sequence[Key], scope: Scope, most: int | None
) -> Table:
    try:
        growth = since.find(usage, state_dir, age, by, scope, most)
    except HistoryError as error:
        rows, rest = _largest(usage, by, Sort.SIZE, most)
        return Table(
            [SizeRow.of(row, by, Grown(None)) for row in rows],
            [SizeRow.of(row, by) for row in rest],
            period=Period(),
            notices=[f"Growth is unknown, so the table is sorted by size. {error}"],
        )
    by_keys = {row.keys: row for row in usage.inventory.answer(_covering(by, growth.rows))}
    rows = [by_keys[keys] for keys in growth.rows if keys in by_keys]
    others = Grown(growth.total - sum(growth.rows.values()))
    covered = time.time() - growth.start
    notice = (
        f"The history has nothing from {human_duration(age)} ago, so growth counts from "
        f"{local_time(growth.start)}."
    )
    return Table(
        [SizeRow.of(row, by, Grown(growth.rows[row.keys])) for row in rows],
        [
            SizeRow.of(r, by, others)
            for r in sizes.rest(rows, usage.inventory.total(), growth.count)
        ],
        period=Period(growth.start, growth.total),
        notices=[notice] if abs(covered - age) > max(age / 8, MINUTE) else [],
    )


def _covering(by: Sequence[Key], wanted: Collection[tuple[str, ...]]) -> Query:
    """A query for these rows, and for few others."""
    column = next((by.index(key) for key in (By.JOB, By.CLUSTER) if key in by), None)
    if column is None:
        return Query(by)
    numbers = {keys[column]: re.search("[0-9]+", keys[column]) for keys in wanted}
    clusters = {int(found[0]) for found in numbers.values() if found}
    return Query(by, clusters=clusters, owners=[name for name in numbers if not numbers[name]])
