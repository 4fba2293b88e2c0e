"""Usage, the quarantine and checks, for people."""

import time
from collections.abc import Sequence

from janitor.check import Finding
from janitor.checkpoints.undeclared import Hint
from janitor.cli.terminal import Cell, Page, bar
from janitor.config import Config, Mode
from janitor.quarantine.purge import expiry
from janitor.quarantine.restore import Restored
from janitor.quarantine.session import Ledger
from janitor.quarantine.store import Holding, is_vmx
from janitor.text import plural
from janitor.units import human_duration, human_size, human_space, local_time
from janitor.usage import By, Row, Usage

DEFAULT_TOP = 20
FEW_HINTS = 5


def usage(page: Page, found: Usage, by: By, top: int | None) -> None:
    rows = found.rows(by)
    total = Row.sum("total", rows)
    page.line(
        (f"The spool holds {human_size(total.size)} in {plural(total.files, 'file')}", "bold"),
        f"; a sweep could take {human_size(total.reclaimable)}.",
    )
    for volume in found.volumes:
        page.line(f"{volume.root}: {human_size(volume.free)} free of {human_size(volume.size)}")
    page.gap()
    shown, rest = rows[: top or DEFAULT_TOP], rows[top or DEFAULT_TOP :]
    if rest:
        shown.append(Row.sum(f"({len(rest):,} more)", rest))
    about = {s.job: f"{s.owner}, {s.state}" for s in found.shares if s.job[0] != "("}
    shares(page, by, shown, about if by is By.JOB else {})

    hints = found.largest_hints()
    if hints:
        at_stake = human_size(sum(hint.size for _, hint in hints))
        page.heading(f"Undeclared series, never touched: {at_stake} in {plural(len(hints), 'job')}")
        page.table(
            ["job", ">at stake", ">generations", "submit line that opts in"],
            (
                [str(job), human_size(h.size), f"{h.generations:,}", h.submit_line]
                for job, h in hints[: top or FEW_HINTS]
            ),
        )
        page.line("Only the owner knows whether these are old checkpoints or results.")
    page.remarks("Note", "yellow", found.notices)
    page.remarks("Error", "red", found.errors)


def shares(page: Page, by: By, rows: Sequence[Row], about: dict[str, str]) -> None:
    total = sum(row.size for row in rows) or 1
    page.table(
        [by, ">size", ">share", "", ">files", ">reclaimable", ""],
        (
            [
                row.key,
                human_size(row.size),
                f"{row.size / total:.0%}",
                (bar(row.size / total), "cyan"),
                f"{row.files:,}",
                human_size(row.reclaimable) if row.reclaimable else "-",
                about.get(row.key, ""),
            ]
            for row in rows
        ),
    )


def hint(page: Page, found: Hint) -> None:
    page.heading(f"Undeclared series: {plural(found.generations, 'generation')} of {found.pattern}")
    page.line(
        f"  If these are checkpoints, this submit line lets a sweep take {human_size(found.size)}:"
    )
    page.line(f"  {found.submit_line}")


def holdings(page: Page, entries: Sequence[Holding], config: Config) -> None:
    page.table(
        ["job", "owner", "quarantined", ">size", ">files", "expires", "generations"],
        (_holding_row(holding, config) for holding in entries),
    )


def _holding_row(holding: Holding, config: Config) -> list[Cell]:
    left = expiry(holding, config.quarantine) - time.time()
    expires = f"in {human_duration(left)}" if left > 0 else "now"
    names = holding.generations
    what: Cell = ", ".join(names[:3]) + (f" and {len(names) - 3:,} more" if len(names) > 3 else "")
    if holding.unfinished:
        expires, what = "-", ("under way, or cut short: the next commit puts it right", "yellow")
    elif holding.damage:
        expires, what = (
            "never",
            (f"damaged, but its files can be restored: {holding.damage}", "red"),
        )
    record = holding.record
    size, files = human_size(holding.size), f"{holding.files:,}"
    return [str(record.job), record.owner, local_time(record.time), size, files, expires, what]


def _amount(entries: Sequence[Holding]) -> str:
    size = human_space(sum(h.size for h in entries), sum(h.allocated for h in entries))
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
    page.remarks("Note", "yellow", damaged)
    page.remarks("Error", "red", ledger.errors)
    if not ledger.purged:
        page.heading("Nothing was purged." if mode is Mode.COMMIT else "Nothing would be purged.")
        page.line(
            "`janitor quarantine list` shows what is held; name a job or give --all to purge early."
        )
    elif mode is Mode.COMMIT:
        page.heading(f"Freed {_amount(ledger.purged)}.")
    else:
        page.heading(
            f"Dry run: would free {_amount(ledger.purged)}, for good. Add --commit to do it."
        )


def findings(page: Page, found: Sequence[Finding]) -> None:
    marks = {"ok": ("ok", "green"), "warning": ("warning", "yellow"), "failed": ("FAILED", "red")}
    page.table(["", "", ""], ([marks[f.status], f.name, f.detail] for f in found))
