"""After a crash: a move is undone; a restore or a purge is finished."""

import contextlib
import os
from collections.abc import Iterator

from janitor.errors import LeaveAloneError, describe
from janitor.model import JobId, Origin
from janitor.quarantine import disk, home, purge, stage, store
from janitor.quarantine.record import State, names_of, unescape
from janitor.quarantine.session import Session
from janitor.quarantine.stage import BARE_NAME, BareStage, EntryStage
from janitor.quarantine.store import Holding
from janitor.reasons import Cause
from janitor.spool import fs
from janitor.spool.directory import JobDirectory
from janitor.spool.roots import Place, Root


def _bare_holders(root: Root) -> Iterator[int]:
    with fs.Closing(root.open()) as top:
        # In a root that anyone can write to, such a name proves nothing.
        if not root.open_to_all:
            yield top
    if (quarantine := store.open_quarantine(root)) is not None:
        with fs.Closing(quarantine):
            yield quarantine


def is_needed(root: Root) -> bool:
    return any(holding.unfinished for holding in store.holdings(root, skip_held=True)) or any(
        BARE_NAME.fullmatch(name) for holder in _bare_holders(root) for name in os.listdir(holder)
    )


def recover(session: Session, root: Root) -> None:
    session.existing_quarantine(root)  # Its lock shows that this work is nobody's.
    unfinished = [h for h in store.holdings(root, skip_held=True) if h.unfinished]
    # Moves first: a job may be waiting for those files.
    for holding in sorted(unfinished, key=lambda holding: holding.state is State.PURGING):
        with _reported(session, holding.path):
            _recover_entry(session, holding)
    for holder in _bare_holders(root):
        _recover_bare(session, root, holder)


def _recover_entry(session: Session, holding: Holding) -> None:
    quarantine = session.quarantine(holding.root)
    if not holding.items:
        stage.discard(quarantine, holding.name)
        return
    if holding.state is State.PURGING:
        purge.purge(session, [holding])
        return
    job, items = holding.record.job, list(holding.items)
    if holding.state is State.RESTORING:
        intended = store.read_note(holding.root, job, holding.record.submitted).restored
        items = [item for item in items if holding.noted_as(item) in intended]
    with (
        EntryStage(quarantine, holding.name, holding.state) as entry,
        contextlib.ExitStack() as stack,
    ):
        if holding.record.origin is Origin.TRANSFER:
            # The job may have started since, and they would join its next checkpoint.
            session.audit_entry("quarantine", holding, holding.items, reason="a run was cut short")
            entry.settle()
            return
        try:
            if holding.state is State.MOVING and not holding.record.of_orphan:
                home.check_same_job_on_disk(holding)
            target, _ = stack.enter_context(home.opened(holding))
        except LeaveAloneError:
            entry.settle()  # With nowhere to go back to, they stay like any others.
            return
        stuck = entry.give_back(target, names_of(items))
        os.fsync(target)
        back = [item for item in items if unescape(item.name) not in stuck]
        session.audit_entry("recover", holding, back)
        if fault := stage.first_fault(stuck):
            raise fault
        entry.settle()


@contextlib.contextmanager
def _reported(session: Session, what: str) -> Iterator[None]:
    """One failure must not keep other jobs' files from coming back."""
    try:
        yield
        session.ledger.recovered += 1
    except (OSError, LeaveAloneError) as error:
        session.ledger.errors.append(f"Cannot recover {what}: {describe(error)}.")


def _recover_bare(session: Session, root: Root, holder: int) -> None:
    staged: dict[JobId, list[str]] = {}
    doomed = []
    for match in filter(None, map(BARE_NAME.fullmatch, os.listdir(holder))):
        if match[1] == "doomed":
            doomed.append(match[0])
        else:
            staged.setdefault(JobId(int(match[2]), int(match[3])), []).append(match[4])
    for job, names in staged.items():
        with _reported(session, f"the files of job {job} in {root.path}"):
            _return_bare(session, root, holder, job, names)
    for name in doomed:
        with _reported(session, f"{name} in {root.path}"):
            disk.remove(holder, name, session.control.proceed)


def _return_bare(session: Session, root: Root, holder: int, job: JobId, names: list[str]) -> None:
    with BareStage(holder, job) as bare:
        obsolete = names
        for flat in (False,) if root.open_to_all else (False, True):
            try:
                with JobDirectory(Place(root, job, flat)) as directory:
                    owners = {os.lstat(bare.prefix + name, dir_fd=holder).st_uid for name in names}
                    if owners - {0, os.fstat(directory.fd).st_uid}:
                        raise LeaveAloneError(Cause.UNSAFE_PATH, f"job {job} has another owner now")
                    stuck = bare.give_back(directory.fd, names)
            except LeaveAloneError as error:
                if error.skip.cause is Cause.CHANGED:
                    continue
                raise
            session.audit.add("recover", job, [name for name in names if name not in stuck], 0)
            if fault := stage.first_fault(stuck):
                raise fault
            obsolete = list(stuck)
            break
        # These were to be deleted, and now their job is gone or has sent them again.
        if obsolete:
            session.audit.add("delete", job, obsolete, 0)
            bare.destroy(obsolete, session.control.proceed)
