"""One job's files on their way out, and back if anything is amiss."""

import contextlib
from typing import Self

from msgspec.structs import replace

from janitor.config import Action
from janitor.errors import NO_SPACE, LeaveAloneError, describe
from janitor.model import Generation, Job, JobPlan, Origin, leave_alone, leave_some
from janitor.model.job_state import reasons_to_skip
from janitor.quarantine import guard, store
from janitor.quarantine.part import Part
from janitor.quarantine.record import escape
from janitor.quarantine.session import Session
from janitor.quarantine.source import JobSource, OrphanSource
from janitor.quarantine.watch import Watch
from janitor.reasons import Cause, Skip
from janitor.spool import listing
from janitor.spool.roots import Place
from janitor.units import human_size


class Move:
    """prepare, take, verify, confirm, then finish; or abandon at any point before confirm."""

    def __init__(self, session: Session, place: Place, plan: JobPlan, action: Action) -> None:
        self.place = place
        self.plan = plan
        self.outcome: JobPlan | None = None
        self.rolled_back = False
        self._session = session
        self._action = action
        self._parts: list[Part] = []
        self._confirmed: list[Part] = []
        self._open = contextlib.ExitStack()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._open:
            self.abandon(Skip(Cause.STOPPED, "the sweep ended early"))

    def prepare(self) -> None:
        """Lists the directory, writes the records, and begins to watch for a start."""
        kind = JobSource if self.plan.job else OrphanSource
        self._source = source = kind(self.place, self.plan, self._open)
        source.require_as_planned(self.plan)
        # The guard has passed janitor's own plans, on this very listing.
        if tuple(self.plan.assessment.going) != self.plan.passed_guard:
            guard.verify(self.plan, source.judged.get(Origin.DIRECTORY, ()))
        self._make_parts()
        self._watch = Watch(self._session.watcher, source.job_directory)
        self._open.callback(self._watch.close)

    def _make_parts(self) -> None:
        fates: dict[tuple[Origin, Action], list[Generation]] = {}
        # A transfer never goes back, so it leaves last.
        for group in sorted(self.plan.assessment.going, key=lambda g: g.origin is Origin.TRANSFER):
            action = self._action.applied_to(group)
            fates.setdefault((group.origin, action), []).append(group)
        for (_, action), groups in fates.items():
            try:
                part = Part(self._session, self.place, self.plan, self._source, groups, action)
            except OSError as error:
                if error.errno not in NO_SPACE or self._action is not Action.DELETE:
                    raise
                self._keep_for_lack_of_space(groups)
            else:
                self._open.enter_context(part.stage)
                self._parts.append(part)

    def _keep_for_lack_of_space(self, groups: list[Generation]) -> None:
        """What needs the quarantine must not keep the rest of the job from being deleted."""
        why = "may only be quarantined, and the volume is too full for the quarantine's record"
        if len(groups) == len(self.plan.assessment.going):
            raise LeaveAloneError(Cause.NO_SPACE, f"what could go {why}")
        self.plan = leave_some(self.plan, groups, Skip(Cause.NO_SPACE, f"it {why}"))
        size = human_size(sum(group.size for group in groups))
        self._session.ledger.notices.append(
            f"Job {self.plan.id}: {size} stays until there is room, because it {why}."
        )

    def require_same(self, fresh: Job | None) -> None:
        planned = self.plan.job
        if fresh == planned:
            return
        if planned is None:
            raise LeaveAloneError(Cause.CHANGED, "it is in the queue after all")
        if fresh is None:
            raise LeaveAloneError(Cause.CHANGED, "it left the queue")
        if fresh.starts != planned.starts:
            raise LeaveAloneError(Cause.CHANGED, "it began a new start")
        reasons = reasons_to_skip(fresh)
        raise LeaveAloneError(Cause.CHANGED, reasons[0].detail if reasons else "its ad changed")

    def take(self) -> None:
        self._source.require_quiet()
        for part in self._parts:
            part.take(self._watch)
        # No listing holds a moved name now, so a start can no longer fail for one.
        self._watch.close()

    def verify(self) -> None:
        """What stayed and what moved must both be the very files that were judged."""
        taken = {(part.origin, name) for part in self._parts for name in part.taken}
        staying = {
            origin: [entry for entry in entries if (origin, entry.name) not in taken]
            for origin, entries in self._source.judged.items()
        }
        if listing.fingerprint_of(self._source.listing()) != listing.fingerprint_of(staying):
            raise LeaveAloneError(Cause.CHANGED, "a file that was to stay changed")
        for part in self._parts:
            part.verify()

    def confirm(self) -> None:
        """The point of no return."""
        if self.outcome is not None:
            return
        self._note_run()
        while self._parts:
            self._parts[0].confirm()
            self._confirmed.append(self._parts.pop(0))
        self.outcome = self.plan

    def finish(self) -> None:
        """Deletes what was confirmed for deletion, which may take long."""
        self.confirm()
        try:
            while self._confirmed:
                self._confirmed.pop().finish()
        except (OSError, LeaveAloneError) as error:
            detail = f"its files left but are not all deleted yet: {describe(error)}"
            self.outcome = leave_alone(self.plan, Skip(Cause.ERROR, detail))

    def _note_run(self) -> None:
        """So that a name which the running job sends again is not taken over and over."""
        job, root = self.plan.job, self.place.root
        if job is None or not job.running or job.runs_locally:
            return
        note = store.read_note(root, job.id, job.submitted)
        earlier = note.swept if note.run == job.starts else frozenset()
        swept = earlier | {escape(name) for _, name in self.plan.leaving}
        try:
            self._session.write_note(root, job.id, replace(note, run=job.starts, swept=swept))
        except OSError as error:
            # Deleting a name twice costs nothing; quarantining it twice fills the volume.
            if error.errno not in NO_SPACE or self._action is not Action.DELETE:
                raise

    def abandon(self, skip: Skip) -> None:
        if self.outcome is not None:
            return
        if any(part.taken or part.returned for part in self._parts):
            self.rolled_back = True
            self._session.ledger.rollbacks += 1
        for part in self._parts:
            skip = part.abandon(skip)
        if self._confirmed:
            skip = Skip(Cause.ERROR, f"{skip.detail}; the audit log says which of its files left")
        self.outcome = leave_alone(self.plan, skip)
