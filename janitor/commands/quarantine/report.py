"""The text reports of `janitor quarantine list`, `restore` and `purge`."""

import time
from collections.abc import Sequence

from janitor.commands.shared.terminal import Cell, Page
from janitor.config import Config, Mode
from janitor.core import Amount, Origin
from janitor.core.text import first_few, plural
from janitor.core.units import human_duration, human_size, human_space, local_time
from janitor.quarantine.purge import expiry
from janitor.quarantine.record import unescape
from janitor.quarantine.restore import Restored
from janitor.quarantine.session import Ledger
from janitor.quarantine.store import QuarantineEntry, is_vmx


def table(page: Page, entries: Sequence[QuarantineEntry], config: Config) -> None:
    page.table(
        ["job", "owner", "quarantined", ">size", "?>files", "expires", "contents"],
        (_holding_row(entry, config) for entry in entries),
    )
    for entry in entries:
        if entry.unfinished:
            remark = (
                "is being moved now, or its move was interrupted. If it was interrupted, the next "
                "`janitor --commit` repairs it."
            )
            page.line((f"  {entry.name} {remark}", "yellow"))
        elif entry.damage:
            remark = f"is damaged, but its files can be restored: {entry.damage}."
            page.line((f"  {entry.name} {remark}", "red"))


def _holding_row(entry: QuarantineEntry, config: Config) -> list[Cell]:
    left = expiry(entry, config.quarantine) - time.time()
    expires = f"in {human_duration(left)}" if left > 0 else "now"
    what: Cell = first_few(entry.generations, 1)
    if entry.record.of_orphan:
        what = ("orphan", "yellow")
    if entry.unfinished:
        expires, what = "-", ("unfinished", "yellow")
    elif entry.damage:
        expires, what = "never", ("damaged", "red")
    record = entry.record
    size, files = human_size(entry.size), f"{entry.files:,}"
    return [str(record.job), record.owner, local_time(record.time), size, files, expires, what]


def _amount(entries: Sequence[QuarantineEntry]) -> str:
    size = human_space(Amount.sum(entry.amount for entry in entries))
    return f"{size} in {plural(len(entries), 'entry', 'entries')}"


def listing(
    page: Page, entries: Sequence[QuarantineEntry], config: Config, with_names: bool = False
) -> None:
    if not entries:
        page.line("The quarantine is empty.")
        return
    table(page, entries, config)
    for entry in entries if with_names else ():
        page.heading(f"Removed from job {entry.record.job} on {local_time(entry.record.time)}")
        rows = ([human_size(i.size), i.rule or "-", unescape(i.name)] for i in entry.items)
        page.table([">size", "rule", "name"], rows)
    page.heading(f"The quarantine holds {_amount(entries)}.")
    page.line("To put a job's files back, run `janitor quarantine restore JOB`.")
    page.line(
        "To delete the entries that have expired, run `janitor quarantine purge --commit`. A sweep "
        "with --commit does that too."
    )


def restored(page: Page, done: Restored, at_home: bool) -> None:
    what = f"{plural(done.files, 'file')} ({human_size(done.size)})"
    page.line((f"{'Copied' if done.copied else 'Restored'} {what} to {done.target}.", "bold"))
    if done.copied:
        why = "That directory is on another file system"
        if at_home:
            why = "The job may end before it starts again"
        page.line(f"{why}, so the quarantine also keeps the files until they expire.")
    if at_home:
        page.line("janitor will not remove these files again.")
        _what_happens_next(page, done)


def _what_happens_next(page: Page, done: Restored) -> None:
    if Origin.DIRECTORY in done.origins:
        page.line("The job gets them at its next start.")
    if Origin.TRANSFER in done.origins:
        page.line(
            "The files of the unfinished upload are back in the job's .tmp directory, and may be "
            "incomplete. If the owner needs them, copy them before the job starts or ends."
        )
    if done.origins & {Origin.LEVEL, Origin.CLUSTER}:
        page.line(
            "The job was not in the queue when janitor removed these files. Unless it is back, "
            "condor_preen will delete them. So copy them now if the owner needs them."
        )
    if Origin.DIRECTORY in done.origins and any(is_vmx(item.name) for item in done.items):
        page.line(
            "HTCondor resumes a VMware job from the first .vmx file that it finds. That may now be "
            "one of the restored files."
        )


def purged(
    page: Page, ledger: Ledger, spared: Sequence[QuarantineEntry], mode: Mode, config: Config
) -> None:
    if ledger.purged:
        table(page, ledger.purged, config)
    damaged = [
        f"{e.path} was not purged, because {e.damage}. To purge it too, add --damaged"
        + (" --orphans." if e.record.of_orphan else ".")
        for e in spared
    ]
    page.remarks("Note", "yellow", [*ledger.notices, *damaged])
    page.remarks("Error", "red", ledger.errors)
    if not ledger.purged:
        page.heading("Nothing was purged." if mode is Mode.COMMIT else "Nothing would be purged.")
        page.line(
            "To purge files before they expire, name a job or give --all. `janitor quarantine "
            "list` shows what is there."
        )
    elif mode is Mode.COMMIT:
        page.heading(f"Freed {_amount(ledger.purged)}.")
    else:
        page.heading(
            f"Dry run: would permanently delete {_amount(ledger.purged)}. To do it, add --commit."
        )
