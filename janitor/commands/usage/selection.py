"""The measurement behind `janitor usage`, of the whole spool or of the jobs that were selected."""

import difflib

from msgspec.structs import replace

from janitor.commands.shared.sections.measurement import unknown_attributes
from janitor.condor.messages import Waiting
from janitor.condor.queue import HostQueue
from janitor.config import Config
from janitor.core import Source
from janitor.core.control import Control
from janitor.inventory import known, walk
from janitor.inventory.reading import Keep
from janitor.inventory.survey import Scope, Survey
from janitor.inventory.usage import Usage


def measure(
    config: Config, queue: HostQueue, control: Control, scope: Scope, fresh: bool = False
) -> Usage:
    """`queue` must know the scope's constraint. `fresh` starts from an empty inventory."""
    keep = Keep.NOTHING if scope.owner is None else Keep.DETAILS
    usage = walk.for_report(config, queue, control, scope, keep, fresh=fresh)
    seen = usage.survey
    # One owner's jobs do not show what a group has, so then only that owner's limit is given.
    named = {scope.owner, scope.counts_for} - {None}
    allowances = [each for each in usage.allowances if named <= {each.name}]
    usage = replace(usage, allowances=[] if scope.jobs or scope.constrained else allowances)
    if scope.is_everything:
        return usage
    lost = [seen.lost_log.notice] if seen.lost_log else []
    unmatched = _flags_that_match_nothing(seen, scope, usage)
    return usage.with_notices(*lost, *unmatched, *unknown_attributes(queue))


def waiting(config: Config, queue: HostQueue, scope: Scope) -> Waiting | None:
    """Jobs that wait need not have any files yet, so the inventory does not know them all."""
    is_about_a_name = (scope.owner or scope.counts_for) and not scope.constrained
    if not (config.limits.wait and queue.live and is_about_a_name):
        return None
    found = queue.live.waiting()
    values = queue.values(found.jobs, ["Owner", config.limits.by]) if found.jobs else {}
    own = [
        job
        for job, (owner, group) in values.items()
        if scope.includes(job) and scope.includes_names(owner, group)
    ]
    return replace(found, jobs=sorted(own))


def _flags_that_match_nothing(seen: Survey, scope: Scope, usage: Usage) -> list[str]:
    # The survey has left every job that was asked about unread.
    notices = [
        f"--job {selector} matches no job that has a directory in the spool."
        for selector in scope.jobs
        if not any(selector.matches(each.place.id) for each in seen.unread)
    ]
    if usage.inventory.total().amount.files or usage.unseen:
        return notices
    jobs = [*seen.jobs.values(), *seen.clusters.values()]
    owners = {job.owner for job in jobs} | known.owners(usage.inventory)
    if scope.owner is not None and scope.owner not in owners:
        alike = difflib.get_close_matches(scope.owner.lower().partition("@")[0], owners, 1)
        guess = f" Did you mean {alike[0]}?" if alike else ""
        notices.append(f"--owner {scope.owner} matches no job with files in the spool.{guess}")
    if scope.constrained and seen.queue.source is Source.DISK:
        notices.append("--constraint matches no job, since no job's ad could be read.")
    elif scope.constrained and not any(job.matches.selected for job in jobs):
        notices.append("--constraint matches no job with files in the spool.")
    return notices or ["No job that was asked about has any file in the spool."]
