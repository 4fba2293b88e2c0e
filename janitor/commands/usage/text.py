"""The text of `janitor usage`."""

from collections.abc import Sequence

from janitor.commands.shared.causes import text as causes_text
from janitor.commands.shared.causes.result import Causes
from janitor.commands.shared.output.terminal import Cell, Page
from janitor.commands.shared.sections import hints, largest, measurement, sizes
from janitor.commands.usage import message_text
from janitor.commands.usage.result import Limit, Report
from janitor.core.text import plural
from janitor.core.units import human_size, human_space
from janitor.inventory.rows import By, Sort
from janitor.spool.reserve import Reserve

FEW_LIMITS = 5
# The overview is this short so that its first twenty lines reach the largest cluster or job.
_FEW_OWNERS_OR_KINDS = 3


def write(page: Page, found: Report) -> None:
    message, measured, top = found.message, found.measurement, found.flags.top
    if message and message.has_something_to_say:
        message_text.write(page, found, message)
        return
    causes = found.causes or Causes()
    measurement.source(page, measured.source)
    _totals(page, found)
    measurement.volumes(page, measured)
    causes_text.headlines(page, causes)
    _reserves(page, measured.reserves)
    if found.flags.overview:
        _overview(page, found, causes)
    else:
        _table(page, found)
    causes_text.explanations(page, measured.usage, causes, found.sort)
    _limits(page, found.limits, top or FEW_LIMITS)
    hints.write(page, found.hints, top or hints.FEW_HINTS)
    if found.flags.scope.is_everything and found.totals.amount.files:
        page.gap()
        page.line("To see how to free space, run `janitor advise`. For other tables, use --by.")
    page.problems(measured.notices, measured.errors)


def _totals(page: Page, found: Report) -> None:
    subject = "The spool holds" if found.flags.scope.is_everything else "Those jobs have"
    amount = found.totals.amount
    size = human_space(amount) + (" that you can see" if found.measurement.usage.unseen else "")
    count = plural(amount.files, "file")
    if found.sort is Sort.FILES:
        count += f" and {plural(amount.directories, 'directory', 'directories')}"
    page.line(
        (f"{subject} {size} in {count}", "bold"),
        f". janitor can remove {human_size(found.totals.going)} of these files now.",
    )


def _table(page: Page, found: Report) -> None:
    page.gap()
    sizes.table(page, found.by, found.rows + found.rest, found.totals.amount, found.sort)
    if By.KIND in found.by:
        sizes.explain_kinds(page, (row.name(By.KIND) for row in found.rows))


def _overview(page: Page, found: Report, causes: Causes) -> None:
    usage, sort = found.measurement.usage, found.sort
    tables = {
        key: usage.inventory.rows(key, sort=sort)[:_FEW_OWNERS_OR_KINDS]
        for key in (By.OWNER, By.KIND)
    }
    for key, rows in tables.items():
        page.gap()
        shown = [sizes.SizeRow.of(row, [key]) for row in rows]
        sizes.table(page, [key], shown, found.totals.amount, sort)
    page.gap()
    largest.table(page, usage, causes.paths, sort, largest.FEW_GROUPS)
    kinds = [row.key for row in tables[By.KIND]]
    if any(kind in sizes.KIND_MEANINGS for kind in kinds):
        page.heading("What these kinds of file are")
        sizes.explain_kinds(page, kinds)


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
        page.table(["name", ">uses", ">limit", ">left"], map(cells, limits[:most]))
        page.more(len(limits), most, f"--top {len(limits)}")
