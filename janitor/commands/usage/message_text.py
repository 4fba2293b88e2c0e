"""The text of the message for a job owner. It is written so that an admin can forward it."""

from janitor.commands.shared.lines.limits import cause_of_waiting
from janitor.commands.shared.output.terminal import Page
from janitor.commands.shared.sections import measurement
from janitor.commands.shared.sections.largest_in_job import Large
from janitor.commands.usage.message import FEW_NAMES, Item, Message, Quarantined, Removal
from janitor.commands.usage.result import Limit, Report
from janitor.condor.messages import Waiting
from janitor.core import ClusterId, JobId, Status
from janitor.core.text import first_few, plural
from janitor.core.units import duration_in_words, human_size, human_space, local_time_with_zone
from janitor.inventory.rows import By, Sort

FEW_JOBS = 10
FEW_PATHS = 3


def write(page: Page, report: Report, message: Message) -> None:
    found, total = report.measurement.usage, report.totals.amount
    owner, removal, notices = message.owner, message.removal, message.notices
    items, rest = message.items or [], message.rest
    measurement.source(page, report.measurement.source)
    taken = human_space(total)
    if report.sort is Sort.FILES:
        taken += f" and {total.inodes:,} inodes (one for each file or directory)"
    scope = report.flags.scope
    jobs = "these jobs" if removal or scope.jobs or scope.constrained else "your jobs"
    if total.inodes:
        page.paragraph(
            f"{owner}, {jobs} use {taken} in HTCondor's spool. When the spool is full, nobody's "
            "jobs can run."
        )
    else:
        page.paragraph(f"{owner}, {jobs} have no files in HTCondor's spool.")
    if removal:
        _removal(page, "These jobs", removal)
    for each in () if removal else notices:
        ids = first_few([str(job.id) for job in each.jobs], FEW_JOBS)
        which = f"{plural(len(each.jobs), 'job')} ({ids})"
        _removal(page, which, Removal(each.date, each.listing))
    states = [row.key for row in found.inventory.rows(By.STATE)]
    if (removal or notices) and Status.COMPLETED.label in states:
        page.paragraph(
            "A completed job can leave earlier. After condor_submit -spool, HTCondor normally "
            "keeps it for only 10 days."
        )
    if message.quarantine and message.quarantine.jobs:
        _quarantine(page, message.quarantine)
    for limit in report.limits:
        _limit(page, limit)
    waiting(page, report.waiting)
    measurement.volumes(page, report.measurement)
    for item in items:
        _item(page, item, report.sort)
    if rest:
        size = human_size(sum(group.row.amount.on_disk for group in rest))
        page.gap()
        every = len(items) + len(rest)
        page.paragraph(f"{len(rest):,} more use {size} together; --top {every} lists them all.")
    if items:
        page.gap()
        page.paragraph("To see a job in detail, run `janitor explain JOB` on the access point.")
    page.problems(found.notices, found.errors)


def _quarantine(page: Page, own: Quarantined) -> None:
    ids = first_few([str(job) for job in own.jobs], FEW_NAMES)
    page.paragraph(
        f"In addition, janitor's quarantine has {human_space(own.totals.amount)} of your files,"
        f" which it removed from {plural(len(own.jobs), 'job')} ({ids}). They can be deleted from "
        f"{local_time_with_zone(own.expires or 0)}, or earlier if space runs out. To get any of "
        "them back, ask your administrator now."
    )


def _limit(page: Page, own: Limit) -> None:
    effect = (
        "HTCondor refuses your submissions that send files, until you are under it again."
        if own.used >= own.limit
        else "HTCondor refuses a submission that would take you over that limit."
    )
    used, limit = human_size(own.used), human_size(own.limit)
    page.paragraph(f"You use {used} of your limit of {limit}. {effect}")


def waiting(page: Page, found: Waiting | None) -> None:
    if found and found.jobs:
        ids = first_few([str(job) for job in found.jobs], FEW_JOBS)
        page.paragraph(
            f"Waiting for room: {plural(len(found.jobs), 'job')} ({ids}), because "
            f"{cause_of_waiting(found)}. A job can start when there is room, or "
            f"{duration_in_words(found.seconds)} after its submission."
        )


def _removal(page: Page, which: str, removal: Removal) -> None:
    page.paragraph(
        f"{which} will be removed on {local_time_with_zone(removal.date)}, and their files will "
        "be deleted. Before then, copy what you need from the directory that `janitor explain JOB` "
        "names. To keep a job, release it if it is held, or run `condor_qedit JOB JanitorSkip "
        "true`. This command lists all these jobs, including those that have no files "
        "in the spool:"
    )
    for line in removal.listing.split("\n"):
        page.command(line)


def _item(page: Page, item: Item, sort: Sort) -> None:
    row = item.row
    if isinstance(row.id, ClusterId):
        title = f"Cluster {row.id.cluster}"
    else:
        title = f"Job {row.id}" if isinstance(row.id, JobId) else row.key.capitalize()
    inodes = f", {plural(row.amount.inodes, 'inode')}" if sort is Sort.FILES else ""
    page.heading(f"{title}, {row.state}: {human_size(row.amount.on_disk)}{inodes}")
    job = item.largest_job
    if largest := item.largest.worth_naming(job.amount, sort, FEW_PATHS):
        where = "" if job == row else f" in job {job.id}"
        page.paragraph(f"Largest{where}: {', '.join(map(_with_size, largest))}", 2)
    page.paragraph(item.why, 2)
    page.steps(item.steps)


def _with_size(large: Large) -> str:
    files = f" in {large.amount.files:,} files" if large.amount.files > 1 else ""
    return f"{large.name} ({human_size(large.amount.on_disk)}{files})"
