"""Purging, which deletes entries of the quarantine for good.

The callers of `purge` choose the entries. They also leave out an orphan whose job is back in the
queue: see `back_in_queue.py`.
"""

import os
from collections.abc import Sequence

from janitor.config import Config, Retention
from janitor.core.errors import LeaveAloneError, describe
from janitor.core.units import HOUR
from janitor.quarantine.record import State
from janitor.quarantine.session import Session
from janitor.quarantine.stage import EntryStage
from janitor.quarantine.store import QuarantineEntry

# A volume with fewer free inodes than this counts as full, because a new entry needs several.
_MIN_FREE_INODES = 8


def expiry(entry: QuarantineEntry, policy: Retention) -> float:
    return entry.record.time + policy.retention.seconds


def due(
    entries: Sequence[QuarantineEntry], config: Config, volume: os.statvfs_result, now: float
) -> list[QuarantineEntry]:
    """The entries of one volume that are to be purged now, oldest first.

    An entry is due when it is older than `quarantine.retention`. It is due early if it is at least
    an hour old, is not an orphan's, and the volume would still be short of space or out of inodes
    after the older entries are purged. With a `min_free` of 0, nothing is due early.

    An entry is never due if its record is damaged, or if a move, restore or purge of it is
    unfinished.
    """
    size, policy = volume.f_blocks * volume.f_frsize, config.quarantine
    min_free = policy.min_free.of(size) and config.wanted_free(size)
    free, inodes = volume.f_bavail * volume.f_frsize, volume.f_favail
    chosen = []
    for entry in sorted(entries, key=lambda entry: entry.record.time):
        if entry.unfinished or entry.damage:
            continue
        is_low = min_free and (free < min_free or (volume.f_files and inodes < _MIN_FREE_INODES))
        # A full spool can make the schedd lose its queue, and the orphans' files may then be all
        # that is left of those jobs. So they are never purged early.
        early = is_low and now - entry.record.time >= HOUR and not entry.record.of_orphan
        if early or now >= expiry(entry, policy):
            chosen.append(entry)
            free += entry.amount.allocated
            inodes += entry.files + 3  # The 3 are the entry's two directories and its record.
    return chosen


def purge(session: Session, entries: Sequence[QuarantineEntry]) -> None:
    """Deletes these entries, without checking whether they are due.

    Each entry is first marked as being purged, so that a half-deleted entry is never restored and
    recovery from a crash finishes the purge. The audit log is written next, and then the files are
    deleted. An error is added to the ledger, and the other entries are still purged.
    """
    for entry in session.control.track(entries, "Purging"):
        try:
            with EntryStage(session.quarantine(entry.root), entry.name, entry.state) as stage:
                stage.become(State.DOOMED)
                session.audit_entry("purge", entry, entry.items)
                stage.destroy(session.audit, session.control.proceed)
        except (OSError, LeaveAloneError) as error:
            session.ledger.errors.append(f"Cannot purge {entry.path}: {describe(error)}.")
        else:
            session.ledger.purged.append(entry)
