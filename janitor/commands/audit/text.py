"""The text report of `janitor audit`."""

import time
from collections import Counter
from collections.abc import Sequence

from janitor.commands.audit.removals import Fate, State
from janitor.commands.audit.result import OfOwner, OfRule, Removed, Report, Sums
from janitor.commands.audit.totals import COLUMNS
from janitor.commands.shared.output.terminal import Page
from janitor.core.units import human_duration, human_size, local_time

FEW_ROWS = 20


def write(page: Page, found: Report) -> None:
    since = found.wanted.since
    period = "" if since is None else f" in the last {human_duration(since)}"
    if found.log_begins is not None:
        page.line(f"The audit log goes back to {local_time(found.log_begins)}.")
    if found.removals:
        _removals(page, found.removals, are_whole=found.wanted.name is None)
    elif (name := found.wanted.name) is not None:
        what = f"no file named {name} that janitor removed from {found.wanted}{period}"
        page.line((f"The audit log shows {what}.", "bold"))
        page.line("For a file inside a directory, give the name of its top directory in the job.")
    elif found.rules:
        page.line((f"What janitor did with the files of {found.wanted}{period}:", "bold"))
        _totals(page, "rule", found.rules, found.totals)
        _totals(page, "owner", found.owners, found.totals)
        page.gap()
        page.line("The quarantined sizes include files that were later purged or restored.")
        page.line("`janitor audit JOB` lists each file that was removed from a job.")
    else:
        page.line(
            (
                f"The audit log shows no files that janitor removed from {found.wanted}{period}.",
                "bold",
            )
        )
    page.problems(found.notices, found.errors)


def _totals(page: Page, title: str, every: Sequence[OfRule | OfOwner], total: Sums) -> None:
    rows = [(row.name, row.by_event) for row in every]
    if rest := rows[FEW_ROWS:]:
        rows[FEW_ROWS:] = [(f"({len(rest):,} more)", sum((sums for _, sums in rest), Counter()))]
    if len(rows) > 1:
        rows.append(("(total)", total.by_event))
    page.gap()
    page.table(
        [title, *(f">{column}" for column in COLUMNS.values())],
        (
            [name, *(human_size(sums[e]) if sums[e] else "-" for e in COLUMNS)]
            for name, sums in rows
        ),
    )


def _removals(page: Page, removals: list[Removed], are_whole: bool) -> None:
    restorable = set()
    for removal in removals:
        owner = f" ({removal.owner})" if removal.owner else ""
        size = human_size(removal.size) if are_whole else "files"  # The log has one size for all.
        what = f"{COLUMNS[removal.action]} {size} of job {removal.job}{owner}"
        page.heading(f"{local_time(removal.time)}: {what}")
        page.line(f"  {removal.why}")
        if not removal.names:
            page.line("  The audit log does not list the names of these files.")
        by_fate: dict[Fate, list[str]] = {}
        for name in removal.names:
            fate = Fate(name.state, name.expires or name.since, name.target)
            by_fate.setdefault(fate, []).append(name.name)
            if name.restorable:
                restorable.add(removal.job)
        for fate, names in by_fate.items():
            page.line(f"  {_in_words(fate)}:")
            for path in sorted(names):
                page.line(f"    {path}")
    if restorable:
        job = restorable.pop() if len(restorable) == 1 else "JOB"
        page.gap()
        page.line(f"To get files back: `janitor quarantine restore {job} [NAME...] [--to DIR]`")


def _in_words(fate: Fate) -> str:
    when = local_time(fate.time or 0)
    match fate.state:
        case State.QUARANTINED if fate.time and fate.time > time.time():
            return f"Can be restored until {when}, unless it is purged early"
        case State.QUARANTINED:
            return "Can be restored until it is purged"
        case State.UNFINISHED:
            return (
                "Only partly moved to the quarantine. The next `janitor --commit` or restore "
                "repairs that"
            )
        case State.DELETED:
            return "Deleted permanently, so it cannot be restored"
        case State.PURGED:
            return f"Purged on {when}, so it cannot be restored"
        case State.RESTORED:
            return f"Restored on {when}" + (f" to {fate.target}" if fate.target else "")
        case State.MISSING:
            return "No longer in the quarantine, so it cannot be restored. The log does not say why"
        case State.UNKNOWN:
            return "Moved to the quarantine, which janitor cannot read now"
