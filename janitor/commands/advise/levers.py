"""The levers of `janitor advise`. A lever is one way to free space, such as a purge.

Each lever says how much it frees, whose files it takes, and how the admin applies it.
"""

import math
from collections.abc import Iterable, Sequence
from enum import StrEnum

from msgspec import Struct

from janitor.commands.shared.commands import Commands, Step
from janitor.core import Amount, JobId
from janitor.core.units import DAY, iso_time
from janitor.inventory.survey import Scope
from janitor.quarantine.store import QuarantineEntry
from janitor.spool.reserve import Reserve

RESERVE, QUARANTINE = "reserve", "quarantine"
NOTHING = "true"  # The command of a lever that has nothing to take.


class Lines(StrEnum):
    """What the admin does with the lines that apply a lever."""

    COMMAND = "command"
    JANITOR_CONFIGURATION = "janitor-configuration"
    HTCONDOR_CONFIGURATION = "htcondor-configuration"


class Options(Struct, frozen=True):
    held_for: float = 14 * DAY
    completed_for: float = 7 * DAY
    commands: Commands = Commands()
    notice: float | None = None  # The time that must pass before any job is removed.
    scope: Scope = Scope()  # The jobs that may be removed.
    only: str | None = None  # The key of the one lever that was asked for.

    def purge(self, *flags: str) -> str:
        return self.commands.janitor("quarantine", "purge", *flags)


class Lever(Struct):
    key: str
    effect: str  # Sentences that say what is lost.
    apply: str  # The command to run, or the lines to add to a configuration file.
    then: list[Step] = []  # What must be run after `apply` before the space is free.
    lines: Lines = Lines.COMMAND
    undo: bool = False  # The files can be restored until the last command in `then` has run.
    needs_schedd: bool = True
    scope: str = ""  # A few words that narrow the key, such as "for over 14d".
    preview: str = ""  # A command that lists everything that the lever would take.
    caveats: list[str] = []
    alone: Amount = Amount()  # What the lever frees if no other lever is applied.
    added: Amount = Amount()  # `alone`, minus what the earlier levers already take.
    jobs: dict[JobId, Amount] = {}  # Each job with its part of `added`.
    owners: dict[str, int] = {}  # How many bytes of `alone` belong to each owner.
    needs_room: Amount = Amount()  # What it could free beyond `alone` if the volume were not full.
    notes: dict[str, str] = {}  # For each owner who must be warned, the command for their note.
    purpose: str = ""  # The sentence before `apply`, if the usual one does not fit.

    @property
    def commands(self) -> list[str]:
        first = [self.apply] if self.lines is Lines.COMMAND else []
        return [*first, *(step.command for step in self.then)]

    def add_files(self, job: JobId | None, owner: str, alone: Amount, added: Amount) -> None:
        """Adds the files of one job or cluster to the lever's totals."""
        self.alone += alone
        self.added += added
        self.owners[owner] = self.owners.get(owner, 0) + alone.size
        if job:
            self.jobs[job] = self.jobs.get(job, Amount()) + added

    def add_entries(self, entries: Iterable[QuarantineEntry]) -> None:
        for each in entries:
            if not (each.unfinished or each.damage):
                self.add_files(each.record.job, each.record.owner, each.amount, each.amount)

    @property
    def largest_owners(self) -> list[tuple[str, int]]:
        return sorted(self.owners.items(), key=lambda item: (-item[1], item[0]))


def reserve_lever(volumes: Sequence[Reserve], options: Options) -> Lever:
    """The first volume is that of SPOOL. A reserve on the other adds no room to the spool."""
    return Lever(
        RESERVE,
        "Deletes the reserve, a file that only sets space aside and holds nobody's data. The "
        "service creates it again when the schedd answers and there is plenty of free space.",
        options.commands.janitor("reserve", "release"),
        needs_schedd=False,
        alone=Amount.sum(each.amount for each in volumes),
        added=volumes[0].amount,
    )


def purge_lever(entries: Sequence[QuarantineEntry], options: Options) -> Lever:
    newest = max((entry.record.time for entry in entries), default=0)
    flags = "--all", "--before", iso_time(math.floor(newest) + 1)
    lever = Lever(
        QUARANTINE,
        "Permanently deletes the files that janitor has already moved to the quarantine. No queued "
        "job loses a file, and the files of orphans stay.",
        options.purge(*flags, "--commit"),
        needs_schedd=False,
        preview=options.purge(*flags),
    )
    lever.add_entries(entry for entry in entries if not entry.record.of_orphan)
    return lever
