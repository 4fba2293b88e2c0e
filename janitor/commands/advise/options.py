"""The options of `janitor advise`. An option is one way to free space, such as a purge.

Each option says how much it frees, whose files it takes, and how the admin applies it.
"""

import math
import os
from collections.abc import Iterable, Sequence
from enum import StrEnum
from typing import Annotated, NamedTuple, Self

from msgspec import Struct, field

from janitor.commands.shared.lines.shell import Shell, Step
from janitor.commands.shared.output.result import (
    NullIfEmpty,
    Spread,
    TextOnly,
    converted,
    each,
    figures,
)
from janitor.core import Amount, JobId
from janitor.core.units import iso_time
from janitor.inventory.survey import Scope
from janitor.quarantine.store import QuarantineEntry
from janitor.spool.reserve import Reserve

RESERVE, QUARANTINE, GROWTH = "reserve", "quarantine", "growth"
NOTHING = "true"  # The command of an option that has nothing to take.


class Lines(StrEnum):
    """What the admin does with the lines that apply an option."""

    COMMAND = "command"
    JANITOR_CONFIGURATION = "janitor-configuration"
    HTCONDOR_CONFIGURATION = "htcondor-configuration"


class Flags(Struct, frozen=True):
    held_for: float
    completed_for: float
    fetched_for: float | None  # None means any age.
    shell: Shell
    notice: float | None  # The time that must pass before any job is removed.
    scope: Scope  # The jobs that may be removed.
    only: str | None  # The key of the one option that was asked for.
    wanted: int | None  # The bytes that were asked for with --free.
    volume: str | None  # A path on the volume that was asked for.
    device: int | None = None  # If this is set, only the space on that volume counts.
    spool_root: str | None = None  # None if that volume has only the queue's log.

    def counts(self, device: int) -> bool:
        return self.device in (None, device)

    def purge(self, *words: str) -> str:
        """It leaves the volumes that do not count."""
        if self.device is not None:
            if self.spool_root is None:
                return NOTHING
            words = "--volume", self.spool_root, *words
        return self.shell.janitor("quarantine", "purge", *words)


class Part(NamedTuple):
    """What an option takes from one job, or from the files that a cluster shares."""

    job: JobId | None
    owner: str
    alone: Amount
    added: Amount


def parts_of(entries: Iterable[QuarantineEntry], flags: Flags) -> list[Part]:
    sound = (e for e in entries if not (e.unfinished or e.damage) and flags.counts(e.root.device))
    return [Part(e.record.job, e.record.owner, e.amount, e.amount) for e in sound]


class OwnersBytes(NamedTuple):
    owner: str
    amount: Annotated[Amount, figures("bytes")]


class Going(Struct, frozen=True):
    # What the option frees if no other option is applied.
    alone: Annotated[Amount, figures("bytes", "allocated_bytes", "inodes")]
    # `alone`, minus what the earlier options already take.
    added: Annotated[Amount, figures("bytes", "allocated_bytes", prefix="added_")]
    jobs: Annotated[dict[JobId, Amount], converted(len)] = {}  # Each with its part of `added`.
    owners: list[OwnersBytes] = []  # Their parts of `alone`, largest first.

    @classmethod
    def of(cls, parts: Sequence[Part]) -> Self:
        jobs: dict[JobId, Amount] = {}
        sizes: dict[str, Amount] = {}
        for part in parts:
            sizes[part.owner] = sizes.get(part.owner, Amount()) + part.alone
            if part.job:
                jobs[part.job] = jobs.get(part.job, Amount()) + part.added
        owners = [OwnersBytes(owner, amount) for owner, amount in sizes.items()]
        owners.sort(key=lambda each: (-each.amount.on_disk, each.owner))
        alone, added = Amount.sum(p.alone for p in parts), Amount.sum(p.added for p in parts)
        return cls(alone, added, jobs, owners)


class OwnersMessage(NamedTuple):
    owner: str
    command: str  # It prints the message that warns this owner.


class Option(Struct, frozen=True):
    key: str
    going: Spread[Going]
    effect: str  # Sentences that say what is lost.
    apply: str  # The command to run, or the lines to add to a configuration file.
    # What must be run after `apply` before the space is free.
    then: Annotated[list[Step], each(lambda step: step.command)] = []
    apply_as: Lines = Lines.COMMAND
    undo: bool = False  # The files can be restored until the last command in `then` has run.
    needs_schedd: bool = True
    preview: NullIfEmpty[str] = ""  # A command that lists everything that the option would take.
    # What it could free beyond that if the volume were not full.
    needs_room: Annotated[Amount, figures("bytes", prefix="needs_room_")] = Amount()
    messages: list[OwnersMessage] = field(default_factory=list, name="notes")
    release: NullIfEmpty[str] = ""  # The command that ends a hold.
    scope: TextOnly[str] = ""  # A few words that narrow the key, such as "for over 14d".
    purpose: TextOnly[str] = ""  # The sentence before `apply`, if the usual one does not fit.


def of_reserve(volumes: Sequence[Reserve], flags: Flags) -> Option:
    counted = [volume for volume in volumes if flags.counts(os.stat(volume.directory).st_dev)]
    effect = (
        "Deletes the reserve, a file that only sets space aside and holds nobody's data. The "
        "service creates it again when there is plenty of free space."
    )
    if not any(volume.is_needed for volume in volumes):
        effect += " The schedd does not need it now, so keep it for when the volume is full."
    return Option(
        RESERVE,
        Going(
            Amount.sum(volume.amount for volume in counted),
            Amount.sum(v.amount for v in counted[:1]),
        ),
        effect,
        flags.shell.janitor("reserve", "release"),
        needs_schedd=False,
    )


def of_quarantine(entries: Sequence[QuarantineEntry], flags: Flags) -> Option:
    newest = max((entry.record.time for entry in entries), default=0)
    words = "--all", "--before", iso_time(math.floor(newest) + 1)
    effect = (
        "Permanently deletes the files that janitor has already moved to the quarantine. No queued "
        "job loses a file, and the files of orphans stay."
    )
    return Option(
        QUARANTINE,
        Going.of(parts_of((entry for entry in entries if not entry.record.of_orphan), flags)),
        effect,
        flags.purge(*words, "--commit"),
        needs_schedd=False,
        preview=flags.purge(*words),
    )
