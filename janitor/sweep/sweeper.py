"""The steps of a sweep. This is the only place that chooses between a dry run and a commit."""

from collections.abc import Iterator, Sequence

from msgspec import Struct

from janitor.condor.queue import Queue, QueueWithClusters, ScheddQueue
from janitor.config import Config, Mode
from janitor.core import QUARANTINE, JobId, Plan, leave_alone
from janitor.core.control import Control
from janitor.core.errors import ScheddError, SiteError, StandbyError
from janitor.core.reasons import Cause, Skip
from janitor.inventory import Meter, allowances, survey
from janitor.inventory.cache import Cache
from janitor.inventory.survey import Scope, Survey
from janitor.inventory.walk import Depth, Result, walk
from janitor.quarantine import back_in_queue, commit, custody, purge, recovery, store
from janitor.quarantine.session import Session
from janitor.quarantine.store import QuarantineEntry
from janitor.rules.checkpoints import facts
from janitor.rules.policy import Action
from janitor.spool.roots import Place, Root
from janitor.sweep import notices, removed
from janitor.sweep.job_limit import ranked, within_limit
from janitor.sweep.job_notes import NoteWriter
from janitor.sweep.outcome import Sweep
from janitor.sweep.results import Results

# condor_preen is HTCondor's own cleaner. It deletes whatever it does not recognise in SPOOL.
PREEN_LINE = f"VALID_SPOOL_FILES = $(VALID_SPOOL_FILES) {QUARANTINE}"
PREEN_REFUSAL = (
    "condor_preen would delete the quarantine. Add this line to HTCondor's configuration, "
    f"for instance in /etc/condor/config.d/99-janitor.conf:  {PREEN_LINE}"
)
_PREEN = Skip(Cause.PREEN, "it needs the quarantine, which condor_preen would delete")


class Sweeper(Struct, kw_only=True):
    """Fills in `sweep` as it goes, so that the work done so far is known even after a failure."""

    sweep: Sweep
    main: Root
    config: Config
    queue: Queue
    control: Control
    scope: Scope
    cache: Cache | None
    measure: bool
    as_service: bool

    def run(self) -> None:
        self._require_active_host()
        if self.sweep.mode is Mode.DRY_RUN:
            self._dry_run()
            return
        ledger = self.sweep.ledger
        with custody.recovered(self.config, self.main, self.control, ledger, self.sweep.id) as lock:
            self._commit(lock)

    def _dry_run(self) -> None:
        sweep = self.sweep
        if self._preen_forbids_commit():
            sweep.notices.append(
                f"With --commit, janitor would refuse to move files: {PREEN_REFUSAL}"
            )
        seen = self._survey(None)
        results = self._new_results(seen)
        for result in self._walk(results):
            results.keep_plan(result)
            results.add_to_totals(result)
        sweep.plans = self._final_plans(results)
        if any(map(recovery.is_needed, seen.roots)):
            sweep.notices.append(
                "Another janitor is moving files now, or was interrupted. If it was interrupted, "
                "the next `janitor --commit` first puts those files back."
            )
        self._record_totals(results, custody.held(seen.roots))
        sweep.ledger.purged = self._due_for_purge(sweep.holdings, self.queue)

    def _commit(self, session: Session) -> None:
        if self._preen_forbids_commit():
            raise SiteError(f"Nothing was moved: {PREEN_REFUSAL}")
        known = {root.path for root in store.known_roots(self.main)}
        seen = self._survey(session)
        custody.adopt(session, [root for root in seen.roots if root.path not in known])
        # The purge comes before the moves, because their records may need the space that it frees.
        holdings = self._purge(session, custody.held(seen.roots), self.queue)
        custody.delete_notes_of_departed_jobs(session, seen.layouts, holdings)

        results = self._new_results(seen)
        may_change: list[Result] = []  # These are counted after the moves.
        for result in self._walk(results):
            results.keep_plan(result)
            if result.plan.assessment.going:
                may_change.append(result)
            else:
                results.add_to_totals(result)

        touched = self._move(session, self._final_plans(results), results.places)

        for result in may_change:
            if result.place not in touched:
                results.add_to_totals(result)
        subjects = [seen.subject(place) for place in touched]
        # The moves are done, so a request to stop no longer needs to interrupt this walk.
        for result in walk(subjects, self.config, Control(), self._depth):
            self.control.beat()
            results.add_to_totals(result)
        self._record_totals(results, custody.held(seen.roots) if touched else holdings)

    def _move(
        self, session: Session, plans: Sequence[Plan], places: dict[str, Place]
    ) -> set[Place]:
        """Carries out the plans. Returns the places from which it tried to move files."""
        notes = NoteWriter(session, self.config.policy.action)
        plans = [
            notes.write(places[plan.path], plan) if _has_facts_to_store(plan) else plan
            for plan in plans
        ]
        work = [(places[plan.path], plan) for plan in plans if plan.names_going]
        outcomes: dict[JobId, Plan] = {}
        self.sweep.is_moving = bool(work)
        try:
            commit.carry_out(work, self.config.policy.action, self.queue, session, outcomes)
        finally:
            notes.write_postponed()
            if self.config.publish.enabled:
                action = self.config.policy.action
                self.sweep.removed = removed.record(session, outcomes.values(), places, action)
            stopped = Skip(Cause.STOPPED, "the sweep ended early")
            self.sweep.plans = ranked(
                outcomes.get(plan.id) or leave_alone(plan, stopped) if plan.names_going else plan
                for plan in plans
            )
            self.sweep.is_moving = False
        return {place for place, _ in work}

    def _require_active_host(self) -> None:
        """If two hosts share the spool for failover, only the one that runs the schedd may write.

        This comes before the lock and the recovery, which could undo a move of the other host.
        """
        if not isinstance(self.queue, ScheddQueue):
            return
        try:
            self.queue.require_active_host()
        except StandbyError as error:
            if self.sweep.mode is Mode.COMMIT or self.as_service:
                raise
            self.sweep.notices.append(f"With --commit, janitor would refuse to move files: {error}")
        except ScheddError as error:
            self._go_on_without_schedd(None, error)
            raise

    def _preen_forbids_commit(self) -> bool:
        quarantines = self.config.policy.action is Action.QUARANTINE
        return quarantines and not self.queue.site().preen_spares_quarantine

    def _survey(self, session: Session | None) -> Survey:
        levels, tables = self.cache.levels if self.cache else None, self.config.rules
        try:
            self.sweep.survey = survey.take(
                self.queue, self.main, self.scope.includes, (), tables, levels
            )
        except ScheddError as error:
            self._go_on_without_schedd(session, error)
            raise
        return self.sweep.survey

    def _go_on_without_schedd(self, session: Session | None, error: ScheddError) -> None:
        """A full spool can kill the schedd. The service then still purges, and still measures."""
        if not self.as_service or not isinstance(self.queue, ScheddQueue):
            return
        holdings = custody.held(store.known_roots(self.main))
        if session:
            holdings = self._purge(session, holdings, None)
        seen = survey.take_without_schedd(self.queue, self.main, self.config.rules, error)
        results = self._new_results(seen)
        for result in self._walk(results):
            results.add_to_totals(result)
        self._record_totals(results, holdings)

    def _due_for_purge(
        self, holdings: list[QuarantineEntry], queue: Queue | None
    ) -> list[QuarantineEntry]:
        """An orphan's files are not purged if its job is back in the queue, or may be."""
        if isinstance(queue, QueueWithClusters):
            spared = back_in_queue.entries(holdings, queue)
            self.sweep.notices += back_in_queue.notices(spared)
        else:
            spared = [holding for holding in holdings if holding.record.of_orphan]
        return custody.without(custody.due(holdings, self.config), spared)

    def _purge(
        self, session: Session, holdings: list[QuarantineEntry], queue: Queue | None
    ) -> list[QuarantineEntry]:
        """Returns the entries that are left."""
        purge.purge(session, self._due_for_purge(holdings, queue))
        return custody.without(holdings, self.sweep.ledger.purged)

    @property
    def _depth(self) -> Depth:
        return Depth.SIZES if self.measure else Depth.PLAN

    def _new_results(self, seen: Survey) -> Results:
        return Results(seen, self.config, Meter(seen, self.control) if self.measure else None)

    def _walk(self, results: Results) -> Iterator[Result]:
        seen, committing = results.seen, self.sweep.mode is Mode.COMMIT
        subjects = self.scope.subjects(seen)
        if self.cache is None:
            yield from walk(subjects, self.config, self.control, self._depth)
            return
        for result in self.cache.walk(
            subjects, self.config, self.control, seen.source, committing, results.needs_plan
        ):
            if isinstance(result, Result):
                yield result
            elif results.meter:
                results.meter.add_sizes(result.place, result.sizes)

    def _final_plans(self, results: Results) -> list[Plan]:
        """Applies the limits that depend on the whole site, and adds notices about the plans."""
        sweep, seen, plans = self.sweep, results.seen, results.plans(self.scope)
        if not self.queue.site().preen_spares_quarantine and not self._preen_forbids_commit():
            plans = [leave_alone(p, _PREEN) if _needs_quarantine(p) else p for p in plans]
            if any(plan.assessment.memory for plan in plans):
                sweep.notices.append(
                    f"janitor cannot record which checkpoints must stay: {PREEN_REFUSAL}"
                )
        sweep.ledger.errors += seen.errors
        sweep.notices += seen.notices + notices.unmatched_jobs(plans, self.scope.jobs)
        sweep.notices += notices.about_job_attributes(plans) + notices.about_unjudged_jobs(plans)
        if sweep.whole:
            sweep.notices += notices.unmatched_series_tables(seen, plans, self.config)
        return within_limit(plans, self.config.policy)

    def _record_totals(self, results: Results, holdings: list[QuarantineEntry]) -> None:
        sweep = self.sweep
        sweep.holdings, sweep.held = holdings, sum(holding.size for holding in holdings)
        sweep.estimates = results.estimates.in_order_of_rules()
        if results.meter:
            sweep.usage = results.meter.finish(self.scope, holdings)
            sweep.usage.allowances = allowances.of(sweep.usage, results.seen, self.config.limits)


def _needs_quarantine(plan: Plan) -> bool:
    """Whether a plan needs the quarantine even if the action is delete. Notes are kept there."""
    assessment = plan.assessment
    has_protecting_note = any(map(facts.protects, assessment.memory or ()))
    return has_protecting_note or any(claim.always_quarantine for claim in assessment.going)


def _has_facts_to_store(plan: Plan) -> bool:
    return plan.job is not None and plan.assessment.memory is not None and plan.skip is not _PREEN
