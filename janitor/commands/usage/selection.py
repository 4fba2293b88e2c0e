"""The measurement behind `janitor usage`, of the whole spool or of the jobs that were selected."""

import difflib

from msgspec.structs import replace

from janitor.commands.shared.sections.measurement import unknown_attributes
from janitor.condor.queue import HostQueue
from janitor.config import Config
from janitor.core import JobSelector, Source
from janitor.core.control import Control
from janitor.inventory import survey
from janitor.inventory.reading import Keep
from janitor.inventory.rows import By, Sort
from janitor.inventory.survey import Scope, Survey
from janitor.inventory.usage import Usage
from janitor.inventory.walk import Walk


def measure(
    config: Config, queue: HostQueue, control: Control, scope: Scope, fresh: bool = False
) -> Usage:
    """`queue` must know the scope's constraint. `fresh` starts from an empty inventory."""
    del fresh  # No inventory is kept yet, so each one is fresh.
    main = survey.main_root(queue)
    seen = survey.take(queue, main, config.rules, scope.includes, for_report=True)
    keep = Keep.NOTHING if scope.owner is None else Keep.DETAILS
    usage = Walk(seen, scope, config, keep=keep).refresh(control)
    # One owner's jobs do not show what a group has, so then only that owner's limit is given.
    allowances = [each for each in usage.allowances if scope.owner in (None, each.name)]
    usage = replace(usage, allowances=[] if scope.jobs or scope.constrained else allowances)
    if scope.is_everything:
        return usage
    lost = [seen.lost_log.notice] if seen.lost_log else []
    unmatched = _flags_that_match_nothing(seen, scope, usage)
    return usage.with_notices(*lost, *unmatched, *unknown_attributes(queue))


def _has_a_directory(selector: JobSelector, usage: Usage) -> bool:
    """The inventory answers quickly, but it lacks the jobs that another flag has excluded."""
    among = (By.CLUSTER if selector.proc is None else By.JOB), [str(selector)]
    if usage.inventory.rows(By.CLUSTER, sort=Sort.FILES, most=1, among=among):
        return True
    return any(selector.matches(place.id) for place in usage.survey.places)


def _flags_that_match_nothing(seen: Survey, scope: Scope, usage: Usage) -> list[str]:
    notices = [
        f"--job {selector} matches no job that has a directory in the spool."
        for selector in scope.jobs
        if not _has_a_directory(selector, usage)
    ]
    if usage.inventory.total().amount.files or usage.unseen:
        return notices
    jobs = [*seen.jobs.values(), *seen.clusters.values()]
    owners = {job.owner for job in jobs}
    if scope.owner is not None and scope.owner not in owners:
        alike = difflib.get_close_matches(scope.owner.lower().partition("@")[0], owners, 1)
        guess = f" Did you mean {alike[0]}?" if alike else ""
        notices.append(f"--owner {scope.owner} matches no job with files in the spool.{guess}")
    if scope.constrained and seen.queue.source is Source.DISK:
        notices.append("--constraint matches no job, since no job's ad could be read.")
    elif scope.constrained and not any(job.matches.selected for job in jobs):
        notices.append("--constraint matches no job with files in the spool.")
    return notices or ["No job that was asked about has any file in the spool."]
