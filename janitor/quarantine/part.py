"""One part of a move: files that leave the same directory and get the same action.

For example, if a sweep deletes a job's old checkpoints and its dead transfer, the move has two
parts. (A dead transfer is what a broken upload has left in the job's .tmp directory.)

Each part renames its files into its own "stage", from where they can still be put back. The stage
is normally a new entry of the quarantine, even if the files are to be deleted. A delete on a full
volume uses a "bare" stage, which needs no new directory and no record. See `bare.py`.
"""

import contextlib
import os
import time
from collections.abc import Sequence

from janitor.core import BLOCK, LEFTOVERS, Claim, Entry, Origin, Plan
from janitor.core.errors import NO_SPACE, LeaveAloneError, describe, skip_for
from janitor.core.reasons import ERRORS, Cause, Skip
from janitor.core.text import plural
from janitor.quarantine import record, store
from janitor.quarantine.audit import lines_for
from janitor.quarantine.bare import BareStage
from janitor.quarantine.record import Item, Record, State, escape
from janitor.quarantine.session import Session
from janitor.quarantine.source import JobSource, OrphanSource
from janitor.quarantine.stage import EntryStage
from janitor.quarantine.watch import Watch
from janitor.rules.policy import Action
from janitor.spool import fs, listing, projects
from janitor.spool.roots import Place


class Part:
    """Creating a Part makes its stage and writes its record. No file moves until `take`."""

    def __init__(
        self,
        session: Session,
        place: Place,
        plan: Plan,
        source: JobSource | OrphanSource,
        claims: Sequence[Claim],
        action: Action,
    ) -> None:
        self.origin = claims[0].origin
        self.taken: list[str] = []  # The names that were moved to the stage and are not back.
        # A name that was put back at once, before the rest of the part was rolled back.
        self.returned_early: list[str] = []
        self._session = session
        self._place = place
        self._plan = plan
        self._claims = claims
        self._action = action
        self._planned_files = {entry.name: entry for entry in source.planned_listing[self.origin]}
        self._source_fd = source.fd_of(self.origin)
        going = [self._planned_files[name] for claim in claims for name in claim.files]
        projects.require_way_back(self._source_fd, going)
        self._record = self._new_record(source.uid_of(self.origin))
        self.stage = self._new_stage()
        self._to_take = store.vmx_first([entry.name for entry in going])
        if isinstance(self.stage, BareStage):
            self._to_take = [self._first_towards(max(going, key=lambda entry: entry.blocks).name)]
        elif action is Action.DELETE:
            projects.admit_every_project(self.stage.fd)

    def _first_towards(self, name: str) -> str:
        """A file may go only after each .vmx file that can refer to it."""
        own = next(claim for claim in self._claims if name in claim.files)
        users = [c for c in self._claims if c is own or name in c.needs or own.name == LEFTOVERS]
        return next((n for claim in users for n in claim.files if store.is_vmx(n)), name)

    def _new_stage(self) -> EntryStage | BareStage:
        """Makes a quarantine entry, or a bare stage for a delete on a full volume.

        A bare stage uses the quarantine's directory, or the root unless everyone can write there.
        """
        root, job, items = self._place.root, self._plan.id, self._record.items
        try:
            self._session.register(root)
            schedd = self._session.schedd_for(root)
            return EntryStage.create(self._session.quarantine(root), self._record, schedd)
        except OSError as error:
            # A delete must also work on a full volume, where no record can be written.
            if error.errno not in NO_SPACE or self._action is not Action.DELETE:
                raise
        with fs.Closing(root.open()) as top:
            holders = [self._session.existing_quarantine(root), None if root.open_to_all else top]
            if not (usable := [fd for fd in holders if fd is not None]):
                raise LeaveAloneError(
                    Cause.NO_SPACE, f"{root.path} is full, and other users can write to it"
                )
            # XFS keeps a small directory inside its inode, which has room for very few names.
            holder = max(usable, key=lambda fd: os.fstat(fd).st_blocks > 0)
            never_goes_back = self.origin is Origin.TRANSFER
            return BareStage(root, holder, job, items, never_goes_back=never_goes_back)

    def _new_record(self, uid: int) -> Record:
        needed_by: dict[str, tuple[str, ...]] = {}
        for claim in self._claims:
            for name in claim.needs:
                needed_by[name] = (*needed_by.get(name, ()), escape(claim.name))
        items = []
        for claim in self._claims:
            for name in claim.files:
                entry = self._planned_files[name]
                item = Item(
                    escape(name),
                    escape(claim.name),
                    size=entry.size,
                    allocated=entry.blocks * BLOCK,
                    files=entry.files,
                    needed_by=needed_by.get(name, ()),
                    rule=claim.rule,
                )
                items.append(item)
        job = self._plan.job
        return Record(
            record.version_for(self.origin),
            self._plan.id,
            self._plan.owner,
            uid,
            job.submitted if job else 0,
            self._place.flat,
            time.time(),
            tuple(items),
            self.origin,
            job.run.starts if job and self.origin is Origin.TRANSFER else 0,
            self._action is Action.DELETE,
        )

    def take(self, watch: Watch) -> None:
        """Renames each file into the stage. Raises if anything has opened the job's directory.

        The watch is checked just before and just after each rename.
        """
        for name in self._to_take:
            watch.require_unopened()
            try:
                self._take(name)
            except FileNotFoundError:
                raise LeaveAloneError(Cause.CHANGED, f"{name} vanished") from None
            except OSError as error:
                if error.errno in NO_SPACE and self._record.to_delete and self.taken:
                    return  # Deleting these makes room for the rest.
                raise
            try:
                watch.require_unopened()
            except LeaveAloneError:
                self._return_at_once(name)
                raise

    def _return_at_once(self, name: str) -> None:
        """Puts back the file that has just moved, because something has opened the job's directory.

        A starting job may have listed this name, and would be held if the file were missing. All
        the other files moved before the directory was opened, so they are less urgent.
        """
        # A dead transfer is never put back into .tmp after a start: see `_leave_transfer_in_stage`.
        if self.origin is not Origin.TRANSFER and not self.stage.give_back(self._source_fd, [name]):
            self.returned_early.append(self.taken.pop())

    def _take(self, name: str) -> None:
        if self.origin is not Origin.TRANSFER:
            self.stage.take(self._source_fd, name)
            self.taken.append(name)
            return
        # A rollback does not put a transfer back, so a file that a new upload has written must
        # never stay in the stage. The file is therefore checked before and after the rename, and is
        # put back at once if it has changed.
        if self._is_as_planned(self._source_fd, name, name):
            self.stage.take(self._source_fd, name)
            self.taken.append(name)
            if self._is_as_planned(self.stage.fd, self.stage.stored_as(name), name):
                return
            if not self.stage.give_back(self._source_fd, [name]):
                self.taken.pop()
        raise LeaveAloneError(Cause.TRANSFERRING, f"{name} is being written again")

    def _is_as_planned(self, directory: int, stored_as: str, name: str) -> bool:
        (entry,) = listing.entries_of(directory, [stored_as])
        return _identity(entry) == _identity(self._planned_files[name])

    def verify(self) -> None:
        """Raises unless each file in the stage is the same, unchanged file that the plan judged."""
        stage = self.stage
        if not all(self._is_as_planned(stage.fd, stage.stored_as(n), n) for n in self.taken):
            raise LeaveAloneError(
                Cause.CHANGED, "a file changed just before janitor would have removed it"
            )

    def confirm(self) -> None:
        """Makes this part final, and gives its lines to the audit log. Nothing is deleted yet.

        The files are marked on the disk as quarantined or as to be deleted, so that recovery from a
        crash no longer puts them back. (A power failure can lose the mark, which loses no file.)
        """
        if isinstance(self.stage, BareStage):
            self.stage.doom(self.taken)
        else:
            self.stage.become(State.DOOMED if self._record.to_delete else State.UNLOGGED)
        self._audit(str(self._action), self.taken)

    def finish(self) -> None:
        """Syncs the audit log, and deletes the files if the action is to delete."""
        audit, beat = self._session.audit, self._session.control.beat
        if isinstance(self.stage, BareStage):
            self.stage.destroy(self.taken, audit, beat)
        elif self._action is Action.DELETE:
            self.stage.destroy(audit, beat)
        else:
            with contextlib.suppress(OSError):  # The entry is complete, and recovery settles it.
                self.stage.settle(audit)

    def abandon(self, skip: Skip) -> Skip:
        """Puts the moved files back. Returns `skip`, changed to say what became of the files.

        A dead transfer is not put back (see `_leave_transfer_in_stage`). Nor is a file that the job
        has sent again, or whose directory is gone (see `_roll_back`).
        """
        has_moved = self.taken or self.returned_early
        if has_moved and self.origin is Origin.TRANSFER:
            skip = self._leave_transfer_in_stage(skip)
        elif has_moved:
            skip = self._roll_back(skip)
        if isinstance(self.stage, EntryStage) and not self.taken:
            # This removes the empty entry. If that fails, the next command that writes removes it.
            # If memory ran out just after a rename, the entry has a file that `taken` lacks. It
            # then stays unfinished, so that the next command that writes puts the file back.
            with contextlib.suppress(OSError):
                if not os.listdir(self.stage.fd):
                    self.stage.discard()
        return skip

    def _leave_transfer_in_stage(self, skip: Skip) -> Skip:
        """Leaves a dead transfer in the stage, although the move is abandoned.

        HTCondor empties .tmp when a job starts. Files that were put back after a start would become
        part of the job's next checkpoint. If the stage is bare, the next commit deletes its files.
        """
        if isinstance(self.stage, BareStage):
            self._audit("delete", self.taken, reason=skip.detail)
            return Skip(
                skip.cause,
                f"{skip.detail}; the next sweep with --commit deletes its unfinished upload",
            )
        return self._leave_in_quarantine(
            skip, f"{skip.detail}; its unfinished upload stays in the quarantine"
        )

    def _roll_back(self, skip: Skip) -> Skip:
        """Puts the files back without overwriting any, and returns the reason to report.

        A file stays in the quarantine if its name is in use again or its directory is gone. After
        any other failure, and always with a bare stage, the next commit tries again.
        """
        stuck = self.stage.give_back(self._source_fd, self.taken)
        back = [*self.returned_early, *(name for name in self.taken if name not in stuck)]
        self._audit("rollback", back, reason=skip.detail)
        self.taken = list(stuck)
        if not stuck:
            return skip if skip.cause in ERRORS else Skip(Cause.ROLLED_BACK, skip.detail)
        detail = f"{skip.detail}; janitor could not put back {plural(len(stuck), 'file')}"
        faults = [
            e for e in stuck.values() if not isinstance(e, FileExistsError | FileNotFoundError)
        ]
        if faults or not isinstance(self.stage, EntryStage):
            cause = describe(next(iter(faults or stuck.values())))
            return Skip(
                Cause.ERROR, f"{detail} ({cause}); the next sweep with --commit tries again"
            )
        # The job has sent these files again, or its directory is gone.
        return self._leave_in_quarantine(skip, f"{detail}, and the quarantine has them")

    def _leave_in_quarantine(self, skip: Skip, detail: str) -> Skip:
        """Turns the stage into an ordinary quarantine entry, for files that are not put back."""
        assert isinstance(self.stage, EntryStage)
        try:
            self.stage.give_up_move()
        except OSError as error:
            return skip_for(error)
        self._audit("quarantine", self.taken, reason=skip.detail)
        with contextlib.suppress(OSError):
            self.stage.settle(self._session.audit)
        return Skip(skip.cause if skip.cause in ERRORS else Cause.ROLLED_BACK, detail)

    def _audit(self, event: str, names: list[str], **more: str) -> None:
        wanted = set(map(escape, names))
        items = [item for item in self._record.items if item.name in wanted]
        more["spool"] = self._plan.path
        self._session.audit.add(lines_for(event, self.stage.name, self._record, items, 0, **more))


def _identity(entry: Entry) -> tuple[object, ...]:
    """What must be equal before and after a rename. The ctime is left out: a rename changes it."""
    return entry.form, entry.inode, entry.size, entry.mtime, entry.digest
