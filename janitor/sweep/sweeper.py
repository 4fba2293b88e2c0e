"""The steps of a sweep. This is the only place that chooses between a dry run and a commit."""

import contextlib
import time
from collections.abc import Sequence

from msgspec.structs import replace

from janitor.condor.queue import HostQueue, Rechecking
from janitor.config import Config, Mode
from janitor.core import JobId, Plan, leave_alone
from janitor.core.control import Control
from janitor.core.errors import (
    JanitorError,
    LeaveAloneError,
    OutOfMemoryError,
    ScheddError,
    SiteError,
    StandbyError,
    describe,
)
from janitor.core.reasons import Cause, Skip
from janitor.inventory import survey
from janitor.inventory.database import Inventory
from janitor.inventory.survey import Purpose, Scope, Survey
from janitor.inventory.usage import Usage
from janitor.inventory.walk import Walk
from janitor.limits.fragments import PREEN_LINE
from janitor.quarantine import back_in_queue, commit, contents, purge, recovery, store, upkeep
from janitor.quarantine.record import Removed
from janitor.quarantine.session import Ledger, Session, new_id
from janitor.quarantine.store import QuarantineEntry
from janitor.rules.checkpoints import facts
from janitor.rules.policy import Action
from janitor.spool import queue_log
from janitor.spool.roots import Place, Root, Volume
from janitor.sweep import notices, removed
from janitor.sweep.job_limit import ranked, within_limit
from janitor.sweep.job_notes import NoteWriter
from janitor.sweep.outcome import Sweep

# condor_preen is HTCondor's own cleaner. It deletes whatever it does not recognise in SPOOL.
PREEN_REFUSAL = (
    "condor_preen would delete the quarantine. Add this line to HTCondor's configuration, "
    f"for instance in /etc/condor/config.d/99-janitor.conf:  {PREEN_LINE}"
)
_PREEN = Skip(Cause.PREEN, "it needs the quarantine, which condor_preen would delete")


class _Unstoppable(Control):
    """Tells the watchdog that the work goes on, but ignores a request to stop."""

    def __init__(self, control: Control) -> None:
        super().__init__()
        self._control = control

    def beat(self) -> None:
        self._control.beat()


class Sweeper:
    """Keeps what it has done in its attributes, so that this is known even after a failure."""

    def __init__(
        self,
        config: Config,
        queue: Rechecking,
        control: Control,
        mode: Mode,
        scope: Scope,
        inventory: Inventory,
        as_service: bool,
    ) -> None:
        self.config, self.queue, self.control, self.mode = config, queue, control, mode
        self.scope, self.inventory, self.as_service = scope, inventory, as_service
        self.id, self.ledger = new_id(), Ledger()
        self.main: Root | None = None
        self.survey: Survey | None = None
        self.usage: Usage | None = None
        self.plans: list[Plan] = []
        self.notices: list[str] = []
        self.entries: list[QuarantineEntry] = []
        self.removed: dict[JobId, Removed] = {}
        self.is_moving = False

    def run(self) -> Sweep:
        began, failure = time.monotonic(), self._try_to_sweep()
        volumes = self._volumes()
        return Sweep(
            self.mode,
            self.config.policy.action,
            whole=self.scope.is_everything,
            id=self.id,
            plans=self.plans,
            ledger=self.ledger,
            notices=self.notices + self.ledger.notices,
            failure=failure,
            seconds=time.monotonic() - began,
            usage=self.usage,
            entries=self.entries if self.usage else [],
            volumes=volumes,
            queue_log=queue_log.find(self.queue.site().queue_log, volumes) if self.main else None,
            survey=self.survey,
            removed=self.removed,
            was_moving=self.is_moving,
        )

    def _try_to_sweep(self) -> JanitorError | None:
        try:
            self.main = main = survey.main_root(self.queue)
            self._require_active_host(main)
            if self.mode is Mode.DRY_RUN:
                self._dry_run(main)
            else:
                with upkeep.recovered(
                    self.config, main, self.control, self.ledger, self.id
                ) as lock:
                    self._commit(main, lock)
            self._require_permission()
        except JanitorError as error:
            return error
        except MemoryError:
            self.survey = self.usage = None  # The rest of the command needs their memory.
            return OutOfMemoryError()
        except (OSError, LeaveAloneError) as error:
            return JanitorError(f"Cannot use the spool: {describe(error)}. Check its volume.")
        return None

    def _dry_run(self, main: Root) -> None:
        if self._preen_forbids_commit():
            self.notices.append(
                f"With --commit, janitor would refuse to move files: {PREEN_REFUSAL}"
            )
        seen = self._survey(main, None)
        self.entries = contents.entries(seen.roots)
        self.usage = self._walk(seen).refresh(self.control, self.entries)
        self.plans = self._final_plans(self.usage)
        if any(map(recovery.is_needed, seen.roots)):
            self.notices.append(
                "Another janitor is moving files now, or was interrupted. If it was interrupted, "
                "the next `janitor --commit` first puts those files back."
            )
        self.ledger.purged = self._due_for_purge(self.queue.live)

    def _commit(self, main: Root, session: Session) -> None:
        if self._preen_forbids_commit():
            raise SiteError(f"Nothing was moved: {PREEN_REFUSAL}")
        known = {root.path for root in store.known_roots(main)}
        seen = self._survey(main, session)
        upkeep.adopt(session, [root for root in seen.roots if root.path not in known])
        # The purge comes before the moves, because their records may need the space that it frees.
        self.entries = contents.entries(seen.roots)
        self._purge(session, self.queue.live)
        for layout in seen.layouts:
            if departed := seen.departed(layout):
                upkeep.delete_notes_of_departed_jobs(session, layout.root, departed, self.entries)

        walk = self._walk(seen)
        usage = walk.refresh(self.control, self.entries)
        places = {result.plan.path: result.place for result in usage.results}
        if touched := self._move(session, self._final_plans(usage), places):
            self.entries = contents.entries(seen.roots)
            # The moves are done, so a request to stop no longer needs to interrupt the walk.
            usage = walk.refresh(_Unstoppable(self.control), self.entries, only=touched)
        # `plans` says what happened. The plans for what is left matter only for their estimates.
        self.usage = replace(usage, results=[r for r in usage.results if r.plan.estimates])

    def _move(
        self, session: Session, plans: Sequence[Plan], places: dict[str, Place]
    ) -> set[JobId]:
        """Carries out the plans. Returns the jobs from which it tried to move files."""
        action = self.config.policy.action
        notes = NoteWriter(session, action)
        plans = [
            notes.write(places[plan.path], plan) if _has_facts_to_store(plan) else plan
            for plan in plans
        ]
        work = [(places[plan.path], plan) for plan in plans if plan.names_going]
        outcomes: dict[JobId, Plan] = {}
        self.is_moving = bool(work)
        try:
            commit.carry_out(work, action, self.queue, session, outcomes)
        finally:
            notes.write_postponed()
            if self.config.publish.enabled:
                self.removed = removed.record(session, outcomes.values(), places, action)
            stopped = Skip(Cause.STOPPED, "the sweep ended early")
            self.plans = ranked(
                outcomes.get(plan.id) or leave_alone(plan, stopped) if plan.names_going else plan
                for plan in plans
            )
            self.is_moving = False
        return {plan.id for _, plan in work}

    def _require_active_host(self, main: Root) -> None:
        """If two hosts share the spool for failover, only the one that runs the schedd may write.

        This comes before the lock and the recovery, which could undo a move of the other host.
        """
        try:
            if self.queue.live:
                self.queue.live.require_active_host()
        except StandbyError as error:
            if self.mode is Mode.COMMIT or self.as_service:
                raise
            self.notices.append(f"With --commit, janitor would refuse to move files: {error}")
        except ScheddError as error:
            self._go_on_without_schedd(main, None, error)
            raise

    def _preen_forbids_commit(self) -> bool:
        quarantines = self.config.policy.action is Action.QUARANTINE
        return quarantines and not self.queue.site().preen_spares_quarantine

    def _survey(self, main: Root, session: Session | None) -> Survey:
        purpose = Purpose.COMMIT if session else Purpose.DRY_RUN
        try:
            self.survey = survey.take(
                self.queue,
                main,
                self.config,
                self.control,
                self.scope,
                inventory=self.inventory,
                purpose=purpose,
            )
        except ScheddError as error:
            self._go_on_without_schedd(main, session, error)
            raise
        return self.survey

    def _go_on_without_schedd(
        self, main: Root, session: Session | None, error: ScheddError
    ) -> None:
        """A full spool can kill the schedd. The service then still purges, and still measures."""
        if not (self.as_service and self.queue.live):
            return
        self.entries = contents.entries(store.known_roots(main))
        if session:
            self._purge(session, None)
        logged = self.queue.live.from_log(str(error))
        seen = survey.take(logged, main, self.config, self.control)
        self.usage = self._walk(seen).refresh(self.control, self.entries)

    def _due_for_purge(self, queue: HostQueue | None) -> list[QuarantineEntry]:
        """An orphan's files are not purged if its job is back in the queue, or may be."""
        if queue:
            spared = back_in_queue.find(self.entries, queue)
            self.notices += back_in_queue.notices(spared)
        else:
            spared = [entry for entry in self.entries if entry.record.of_orphan]
        return contents.without(contents.due(self.entries, self.config), spared)

    def _purge(self, session: Session, queue: HostQueue | None) -> None:
        purge.purge(session, self._due_for_purge(queue))
        self.entries = contents.without(self.entries, self.ledger.purged)

    def _walk(self, seen: Survey) -> Walk:
        return Walk(seen, self.scope, self.config)

    def _final_plans(self, usage: Usage) -> list[Plan]:
        """Applies the limits that depend on the whole site, and adds notices about the plans."""
        seen, plans = usage.survey, [result.plan for result in usage.results if result.is_listed]
        plans += _with_unusable_root(seen, self.scope, {plan.id for plan in plans})
        if not self.queue.site().preen_spares_quarantine and not self._preen_forbids_commit():
            plans = [leave_alone(p, _PREEN) if _needs_quarantine(p) else p for p in plans]
            if any(plan.assessment.memory for plan in plans):
                self.notices.append(
                    f"janitor cannot record which checkpoints must stay: {PREEN_REFUSAL}"
                )
        self.ledger.errors += seen.errors
        self.notices += [seen.lost_log.notice] if seen.lost_log else []
        self.notices += seen.notices + notices.unmatched_jobs(plans, self.scope.jobs)
        self.notices += notices.about_job_attributes(plans) + notices.about_unjudged_jobs(plans)
        if self.scope.is_everything:
            self.notices += notices.unmatched_series_tables(plans, self.config)
        return within_limit(plans, self.config.policy)

    def _require_permission(self) -> None:
        """The wrong account gets one message, not one for every job."""
        jobs = [plan for plan in self.plans if plan.job]
        denied = [p.skip for p in jobs if p.skip and p.skip.cause is Cause.NO_PERMISSION]
        # An orphan's files can go although no queued job could be read. The report must show that.
        if denied and len(denied) == len(jobs) and not any(p.names_going for p in self.plans):
            self.plans = []
            raise JanitorError(
                f"janitor could not examine any job ({denied[0].detail}). "
                f"{Cause.NO_PERMISSION.remedy}"
            )

    def _volumes(self) -> list[Volume]:
        """Also after a failure, since a full spool is a likely reason for a dead schedd."""
        volumes = []
        for root in self.survey.roots if self.survey else filter(None, [self.main]):
            with contextlib.suppress(OSError):
                volumes.append(root.volume())
        return volumes


def _with_unusable_root(seen: Survey, scope: Scope, planned: set[JobId]) -> list[Plan]:
    """Plans that only say "skipped", for jobs whose spool directory cannot be reached.

    ALTERNATE_JOB_SPOOL can put a job under a directory that is missing or unsafe. Such a job gets
    no plan in the usual way, and would be missing from the report.
    """
    return [
        Plan(job.id, job.owner, job.matches.alternate_root, job, skip=problem)
        for job in seen.jobs.values()
        if job.matches.alternate_root and job.concerns_sweep and job.matches.selected
        if scope.includes(job.id) and job.id not in planned
        if isinstance(problem := seen.root_of(job), Skip)
    ]


def _needs_quarantine(plan: Plan) -> bool:
    """Whether a plan needs the quarantine even if the action is delete. Notes are kept there."""
    assessment = plan.assessment
    has_protecting_note = any(map(facts.protects, assessment.memory or ()))
    return has_protecting_note or any(claim.always_quarantine for claim in assessment.going)


def _has_facts_to_store(plan: Plan) -> bool:
    return plan.job is not None and plan.assessment.memory is not None and plan.skip is not _PREEN
