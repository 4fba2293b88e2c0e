"""The result of `janitor quarantine list`, and its text."""

from janitor.commands.shared.output.result import Result, TextOnly
from janitor.commands.shared.output.terminal import Page
from janitor.commands.shared.sections import entries
from janitor.commands.shared.sections.entries import Entry, Totals, Wanted
from janitor.condor.queue import ScheddQueue
from janitor.config import Config
from janitor.core.units import human_size, local_time
from janitor.inventory import survey
from janitor.quarantine import contents


class Listing(Result, frozen=True):
    entries: list[Entry]
    totals: Totals
    notices: list[str]
    wanted: TextOnly[Wanted]
    is_empty: TextOnly[bool]  # It has no entry that was not asked about either.


def find(config: Config, queue: ScheddQueue, wanted: Wanted) -> Listing:
    roots = survey.all_roots(queue, survey.main_root(queue))
    every, notices = contents.entries(roots), contents.notices_of_other_schedds(roots)
    found = [entry for entry in every if wanted.includes(entry.record.job, entry.record.owner)]
    listed = [Entry.of(entry, config, with_names=wanted.job is not None) for entry in found]
    return Listing(listed, Totals.of(found), notices, wanted, is_empty=not every)


def write(page: Page, found: Listing) -> None:
    if found.is_empty:
        page.line("The quarantine is empty.")
    elif found.entries:
        _entries(page, found)
    else:
        page.line(f"The quarantine has no files of {found.wanted}.")
        page.line("`janitor audit` also shows what was deleted, purged or restored.")
    page.problems(found.notices)


def _entries(page: Page, found: Listing) -> None:
    entries.table(page, found.entries)
    for entry in found.entries:
        if entry.names is not None:
            page.heading(f"Removed from job {entry.job} on {local_time(entry.quarantined)}")
            rows = ([human_size(n.amount.size), n.rule or "-", n.name] for n in entry.names)
            page.table([">size", "rule", "name"], rows)
    page.heading(f"The quarantine holds {found.totals}.")
    page.line("To put a job's files back, run `janitor quarantine restore JOB`.")
    page.line(
        "To delete the entries that have expired, run `janitor quarantine purge --commit`. A sweep "
        "with --commit does that too."
    )
