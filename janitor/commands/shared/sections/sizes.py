"""The table of sizes, with a row for each job, owner, kind of file or other key."""

import time
from collections.abc import Iterable, Sequence
from typing import Annotated, Self

from msgspec import Struct, field

from janitor.commands.shared.output.result import AbsentIfNone, Spread, Time, figures
from janitor.commands.shared.output.terminal import Cell, Page, bar
from janitor.core import Amount, Kind
from janitor.core.units import human_duration, human_size
from janitor.inventory.rows import By, Key, Row, Sort

# The kinds whose names do not explain themselves.
KIND_MEANINGS: dict[str, str] = {
    Kind.CURRENT: "checkpoints that janitor keeps, such as each job's newest",
    Kind.SUPERSEDED: "old checkpoints that newer ones have replaced",
    Kind.UNCLAIMED: "probably checkpoints, but no rule says that they are old, so they stay",
    Kind.INPUT: "files that were sent to the spool when the jobs were submitted, which stay",
    Kind.RESULT: "the jobs' output files, which stay until the jobs leave the queue",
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


class Sizes(Struct, frozen=True):
    """The figures of a row, or of all rows together."""

    amount: Annotated[Amount, figures("files", "bytes", "allocated_bytes", "directories")]
    going: int = field(name="reclaimable_bytes")

    @classmethod
    def of(cls, row: Row) -> Self:
        return cls(row.amount, row.going)


class OfJob(Struct, frozen=True):
    owner: str
    state: str
    since: Time[int | None]


class Grown(Struct, frozen=True):
    size: int | None = field(name="grown_bytes")  # None without a history.


class SizeRow(Struct, frozen=True):
    key: str
    sizes: Spread[Sizes]
    keys: AbsentIfNone[dict[str, str] | None]  # If there are several.
    job: Spread[OfJob | None]
    grown: Spread[Grown | None] = None  # Only with --since.

    @classmethod
    def of(cls, row: Row, by: Sequence[Key], grown: Grown | None = None) -> Self:
        keys = dict(zip(map(str, by), row.keys, strict=True)) if len(row.keys) > 1 else None
        job = OfJob(row.owner, row.state, row.since or None) if By.JOB in by else None
        return cls(row.key, Sizes.of(row), keys, job, grown)

    def name(self, key: Key) -> str:
        return self.keys[str(key)] if self.keys else self.key


def rest(shown: Sequence[Row], total: Row, count: int | None = None) -> list[Row]:
    """One row for what a table leaves out, if anything. `count` is the number of all rows."""
    listed = Row.sum("", shown)
    left = total.amount - listed.amount
    if left.files <= 0 if count is None else count <= len(shown):
        return []
    name = "(the rest)" if count is None else f"({count - len(shown):,} more)"
    return [Row(name, left, total.going - listed.going)]


def change(size: int) -> str:
    return f"{'+' if size > 0 else '-'}{human_size(abs(size))}" if size else "0 B"


def table(
    page: Page,
    by: Sequence[Key],
    rows: Sequence[SizeRow],
    total: Amount,
    sort: Sort,
    title: str = "",
) -> None:
    extra_columns = [key for key in (By.OWNER, By.STATE) if By.JOB in by and key not in by]
    now, by_size = time.time(), sort is Sort.SIZE
    has_growth = any(row.grown and row.grown.size is not None for row in rows)
    has_lengths = by_size and any(_is_sparse(row.sizes.amount) for row in rows)

    def cells(row: SizeRow) -> list[Cell]:
        names = list(row.keys.values()) if row.keys else [row.key, *[""] * (len(by) - 1)]
        if job := row.job:
            is_of_no_job = job.owner.startswith("(")
            names += ["" if is_of_no_job else getattr(job, column) for column in extra_columns]
            names.append(human_duration(now - job.since) if job.since else "")
        amount, going = row.sizes.amount, min(row.sizes.going, row.sizes.amount.on_disk)
        share = sort.of(amount) / (sort.of(total) or 1)
        size, count = human_size(amount.on_disk), amount.files if by_size else amount.inodes
        return [
            *names,
            *([change(row.grown.size or 0)] if has_growth and row.grown else []),
            size if by_size else f"{count:,}",
            f"{share:.0%}",
            (bar(share, 10 if row.job else 20), "cyan"),
            f"{count:,}" if by_size else size,
            human_size(going) if going else "-",
            *([human_size(amount.size)] if has_lengths else []),
        ]

    names = [*([title] if title else by), *extra_columns, *([">age"] if By.JOB in by else [])]
    first, other = (">size", "??>files") if by_size else (">inodes", "??>size")
    share = ">share" if title else "??>share"
    columns = [first, share, "???", other, "?>removable", *(["??>length"] if has_lengths else [])]
    if rows:
        page.table([*names, *([">grown"] if has_growth else []), *columns], map(cells, rows))


def _is_sparse(amount: Amount) -> bool:
    """Compressed files look the same."""
    return amount.size > amount.on_disk * 1.1 + 2**20


def explain_kinds(page: Page, kinds: Iterable[str]) -> None:
    for kind in dict.fromkeys(kinds):
        if kind in KIND_MEANINGS:
            page.line((f"  - {kind}: {KIND_MEANINGS[kind]}", "dim"))
