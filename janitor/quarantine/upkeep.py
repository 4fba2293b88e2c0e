"""What every command that writes does first: it takes the lock, and cleans up."""

import contextlib
import os
from collections.abc import Iterable, Iterator, Sequence

from janitor.config import Config
from janitor.core.control import Control
from janitor.core.errors import (
    JanitorError,
    LeaveAloneError,
    LockedError,
    describe,
)
from janitor.quarantine import recovery, store
from janitor.quarantine.session import Ledger, Session, begin, new_id
from janitor.quarantine.store import QuarantineEntry
from janitor.spool.roots import Root


@contextlib.contextmanager
def recovered(
    config: Config,
    main: Root,
    control: Control,
    ledger: Ledger,
    sweep_id: str = "",
    roots: Sequence[Root] = (),
) -> Iterator[Session]:
    """Takes the lock, cleans up after any earlier crash, and yields the session."""
    with begin(config.state_dir, main, control, ledger, sweep_id or new_id()) as session:
        known = store.known_roots(main)
        recover(session, known)
        adopt(session, [root for root in roots if root not in known])
        yield session


def recover(session: Session, roots: Iterable[Root]) -> None:
    for root in roots:
        try:
            recovery.recover(session, root)
        except (OSError, LeaveAloneError, JanitorError) as error:
            if isinstance(error, LockedError) or session.control.stopping:
                raise
            session.ledger.errors.append(
                f"Cannot use the spool directory {root.path}: {describe(error)}"
            )


def adopt(session: Session, roots: Sequence[Root]) -> None:
    """Recovers and registers roots that janitor does not know yet.

    Such a root can already have a quarantine, for example if it is a copy of another root.
    """
    recover(session, roots)
    for root in roots:
        # If the volume is full, a later command registers the root.
        with contextlib.suppress(OSError, LeaveAloneError):
            if os.path.lexists(root.quarantine_path):
                session.register(root)


def delete_notes_of_departed_jobs(
    session: Session, root: Root, departed: Iterable[str], entries: Sequence[QuarantineEntry]
) -> None:
    """Deletes the notes on these jobs, which no longer have files in this root.

    A note holds what later sweeps must know about a job. It stays while the quarantine has the
    job's files as an orphan's, because those files can still be restored.
    """
    restorable = {entry.record.job for entry in entries if entry.record.of_orphan}
    restorable |= {job for _, job in store.entries_of_others(root)}
    for job in set(departed).difference(map(str, restorable)):
        try:
            session.forget(root, job)
        except OSError as error:
            session.ledger.errors.append(
                f"Cannot delete janitor's note on job {job}: {error.strerror}."
            )
