"""One sweep. This is the only place that chooses between a dry run and a commit."""

import contextlib
import time
from collections.abc import Sequence
from functools import partial

from msgspec import Struct, field

from janitor import custody, survey
from janitor.condor.queue import Queue
from janitor.config import Action, Config, Mode
from janitor.control import Control
from janitor.errors import ExitCode, JanitorError, LeaveAloneError, SiteError, describe
from janitor.model import QUARANTINE, JobId, JobPlan, JobSelector
from janitor.parallel import map_items
from janitor.plan import leave_alone, ranked, within_limit
from janitor.quarantine import commit, purge, recovery, store
from janitor.quarantine.session import Ledger, Session, new_id
from janitor.reasons import Cause, Skip
from janitor.spool.roots import Place, Root, Volume
from janitor.survey import Survey

PREEN_LINE = f"VALID_SPOOL_FILES = $(VALID_SPOOL_FILES) {QUARANTINE}"
PREEN_REFUSAL = (
    "condor_preen would delete the quarantine. Add this line to HTCondor's configuration, "
    f"for instance in /etc/condor/config.d/99-janitor.conf:  {PREEN_LINE}"
)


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

    @property
    def swept(self) -> list[JobPlan]:
        return [plan for plan in self.plans if plan.assessment.going]

    @property
    def gain(self) -> int:
        return sum(plan.gain for plan in self.plans)

    @property
    def files(self) -> int:
        return sum(plan.files for plan in self.plans)

    @property
    def quarantined(self) -> int:
        return self.gain if self.action is Action.QUARANTINE else 0

    @property
    def freed(self) -> int:
        return self.gain - self.quarantined + sum(h.size for h in self.ledger.purged)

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
    config: Config, queue: Queue, control: Control, mode: Mode, scope: Scope | None = None
) -> Sweep:
    """An expected failure is returned, with whatever was done before it."""
    scope = scope or Scope()
    sweep = Sweep(mode, config.policy.action, whole=not (scope.jobs or scope.constrained))
    began = time.monotonic()
    main = None
    try:
        main = survey.main_root(queue)
        carry_out = _commit if mode is Mode.COMMIT else _dry_run
        carry_out(sweep, main, config, queue, control, scope)
        _require_permission(sweep)
    except JanitorError as error:
        sweep.failure = error
    except (OSError, LeaveAloneError) as error:
        sweep.failure = JanitorError(f"Cannot use the spool: {describe(error)}. Check its volume.")
    # Also after a failure: a full spool is a likely reason for a dead schedd.
    for root in sweep.survey.roots if sweep.survey else [main] if main else []:
        with contextlib.suppress(OSError):
            sweep.volumes.append(root.volume())
    sweep.seconds = time.monotonic() - began
    return sweep


def _preen_objects(config: Config, queue: Queue) -> bool:
    return config.policy.action is Action.QUARANTINE and not queue.site().preen_spares_quarantine


def _dry_run(
    sweep: Sweep, main: Root, config: Config, queue: Queue, control: Control, scope: Scope
) -> None:
    if _preen_objects(config, queue):
        sweep.notices.append(f"A commit would refuse: {PREEN_REFUSAL}")
    seen = sweep.survey = survey.take(queue, main, scope.includes)
    sweep.plans = _plan(sweep, seen, config, control, scope)[0]
    roots = seen.roots
    if any(map(recovery.is_needed, roots)):
        sweep.notices.append(
            "A commit is under way or was cut short. The next one first puts its files back."
        )
    holdings = custody.held(roots)
    sweep.held = sum(holding.size for holding in holdings)
    sweep.ledger.purged = custody.due(holdings, config.quarantine)


def _commit(
    sweep: Sweep, main: Root, config: Config, queue: Queue, control: Control, scope: Scope
) -> None:
    with custody.recovered(config, main, control, sweep.ledger, sweep.id) as session:
        if _preen_objects(config, queue):
            raise SiteError(f"Nothing was moved: {PREEN_REFUSAL}")
        known = {root.path for root in store.known_roots(main)}
        seen = sweep.survey = survey.take(queue, main, scope.includes)
        roots = seen.roots
        custody.recover(session, [root for root in roots if root.path not in known])
        # Before the moves, which may need the room.
        holdings = custody.held(roots)
        purge.purge(session, custody.due(holdings, config.quarantine))
        _forget_departed(session, seen)

        plans, places = _plan(sweep, seen, config, control, scope)
        work = [(places[plan.path], plan) for plan in plans if plan.assessment.going]
        outcomes: dict[JobId, JobPlan] = {}
        try:
            commit.carry_out(work, config.policy.action, queue, session, outcomes)
        finally:
            stopped = Skip(Cause.STOPPED, "the sweep ended early")
            sweep.plans = ranked(
                outcomes.get(plan.id) or leave_alone(plan, stopped)
                if plan.assessment.going
                else plan
                for plan in plans
            )
        purged = {holding.path for holding in sweep.ledger.purged}
        sweep.held = sweep.quarantined + sum(h.size for h in holdings if h.path not in purged)


def _plan(
    sweep: Sweep, seen: Survey, config: Config, control: Control, scope: Scope
) -> tuple[list[JobPlan], dict[str, Place]]:
    def concerns(place: Place) -> bool:
        job = seen.jobs.get(place.id)
        return job.concerns_sweep and job.selected if job else not scope.constrained

    places = {p.path: p for p in seen.places if scope.includes(p.id) and concerns(p)}
    examine = partial(seen.examine, policy=config.policy)
    plans = map_items(examine, list(places.values()), control, "Planning")
    plans += _rootless(seen, scope, {plan.id for plan in plans})
    sweep.ledger.errors += seen.errors
    sweep.notices += seen.notices + _unmatched_jobs(plans, scope)
    if sweep.whole:
        sweep.notices += _unmatched_rules(seen, plans, config)
    return within_limit(plans, config.policy), places


def _rootless(seen: Survey, scope: Scope, planned: set[JobId]) -> list[JobPlan]:
    """Jobs whose alternate root is missing, or may not be used."""
    return [
        JobPlan(job.id, job.owner, job.alternate_root, job, skip=home)
        for job in seen.jobs.values()
        if job.alternate_root and job.concerns_sweep and job.selected
        if scope.includes(job.id) and job.id not in planned
        if isinstance(home := seen.root_of(job), Skip)
    ]


def _unmatched_jobs(plans: list[JobPlan], scope: Scope) -> list[str]:
    return [
        f"--job {selector} matches no job that has checkpoints to sweep; try `janitor explain`."
        for selector in scope.jobs
        if not any(selector.matches(plan.id) for plan in plans)
    ]


def _unmatched_rules(seen: Survey, plans: list[JobPlan], config: Config) -> list[str]:
    notices = []
    met = {index for job in seen.jobs.values() for index in job.site_rules}
    used = {plan.assessment.pattern for plan in plans}
    for index, rule in enumerate(config.series):
        if index not in met or rule.pattern not in used:
            why = (
                "its pattern finds no files"
                if index in met
                else "none with a spool directory meets its constraint"
            )
            notices.append(f"The [[series]] rule for {rule.pattern} matches no job: {why}.")
    return notices


def _forget_departed(session: Session, seen: Survey) -> None:
    for layout in seen.layouts:
        if layout.errors or layout.notices:
            continue  # Some of its jobs may be out of sight.
        for job in seen.noted[layout.root.path] - {str(place.id) for place in layout.places}:
            try:
                session.forget(layout.root, job)
            except OSError as error:
                session.ledger.errors.append(
                    f"Cannot drop the note on job {job}: {error.strerror}."
                )


def _require_permission(sweep: Sweep) -> None:
    """The wrong account gets one message, not one for every job."""
    jobs = [plan for plan in sweep.plans if plan.job]
    denied = [p.skip for p in jobs if p.skip and p.skip.cause is Cause.NO_PERMISSION]
    if denied and len(denied) == len(jobs):
        sweep.plans = []
        raise JanitorError(
            f"No job could be swept ({denied[0].detail}). {Cause.NO_PERMISSION.remedy}"
        )
