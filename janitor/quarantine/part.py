"""The names of one move that leave the same directory for the same fate."""

import contextlib
import time
from collections.abc import Sequence

from janitor.config import Action
from janitor.errors import NO_SPACE, LeaveAloneError, describe, skip_for
from janitor.model import BLOCK, Entry, Generation, JobPlan, Origin
from janitor.quarantine import record, store
from janitor.quarantine.record import Item, Record, State, escape
from janitor.quarantine.session import Session
from janitor.quarantine.source import JobSource, OrphanSource
from janitor.quarantine.stage import BareStage, EntryStage
from janitor.quarantine.watch import Watch
from janitor.reasons import ERRORS, Cause, Skip
from janitor.spool import fs, listing
from janitor.spool.roots import Place
from janitor.text import plural


class Part:
    """Making one writes its record, and moves nothing yet."""

    def __init__(
        self,
        session: Session,
        place: Place,
        plan: JobPlan,
        source: JobSource | OrphanSource,
        groups: Sequence[Generation],
        action: Action,
    ) -> None:
        self.origin = groups[0].origin
        self.taken: list[str] = []
        self.returned: list[str] = []  # what went back at once, ahead of the roll-back
        self._session = session
        self._place = place
        self._plan = plan
        self._groups = groups
        self._action = action
        self._rules = {name: group.rule for group in groups for name in group.files}
        self._judged = {entry.name: entry for entry in source.judged[self.origin]}
        self._fd = source.fd_of(self.origin)
        self.stage = self._new_stage(self._record(source.uid_of(self.origin)))

    def _new_stage(self, described: Record) -> EntryStage | BareStage:
        root, job = self._place.root, self._plan.id
        try:
            self._session.register(root)
            return EntryStage.create(self._session.quarantine(root), described)
        except OSError as error:
            # A delete must work on a full volume, where nothing can be written down.
            if error.errno not in NO_SPACE or self._action is not Action.DELETE:
                raise
        one_way = self.origin is Origin.TRANSFER
        if (quarantine := self._session.existing_quarantine(root)) is not None:
            return BareStage(quarantine, job, one_way=one_way)
        if root.open_to_all:
            raise LeaveAloneError(Cause.NO_SPACE, f"{root.path} is full, and not private")
        with fs.Closing(root.open()) as top:
            return BareStage(top, job, one_way=one_way)

    def _record(self, uid: int) -> Record:
        needed_by: dict[str, tuple[str, ...]] = {}
        for group in self._groups:
            for name in group.needs:
                needed_by[name] = (*needed_by.get(name, ()), escape(group.name))
        items = []
        for group in self._groups:
            for name in group.files:
                entry = self._judged[name]
                item = Item(
                    escape(name),
                    escape(group.name),
                    size=entry.size,
                    allocated=entry.blocks * BLOCK,
                    files=entry.files,
                    needed_by=needed_by.get(name, ()),
                    rule=group.rule,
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
            job.starts if job and self.origin is Origin.TRANSFER else 0,
        )

    def take(self, watch: Watch) -> None:
        for name in store.vmx_first(list(self._rules)):
            watch.require_clear()
            try:
                self._take(name)
            except FileNotFoundError:
                raise LeaveAloneError(Cause.CHANGED, f"{name} vanished") from None
            try:
                watch.require_clear()
            except LeaveAloneError:
                self._return_at_once(name)
                raise

    def _return_at_once(self, name: str) -> None:
        """Of all that has moved, this is the only name that a starting job can have listed."""
        if self.origin is not Origin.TRANSFER and not self.stage.give_back(self._fd, [name]):
            self.returned.append(self.taken.pop())

    def _take(self, name: str) -> None:
        if self.origin is not Origin.TRANSFER:
            self.stage.take(self._fd, name)
            self.taken.append(name)
            return
        # No roll-back returns a transfer, so a name that a new one has written must never be out.
        if self._is_as_judged(self._fd, "", name):
            self.stage.take(self._fd, name)
            self.taken.append(name)
            if self._is_as_judged(self.stage.fd, self.stage.prefix, name):
                return
            if not self.stage.give_back(self._fd, [name]):
                self.taken.pop()
        raise LeaveAloneError(Cause.TRANSFERRING, f"{name} is being written again")

    def _is_as_judged(self, directory: int, prefix: str, name: str) -> bool:
        (entry,) = listing.entries_of(directory, [prefix + name])
        return _identity(entry) == _identity(self._judged[name])

    def verify(self) -> None:
        """What moved must be the very files that were judged."""
        if not all(self._is_as_judged(self.stage.fd, self.stage.prefix, n) for n in self.taken):
            raise LeaveAloneError(Cause.CHANGED, "a file that was to go changed")

    def confirm(self) -> None:
        """The point of no return: after a crash, these names no longer go back."""
        if isinstance(self.stage, BareStage):
            self.stage.doom(self.taken)
        else:
            self.stage.become(State.HELD if self._action is Action.QUARANTINE else State.PURGING)
        self._audit(self._action, self.taken)

    def finish(self) -> None:
        if isinstance(self.stage, BareStage):
            self.stage.destroy(self.taken, self._session.control.beat)
        elif self._action is Action.DELETE:
            self.stage.destroy(self._session.control.beat)

    def abandon(self, skip: Skip) -> Skip:
        """Returns what the job's verdict should now say."""
        if self.taken or self.returned:
            skip = self._keep_out(skip) if self.origin is Origin.TRANSFER else self._roll_back(skip)
        if isinstance(self.stage, EntryStage) and not self.taken:
            # If this fails, the next run tidies the empty entry away.
            with contextlib.suppress(OSError):
                self.stage.settle()
        return skip

    def _keep_out(self, skip: Skip) -> Skip:
        """A start empties .tmp. Files put back after it would join the job's next checkpoint."""
        if isinstance(self.stage, BareStage):
            self._audit("delete", self.taken, reason=skip.detail)
            return Skip(skip.cause, f"{skip.detail}; the next commit deletes its dead transfer")
        return self._quarantine(skip, f"{skip.detail}; its dead transfer stays in the quarantine")

    def _roll_back(self, skip: Skip) -> Skip:
        stuck = self.stage.give_back(self._fd, self.taken)
        back = [*self.returned, *(name for name in self.taken if name not in stuck)]
        self._audit("rollback", back, reason=skip.detail)
        self.taken = list(stuck)
        if not stuck:
            return skip if skip.cause in ERRORS else Skip(Cause.ROLLED_BACK, skip.detail)
        detail = f"{skip.detail}; {plural(len(stuck), 'name')} could not go back"
        faults = [
            e for e in stuck.values() if not isinstance(e, FileExistsError | FileNotFoundError)
        ]
        if faults or not isinstance(self.stage, EntryStage):
            cause = describe(next(iter(faults or stuck.values())))
            return Skip(Cause.ERROR, f"{detail} ({cause}); the next commit tries again")
        # The job sent these again, or its directory is gone.
        return self._quarantine(skip, f"{detail}, and the quarantine has them")

    def _quarantine(self, skip: Skip, detail: str) -> Skip:
        assert isinstance(self.stage, EntryStage)
        try:
            self.stage.become(State.HELD)
        except OSError as error:
            return skip_for(error)
        self._audit("quarantine", self.taken, reason=skip.detail)
        return Skip(skip.cause if skip.cause in ERRORS else Cause.ROLLED_BACK, detail)

    def _audit(self, event: str, names: list[str], **more: str) -> None:
        """One line for each rule."""
        if isinstance(self.stage, EntryStage):
            more["entry"] = self.stage.name
        plan = self._plan
        more = {"owner": plan.owner, "spool": plan.path, "origin": self.origin} | more
        for rule in dict.fromkeys(self._rules[name] for name in names):
            own = [name for name in names if self._rules[name] == rule]
            size = sum(self._judged[name].size for name in own)
            self._session.audit.add(str(event), plan.id, own, size, rule=rule, **more)


def _identity(entry: Entry) -> tuple[object, ...]:
    """A rename changes the ctime, and nothing else."""
    return entry.form, entry.inode, entry.size, entry.mtime, entry.digest
