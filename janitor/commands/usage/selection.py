"""The measurement behind `janitor usage`, of the whole spool or of the jobs that were selected."""

import difflib
from collections.abc import Sequence

from msgspec import Struct

from janitor.commands.usage import attributes
from janitor.condor.queue import ScheddQueue
from janitor.config import Config
from janitor.core import Form, JobId, Kind, Plan, Source
from janitor.core.control import Control
from janitor.core.reasons import Cause
from janitor.inventory import allowances, survey
from janitor.inventory.meter import Meter
from janitor.inventory.survey import Scope, Survey
from janitor.inventory.totals import Key, Usage
from janitor.inventory.walk import Depth, Result, walk
from janitor.spool import queue_log, reserve


class JobFacts(Struct):
    """What the note to an owner says about one job, apart from its sizes."""

    plan: Plan
    subdirectories: list[str]  # The names that are not plain files.
    core_dumps: dict[str, int]  # The size of each one that the owner can delete, by its name.


class Measurement(Struct):
    usage: Usage
    jobs: dict[JobId, JobFacts]  # Empty unless one owner was selected.


def measure(
    config: Config, queue: ScheddQueue, control: Control, scope: Scope, keys: Sequence[Key] = ()
) -> Measurement:
    """Directories outside the scope are not opened. `queue` must know the scope's constraint."""
    seen = survey.take_for_report(queue, survey.main_root(queue), config.rules, scope.includes)
    meter, jobs = Meter(seen, control), {}
    meter.usage.attributes = attributes.fetch(keys, seen, queue)
    depth = Depth.SIZES if scope.owner is None else Depth.DETAILS
    for result in walk(scope.subjects(seen), config, control, depth):
        meter.add(result)
        plan = result.plan
        # A job can have directories in two roots. The one that HTCondor uses is preferred.
        if scope.owner is not None and not (plan.id in jobs and plan.is_skipped(Cause.ELSEWHERE)):
            jobs[plan.id] = _facts(result)
    usage = meter.finish(scope)
    site = queue.site()
    usage.queue_log = queue_log.find(site.queue_log, usage.volumes)
    usage.reserves = reserve.in_use(reserve.find(site.spool, site.queue_log, config.reserve.bytes))
    if not scope.jobs and not scope.constrained:
        # One owner's jobs do not show what a group has, so then only that owner's limit is given.
        every = allowances.of(usage, seen, config.limits)
        usage.allowances = [each for each in every if scope.owner in (None, each.name)]
    if not scope.is_everything:
        usage.notices += _flags_that_match_nothing(seen, scope, usage)
    usage.notices += unknown_attributes(queue, seen.source) if scope.constrained else []
    return Measurement(usage, jobs)


def _facts(result: Result) -> JobFacts:
    plan, entries = result.plan, result.details.entries if result.details else ()
    core_dumps = {
        claim.name: claim.size
        for claim in (*plan.assessment.claims, *plan.inactive_claims)
        if claim.kind == Kind.CORE_DUMP and plan.job and not plan.job.mentions(claim.name)
    }
    return JobFacts(plan, sorted(e.name for e in entries if e.form is not Form.FILE), core_dumps)


def unknown_attributes(queue: ScheddQueue, source: Source) -> list[str]:
    """A notice for each attribute in --constraint that may be a typing mistake."""
    names = queue.unknown_attributes
    if source is Source.QUEUE_LOG:
        logged = queue.from_log()
        logged.jobs(())  # This is cheap, because the child process still has the log in memory.
        names = logged.unknown_attributes
    return [f"--constraint names {name}, an attribute that no job has." for name in names]


def _flags_that_match_nothing(seen: Survey, scope: Scope, usage: Usage) -> list[str]:
    present = [place.id for place in seen.places]
    notices = [
        f"--job {selector} matches no job that has a directory in the spool."
        for selector in scope.jobs
        if not any(map(selector.matches, present))
    ]
    if usage.shares or usage.unseen:
        return notices
    jobs = [*seen.jobs.values(), *seen.clusters.values()]
    owners = {job.owner for job in jobs}
    if scope.owner is not None and scope.owner not in owners:
        alike = difflib.get_close_matches(scope.owner.lower().partition("@")[0], owners, 1)
        guess = f" Did you mean {alike[0]}?" if alike else ""
        notices.append(f"--owner {scope.owner} matches no job with files in the spool.{guess}")
    if scope.constrained and seen.source is Source.DISK:
        notices.append("--constraint matches no job, since no job's ad could be read.")
    elif scope.constrained and not any(job.matches.selected for job in jobs):
        notices.append("--constraint matches no job with files in the spool.")
    return notices or ["No job that was asked about has any file in the spool."]
