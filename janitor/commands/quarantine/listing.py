"""The result of `janitor quarantine list`, and its text."""

from msgspec import Struct

from janitor.commands.shared.output.result import NullIfEmpty, Result, Spread, TextOnly
from janitor.commands.shared.output.terminal import Page
from janitor.commands.shared.sections import entries
from janitor.commands.shared.sections.entries import Entry, Totals, Wanted
from janitor.condor.queue import ScheddQueue
from janitor.config import Config
from janitor.core.units import human_size, local_time
from janitor.inventory import survey
from janitor.quarantine import contents
from janitor.quarantine.store import QuarantineEntry


class OfOwner(Struct, frozen=True):
    owner: NullIfEmpty[str]  # A damaged entry does not say whose it is.
    totals: Spread[Totals]


class Listing(Result, frozen=True):
    entries: list[Entry]
    totals: Totals
    owners: list[OfOwner]  # The one with the most on the disk is first.
    notices: list[str]
    wanted: TextOnly[Wanted]
    is_empty: TextOnly[bool]  # It has no entry that was not asked about either.


def find(config: Config, queue: ScheddQueue, wanted: Wanted) -> Listing:
    roots = survey.all_roots(queue, survey.main_root(queue))
    every, notices = contents.entries(roots), contents.notices_of_other_schedds(roots)
    found = [entry for entry in every if wanted.includes(entry.record.job, entry.record.owner)]
    listed = [Entry.of(entry, config, with_names=wanted.job is not None) for entry in found]
    return Listing(listed, Totals.of(found), _owners(found), notices, wanted, is_empty=not every)


def _owners(found: list[QuarantineEntry]) -> list[OfOwner]:
    by_owner: dict[str, list[QuarantineEntry]] = {}
    for entry in found:
        by_owner.setdefault(entry.record.owner, []).append(entry)
    owners = (OfOwner(owner, Totals.of(own)) for owner, own in by_owner.items())
    return sorted(owners, key=lambda each: (-each.totals.amount.on_disk, each.owner))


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
    if found.wanted.job is None and found.wanted.owner is None:
        page.table(["owner", ">on the disk", ">entries"], map(_owner_row, found.owners))
        page.gap()
    page.line("To put a job's files back, run `janitor quarantine restore JOB`.")
    page.line("To free space, run `janitor quarantine purge` with --free SIZE or --owner NAME.")


def _owner_row(of: OfOwner) -> list[str]:
    return [of.owner or "(unknown)", human_size(of.totals.amount.on_disk), f"{of.totals.entries:,}"]
