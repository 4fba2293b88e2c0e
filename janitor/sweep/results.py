"""Collecting what a sweep needs from the walk, and dropping the rest."""

from janitor import rules
from janitor.config import Config
from janitor.core import JobId, Origin, Plan
from janitor.core.reasons import ERRORS, Cause, Skip
from janitor.inventory import Meter
from janitor.inventory.survey import Scope, Survey
from janitor.inventory.walk import Result
from janitor.rules.planner import estimates
from janitor.spool.roots import Place

_COULD_NOT_BE_READ = ERRORS | {Cause.LIMIT, Cause.UNSAFE_PATH}


class Results:
    def __init__(self, seen: Survey, config: Config, meter: Meter | None) -> None:
        self.seen = seen
        self.meter = meter
        self.estimates = estimates.Totals()
        self.places: dict[str, Place] = {}  # For each plan that was kept, by the plan's path.
        self._config = config
        self._plans: list[Plan] = []

    def keep_plan(self, result: Result) -> None:
        """Most jobs have nothing that any rule recognises. A sweep's report leaves those out."""
        if self._is_worth_reporting(result.place, result.plan):
            self._plans.append(result.plan)
            self.places[result.plan.path] = result.place

    def needs_plan(self, result: Result) -> bool:
        """If this is false, only the job's sizes count."""
        return bool(result.plan.estimates) or self._is_worth_reporting(result.place, result.plan)

    def add_to_totals(self, result: Result) -> None:
        self.estimates.add(result.plan.estimates)
        if self.meter:
            self.meter.add(result)

    def plans(self, scope: Scope) -> list[Plan]:
        return self._plans + self._with_unusable_root(scope, {plan.id for plan in self._plans})

    def _is_worth_reporting(self, place: Place, plan: Plan) -> bool:
        if plan.job is None:
            return Origin.LEVEL in self.seen.orphans[place] or self.seen.orphans_are_taken
        if plan.assessment.claims or plan.job.concerns_sweep or plan.job.instructions.misspelt:
            return True
        # A commit must also see the jobs about which a rule has learnt something.
        if plan.assessment.cannot_judge or plan.assessment.memory is not None:
            return True
        is_unreadable = plan.skip is not None and plan.skip.cause in _COULD_NOT_BE_READ
        return is_unreadable and rules.any_optional_is_on(plan.job, self._config.rules)

    def _with_unusable_root(self, scope: Scope, planned: set[JobId]) -> list[Plan]:
        """Plans that only say "skipped", for jobs whose spool directory cannot be reached.

        ALTERNATE_JOB_SPOOL can put a job under a directory that is missing or unsafe. Such a job
        gets no plan in the usual way, and would be missing from the report.
        """
        return [
            Plan(job.id, job.owner, job.matches.alternate_root, job, skip=problem)
            for job in self.seen.jobs.values()
            if job.matches.alternate_root and job.concerns_sweep and job.matches.selected
            if scope.includes(job.id) and job.id not in planned
            if isinstance(problem := self.seen.root_of(job), Skip)
        ]
