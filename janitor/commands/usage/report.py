"""The text report of `janitor usage`, which shows who and what fills the spool."""

import time
from collections.abc import Iterable, Mapping, Sequence

from janitor.commands.shared import causes_report, largest, limits_report
from janitor.commands.shared.causes import Causes
from janitor.commands.shared.layout import COMMAND
from janitor.commands.shared.terminal import Cell, Page, bar
from janitor.core import Kind, Source
from janitor.core.text import plural
from janitor.core.units import human_duration, human_size, human_space
from janitor.inventory.rows import By, Key, Row, Sort
from janitor.inventory.usage import Usage
from janitor.rules.checkpoints.hint import LIST_COMMAND, Hint, Remedy
from janitor.spool.roots import NEARLY_FULL_PERCENT

DEFAULT_TOP = 20
FEW_HINTS = 5
# The overview is this short so that its first twenty lines reach the largest cluster or job.
_FEW_OWNERS_OR_KINDS = 3

_SOURCES = {
    Source.QUEUE_LOG: "The schedd does not answer, so janitor used the job queue log instead.",
    Source.DISK: "The schedd does not answer, and janitor cannot read the job queue log. So this "
    "report uses the owners of the directories, and each age is that of the newest file.",
}
# The kinds whose names do not explain themselves.
_KIND_MEANINGS: dict[str, str] = {
    Kind.CURRENT: "checkpoints that janitor keeps, such as each job's newest",
    Kind.SUPERSEDED: "old checkpoints that newer ones have replaced",
    Kind.UNCLAIMED: "probably checkpoints, but no rule says that they are old, so they stay",
    Kind.INPUT: "files that were sent to the spool when the jobs were submitted, which stay",
    Kind.RESULT: "the jobs' output files, which stay until their owners fetch them",
    Kind.CORE_DUMP: "what crashed programs left behind; the rule core-dumps can remove old ones",
    Kind.LOG: "the jobs' standard output, standard error and log files, which stay",
    Kind.OTHER: "files whose purpose janitor cannot tell, which stay",
    Kind.DEAD_TRANSFER: "files from an upload that never finished",
    Kind.ORPHAN: "files of jobs that are no longer in the queue",
    Kind.IN_DOUBT: "files of jobs that are not in the queue but may still be alive, so they "
    "stay; `janitor explain JOB` says why",
    Kind.QUARANTINE: "files that janitor has removed from jobs, and can still restore",
    Kind.RESERVE: "space that janitor has set aside for when the volume is full",
    Kind.HTCONDOR: "HTCondor's own files",
}


def explain_kinds(page: Page, kinds: Iterable[str]) -> None:
    for kind in dict.fromkeys(kinds):
        if kind in _KIND_MEANINGS:
            page.line((f"  - {kind}: {_KIND_MEANINGS[kind]}", "dim"))


def source(page: Page, of: Source) -> None:
    if of in _SOURCES:
        page.line((_SOURCES[of], "yellow"))


def volumes(page: Page, found: Usage) -> None:
    for volume in found.all_volumes:
        what = "" if volume in found.volumes else " (holds the job queue log)"
        room = f"{human_size(volume.free)} free of {human_size(volume.size)}"
        text = f"{volume.root}{what}: {room} ({volume.percent_full}% full)"
        if volume.is_short_of_inodes or volume.percent_of_inodes >= NEARLY_FULL_PERCENT:
            left = f"{volume.free_inodes:,} of {volume.inodes:,} are free"
            text += f". It is running out of inodes: {left}. Each file or directory needs one."
        page.line(text)


def notices_and_errors(page: Page, found: Usage) -> None:
    page.remarks("Note", "yellow", found.notices)
    page.remarks("Error", "red", found.errors)


def overview(page: Page, found: Usage, causes: Causes, sort: Sort) -> None:
    total = _beginning(page, found, causes, sort, "The spool holds")
    tables = {
        key: found.inventory.rows(key, sort=sort)[:_FEW_OWNERS_OR_KINDS]
        for key in (By.OWNER, By.KIND)
    }
    for key, rows in tables.items():
        page.gap()
        _table(page, [key], rows, total, sort)
    page.gap()
    largest_groups(page, found, causes, sort, largest.FEW_GROUPS)
    kinds = [row.key for row in tables[By.KIND]]
    if any(kind in _KIND_MEANINGS for kind in kinds):
        page.heading("What these kinds of file are")
        explain_kinds(page, kinds)
    _end(page, found, causes, sort, None)


def largest_groups(page: Page, found: Usage, causes: Causes, sort: Sort, most: int) -> None:
    """Adds a table of the largest clusters, jobs, and paths that belong to no job."""
    of_jobs = largest.join_small_clusters(largest.clusters_and_jobs(found, sort), sort)
    groups = largest.ranked([*of_jobs, *causes.paths], sort)
    rows, total = [group.row for group in groups], found.inventory.total()
    _table(page, [By.JOB], _with_rest(rows, most), total, sort, title="cluster, job or path")


def write(
    page: Page,
    found: Usage,
    keys: Sequence[Key],
    top: int | None,
    whole: bool = True,
    sort: Sort = Sort.SIZE,
    causes: Causes | None = None,
) -> None:
    causes = causes or Causes()
    total = _beginning(page, found, causes, sort, "The spool holds" if whole else "Those jobs have")
    page.gap()
    rows, most = found.inventory.rows(*keys, sort=sort), top or DEFAULT_TOP
    _table(page, keys, _with_rest(rows, most), total, sort)
    if By.KIND in keys:
        explain_kinds(page, ((row.keys or [row.key])[keys.index(By.KIND)] for row in rows[:most]))
    _end(page, found, causes, sort, top, whole)


def _beginning(page: Page, found: Usage, causes: Causes, sort: Sort, subject: str) -> Row:
    total = found.inventory.total()
    size = human_space(total.amount) + (" that you can see" if found.unseen else "")
    count = plural(total.amount.files, "file")
    if sort is Sort.FILES:
        count += f" and {plural(total.amount.directories, 'directory', 'directories')}"
    source(page, found.survey.queue.source)
    page.line(
        (f"{subject} {size} in {count}", "bold"),
        f". janitor can remove {human_size(total.going)} of these files now.",
    )
    volumes(page, found)
    causes_report.headlines(page, causes)
    limits_report.reserves(page, found.reserves)
    return total


def _end(
    page: Page, found: Usage, causes: Causes, sort: Sort, top: int | None, whole: bool = True
) -> None:
    causes_report.explanations(page, found, causes, sort)
    limits_report.allowances(page, found.allowances, top or limits_report.FEW_LIMITS)
    old_checkpoints(page, found, top or FEW_HINTS)
    if whole and found.inventory.total().amount.files:
        page.gap()
        page.line("To see how to free space, run `janitor advise`. For other tables, use --by.")
    notices_and_errors(page, found)


def _with_rest(rows: list[Row], most: int) -> list[Row]:
    rest = rows[most:]
    return [*rows[:most], Row.sum(f"({len(rest):,} more)", rest)] if rest else rows


def shares(page: Page, keys: Sequence[Key], rows: Sequence[Row], about: Mapping[str, str]) -> None:
    """Adds the table of sizes. `about` maps a row's key to a remark for the last column."""
    _table(page, keys, rows, Row.sum("total", rows), Sort.SIZE, about)


def _table(
    page: Page,
    keys: Sequence[Key],
    rows: Sequence[Row],
    total: Row,
    sort: Sort,
    about: Mapping[str, str] | None = None,
    title: str = "",
) -> None:
    extra_columns = [key for key in (By.OWNER, By.STATE) if By.JOB in keys and key not in keys]
    now, by_size = time.time(), sort is Sort.SIZE

    def cells(row: Row) -> list[Cell]:
        names = [*(row.keys or [row.key]), *[""] * len(keys)][: len(keys)]
        if By.JOB in keys:
            is_of_no_job = row.owner.startswith("(")
            names += ["" if is_of_no_job else getattr(row, column) for column in extra_columns]
            names.append(human_duration(now - row.since) if row.since else "")
        share = sort.of(row.amount) / (sort.of(total.amount) or 1)
        size, count = (
            human_size(row.amount.size),
            row.amount.files if by_size else row.amount.inodes,
        )
        return [
            *names,
            size if by_size else f"{count:,}",
            f"{share:.0%}",
            (bar(share, 10 if By.JOB in keys else 20), "cyan"),
            f"{count:,}" if by_size else size,
            human_size(row.going) if row.going else "-",
            about.get(row.key, "") if about else "",
        ]

    names = [*([title] if title else keys), *extra_columns, *([">age"] if By.JOB in keys else [])]
    first, other = (">size", "??>files") if by_size else (">inodes", "??>size")
    share = ">share" if title else "??>share"
    if rows:
        page.table([*names, first, share, "???", other, "?>removable", ""], map(cells, rows))


def old_checkpoints(page: Page, found: Usage, most: int = FEW_HINTS) -> None:
    if not (hints := list(found.inventory.hints().items())):
        return
    size = human_size(sum(hint.size for _, hint in hints))
    page.heading(f"Files that may be old checkpoints: {size} in {plural(len(hints), 'job')}")
    page.paragraph(
        "janitor keeps these files, because only the owner knows whether they are still needed. "
        "If the job can restart from any one of its checkpoints, the owner can let janitor remove "
        "the older ones with a line in the submit file. They are then lost as results too, which "
        "means that the owner does not get them when the job ends."
    )
    page.table(
        ["job", ">could be freed", "?>checkpoints in all", "line for the submit file"],
        (
            [str(job), human_size(h.size), f"{h.generations:,}", _remedy(h)]
            for job, h in hints[:most]
        ),
    )
    if any(hint.remedy is Remedy.DROP_DELETED for _, hint in hints):
        page.line("+JanitorDropDeleted also removes a file that the job has only moved elsewhere.")
    if any(hint.remedy is Remedy.FILE_LIST for _, hint in hints):
        page.line(
            f"With +JanitorFileList, the job must run `{LIST_COMMAND}` before each checkpoint."
        )
    if any(hint.after_this_run for _, hint in hints):
        page.paragraph(
            "A running job that never deletes its checkpoints sends them all again each time. "
            "+JanitorSeries then frees space only after the job is evicted. It is better if the "
            "job deletes its old checkpoints itself."
        )


def _remedy(found: Hint) -> Cell:
    return (found.submit_line, COMMAND) if found.submit_line else f"none, because {found.advice}"


def hint(page: Page, found: Hint) -> None:
    pattern = f", named {found.pattern}" if found.pattern else ""
    page.heading(f"This job seems to have {plural(found.generations, 'checkpoint')}{pattern}")
    advice = found.advice.removesuffix(found.submit_line).rstrip()
    ending = " to the submit file:" if found.submit_line else "."
    page.line(f"  The older ones use {human_size(found.size)}, and janitor keeps them for now.")
    page.line(f"  {advice[:1].upper()}{advice[1:]}{ending}")
    if found.submit_line:
        page.command(found.submit_line, 4)
    if found.qedit_arguments:
        page.paragraph(
            "That line is for later jobs. `janitor usage --owner NAME` prints a command that does "
            "the same for this job.",
            2,
        )
