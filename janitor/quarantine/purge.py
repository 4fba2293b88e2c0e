"""Which entries are due, and freeing them."""

import os
from collections.abc import Sequence

from janitor.config import Retention
from janitor.errors import LeaveAloneError, describe
from janitor.quarantine.record import State
from janitor.quarantine.session import Session
from janitor.quarantine.stage import EntryStage
from janitor.quarantine.store import Holding
from janitor.units import HOUR

# With fewer inodes than an entry needs, a volume is as full as with no bytes.
_LAST_INODES = 8


def expiry(holding: Holding, policy: Retention) -> float:
    return holding.record.time + policy.retention.seconds


def due(
    holdings: Sequence[Holding], policy: Retention, volume: os.statvfs_result, now: float
) -> list[Holding]:
    """Of one volume's entries, the expired ones, then the oldest while space is short."""
    wanted = policy.min_free.of(volume.f_blocks * volume.f_frsize)
    free, inodes = volume.f_bavail * volume.f_frsize, volume.f_favail
    chosen = []
    for holding in sorted(holdings, key=lambda holding: holding.record.time):
        if holding.state is not State.HELD or holding.damage:
            continue
        short = wanted and (free < wanted or (volume.f_files and inodes < _LAST_INODES))
        # An orphan may be all that is left of a queue that a full spool has wiped.
        early = short and now - holding.record.time >= HOUR and not holding.record.of_orphan
        if early or now >= expiry(holding, policy):
            chosen.append(holding)
            free += holding.amount.allocated
            inodes += holding.files + 3
    return chosen


def purge(session: Session, holdings: Sequence[Holding]) -> None:
    for holding in session.control.track(holdings, "Purging"):
        try:
            with EntryStage(session.quarantine(holding.root), holding.name, holding.state) as stage:
                stage.become(State.PURGING)
                session.audit_entry("purge", holding, holding.items)
                stage.destroy(session.control.proceed)
        except (OSError, LeaveAloneError) as error:
            session.ledger.errors.append(f"Cannot purge {holding.path}: {describe(error)}.")
        else:
            session.ledger.purged.append(holding)
