"""The result of `janitor quarantine purge`, and its text."""

from collections.abc import Sequence
from typing import Self

from janitor.commands.shared.output.result import Result, partial_if
from janitor.commands.shared.output.terminal import Page
from janitor.commands.shared.sections import entries
from janitor.commands.shared.sections.entries import Entry, Totals
from janitor.config import Config, Mode
from janitor.core.errors import ExitCode
from janitor.quarantine.session import Ledger
from janitor.quarantine.store import QuarantineEntry


class Purge(Result, frozen=True):
    entries: list[Entry]
    totals: Totals
    mode: Mode
    damaged: list[Entry]  # These were spared.
    notices: list[str]
    errors: list[str]

    @classmethod
    def of(
        cls, ledger: Ledger, spared: Sequence[QuarantineEntry], mode: Mode, config: Config
    ) -> Self:
        has_failed = ledger.errors and not ledger.purged
        return cls(
            entries=[Entry.of(entry, config) for entry in ledger.purged],
            totals=Totals.of(ledger.purged),
            mode=mode,
            damaged=[Entry.of(entry, config) for entry in spared],
            notices=ledger.notices,
            errors=ledger.errors,
            exit_code=ExitCode.FAILED if has_failed else partial_if(ledger.errors),
        )


def write(page: Page, done: Purge) -> None:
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
        page.line(
            "To purge files before they expire, name a job or give --all. `janitor quarantine "
            "list` shows what is there."
        )
    elif done.mode is Mode.COMMIT:
        page.heading(f"Freed {done.totals}.")
    else:
        page.heading(f"Dry run: would permanently delete {done.totals}. To do it, add --commit.")
