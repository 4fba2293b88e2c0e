"""Cleaning up after a crash: a move is undone, a restore is ended, and a purge is finished.

Every command that changes the quarantine does this first. Unfinished work is either an entry, whose
record's name says what was under way, or the files of a bare stage (see `bare.py`).

Files go back first, because a job may be waiting for them. Then the audit log gets the lines that
it lacks, and only then is anything deleted. Recovery does not ask the schedd, and never overwrites
a file.
"""

import contextlib
import os
from collections.abc import Iterator

from janitor.core import JobId, Origin
from janitor.core.errors import LeaveAloneError, describe
from janitor.core.reasons import Cause
from janitor.quarantine import bare, disk, home, record, stage, store, unlogged
from janitor.quarantine.audit import lines_for
from janitor.quarantine.bare import BareStage
from janitor.quarantine.record import Item, Record, State, escape, names_of, unescape
from janitor.quarantine.session import Session
from janitor.quarantine.stage import EntryStage
from janitor.quarantine.store import QuarantineEntry
from janitor.spool import listing
from janitor.spool.directory import JobDirectory
from janitor.spool.roots import Place, Root


def is_needed(root: Root) -> bool:
    return bool(_unsettled(root)) or any(bare.files_in(root, fd) for fd in bare.holders(root))


def _unsettled(root: Root) -> list[QuarantineEntry]:
    entries = store.entries(root, skip_complete=True)
    return [e for e in entries if e.unfinished or e.state is State.UNLOGGED]


def recover(session: Session, root: Root) -> None:
    # This locks the quarantine, so no other janitor is still working on the unfinished entries.
    if (quarantine := session.existing_quarantine(root)) is not None:
        _remove_what_was_still_open(quarantine)
    if not is_needed(root):
        return
    for entry in _unsettled(root):
        if not entry.record.items or entry.state in (State.MOVING, State.RESTORING):
            with _reporting_errors(session, entry.path):
                _put_back(session, entry)
                session.ledger.recovered += 1
    for holder in bare.holders(root):
        _put_back_staged(session, root, holder)

    session.audit.add(unlogged.lines(root, session.log))

    for entry in _unsettled(root):
        if entry.may_lack_lines:
            with _reporting_errors(session, entry.path):
                _finish(session, entry)
    for holder in bare.holders(root):
        _finish_bare(session, root, holder)


def _remove_what_was_still_open(quarantine: int) -> None:
    for name in os.listdir(quarantine):
        if name.startswith(stage.STILL_OPEN):
            with contextlib.suppress(OSError, LeaveAloneError):  # The next command tries again.
                disk.remove(quarantine, name)


@contextlib.contextmanager
def _reporting_errors(session: Session, what: str) -> Iterator[None]:
    """One failure must not keep other jobs' files from coming back."""
    try:
        yield
    except (OSError, LeaveAloneError) as error:
        session.ledger.errors.append(f"Cannot recover {what}: {describe(error)}.")


def _put_back(session: Session, entry: QuarantineEntry) -> None:
    """Undoes a move, or ends a restore. What cannot go back safely stays in the entry.

    - A dead transfer stays. The job may have started since, and files in its .tmp directory would
      then become part of its next checkpoint.
    - After a move, the files go back to their "home", the directory that they came from. Unless
      they are an orphan's, that directory must have the same owner and a file from before the move,
      which shows that the job is still the same.
    - After a restore, the remaining files stay. The job may run by now, and end without them.
    """
    quarantine, stored = session.quarantine(entry.root), entry.record
    session.ledger.interrupted.add(entry.path)
    if not stored.items:  # The entry was only just being made, or had almost been removed.
        stage.discard(quarantine, entry.name)
        return
    with EntryStage(quarantine, entry.name, entry.state) as opened:
        if entry.state is State.RESTORING:
            opened.become(State.UNLOGGED)
            if entry.items:
                session.ledger.notices.append(
                    f"A restore of job {stored.job} was interrupted. The rest of its files are "
                    "still in the quarantine, so run it again."
                )
            return
        if entry.items and stored.origin is not Origin.TRANSFER:
            with contextlib.suppress(LeaveAloneError):
                _give_back(session, entry, opened)
        if os.listdir(opened.fd):
            opened.give_up_move()
        else:
            opened.discard()


def _give_back(session: Session, entry: QuarantineEntry, opened: EntryStage) -> None:
    if not entry.record.of_orphan:
        home.check_same_job_on_disk(entry)
    with home.opened(entry) as (target, _):
        stuck = opened.give_back(target, names_of(entry.items))
        os.fsync(target)
    back = [item for item in entry.items if unescape(item.name) not in stuck]
    session.audit_entry("recover", entry, back)
    if fault := stage.first_fault(stuck):
        raise fault


def _finish(session: Session, entry: QuarantineEntry) -> None:
    with EntryStage(session.quarantine(entry.root), entry.name, entry.state) as opened:
        if entry.state is State.UNLOGGED:
            opened.settle(session.audit)
            return
        opened.destroy(session.audit, session.control.proceed)
    if entry.state is State.PURGING and entry.items:
        session.ledger.purged.append(entry)
        session.ledger.recovered += 1


def _put_back_staged(session: Session, root: Root, holder: int) -> None:
    staged: dict[JobId, list[bare.BareFile]] = {}
    for each in bare.files_in(root, holder):
        if each.state == bare.STAGED:
            staged.setdefault(each.job, []).append(each)
    for job, files in staged.items():
        with _reporting_errors(session, f"the files of job {job} in {root.path}"):
            _put_back_to_job(session, root, holder, files)
            session.ledger.recovered += 1


def _put_back_to_job(session: Session, root: Root, holder: int, files: list[bare.BareFile]) -> None:
    """Puts one job's staged files back into its directory, and dooms those that cannot go back.

    A file is doomed only if the job's directory is gone or already has a file of that name. Any
    other failure raises. Nothing moves unless every file belongs to root or to the owner of the
    job's directory.
    """
    job, obsolete = files[0].job, [each.name for each in files]
    items = [
        Item(escape(each.name), "", listing.amount_of_tree(holder, each.stored_as).size, 0)
        for each in files
    ]
    with BareStage(root, holder, job, items) as staged:
        # A job's directory is normally two levels down, as in ROOT/12/0/. Very old ("flat") ones
        # lie directly in the root. A staged name does not say which it was, so both are tried. A
        # flat directory is not trusted if any user could have created it.
        for flat in (False,) if root.open_to_all else (False, True):
            try:
                with JobDirectory(Place(root, job, flat)) as directory:
                    owners = {os.lstat(each.stored_as, dir_fd=holder).st_uid for each in files}
                    if owners - {0, os.fstat(directory.fd).st_uid}:
                        raise LeaveAloneError(Cause.UNSAFE_PATH, f"job {job} has another owner now")
                    stuck = staged.give_back(directory.fd, obsolete)
            except LeaveAloneError as error:
                if error.skip.cause is Cause.CHANGED:
                    continue
                raise
            back = [item for item in items if unescape(item.name) not in stuck]
            described = Record(record.VERSION, job, "", 0, 0, flat, 0, ())
            session.audit.add(lines_for("recover", staged.name, described, back))
            if fault := stage.first_fault(stuck):
                raise fault
            obsolete = list(stuck)
            break
        # The interrupted sweep was going to delete these files. Now their job's directory is gone,
        # or the job has sent them again.
        staged.doom(obsolete)


def _finish_bare(session: Session, root: Root, holder: int) -> None:
    for each in bare.files_in(root, holder):
        if each.state == bare.DOOMED:
            with _reporting_errors(session, f"{each.stored_as} in {root.path}"):
                bare.erase(holder, [each.stored_as], session.audit, session.control.proceed)
                session.ledger.recovered += 1
    bare.remove_unused_endings(root, holder)
