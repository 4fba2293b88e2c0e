"""One sweep. This is the only place that chooses between a dry run and a commit."""

import contextlib
import time
from collections.abc import Collection, Iterable, Sequence

from msgspec import Struct, field

from janitor import custody, notices, rules, survey, usage
from janitor.cache import Cache
from janitor.checkpoints.evidence import Evidence
from janitor.condor.queue import Queue, ScheddQueue
from janitor.config import Action, Config, Mode
from janitor.control import Control
from janitor.errors import (
    ExitCode,
    JanitorError,
    LeaveAloneError,
    ScheddError,
    SiteError,
    describe,
    skip_for,
)
from janitor.model import QUARANTINE, Amount, Generation, JobId, JobPlan, JobSelector, Origin, Price
from janitor.parallel import map_items
from janitor.plan import leave_alone, ranked, total_prices, within_limit
from janitor.quarantine import commit, purge, recovery, store
from janitor.quarantine.session import Ledger, Session, new_id
from janitor.quarantine.store import Holding
from janitor.reasons import Cause, Skip
from janitor.spool.roots import Place, Root, Volume
from janitor.survey import Survey
from janitor.usage import Appraisal, Usage

PREEN_LINE = f"VALID_SPOOL_FILES = $(VALID_SPOOL_FILES) {QUARANTINE}"
PREEN_REFUSAL = (
    "condor_preen would delete the quarantine. Add this line to HTCondor's configuration, "
    f"for instance in /etc/condor/config.d/99-janitor.conf:  {PREEN_LINE}"
)
_PREEN = Skip(Cause.PREEN, "it needs the quarantine, which condor_preen would delete")


class Sweep(Struct):
    mode: Mode
    action: Action
    whole: bool = True  # not limited by --job or --constraint
    id: str = field(default_factory=new_id)
    plans: list[JobPlan] = []  # after a commit, what really happened
    ledger: Ledger = field(default_factory=Ledger)
    notices: list[str] = []
    survey: Survey | None = None
    held: int = 0  # bytes in quarantine afterwards; in a dry run, now
    volumes: list[Volume] = []
    failure: JanitorError | None = None
    seconds: float = 0
    holdings: list[Holding] = []  # the quarantine afterwards; in a dry run, now
    prices: list[Price] = []  # of the rules that are off
    usage: Usage | None = None  # of the whole spool afterwards, if the sweep was whole

    @property
    def swept(self) -> list[JobPlan]:
        return [plan for plan in self.plans if plan.gain or plan.order]

    @property
    def gain(self) -> int:
        return sum(plan.gain for plan in self.plans)

    @property
    def files(self) -> int:
        return sum(plan.files for plan in self.plans)

    def fate_of(self, group: Generation) -> Action:
        return Action.QUARANTINE if group.always_quarantine else self.action

    @property
    def by_rule(self) -> dict[tuple[str, Action], Amount]:
        """What each rule took, or would, and where that went."""
        groups: dict[tuple[str, Action], list[Amount]] = {}
        for plan in self.swept:
            for group in plan.assessment.going:
                groups.setdefault((group.rule, self.fate_of(group)), []).append(group.amount)
        return {key: Amount.sum(amounts) for key, amounts in groups.items()}

    def amount(self, action: Action) -> Amount:
        return Amount.sum([a for (_, fate), a in self.by_rule.items() if fate is action])

    @property
    def quarantined(self) -> int:
        return (
            self.gain if self.action is Action.QUARANTINE else self.amount(Action.QUARANTINE).size
        )

    @property
    def freed(self) -> int:
        return self.gain - self.quarantined + sum(h.size for h in self.ledger.purged)

    @property
    def freed_on_disk(self) -> int:
        return self.amount(Action.DELETE).allocated + sum(h.allocated for h in self.ledger.purged)

    @property
    def changed_spool(self) -> bool:
        return self.mode is Mode.COMMIT and bool(self.swept or self.ledger.purged)

    @property
    def exit_code(self) -> ExitCode:
        if self.failure:
            nothing_done = self.failure.exit_code is ExitCode.FAILED
            return (
                ExitCode.PARTIAL if self.changed_spool and nothing_done else self.failure.exit_code
            )
        failed = self.ledger.errors or any(plan.failed for plan in self.plans)
        return ExitCode.PARTIAL if failed else ExitCode.DONE


class Scope(Struct, frozen=True):
    """Which jobs the user asked about. The queue applies --constraint."""

    jobs: Sequence[JobSelector] = ()
    constrained: bool = False

    def includes(self, job: JobId) -> bool:
        return not self.jobs or any(selector.matches(job) for selector in self.jobs)


def run(
    config: Config,
    queue: Queue,
    control: Control,
    mode: Mode,
    scope: Scope | None = None,
    cache: Cache[Appraisal] | None = None,
) -> Sweep:
    """An expected failure is returned, with whatever was done before it.

    The service gives its cache. With a dead schedd, its sweep still measures and purges.
    """
    scope = scope or Scope()
    sweep = Sweep(mode, config.policy.action, whole=not (scope.jobs or scope.constrained))
    began = time.monotonic()
    main = None
    try:
        main = survey.main_root(queue)
        _Sweeper(sweep, main, config, queue, control, scope, cache).run()
        _require_permission(sweep)
    except JanitorError as error:
        sweep.failure = error
    except (OSError, LeaveAloneError) as error:
        sweep.failure = JanitorError(f"Cannot use the spool: {describe(error)}. Check its volume.")
    sweep.notices += sweep.ledger.notices
    # Also after a failure: a full spool is a likely reason for a dead schedd.
    for root in sweep.survey.roots if sweep.survey else [main] if main else []:
        with contextlib.suppress(OSError):
            sweep.volumes.append(root.volume())
    sweep.seconds = time.monotonic() - began
    return sweep


class _Sweeper(Struct):
    sweep: Sweep
    main: Root
    config: Config
    queue: Queue
    control: Control
    scope: Scope
    cache: Cache[Appraisal] | None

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
                return usage.appraisal_of(place, plan, evidence), plan, evidence

        places = seen.subjects
        if not self.sweep.whole:
            places = [place for place in places if self._in_scope(seen, place)]
        if self.cache is None:
            found = map_items(lambda place: judge(place)[0], places, self.control, "Planning")
        else:
            committing = self.sweep.mode is Mode.COMMIT
            found = self.cache.results(seen, places, self.config, committing, judge, self.control)
        return found

    def _in_scope(self, seen: Survey, place: Place) -> bool:
        job = seen.jobs.get(place.id)
        return self.scope.includes(place.id) and (
            job.selected if job else not self.scope.constrained
        )

    def _plans(self, seen: Survey, appraisals: Iterable[Appraisal]) -> list[JobPlan]:
        sweep = self.sweep
        plans = [a.plan for a in appraisals if a.plan and self._is_reported(seen, a.place, a.plan)]
        plans += self._rootless(seen, {plan.id for plan in plans})
        if not self.queue.site().preen_spares_quarantine and not self._preen_objects():
            plans = [leave_alone(p, _PREEN) if _needs_quarantine(p) else p for p in plans]
        sweep.ledger.errors += seen.errors
        sweep.notices += seen.notices + notices.unmatched_jobs(plans, self.scope.jobs)
        sweep.notices += notices.of_declarations(plans)
        if sweep.whole:
            sweep.notices += notices.unmatched_rules(seen, plans, self.config)
        return within_limit(plans, self.config.policy)

    def _is_reported(self, seen: Survey, place: Place, plan: JobPlan) -> bool:
        """Every job is priced, but a report leaves out those that no rule has to do with."""
        if plan.job is None:
            has_directory = Origin.LEVEL in seen.orphans[place]
            return has_directory or self.config.rules.orphans.enabled
        if plan.job.concerns_sweep or plan.job.misspelt or plan.assessment.generations:
            return True
        return plan.failed and rules.opted_in(plan.job, self.config.rules)

    def _rootless(self, seen: Survey, planned: set[JobId]) -> list[JobPlan]:
        """Jobs whose alternate root is missing, or may not be used."""
        return [
            JobPlan(job.id, job.owner, job.alternate_root, job, skip=home)
            for job in seen.jobs.values()
            if job.alternate_root and job.concerns_sweep and job.selected
            if self.scope.includes(job.id) and job.id not in planned
            if isinstance(home := seen.root_of(job), Skip)
        ]

    def _conclude(
        self, seen: Survey, appraisals: Collection[Appraisal], holdings: list[Holding]
    ) -> None:
        sweep = self.sweep
        sweep.holdings, sweep.held = holdings, sum(holding.size for holding in holdings)
        sweep.prices = total_prices(a.plan for a in appraisals if a.plan)
        if sweep.whole:
            sweep.usage = usage.tally(seen, appraisals, self.control, holdings)


def _needs_quarantine(plan: JobPlan) -> bool:
    """Even though the action is to delete."""
    assessment = plan.assessment
    protects = any(fact.name for fact in assessment.memory or ())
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


def _require_permission(sweep: Sweep) -> None:
    """The wrong account gets one message, not one for every job."""
    jobs = [plan for plan in sweep.plans if plan.job]
    denied = [p.skip for p in jobs if p.skip and p.skip.cause is Cause.NO_PERMISSION]
    if denied and len(denied) == len(jobs):
        sweep.plans = []
        raise JanitorError(
            f"No job could be swept ({denied[0].detail}). {Cause.NO_PERMISSION.remedy}"
        )
