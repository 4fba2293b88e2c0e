"""The levers of `janitor advise`. A lever is one way to free space, such as a purge.

Each lever says how much it frees, whose files it takes, and how the admin applies it.
"""

from collections.abc import Sequence
from enum import StrEnum

from msgspec import Struct

from janitor import rules
from janitor.config import Config
from janitor.model import Amount, JobId
from janitor.quarantine.store import Holding
from janitor.spool.reserve import Reserve
from janitor.survey import Scope
from janitor.units import DAY, human_size
from janitor.usage.commands import Commands, Step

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

    @property
    def purge(self) -> str:
        return self.commands.janitor("quarantine", "purge", "--all", "--commit")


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


def purge_lever(holdings: Sequence[Holding], options: Options) -> Lever:
    lever = Lever(
        QUARANTINE,
        "Permanently deletes the files that janitor has already moved to the quarantine. No queued "
        "job loses a file.",
        options.purge,
        needs_schedd=False,
        preview=options.commands.janitor("quarantine", "list"),
    )
    purgeable = [holding for holding in holdings if not (holding.unfinished or holding.damage)]
    for holding in purgeable:
        lever.add_files(holding.record.job, holding.record.owner, holding.amount, holding.amount)
    return lever


def warn_of_purge(
    found: Sequence[Lever], holdings: Sequence[Holding], config: Config, options: Options
) -> None:
    """Says what else each lever's purge command would delete."""
    earlier = sum(holding.size for holding in holdings)
    present = any(holding.record.of_orphan for holding in holdings)
    for lever in found:
        rule = rules.named(lever.key)
        sweeps_orphans = rules.orphans_are_taken(config.rules) and lever.key != QUARANTINE
        adds_orphans = sweeps_orphans or (rule is not None and rule.takes_orphans)
        if options.purge not in lever.commands:
            continue
        if earlier and lever.key != QUARANTINE:
            size = human_size(earlier)
            lever.caveats.append(
                f"The purge also deletes the {size} that is already in the quarantine."
            )
        if present or adds_orphans:
            by_id = options.commands.janitor("quarantine", "purge", "JOB", "--commit")
            lever.caveats.append(
                "The purge also deletes orphans, which are the files of jobs that are no longer in "
                "the queue. If the schedd has lost its queue, they are all that is left of those "
                f"jobs. If you are not sure, purge only the other jobs, with `{by_id}`. To see "
                "which jobs are orphans, run the purge without --commit."
            )
