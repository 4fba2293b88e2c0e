"""The steps of a sweep. This is the only place that chooses between a dry run and a commit."""

from collections.abc import Collection, Iterable, Sequence

from msgspec import Struct

from janitor import custody, survey, usage
from janitor.cache import Cache
from janitor.checkpoints import facts
from janitor.checkpoints.evidence import Evidence
from janitor.condor.queue import Queue, ScheddQueue
from janitor.config import Action, Config, Mode
from janitor.control import Control
from janitor.errors import (
    LeaveAloneError,
    ScheddError,
    SiteError,
    skip_for,
)
from janitor.model import QUARANTINE, JobId, JobPlan
from janitor.parallel import map_items
from janitor.plan import leave_alone, ranked, total_prices, within_limit
from janitor.quarantine import commit, purge, recovery, store
from janitor.quarantine.session import Session
from janitor.quarantine.store import Holding
from janitor.reasons import Cause, Skip
from janitor.spool.roots import Place, Root
from janitor.survey import Survey
from janitor.sweep import notices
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
        if self.sweep.mode is Mode.DRY_RUN:
            self._dry_run()
            return
        ledger = self.sweep.ledger
        with custody.recovered(self.config, self.main, self.control, ledger, self.sweep.id) as lock:
            self._commit(lock)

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
        sweep.ledger.purged = custody.due_in_sweep(
            sweep.holdings, self.config.quarantine, self.queue
        )

    def _commit(self, session: Session) -> None:
        sweep = self.sweep
        if self._preen_objects():
            raise SiteError(f"Nothing was moved: {PREEN_REFUSAL}")
        known = {root.path for root in store.known_roots(self.main)}
        seen = self._survey(session)
        custody.recover(session, [root for root in seen.roots if root.path not in known])
        # Before the moves, which may need the room.
        holdings = self._purge(session, seen.roots, self.queue)
        custody.forget_departed(session, seen.layouts, holdings)

        appraisals = self._appraise(seen)
        places = {a.plan.path: a.place for a in appraisals if a.plan}
        plans = self._plans(seen, appraisals)
        plans = [_remembered(session, places.get(plan.path), plan) for plan in plans]
        work = [(places[plan.path], plan) for plan in plans if plan.order]
        outcomes: dict[JobId, JobPlan] = {}
        try:
            commit.carry_out(work, self.config.policy.action, self.queue, session, outcomes)
        finally:
            stopped = Skip(Cause.STOPPED, "the sweep ended early")
            sweep.plans = ranked(
                outcomes.get(plan.id) or leave_alone(plan, stopped) if plan.order else plan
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
            if self.cache is not None and isinstance(self.queue, ScheddQueue):
                roots = store.known_roots(self.main)
                holdings = self._purge(session, roots, None) if session else custody.held(roots)
                seen = survey.take_without_schedd(self.queue, self.main, settings, error)
                self._conclude(seen, self._appraise(seen), holdings)
            raise
        return self.sweep.survey

    def _purge(self, session: Session, roots: Sequence[Root], queue: Queue | None) -> list[Holding]:
        """Returns what is left."""
        holdings = custody.held(roots)
        purge.purge(session, custody.due_in_sweep(holdings, self.config.quarantine, queue))
        purged = {holding.path for holding in self.sweep.ledger.purged}
        return [holding for holding in holdings if holding.path not in purged]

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


def _remembered(session: Session, place: Place | None, plan: JobPlan) -> JobPlan:
    """What a rule must remember is on the disk before the evidence for it can go."""
    memory = plan.assessment.memory
    if place is None or plan.job is None or memory is None or plan.skip is _PREEN:
        return plan
    try:
        session.remember(place.root, plan.job, memory)
    except (OSError, LeaveAloneError) as error:
        return leave_alone(plan, skip_for(error))
    return plan
