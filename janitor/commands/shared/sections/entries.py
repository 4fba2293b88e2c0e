"""The entries of the quarantine, and which of them were asked about."""

import time
from collections.abc import Sequence
from typing import Self

from msgspec import Struct

from janitor.commands.shared.output.result import (
    AbsentIfNone,
    FilesAndSpace,
    NullIfEmpty,
    TextOnly,
    Time,
)
from janitor.commands.shared.output.terminal import Cell, Page
from janitor.config import Config
from janitor.core import Amount, JobId, JobSelector
from janitor.core.text import first_few, plural
from janitor.core.units import human_duration, human_size, human_space, local_time
from janitor.quarantine.purge import expiry
from janitor.quarantine.record import amount_of, unescape
from janitor.quarantine.store import QuarantineEntry


class Wanted(Struct, frozen=True):
    job: JobSelector | None = None
    owner: str | None = None
    since: float | None = None  # In seconds before now.
    name: str | None = None  # A pattern for the files' names.

    @property
    def lists_files(self) -> bool:
        return self.job is not None or self.name is not None

    def includes(self, job: JobId, owner: str) -> bool:
        return (self.job is None or self.job.matches(job)) and self.owner in (None, owner)

    def __str__(self) -> str:
        job = self.job and f"{'cluster' if self.job.proc is None else 'job'} {self.job}"
        owner = None if self.owner is None else f"the owner {self.owner}"
        return " of ".join(filter(None, (job, owner))) or "any job"


class Name(Struct, frozen=True):
    name: str
    generation: str
    rule: NullIfEmpty[str]
    amount: FilesAndSpace


class Entry(Struct, frozen=True):
    entry: str
    job: JobId
    owner: str
    path: str
    quarantined: Time[float]
    expires: Time[float | None]
    unfinished: bool
    damage: NullIfEmpty[str]
    origin: str
    amount: FilesAndSpace
    generations: Sequence[str]
    names: AbsentIfNone[list[Name] | None]
    of_orphan: TextOnly[bool]

    @classmethod
    def of(cls, entry: QuarantineEntry, config: Config, with_names: bool = False) -> Self:
        return cls(
            entry=entry.name,
            job=entry.record.job,
            owner=entry.record.owner,
            path=entry.path,
            quarantined=entry.record.time,
            expires=None if entry.damage else expiry(entry, config.quarantine),
            unfinished=entry.unfinished,
            damage=entry.damage,
            origin=entry.record.origin,
            amount=entry.amount,
            generations=entry.generations,
            names=_names(entry) if with_names else None,
            of_orphan=entry.record.of_orphan,
        )


def _names(entry: QuarantineEntry) -> list[Name]:
    return [
        Name(unescape(item.name), unescape(item.generation), item.rule, amount_of([item]))
        for item in entry.items
    ]


class Totals(Struct, frozen=True):
    entries: int
    amount: FilesAndSpace

    @classmethod
    def of(cls, entries: Sequence[QuarantineEntry]) -> Self:
        return cls(len(entries), Amount.sum(entry.amount for entry in entries))

    def __str__(self) -> str:
        return f"{human_space(self.amount)} in {plural(self.entries, 'entry', 'entries')}"


def table(page: Page, entries: Sequence[Entry]) -> None:
    page.table(
        ["job", "owner", "quarantined", ">size", "?>files", "expires", "contents"],
        map(_row, entries),
    )
    for entry in entries:
        if entry.unfinished:
            remark = (
                "is being moved now, or its move was interrupted. If it was interrupted, the next "
                "`janitor --commit` repairs it."
            )
            page.line((f"  {entry.entry} {remark}", "yellow"))
        elif entry.damage:
            remark = f"is damaged, but its files can be restored: {entry.damage}."
            page.line((f"  {entry.entry} {remark}", "red"))


def _row(entry: Entry) -> list[Cell]:
    what: Cell = ("orphan", "yellow") if entry.of_orphan else first_few(entry.generations, 1)
    if entry.unfinished:
        expires, what = "-", ("unfinished", "yellow")
    elif entry.expires is None:
        expires, what = "never", ("damaged", "red")
    else:
        left = entry.expires - time.time()
        expires = f"in {human_duration(left)}" if left > 0 else "now"
    size, files = human_size(entry.amount.size), f"{entry.amount.files:,}"
    return [str(entry.job), entry.owner, local_time(entry.quarantined), size, files, expires, what]
