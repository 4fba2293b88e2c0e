"""The text reports of `janitor quarantine list`, `restore` and `purge`."""

import time
from collections.abc import Sequence

from janitor.cli.terminal import Cell, Page
from janitor.config import Config, Mode
from janitor.model import Amount
from janitor.quarantine.purge import expiry
from janitor.quarantine.restore import Restored
from janitor.quarantine.session import Ledger
from janitor.quarantine.store import Holding, is_vmx
from janitor.text import plural
from janitor.units import human_duration, human_size, human_space, local_time


def holdings(page: Page, entries: Sequence[Holding], config: Config) -> None:
    page.table(
        ["job", "owner", "quarantined", ">size", "?>files", "expires", "generations"],
        (_holding_row(holding, config) for holding in entries),
    )
    for holding in entries:
        if holding.unfinished:
            remark = "is under way, or cut short: the next commit puts it right."
            page.line((f"  {holding.name} {remark}", "yellow"))
        elif holding.damage:
            remark = f"is damaged, but its files can be restored: {holding.damage}."
            page.line((f"  {holding.name} {remark}", "red"))


def _holding_row(holding: Holding, config: Config) -> list[Cell]:
    left = expiry(holding, config.quarantine) - time.time()
    expires = f"in {human_duration(left)}" if left > 0 else "now"
    names = holding.generations
    what: Cell = ", ".join(names[:1]) + (f" +{len(names) - 1:,}" if len(names) > 1 else "")
    if holding.record.of_orphan:
        what = ("orphan", "yellow")
    if holding.unfinished:
        expires, what = "-", ("unfinished", "yellow")
    elif holding.damage:
        expires, what = "never", ("damaged", "red")
    record = holding.record
    size, files = human_size(holding.size), f"{holding.files:,}"
    return [str(record.job), record.owner, local_time(record.time), size, files, expires, what]


def _amount(entries: Sequence[Holding]) -> str:
    size = human_space(Amount.sum(holding.amount for holding in entries))
    return f"{size} in {plural(len(entries), 'entry', 'entries')}"


def held(page: Page, entries: Sequence[Holding], config: Config) -> None:
    if not entries:
        page.line("The quarantine is empty.")
        return
    holdings(page, entries, config)
    page.heading(f"The quarantine holds {_amount(entries)}.")
    page.line("A commit or `janitor quarantine purge --commit` frees those that have expired.")


def restored(page: Page, done: Restored, at_home: bool) -> None:
    what = f"{plural(done.files, 'file')} ({human_size(done.size)})"
    page.line((f"{'Copied' if done.copied else 'Restored'} {what} to {done.target}.", "bold"))
    if done.copied:
        page.line("That is another file system, so the quarantine keeps them until they expire.")
    if at_home:
        page.line("No sweep will take them again.")
        page.line(
            "The job gets them at its next start. If it ends before that, they go with its "
            "directory, so copy them from there if its owner needs them."
        )
    if at_home and any(is_vmx(item.name) for item in done.items):
        page.line(
            "HTCondor resumes from the first vmx that it finds, which may now be one of these."
        )


def purged(
    page: Page, ledger: Ledger, spared: Sequence[Holding], mode: Mode, config: Config
) -> None:
    if ledger.purged:
        holdings(page, ledger.purged, config)
    damaged = [f"{h.path} stays, since {h.damage}. Add --damaged to purge it." for h in spared]
    page.remarks("Note", "yellow", [*ledger.notices, *damaged])
    if mode is Mode.DRY_RUN:
        page.remarks("Warning", "red", _orphan_warnings(ledger.purged))
    page.remarks("Error", "red", ledger.errors)
    if not ledger.purged:
        page.heading("Nothing was purged." if mode is Mode.COMMIT else "Nothing would be purged.")
        page.line(
            "`janitor quarantine list` shows the entries; name a job or give --all to purge early."
        )
    elif mode is Mode.COMMIT:
        page.heading(f"Freed {_amount(ledger.purged)}.")
    else:
        page.heading(
            f"Dry run: would free {_amount(ledger.purged)}, for good. Add --commit to do it."
        )


def _orphan_warnings(entries: Sequence[Holding]) -> list[str]:
    if not (orphans := {holding.record.job for holding in entries if holding.record.of_orphan}):
        return []
    return [
        f"This includes {plural(len(orphans), 'orphan')}, marked above. If the schedd has lost its "
        "queue, that is all that is left of those jobs. Until you know, purge the others one by "
        "one: `janitor quarantine purge JOB --commit`."
    ]
