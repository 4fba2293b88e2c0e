"""The note for a job owner. It is addressed to them, so an admin can forward it."""

from collections.abc import Sequence
from typing import NamedTuple

from janitor.commands.shared import limits_report
from janitor.commands.shared.largest import Group
from janitor.commands.shared.pending import Pending
from janitor.commands.shared.terminal import Page
from janitor.commands.usage import report
from janitor.commands.usage.message import Item
from janitor.core import ClusterId, JobId, Status
from janitor.core.text import first_few, plural
from janitor.core.units import human_size, human_space, local_time_with_zone
from janitor.inventory.rows import By, Sort
from janitor.inventory.usage import Usage

FEW_ITEMS = 10


class Removal(NamedTuple):
    date: float
    listing: str  # The command with which the owner lists the jobs.


def write(
    page: Page,
    owner: str,
    found: Usage,
    items: Sequence[Item],
    rest: Sequence[Group],
    removal: Removal | None,
    notices: Sequence[Pending],
) -> None:
    """`removal` is about all the selected jobs, and so replaces their `notices`."""
    report.source(page, found.survey.queue.source)
    total = found.inventory.total().amount
    taken = human_space(total)
    if found.scarcest is Sort.FILES:
        taken += f" and {total.inodes:,} inodes (one for each file or directory)"
    page.paragraph(
        f"{owner}, {'these' if removal else 'your'} jobs use {taken} in HTCondor's spool. When the "
        "spool is full, nobody's jobs can run."
    )
    if removal:
        _removal(page, "They", removal)
    for each in () if removal else notices:
        ids = first_few([str(job.id) for job in each.jobs], FEW_ITEMS)
        which = f"{plural(len(each.jobs), 'job')} ({ids})"
        _removal(page, which, Removal(each.date, each.listing))
    states = [row.key for row in found.inventory.rows(By.STATE)]
    if (removal or notices) and Status.COMPLETED.label in states:
        page.paragraph(
            "A completed job can leave earlier. After condor_submit -spool, HTCondor normally "
            "keeps it for only 10 days."
        )
    limits_report.own_limit(page, found.allowances)
    report.volumes(page, found)
    for item in items:
        _item(page, item, found.scarcest)
    if rest:
        size = human_size(sum(group.row.amount.size for group in rest))
        page.gap()
        every = len(items) + len(rest)
        page.paragraph(f"{len(rest):,} more use {size} together; --top {every} lists them all.")
    page.gap()
    report.explain_kinds(page, (kind for item in items for kind, _ in item.kinds))
    page.gap()
    page.paragraph("To see a job in detail, run `janitor explain JOB` on the access point.")
    report.notices_and_errors(page, found)


def _removal(page: Page, which: str, removal: Removal) -> None:
    page.paragraph(
        f"{which} will be removed on {local_time_with_zone(removal.date)}, and their files will "
        "be deleted. Before then, copy what you need. If a job is held, you can keep it by "
        "releasing it. This command lists all these jobs, including those that have no files "
        "in the spool:"
    )
    for line in removal.listing.split("\n"):
        page.command(line)


def _item(page: Page, item: Item, scarcest: Sort) -> None:
    row = item.row
    if isinstance(row.id, ClusterId):
        title = f"Cluster {row.id.cluster}"
    else:
        title = f"Job {row.id}" if isinstance(row.id, JobId) else row.key.capitalize()
    inodes = f", {plural(row.amount.inodes, 'inode')}" if scarcest is Sort.FILES else ""
    page.heading(f"{title}, {row.state}: {human_size(row.amount.size)}{inodes}")
    page.paragraph(", ".join(f"{human_size(size)} {kind}" for kind, size in item.kinds), 2)
    page.paragraph(item.why, 2)
    page.steps(item.steps)
