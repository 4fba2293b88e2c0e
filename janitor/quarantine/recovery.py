"""Cleaning up after a crash: a move is undone, and a restore or a purge is finished.

Every command that changes the quarantine does this first. Unfinished work has two forms:

- An entry, which is a directory in the quarantine with files from one job. The name of its record
  file says what was under way: moving.json, restoring.json or purging.json.
- The files of a "bare" stage, which a delete uses when the volume is too full for an entry. Only
  their names describe them. janitor-staged.JOB.NAME was moved out of the job's directory but not
  confirmed, and goes back. janitor-doomed.JOB.NAME is marked for deletion, and is deleted.

Recovery does not ask the schedd, and never overwrites a file.
"""

import contextlib
import os
from collections.abc import Iterator

from janitor.errors import LeaveAloneError, describe
from janitor.model import JobId, Origin
from janitor.quarantine import disk, home, purge, stage, store
from janitor.quarantine.audit import CUT_SHORT
from janitor.quarantine.record import State, names_of, unescape
from janitor.quarantine.session import Session
from janitor.quarantine.stage import BARE_NAME, BareStage, EntryStage
from janitor.quarantine.store import Holding
from janitor.reasons import Cause
from janitor.spool import fs
from janitor.spool.directory import JobDirectory
from janitor.spool.roots import Place, Root


def _bare_stage_directories(root: Root) -> Iterator[int]:
    """Opens each directory that can hold the files of a bare stage: the root and its quarantine."""
    with fs.Closing(root.open()) as top:
        # If everyone can write to the root, any user could have made a staged or doomed name there.
        if not root.open_to_all:
            yield top
    if (quarantine := store.open_quarantine(root)) is not None:
        with fs.Closing(quarantine):
            yield quarantine


def is_needed(root: Root) -> bool:
    return any(holding.unfinished for holding in store.holdings(root, skip_held=True)) or any(
        BARE_NAME.fullmatch(name)
        for parent in _bare_stage_directories(root)
        for name in os.listdir(parent)
    )


def recover(session: Session, root: Root) -> None:
    # This locks the quarantine, so no other janitor is still working on the unfinished entries.
    if (quarantine := session.existing_quarantine(root)) is not None:
        _remove_what_was_still_open(quarantine)
    unfinished = [h for h in store.holdings(root, skip_held=True) if h.unfinished]
    # Purges come last, because a job may be waiting for the files of the other entries.
    for holding in sorted(unfinished, key=lambda holding: holding.state is State.PURGING):
        with _reporting_result(session, holding.path):
            _recover_entry(session, holding)
    for parent in _bare_stage_directories(root):
        _recover_bare(session, root, parent)


def _remove_what_was_still_open(quarantine: int) -> None:
    for name in os.listdir(quarantine):
        if name.startswith(stage.STILL_OPEN):
            with contextlib.suppress(OSError, LeaveAloneError):  # The next command tries again.
                disk.remove(quarantine, name)


def _recover_entry(session: Session, holding: Holding) -> None:
    """Finishes or undoes the work on one entry.

    - An entry without files is removed, and a purge is finished.
    - A dead transfer, which came from the job's .tmp directory, stays in the quarantine.
    - After a move, the files go back to their "home", the directory that they came from. Unless
      they are an orphan's, that directory must have the same owner and a file from before the move,
      which shows that the job is still the same.
    - After a restore, only the files that the job's note lists as restored go back.

    A file also stays in the quarantine if its name is in use again.
    """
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
            # The job may have started since. Files that were put back into .tmp would then become
            # part of its next checkpoint.
            session.audit_entry("quarantine", holding, holding.items, reason=CUT_SHORT)
            entry.settle()
            return
        try:
            if holding.state is State.MOVING and not holding.record.of_orphan:
                home.check_same_job_on_disk(holding)
            target, _ = stack.enter_context(home.opened(holding))
        except LeaveAloneError:
            entry.settle()  # The files cannot go back safely, so they stay as an ordinary entry.
            return
        stuck = entry.give_back(target, names_of(items))
        os.fsync(target)
        back = [item for item in items if unescape(item.name) not in stuck]
        session.audit_entry("recover", holding, back)
        if fault := stage.first_fault(stuck):
            raise fault
        entry.settle()


@contextlib.contextmanager
def _reporting_result(session: Session, what: str) -> Iterator[None]:
    """Counts one recovery, or records its error, so that other jobs' files still come back."""
    try:
        yield
        session.ledger.recovered += 1
    except (OSError, LeaveAloneError) as error:
        session.ledger.errors.append(f"Cannot recover {what}: {describe(error)}.")


def _recover_bare(session: Session, root: Root, parent: int) -> None:
    """Puts back the staged files in the open directory `parent`, and deletes the doomed files."""
    staged: dict[JobId, list[str]] = {}
    doomed = []
    for match in filter(None, map(BARE_NAME.fullmatch, os.listdir(parent))):
        if match[1] == "doomed":
            doomed.append(match[0])
        else:
            staged.setdefault(JobId(int(match[2]), int(match[3])), []).append(match[4])
    for job, names in staged.items():
        with _reporting_result(session, f"the files of job {job} in {root.path}"):
            _return_bare(session, root, parent, job, names)
    for name in doomed:
        with _reporting_result(session, f"{name} in {root.path}"):
            disk.remove(parent, name, session.control.proceed)


def _return_bare(session: Session, root: Root, parent: int, job: JobId, names: list[str]) -> None:
    """Puts one job's staged files back into its directory, and deletes those that cannot go back.

    A file is deleted only if the job's directory is gone or already has a file of that name. Any
    other failure raises, and nothing is deleted. Nothing moves unless every file belongs to root or
    to the owner of the job's directory.
    """
    with BareStage(parent, job) as bare:
        obsolete = names
        # A job's directory is normally two levels down, as in ROOT/12/0/. Very old ("flat") ones
        # lie directly in the root. A staged name does not say which it was, so both are tried. A
        # flat directory is not trusted if any user could have created it.
        for flat in (False,) if root.open_to_all else (False, True):
            try:
                with JobDirectory(Place(root, job, flat)) as directory:
                    owners = {os.lstat(bare.prefix + name, dir_fd=parent).st_uid for name in names}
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
        # The interrupted sweep was going to delete these files. Now their job's directory is gone,
        # or the job has sent them again.
        if obsolete:
            session.audit.add("delete", job, obsolete, 0)
            bare.destroy(obsolete, session.control.proceed)
