"""The text report of `janitor usage`, which shows who and what fills the spool."""

import time
from collections.abc import Mapping, Sequence

from janitor.checkpoints.hint import LIST_COMMAND, Hint, Remedy
from janitor.cli import limits_report
from janitor.cli.layout import COMMAND
from janitor.cli.terminal import Cell, Page, bar
from janitor.model import ClusterId, Source
from janitor.text import plural
from janitor.units import human_duration, human_size, human_space
from janitor.usage import By, Row, Usage
from janitor.usage.note import Item

DEFAULT_TOP = 20
FEW_HINTS = 5
FEW_ITEMS = 10
_FEW_INODES = 0.1  # Free inodes are shown only if less than this fraction of all inodes is free.

_SOURCES = {
    Source.QUEUE_LOG: "The schedd does not answer, so this goes by the queue's log.",
    Source.DISK: "Neither the schedd nor the queue's log can be read, so this goes by the owners "
    "of the directories. Ages are those of the newest files.",
}


def source(page: Page, of: Source) -> None:
    if of in _SOURCES:
        page.line((_SOURCES[of], "yellow"))


def volumes(page: Page, found: Usage) -> None:
    for volume in found.volumes:
        short = volume.free_inodes < volume.inodes * _FEW_INODES
        inodes = f", and {volume.free_inodes:,} of {volume.inodes:,} inodes" if short else ""
        room = f"{human_size(volume.free)} free of {human_size(volume.size)}"
        page.line(f"{volume.root}: {room}{inodes}")


def notices_and_errors(page: Page, found: Usage) -> None:
    page.remarks("Note", "yellow", found.notices)
    page.remarks("Error", "red", found.errors)


def write(
    page: Page, found: Usage, by: By | Sequence[By], top: int | None, whole: bool = True
) -> None:
    rows = found.rows(by)
    total = Row.sum("total", rows)
    subject = "The spool holds" if whole else "Those jobs have"
    size = human_space(total.amount) + (" that you can see" if found.unseen else "")
    source(page, found.source)
    page.line(
        (f"{subject} {size} in {plural(total.files, 'file')}", "bold"),
        f"; a sweep could take {human_size(total.reclaimable)}.",
    )
    volumes(page, found)
    limits_report.reserves(page, found.reserves)
    shown, rest = rows[: top or DEFAULT_TOP], rows[top or DEFAULT_TOP :]
    if rest:
        shown.append(Row.sum(f"({len(rest):,} more)", rest))
    if shown:
        page.gap()
        shares(page, by, shown, {})
    limits_report.allowances(page, found.allowances, top or limits_report.FEW_LIMITS)
    _hints(page, found, top or FEW_HINTS)
    if whole and rows:
        page.gap()
        page.line("`janitor advise` says what would free space.")
    notices_and_errors(page, found)


def shares(
    page: Page, by: By | Sequence[By], rows: Sequence[Row], about: Mapping[str, str]
) -> None:
    """Adds the table of sizes. `about` maps a row's key to a remark for the last column."""
    keys = [By(by)] if isinstance(by, str) else list(by)
    extra_columns = [key for key in (By.OWNER, By.STATE) if By.JOB in keys and key not in keys]
    total = sum(row.size for row in rows) or 1
    now = time.time()

    def cells(row: Row) -> list[Cell]:
        names = [*(row.keys or [row.key]), *[""] * len(keys)][: len(keys)]
        if By.JOB in keys:
            names += ["" if row.id is None else getattr(row, column) for column in extra_columns]
            names.append(human_duration(now - row.since) if row.since else "")
        return [
            *names,
            human_size(row.size),
            f"{row.size / total:.0%}",
            (bar(row.size / total, 10 if By.JOB in keys else 20), "cyan"),
            f"{row.files:,}",
            human_size(row.reclaimable) if row.reclaimable else "-",
            about.get(row.key, ""),
        ]

    duration_header = [">for"] if By.JOB in keys else []
    amounts = [">size", "??>share", "???", "??>files", "?>reclaimable", ""]
    page.table([*keys, *extra_columns, *duration_header, *amounts], map(cells, rows))


def _hints(page: Page, found: Usage, most: int) -> None:
    if not (hints := found.largest_hints()):
        return
    at_stake = human_size(sum(hint.size for _, hint in hints))
    page.heading(f"Undeclared series, never touched: {at_stake} in {plural(len(hints), 'job')}")
    page.table(
        ["job", ">at stake", "?>generations", "submit line that opts in"],
        (
            [str(job), human_size(h.size), f"{h.generations:,}", _remedy(h)]
            for job, h in hints[:most]
        ),
    )
    page.line("Only the owner knows whether these are old checkpoints or results.")
    page.line("With such a line, the older ones are lost as results too.")
    if any(hint.remedy is Remedy.DROP_DELETED for _, hint in hints):
        page.line("JanitorDropDeleted also takes a file that the job only moved elsewhere.")
    if any(hint.remedy is Remedy.FILE_LIST for _, hint in hints):
        page.line(f"With JanitorFileList, a job runs `{LIST_COMMAND}` before each checkpoint.")
    if any(hint.after_this_run for _, hint in hints):
        page.line("A running job that deletes nothing sends it all again, so a series frees that")
        page.line("only after an eviction. It is better if the job deletes its old checkpoints.")


def _remedy(found: Hint) -> Cell:
    return (found.submit_line, COMMAND) if found.submit_line else f"none: {found.advice}"


def hint(page: Page, found: Hint) -> None:
    pattern = f" of {found.pattern}" if found.pattern else ""
    page.heading(f"Undeclared series: {plural(found.generations, 'generation')}{pattern}")
    advice = found.advice.removesuffix(found.submit_line).rstrip()
    page.line(f"  {human_size(found.size)} is at stake; {advice}{'' if found.submit_line else '.'}")
    if found.submit_line:
        page.command(found.submit_line, 4)


def note(page: Page, owner: str, found: Usage, items: Sequence[Item]) -> None:
    """Adds the message for a job owner. It is addressed to them, so an admin can forward it."""
    rows = found.rows(By.JOB)
    total = Row.sum("total", rows)
    source(page, found.source)
    page.paragraph(
        f"{owner}, your jobs take {human_space(total.amount)} in HTCondor's spool. "
        "When the spool is full, nobody's jobs can run."
    )
    limits_report.own_limit(page, found.allowances)
    volumes(page, found)
    for item in items:
        row = item.row
        title = f"Cluster {row.id.cluster}" if isinstance(row.id, ClusterId) else f"Job {row.id}"
        page.heading(f"{title}, {row.state}: {human_size(row.size)}")
        page.paragraph(", ".join(f"{human_size(size)} {kind}" for kind, size in item.kinds), 2)
        page.paragraph(item.why, 2)
        for step in item.steps:
            page.paragraph(step.purpose, 2)
            if step.command:
                page.command(step.command, 4)
    if rest := rows[len(items) :]:
        size = human_size(sum(row.size for row in rest))
        page.gap()
        page.paragraph(f"{len(rest):,} more take {size} together; --top {len(rows)} lists all.")
    page.gap()
    page.paragraph("`janitor explain JOB` on the access point shows a job in detail.")
    notices_and_errors(page, found)
