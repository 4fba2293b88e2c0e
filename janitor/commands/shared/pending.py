"""The jobs that have been given notice of their removal, and the commands for such jobs."""

import time
from collections.abc import Collection, Iterable
from typing import NamedTuple

from janitor.commands.shared import job_lists
from janitor.commands.shared.commands import Commands
from janitor.condor.queue import HostQueue
from janitor.core import Job, JobId, notice
from janitor.core.reasons import Cause
from janitor.inventory.survey import Scope

_HAS_NOTICE = f'!member(unparse({notice.REMOVE_AFTER}), {{"", "undefined"}})'


class Pending(NamedTuple):
    """The jobs that will be removed on one date."""

    date: int
    jobs: list[Job]
    listing: str
    cancel: str


def removal_date(job: Job | None) -> int | None:
    """When the job will be removed, or None if no notice is pending for it."""
    if job and job.remove_after and time.time() < job.remove_after + notice.LAPSES_AFTER:
        return job.remove_after
    return None


def find(queue: HostQueue, scope: Scope, commands: Commands) -> list[Pending]:
    """The earliest date comes first. Jobs that have no files in the spool are included."""
    (ids,) = queue.matching([_HAS_NOTICE])
    by_date: dict[int, list[Job]] = {}
    for job in fetch(queue, ids):
        if date := removal_date(job):
            by_date.setdefault(date, []).append(job)
    found = []
    for date, every in sorted(by_date.items()):
        jobs = [j for j in every if scope.includes(j.id) and is_selected(j, scope)]
        tests = [f"{notice.REMOVE_AFTER} =?= {date}"]
        if len(jobs) < len(every):
            tests = [f"{tests[0]} && {c}" for c in job_lists.constraints([j.id for j in jobs])]
        if jobs:
            standing = (f"{test} && {notice.STANDS} && {notice.MAY_GO}" for test in tests)
            found.append(Pending(date, jobs, listing(standing, commands), cancel(tests, commands)))
    return found


def is_selected(job: Job, scope: Scope) -> bool:
    """The constraint may not have been tried on a faulty ad, so that does not meet it."""
    is_faulty = job.barred is not None and job.barred.cause is Cause.BAD_AD
    return (
        job.matches.selected
        and scope.owner in (None, job.owner)
        and not (scope.constrained and is_faulty)
    )


def fetch(queue: HostQueue, ids: Collection[JobId]) -> list[Job]:
    found = queue.jobs(ids) if ids else {}
    return [found[job] for job in sorted(ids) if job in found]


def listing(constraints: Iterable[str], commands: Commands) -> str:
    flags = "-allusers", "-nobatch", "-constraint"
    return "\n".join(commands.condor("q", *flags, each) for each in constraints)


def cancel(constraints: Iterable[str], commands: Commands) -> str:
    edits = f"{notice.GIVEN}=undefined", f"{notice.REMOVE_AFTER}=undefined"
    return "\n".join(commands.condor("qedit", "-constraint", each, *edits) for each in constraints)
