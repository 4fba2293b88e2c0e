"""The text of `janitor usage`."""

import time
from collections.abc import Sequence
from typing import NamedTuple

from janitor.commands.shared.causes import text as causes_text
from janitor.commands.shared.causes.result import Causes
from janitor.commands.shared.output.layout import PATH
from janitor.commands.shared.output.terminal import SCREEN, Cell, Page
from janitor.commands.shared.sections import hints, largest, measurement, sizes
from janitor.commands.shared.sections.sizes import SizeRow
from janitor.commands.usage import message_text, quarantined
from janitor.commands.usage.overview import Overview
from janitor.commands.usage.result import Limit, Report
from janitor.commands.usage.tables import FEW_ROWS, PathRow
from janitor.core import Amount, JobId
from janitor.core.text import plural
from janitor.core.units import human_duration, human_size, human_space, local_time
from janitor.inventory.history.outlook import WEEK, Outlook
from janitor.inventory.rows import By, Row, Sort
from janitor.spool.reserve import Reserve

FEW_LIMITS = 5


class _Detail(NamedTuple):
    """How many rows each part of the overview has."""

    owners: int
    groups: int
    kinds: int
    limits: int
    problems: int
    explains: bool = True  # `advise` has the explanations too.


# The overview takes the first of these that fits the screen.
_DETAILS = (
    _Detail(8, 5, 4, 5, 20),
    _Detail(6, 5, 3, 3, 3),
    _Detail(5, 4, 0, 3, 3),
    _Detail(4, 3, 0, 1, 2),
    _Detail(5, 4, 0, 1, 2, explains=False),
    _Detail(4, 3, 0, 1, 1, explains=False),
    _Detail(4, 1, 0, 0, 1, explains=False),
)


def write(page: Page, found: Report) -> None:
    message = found.message
    if message and message.has_something_to_say:
        message_text.write(page, found, message)
    elif overview := found.overview:
        fitting = (d for d in _DETAILS if _overview(Page(), found, overview, d).height <= SCREEN)
        _overview(page, found, overview, next(fitting, _DETAILS[-1]))
    else:
        _with_one_table(page, found)


def _beginning(page: Page, found: Report) -> None:
    measured = found.measurement
    measurement.source(page, measured.source)
    _totals(page, found)
    measurement.volumes(page, measured)
    causes_text.headlines(page, found.causes or Causes())
    _reserves(page, measured.reserves)


def _totals(page: Page, found: Report) -> None:
    subject = "The spool holds" if found.flags.scope.is_everything else "Those jobs have"
    amount = found.totals.amount
    size = human_space(amount) + (" that you can see" if found.measurement.usage.unseen else "")
    count = plural(amount.files, "file")
    going = human_size(min(found.totals.going, amount.on_disk))
    if found.sort is Sort.FILES:
        count += f" and {plural(amount.directories, 'directory', 'directories')}"
    page.line(
        (f"{subject} {size} in {count}", "bold"),
        f". janitor can remove {going} of these files now.",
    )


def _with_one_table(page: Page, found: Report) -> None:
    measured, table, top = found.measurement, found.table, found.flags.top
    total = found.totals.amount
    _beginning(page, found)
    page.gap()
    if table.period and (start := table.period.grown_since):
        change, ago = sizes.change(table.period.grown_bytes or 0), time.time() - start
        page.line(f"Since {local_time(start)} ({human_duration(ago)} ago), in all: {change}")
    if files := [row for row in table.rows if isinstance(row, PathRow)]:
        _paths(page, "file", files, table.rest, total)
    elif rows := [row for row in table.rows if isinstance(row, SizeRow)]:
        sizes.table(page, found.by, rows + table.rest, total, found.sort)
        if By.KIND in found.by:
            sizes.explain_kinds(page, (row.name(By.KIND) for row in rows))
    if table.directories:
        page.gap()
        _paths(page, "directory", table.directories, [], total)
    if By.OWNER in found.by:
        quarantined.table(page, found.quarantine, top or FEW_ROWS)
    if not table.period:
        causes_text.explanations(page, measured.usage, found.causes or Causes(), found.sort)
        _limits(page, found.limits, top or FEW_LIMITS)
        message_text.waiting(page, found.waiting)
        if found.hints:
            page.gap()
        in_full = By.KIND in found.by or not found.flags.scope.is_everything
        hints.write(page, found.hints, (top or hints.FEW_HINTS) if in_full else 0)
    if found.flags.scope.is_everything and total.files:
        page.gap()
        page.line("To see how to free space, run `janitor advise`.")
    page.problems(measured.notices, measured.errors)


def _paths(
    page: Page, title: str, rows: Sequence[PathRow], rest: Sequence[SizeRow], total: Amount
) -> None:
    def figures(amount: Amount) -> list[Cell]:
        return [human_size(amount.on_disk), f"{amount.on_disk / (total.on_disk or 1):.0%}"]

    cells: list[list[Cell]] = [
        [
            *figures(row.sizes.amount),
            str(row.job or row.cluster or ""),
            row.owner,
            (row.key, PATH),
        ]
        for row in rows
    ]
    cells += [[*figures(row.sizes.amount), "", "", (row.key, PATH)] for row in rest]
    page.table([">size", ">share", "job", "owner", title], cells)


def _overview(page: Page, found: Report, overview: Overview, detail: _Detail) -> Page:
    measured, total, sort = found.measurement, overview.total, found.sort

    def table(key: By, rows: list[Row], most: int) -> None:
        # A row for the rest would take as much room as the one row that it stands for.
        shown = rows if len(rows) == most + 1 else rows[:most]
        every = [SizeRow.of(row, [key]) for row in (*shown, *sizes.rest(shown, total, len(rows)))]
        sizes.table(page, [key], every, total.amount, sort)
        page.gap()

    _beginning(page, found)
    if overview.large_file and _may_be_the_cause(overview.large_file, measured.outlook):
        _large_file(page, overview.large_file, total.amount)
    page.gap()
    if overview.volume:
        page.line(f"On {overview.volume.root} (for all volumes, use `--by volume,owner`):")
    table(By.OWNER, overview.owners, detail.owners)
    largest.write(page, overview.groups[: detail.groups], total, sort)
    page.gap()
    if detail.kinds:
        table(By.KIND, overview.kinds, detail.kinds)
    if detail.explains:
        causes_text.explanations(page, measured.usage, found.causes or Causes(), sort)
    if detail.limits:
        _limits(page, found.limits, detail.limits)
    page.gap()
    quarantined.line(page, found.quarantine)
    hints.write(page, found.hints)
    if found.totals.amount.files:
        page.line("To free space, run `janitor advise`. For other tables, use --by or --since.")
    page.problems(measured.notices, measured.errors, detail.problems)
    return page


def _may_be_the_cause(file: Row, outlook: Outlook) -> bool:
    """While something else fills the volume, a large old file would mislead the reader."""
    filling = [each for each in outlook.forecasts if each.is_full_within(WEEK) and each.causes]
    clusters = {grower.cluster for each in filling for grower in each.clusters}
    return not filling or not file.id or file.id.cluster in clusters


def _large_file(page: Page, row: Row, total: Amount) -> None:
    share = row.amount.on_disk / total.on_disk
    whose = f" of job {row.id} ({row.owner})" if isinstance(row.id, JobId) else ""
    page.line(f"One file{whose} takes {human_size(row.amount.on_disk)} ({share:.0%}): {row.key}")


def _reserves(page: Page, found: Sequence[Reserve]) -> None:
    for each in found:
        size = human_size(each.amount.allocated)
        if each.is_complete:
            page.line(f"A reserve of {size} is set aside in {each.directory}.")
        else:
            wanted = human_size(each.wanted)
            page.line((f"The reserve in {each.directory} has only {size} of {wanted}.", "yellow"))


def _limits(page: Page, limits: Sequence[Limit], most: int) -> None:
    def cells(of: Limit) -> list[Cell]:
        room = human_size(of.limit - of.used) if of.used < of.limit else ("none", "red")
        return [of.name, human_size(of.used), human_size(of.limit), room]

    if limits:
        page.heading("Limits, with the owner who has the least space left first")
        rows = [cells(limit) for limit in limits[:most]]
        if rest := limits[most:]:
            rows.append([f"({len(rest):,} more)", "", "", ""])
        page.table(["name", ">uses", ">limit", ">left"], rows)
