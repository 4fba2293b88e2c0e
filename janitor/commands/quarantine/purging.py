"""The result of `janitor quarantine purge`, and its text."""

from collections.abc import Sequence
from typing import Self

from msgspec import Struct, field

from janitor.commands.shared.output.result import Result, Spread, TextOnly, partial_if
from janitor.commands.shared.output.terminal import Page
from janitor.commands.shared.sections import entries
from janitor.commands.shared.sections.entries import Entry, Totals
from janitor.config import Config, Mode
from janitor.core.errors import ExitCode
from janitor.core.text import shell_word
from janitor.core.units import human_size
from janitor.quarantine.by_hand import Goal
from janitor.quarantine.session import Ledger
from janitor.quarantine.store import QuarantineEntry


class Freed(Struct, frozen=True):
    """The answer to --free."""

    wanted: int = field(name="wanted_bytes")
    enough: bool
    volume: str
    goal: TextOnly[Goal]

    @classmethod
    def of(cls, goal: Goal, totals: Totals) -> Self | None:
        if goal.size is None:
            return None
        return cls(goal.size, totals.amount.allocated >= goal.size, goal.volume.root, goal)


class Purge(Result, frozen=True):
    entries: list[Entry]
    totals: Totals
    mode: Mode
    damaged: list[Entry]  # These were spared.
    notices: list[str]
    errors: list[str]
    freed: Spread[Freed | None]
    only_expired: TextOnly[bool]

    @classmethod
    def of(
        cls,
        ledger: Ledger,
        spared: Sequence[QuarantineEntry],
        mode: Mode,
        config: Config,
        goal: Goal | None,
        only_expired: bool,
    ) -> Self:
        has_failed = ledger.errors and not ledger.purged
        totals = Totals.of(ledger.purged)
        return cls(
            entries=[Entry.of(entry, config) for entry in ledger.purged],
            totals=totals,
            mode=mode,
            damaged=[Entry.of(entry, config) for entry in spared],
            notices=ledger.notices,
            errors=ledger.errors,
            freed=Freed.of(goal, totals) if goal else None,
            only_expired=only_expired,
            exit_code=ExitCode.FAILED if has_failed else partial_if(ledger.errors),
        )


def write(page: Page, done: Purge) -> None:
    if done.freed and done.freed.goal.is_one_of_several:
        volume = done.freed.goal.volume
        page.line(
            f"--free counts only the fullest volume, that of {volume.root}, which had "
            f"{human_size(volume.free)} free of {human_size(volume.size)}."
        )
        if done.mode is not Mode.COMMIT:
            page.line(f"That can change. To keep to it, add --volume {shell_word(volume.root)}")
        page.gap()
    if done.entries:
        entries.table(page, done.entries)
    damaged = [
        f"{e.path} was not purged, because {e.damage}. To purge it too, add --damaged"
        + (" --orphans." if e.of_orphan else ".")
        for e in done.damaged
    ]
    page.problems([*done.notices, *damaged], done.errors)
    if not done.entries:
        page.heading(
            "Nothing was purged." if done.mode is Mode.COMMIT else "Nothing would be purged."
        )
        if done.only_expired:
            page.line("To purge files before they expire, name a job, or give --free or --all.")
        page.line("`janitor quarantine list` shows what is there.")
    elif done.mode is Mode.COMMIT:
        page.heading(f"Freed {done.totals}.")
    else:
        page.heading(f"Dry run: would permanently delete {done.totals}. To do it, add --commit.")
    if done.entries and done.freed and not done.freed.enough:
        wanted = human_size(done.freed.wanted)
        page.line((f"That is less than {wanted}. `janitor advise` shows other ways.", "yellow"))
