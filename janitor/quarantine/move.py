"""One job's files on their way out, and back if anything is amiss."""

import contextlib
import os
import time
from typing import Self

from msgspec.structs import replace

from janitor import plan as planner
from janitor.config import Action
from janitor.errors import NO_SPACE, LeaveAloneError, describe, skip_for
from janitor.model import Entry, Job, JobPlan
from janitor.quarantine import guard, record, store
from janitor.quarantine.record import Item, Record, State, escape
from janitor.quarantine.session import Session
from janitor.quarantine.stage import BareStage, EntryStage
from janitor.reasons import ERRORS, Cause, Skip
from janitor.spool import fs, listing
from janitor.spool.directory import JobDirectory
from janitor.spool.roots import Place
from janitor.text import plural


class Move:
    """prepare, take, verify, then finish; or abandon at any point before finish."""

    def __init__(self, session: Session, place: Place, plan: JobPlan, action: Action) -> None:
        assert plan.job
        self.plan = plan
        self.outcome: JobPlan | None = None
        self._job = plan.job
        self._session = session
        self._place = place
        self._action = action
        self._names = store.vmx_first(plan.remove)
        self._taken: list[str] = []
        self._stage: EntryStage | BareStage | None = None
        self._open = contextlib.ExitStack()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._open:
            self.abandon(Skip(Cause.STOPPED, "the sweep ended early"))

    def prepare(self) -> None:
        """All the slow work, so that none falls between the schedd's answer and the move."""
        self._directory = self._open.enter_context(JobDirectory(self._place))
        self._status = os.fstat(self._directory.fd)
        self._entries = self._directory.entries()
        if listing.fingerprint(self._entries) != self.plan.fingerprint:
            raise LeaveAloneError(Cause.CHANGED, "its files changed after the plan was made")
        guard.verify(self.plan, self._entries)
        self._stage = self._new_stage()
        self._open.enter_context(self._stage)

    def _new_stage(self) -> EntryStage | BareStage:
        root = self._place.root
        try:
            self._session.register(root)
            return EntryStage.create(self._session.quarantine(root), self._record())
        except OSError as error:
            if not self._can_do_without(error):
                raise
        if (quarantine := self._session.existing_quarantine(root)) is not None:
            return BareStage(quarantine, self._job.id)
        if root.open_to_all:
            raise LeaveAloneError(Cause.NO_SPACE, f"{root.path} is full, and not private")
        with fs.Closing(root.open()) as top:
            return BareStage(top, self._job.id)

    def _can_do_without(self, error: OSError) -> bool:
        """A delete must work on a full volume, where nothing can be written down."""
        return error.errno in NO_SPACE and self._action is Action.DELETE

    def _record(self) -> Record:
        entries = {entry.name: entry for entry in self._entries}
        groups = self.plan.assessment.going
        needed_by: dict[str, tuple[str, ...]] = {}
        for group in groups:
            for name in group.needs:
                needed_by[name] = (*needed_by.get(name, ()), escape(group.name))
        items = tuple(
            Item(
                escape(name),
                generation,
                e.size,
                e.blocks * store.BLOCK,
                e.files,
                needed_by.get(name, ()),
            )
            for group in groups
            for generation in [escape(group.name)]
            for name in group.files
            for e in [entries[name]]
        )
        job = self._job
        return Record(
            record.VERSION,
            job.id,
            job.owner,
            self._status.st_uid,
            job.submitted,
            self._place.flat,
            time.time(),
            items,
        )

    def require_same(self, fresh: Job | None) -> None:
        if fresh is None:
            raise LeaveAloneError(Cause.CHANGED, "it left the queue")
        if fresh.starts != self._job.starts:
            raise LeaveAloneError(Cause.CHANGED, "it began a new start")
        if fresh != self._job:
            objection = planner.objection(fresh)
            raise LeaveAloneError(
                Cause.CHANGED, objection.detail if objection else "its ad changed"
            )

    def take(self) -> None:
        assert self._stage
        self._require_quiet()
        if os.fstat(self._directory.fd).st_ctime_ns != self._status.st_ctime_ns:
            raise LeaveAloneError(Cause.CHANGED, "its directory changed after the plan was made")
        for name in self._names:
            try:
                self._stage.take(self._directory.fd, name)
            except FileNotFoundError:
                raise LeaveAloneError(Cause.CHANGED, f"{name} vanished") from None
            self._taken.append(name)

    def _require_quiet(self) -> None:
        if not self._directory.in_place():
            raise LeaveAloneError(Cause.CHANGED, "its directory was moved or removed")
        if transfer := self._directory.transfer(time.time()):
            raise LeaveAloneError(transfer.cause, transfer.detail)

    def verify(self) -> None:
        """What stayed and what moved must both be the very files that were judged."""
        assert self._stage
        self._require_quiet()
        taken = set(self._taken)
        if set(self._directory.entries()) != {e for e in self._entries if e.name not in taken}:
            raise LeaveAloneError(Cause.CHANGED, "a file that was to stay changed")
        judged = [entry for entry in self._entries if entry.name in taken]
        staged = listing.entries_of(self._stage.fd, (self._stage.prefix + e.name for e in judged))
        if list(map(_identity, staged)) != list(map(_identity, judged)):
            raise LeaveAloneError(Cause.CHANGED, "a file that was to go changed")

    def finish(self) -> None:
        stage = self._stage
        assert stage
        if self._job.running:
            self._note_run()
        if isinstance(stage, EntryStage):
            stage.become(State.HELD if self._action is Action.QUARANTINE else State.PURGING)
        # The point of no return.
        self.outcome = self.plan
        self._audit(self._action, self._taken)
        if self._action is Action.DELETE:
            self._destroy(stage)

    def _destroy(self, stage: EntryStage | BareStage) -> None:
        beat = self._session.control.beat
        try:
            if isinstance(stage, EntryStage):
                stage.destroy(beat)
            else:
                stage.destroy(self._taken, beat)
        except (OSError, LeaveAloneError) as error:
            detail = f"its files left but are not all deleted yet: {describe(error)}"
            self.outcome = planner.leave_alone(self.plan, Skip(Cause.ERROR, detail))

    def _note_run(self) -> None:
        job, root = self._job, self._place.root
        note = store.read_note(root, job.id, job.submitted)
        swept = (note.swept if note.run == job.starts else frozenset()) | set(
            map(escape, self._taken)
        )
        try:
            self._session.write_note(root, job.id, replace(note, run=job.starts, swept=swept))
        except OSError as error:
            # Deleting a name twice costs nothing; quarantining it twice fills the volume.
            if not self._can_do_without(error):
                raise

    def abandon(self, skip: Skip) -> None:
        if self.outcome is not None:
            return
        if self._taken:
            skip = self._roll_back(skip)
        if isinstance(self._stage, EntryStage) and not self._taken:
            # If this fails, the next run tidies the empty entry away.
            with contextlib.suppress(OSError):
                self._stage.settle()
        self.outcome = planner.leave_alone(self.plan, skip)

    def _roll_back(self, skip: Skip) -> Skip:
        assert self._stage
        stuck = self._stage.give_back(self._directory.fd, self._taken)
        self._session.ledger.rollbacks += 1
        self._audit(
            "rollback", [name for name in self._taken if name not in stuck], reason=skip.detail
        )
        self._taken = list(stuck)
        if not stuck:
            return skip if skip.cause in ERRORS else Skip(Cause.ROLLED_BACK, skip.detail)
        detail = f"{skip.detail}; {plural(len(stuck), 'name')} could not go back"
        faults = [
            e for e in stuck.values() if not isinstance(e, FileExistsError | FileNotFoundError)
        ]
        if faults or not isinstance(self._stage, EntryStage):
            cause = describe(next(iter(faults or stuck.values())))
            return Skip(Cause.ERROR, f"{detail} ({cause}); the next commit tries again")
        # The job sent these again, or its directory is gone.
        try:
            self._stage.become(State.HELD)
        except OSError as error:
            return skip_for(error)
        self._audit("quarantine", self._taken, reason=skip.detail)
        return Skip(Cause.ROLLED_BACK, f"{detail}, and the quarantine holds them")

    def _audit(self, event: str, names: list[str], **more: str) -> None:
        wanted = set(names)
        size = sum(entry.size for entry in self._entries if entry.name in wanted)
        if isinstance(self._stage, EntryStage):
            more["entry"] = self._stage.name
        job = self._job
        self._session.audit.add(
            str(event), job.id, names, size, owner=job.owner, spool=self.plan.path, **more
        )


def _identity(entry: Entry) -> tuple[object, ...]:
    """A rename changes the ctime, and nothing else."""
    return entry.form, entry.inode, entry.size, entry.mtime, entry.digest
