"""The steps of a sweep. This is the only place that chooses between a dry run and a commit."""

from collections.abc import Collection, Iterable

from msgspec import Struct

from janitor import custody, survey, usage
from janitor.cache import Cache
from janitor.checkpoints import facts
from janitor.checkpoints.evidence import Evidence
from janitor.condor.queue import CensusTaker, Queue, ScheddQueue
from janitor.config import Action, Config, Mode
from janitor.control import Control
from janitor.errors import ScheddError, SiteError, StandbyError
from janitor.model import QUARANTINE, JobId, JobPlan
from janitor.parallel import map_items
from janitor.plan import leave_alone, ranked, total_prices, within_limit
from janitor.quarantine import commit, purge, recovery, returned, store
from janitor.quarantine.session import Session
from janitor.quarantine.store import Holding
from janitor.reasons import Cause, Skip
from janitor.spool.roots import Place, Root
from janitor.survey import Survey
from janitor.sweep import notices
from janitor.sweep.memories import Memories
from janitor.sweep.outcome import Sweep
from janitor.sweep.scope import Scope
from janitor.usage import Appraisal

PREEN_LINE = f"VALID_SPOOL_FILES = $(VALID_SPOOL_FILES) {QUARANTINE}"
PREEN_REFUSAL = (
    "condor_preen would delete the quarantine. Add this line to HTCondor's configuration, "
    f"for instance in /etc/condor/config.d/99-janitor.conf:  {PREEN_LINE}"
)
_PREEN = Skip(Cause.PREEN, "it needs the quarantine, which condor_preen would delete")


class Sweeper(Struct):
    sweep: Sweep
    main: Root
    config: Config
    queue: Queue
    control: Control
    scope: Scope
    cache: Cache[Appraisal] | None
    measure: bool

    def run(self) -> None:
        self._require_active_host()
        if self.sweep.mode is Mode.DRY_RUN:
            self._dry_run()
            return
        ledger = self.sweep.ledger
        with custody.recovered(self.config, self.main, self.control, ledger, self.sweep.id) as lock:
            self._commit(lock)

    def _require_active_host(self) -> None:
        """Before the lock, since even recovery could undo the other host's move."""
        if not isinstance(self.queue, ScheddQueue):
            return
        try:
            self.queue.require_active_host()
        except StandbyError as error:
            if self.sweep.mode is Mode.COMMIT or self.cache is not None:
                raise
            self.sweep.notices.append(f"A commit would refuse: {error}")
        except ScheddError as error:
            self._go_on_without_schedd(None, error)
            raise

    def _preen_objects(self) -> bool:
        quarantines = self.config.policy.action is Action.QUARANTINE
        return quarantines and not self.queue.site().preen_spares_quarantine

    def _dry_run(self) -> None:
        sweep = self.sweep
        if self._preen_objects():
            sweep.notices.append(f"A commit would refuse: {PREEN_REFUSAL}")
        seen = self._survey(None)
        appraisals = self._appraise(seen)
        sweep.plans = self._plans(seen, appraisals)
        if any(map(recovery.is_needed, seen.roots)):
            sweep.notices.append(
                "A commit is under way or was cut short. The next one first puts its files back."
            )
        self._conclude(seen, appraisals, custody.held(seen.roots))
        sweep.ledger.purged = self._due(sweep.holdings, self.queue)

    def _commit(self, session: Session) -> None:
        sweep = self.sweep
        if self._preen_objects():
            raise SiteError(f"Nothing was moved: {PREEN_REFUSAL}")
        known = {root.path for root in store.known_roots(self.main)}
        seen = self._survey(session)
        custody.adopt(session, [root for root in seen.roots if root.path not in known])
        # Before the moves, which may need the room.
        holdings = custody.held(seen.roots)
        holdings = self._purge(session, holdings, self._due(holdings, self.queue))
        custody.forget_departed(session, seen.layouts, holdings)

        appraisals = self._appraise(seen)
        places = {a.plan.path: a.place for a in appraisals if a.plan}
        plans = self._plans(seen, appraisals)
        memories = Memories(session, self.config.policy.action)
        plans = [
            memories.write(places[plan.path], plan) if _has_more_to_remember(plan) else plan
            for plan in plans
        ]
        work = [(places[plan.path], plan) for plan in plans if plan.leaving]
        outcomes: dict[JobId, JobPlan] = {}
        try:
            commit.carry_out(work, self.config.policy.action, self.queue, session, outcomes)
        finally:
            memories.write_postponed()
            stopped = Skip(Cause.STOPPED, "the sweep ended early")
            sweep.plans = ranked(
                outcomes.get(plan.id) or leave_alone(plan, stopped) if plan.leaving else plan
                for plan in plans
            )
        touched = {place for place, _ in work}
        appraisals = [appraisal for appraisal in appraisals if appraisal.place not in touched]
        for place in touched:
            self.control.beat()
            appraisals.append(usage.appraise(seen, place, self.config.policy)[0])
        self._conclude(seen, appraisals, custody.held(seen.roots) if work else holdings)

    def _survey(self, session: Session | None) -> Survey:
        settings, levels = self.config.rules, self.cache.levels if self.cache else None
        try:
            self.sweep.survey = survey.take(
                self.queue, self.main, self.scope.includes, (), settings, levels
            )
        except ScheddError as error:
            self._go_on_without_schedd(session, error)
            raise
        return self.sweep.survey

    def _go_on_without_schedd(self, session: Session | None, error: ScheddError) -> None:
        """The service still measures the spool, and purges if it has a session."""
        if self.cache is None or not isinstance(self.queue, ScheddQueue):
            return
        holdings = custody.held(store.known_roots(self.main))
        if session:
            holdings = self._purge(session, holdings, self._due(holdings, None))
        seen = survey.take_without_schedd(self.queue, self.main, self.config.rules, error)
        self._conclude(seen, self._appraise(seen), holdings)

    def _due(self, holdings: list[Holding], queue: Queue | None) -> list[Holding]:
        """What a sweep purges. An orphan stays if its job is back, or if nobody can tell."""
        if isinstance(queue, CensusTaker):
            spared = returned.in_queue(holdings, queue)
            self.sweep.notices += returned.notices(spared)
        else:
            spared = [holding for holding in holdings if holding.record.of_orphan]
        return custody.without(custody.due(holdings, self.config.quarantine), spared)

    def _purge(
        self, session: Session, holdings: list[Holding], due: list[Holding]
    ) -> list[Holding]:
        """Returns what is left."""
        purge.purge(session, due)
        return custody.without(holdings, self.sweep.ledger.purged)

    def _appraise(self, seen: Survey) -> list[Appraisal]:
        """The one walk over the jobs' directories."""

        def judge(place: Place) -> tuple[Appraisal, JobPlan, Evidence | None]:
            with seen.examined(place, self.config.policy) as (plan, evidence):
                counted = evidence if self.measure else None
                return usage.appraisal_of(place, plan, counted), plan, evidence

        places = self.scope.places(seen)
        if self.cache is None:
            return map_items(lambda place: judge(place)[0], places, self.control, "Planning")
        committing = self.sweep.mode is Mode.COMMIT
        return self.cache.results(seen, places, self.config, committing, judge, self.control)

    def _plans(self, seen: Survey, appraisals: Iterable[Appraisal]) -> list[JobPlan]:
        sweep = self.sweep
        plans = self.scope.reported(seen, appraisals)
        if not self.queue.site().preen_spares_quarantine and not self._preen_objects():
            plans = [leave_alone(p, _PREEN) if _needs_quarantine(p) else p for p in plans]
            if any(plan.assessment.memory for plan in plans):
                sweep.notices.append(f"What a series remembers would be lost: {PREEN_REFUSAL}")
        sweep.ledger.errors += seen.errors
        sweep.notices += seen.notices + notices.unmatched_jobs(plans, self.scope.jobs)
        sweep.notices += notices.of_declarations(plans)
        if sweep.whole:
            sweep.notices += notices.unmatched_rules(seen, plans, self.config)
        return within_limit(plans, self.config.policy)

    def _conclude(
        self, seen: Survey, appraisals: Collection[Appraisal], holdings: list[Holding]
    ) -> None:
        sweep = self.sweep
        sweep.holdings, sweep.held = holdings, sum(holding.size for holding in holdings)
        sweep.prices = total_prices(a.plan for a in appraisals if a.plan)
        if self.measure:
            sweep.usage = usage.tally(seen, appraisals, self.control, holdings)


def _needs_quarantine(plan: JobPlan) -> bool:
    """Even though the action is to delete."""
    assessment = plan.assessment
    protects = any(map(facts.protects, assessment.memory or ()))
    return protects or any(group.always_quarantine for group in assessment.going)


def _has_more_to_remember(plan: JobPlan) -> bool:
    return plan.job is not None and plan.assessment.memory is not None and plan.skip is not _PREEN
