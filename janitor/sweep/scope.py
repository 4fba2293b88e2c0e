"""Which jobs a sweep is about, and which of them it reports on."""

from collections.abc import Iterable, Sequence

from msgspec import Struct

from janitor import rules
from janitor.model import JobId, JobPlan, JobSelector, Origin
from janitor.reasons import ERRORS, Cause, Skip
from janitor.spool.roots import Place
from janitor.survey import Survey
from janitor.usage import Appraisal

_UNREADABLE = ERRORS | {Cause.LIMIT, Cause.UNSAFE_PATH}


class Scope(Struct, frozen=True):
    """Which jobs the user asked about. The queue applies --constraint."""

    jobs: Sequence[JobSelector] = ()
    constrained: bool = False

    def includes(self, job: JobId) -> bool:
        return not self.jobs or any(selector.matches(job) for selector in self.jobs)

    def places(self, seen: Survey) -> list[Place]:
        if not (self.jobs or self.constrained):
            return seen.subjects
        return [
            place
            for place in seen.subjects
            if self.includes(place.id)
            if (seen.jobs[place.id].selected if place.id in seen.jobs else not self.constrained)
        ]

    def reported(self, seen: Survey, appraisals: Iterable[Appraisal]) -> list[JobPlan]:
        """Every job is priced, but a report leaves out those that no rule has to do with."""
        plans = [a.plan for a in appraisals if a.plan and _is_of_interest(seen, a.place, a.plan)]
        return plans + self._rootless(seen, {plan.id for plan in plans})

    def _rootless(self, seen: Survey, planned: set[JobId]) -> list[JobPlan]:
        """Jobs whose alternate root is missing, or may not be used."""
        return [
            JobPlan(job.id, job.owner, job.alternate_root, job, skip=home)
            for job in seen.jobs.values()
            if job.alternate_root and job.concerns_sweep and job.selected
            if self.includes(job.id) and job.id not in planned
            if isinstance(home := seen.root_of(job), Skip)
        ]


def _is_of_interest(seen: Survey, place: Place, plan: JobPlan) -> bool:
    if plan.job is None:
        return Origin.LEVEL in seen.orphans[place] or seen.rules.orphans.enabled
    if plan.assessment.generations or plan.job.concerns_sweep or plan.job.misspelt:
        return True
    unreadable = plan.skip is not None and plan.skip.cause in _UNREADABLE
    return unreadable and rules.opted_in(plan.job, seen.rules)
