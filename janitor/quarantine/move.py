"""Moving one job's files out of its directory, and putting them back if any check fails."""

import contextlib
from typing import Self

from msgspec.structs import replace

from janitor.core import Claim, Entry, Job, Origin, Plan, leave_alone, leave_some
from janitor.core.errors import NO_SPACE, LeaveAloneError, describe
from janitor.core.job_state import reasons_to_skip
from janitor.core.reasons import Cause, Skip
from janitor.core.units import human_size
from janitor.quarantine import store
from janitor.quarantine.part import Part
from janitor.quarantine.record import escape
from janitor.quarantine.session import Session
from janitor.quarantine.source import JobSource, Listing, OrphanSource
from janitor.quarantine.watch import Watch
from janitor.rules.policy import Action
from janitor.spool import listing
from janitor.spool.roots import Place


class Move:
    """The move of all the files that one job's plan lists.

    The caller runs `prepare`, `take`, `verify`, `confirm` and `finish` in that order, and gives the
    schedd's answer to `require_same` before and after `take`. A step raises if a check fails. Until
    the move is confirmed, `abandon` undoes it, and so does leaving the `with` block.

    The files are divided into "parts". A part's files leave the same directory, and are either all
    quarantined or all deleted. Most moves have one part.

    On a full volume, a delete takes only some files. `rest` then gives the move for the others.
    """

    def __init__(self, session: Session, place: Place, plan: Plan, action: Action) -> None:
        self.place = place
        self.plan = plan
        # What really happened. None until confirmed or abandoned.
        self.outcome: Plan | None = None
        self.rolled_back = False  # Whether the move was abandoned after a file had moved.
        self._session = session
        self._action = action
        self._parts: list[Part] = []  # The parts that are not confirmed yet.
        self._confirmed: list[Part] = []
        self._resources = contextlib.ExitStack()
        # What earlier moves of the same plan have removed, and what they left in place.
        self._gone: set[tuple[Origin, str]] = set()
        self._staying: dict[Origin, list[Entry]] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._resources:
            self.abandon(Skip(Cause.STOPPED, "the sweep ended early"))

    def prepare(self) -> None:
        """Checks the plan against the disk, writes the records and begins to watch for a start.

        A new listing must show the files that the plan was based on, and no upload may be under
        way. Nothing moves yet.
        """
        source_class = JobSource if self.plan.job else OrphanSource
        self._source = source = source_class(self.place, self.plan, self._resources)
        if self._gone:
            self._require_staying(source.planned_listing)
        else:
            source.require_as_planned(self.plan)
        self._make_parts()
        self._watch = Watch(self._session.watcher, source.job_directory)
        self._resources.callback(self._watch.close)

    def _make_parts(self) -> None:
        claims_by_part: dict[tuple[Origin, Action], list[Claim]] = {}
        # A dead transfer is not put back if the move fails, so it moves last.
        for claim in sorted(self.plan.assessment.going, key=lambda c: c.origin is Origin.TRANSFER):
            action = self._action.applied_to(claim)
            if left := tuple(n for n in claim.files if (claim.origin, n) not in self._gone):
                claims_by_part.setdefault((claim.origin, action), []).append(
                    replace(claim, files=left)
                )
        for (_, action), claims in claims_by_part.items():
            try:
                part = Part(self._session, self.place, self.plan, self._source, claims, action)
            except OSError as error:
                if error.errno not in NO_SPACE or self._action is not Action.DELETE:
                    raise
                self._keep_for_lack_of_space(claims)
            else:
                self._resources.enter_context(part.stage)
                self._parts.append(part)

    def _keep_for_lack_of_space(self, claims: list[Claim]) -> None:
        """Drops claims from the plan that may only be quarantined, when their record does not fit.

        The job's other files can then still be deleted. Raises if there are no other files to take.
        """
        why = (
            "must be quarantined and not deleted, and the volume is too full to write to the "
            "quarantine"
        )
        if len(claims) == len(self.plan.assessment.going):
            raise LeaveAloneError(Cause.NO_SPACE, f"what janitor could remove {why}")
        self.plan = leave_some(self.plan, claims, Skip(Cause.NO_SPACE, f"it {why}"))
        size = human_size(sum(claim.size for claim in claims))
        self._session.ledger.notices.append(
            f"Job {self.plan.id}: {size} stays until there is room, because it {why}."
        )

    def require_same(self, fresh: Job | None) -> None:
        """Raises unless the job that the schedd reports now equals the job in the plan.

        `fresh` is None if the job is not in the queue, which is what an orphan's plan expects.
        """
        planned = self.plan.job
        if fresh == planned:
            return
        if planned is None:
            raise LeaveAloneError(Cause.CHANGED, "it is in the queue after all")
        if fresh is None:
            raise LeaveAloneError(Cause.CHANGED, "it left the queue")
        if fresh.run.starts != planned.run.starts:
            raise LeaveAloneError(Cause.CHANGED, "it began to start again")
        reasons = reasons_to_skip(fresh)
        raise LeaveAloneError(Cause.CHANGED, reasons[0].detail if reasons else "its ad changed")

    def take(self) -> None:
        """Checks quickly that the directories are still unchanged, then moves each part's files."""
        self._source.require_still_unchanged()
        for part in self._parts:
            part.take(self._watch)
        # Nobody has opened the directory since the watch began, so no starting job has listed a
        # file that has now moved. A later start cannot list such a file, so the watch can end.
        self._watch.close()

    def verify(self) -> None:
        """Raises unless the files that stayed and the files that moved are still as planned.

        If the plan has `names_to_recheck`, other files in the job's directory are not compared.
        """
        taken = {(part.origin, name) for part in self._parts for name in part.taken}
        self._staying = {
            origin: [entry for entry in entries if (origin, entry.name) not in taken]
            for origin, entries in self._source.planned_listing.items()
        }
        self._require_staying(self._source.listing())
        for part in self._parts:
            part.verify()

    def _require_staying(self, found: Listing) -> None:
        if listing.fingerprint_of(found) != listing.fingerprint_of(self._staying):
            raise LeaveAloneError(Cause.CHANGED, "a file that was to stay changed")

    def confirm(self) -> None:
        """Makes the move final. Neither `abandon` nor recovery from a crash can then undo it."""
        if self.outcome is not None:
            return
        self._note_swept_names()
        while self._parts:
            self._parts[0].confirm()
            self._confirmed.append(part := self._parts.pop(0))
            self._gone |= {(part.origin, name) for name in part.taken}
        self.outcome = self.plan

    def finish(self) -> None:
        """Deletes the files of the parts whose action is to delete. This can take long."""
        self.confirm()
        try:
            while self._confirmed:
                self._confirmed.pop().finish()
        except (OSError, LeaveAloneError) as error:
            detail = (
                "its files were moved out, but janitor could not delete them all yet: "
                f"{describe(error)}"
            )
            self.outcome = leave_alone(self.plan, Skip(Cause.ERROR, detail))

    def rest(self) -> "Move | None":
        """The move of the files that this one had no room for, if it has succeeded so far."""
        if self.outcome is not self.plan or self._gone >= set(self.plan.names_going):
            return None
        following = Move(self._session, self.place, self.plan, self._action)
        following._gone, following._staying = self._gone, self._staying
        return following

    def _note_swept_names(self) -> None:
        """Stores in a running job's note which names were taken during its present run.

        The job may send such a file again with each checkpoint. The note keeps later sweeps from
        taking the same name again and again.
        """
        job, root = self.plan.job, self.place.root
        if job is None or not job.running or job.runs_locally:
            return
        note = store.read_note(root, job.id, job.submitted)
        earlier = note.swept if note.run == job.run.starts else frozenset()
        swept = earlier | {escape(name) for _, name in self.plan.names_going}
        try:
            self._session.write_note(root, job.id, replace(note, run=job.run.starts, swept=swept))
        except OSError as error:
            # On a full volume, a delete goes on without the note, because deleting the same name
            # again does no harm. Quarantining it again and again would fill the volume.
            if error.errno not in NO_SPACE or self._action is not Action.DELETE:
                raise

    def abandon(self, skip: Skip) -> None:
        """Undoes the parts that are not confirmed, and sets `outcome` to say why the move failed.

        This does nothing if the move is already confirmed or abandoned.
        """
        if self.outcome is not None:
            return
        if any(part.taken or part.returned_early for part in self._parts):
            self.rolled_back = True
            self._session.ledger.rollbacks += 1
        for part in self._parts:
            skip = part.abandon(skip)
        if self._gone:
            skip = Skip(
                Cause.ERROR, f"{skip.detail}; `janitor audit` shows which of its files were removed"
            )
        self.outcome = leave_alone(self.plan, skip)
