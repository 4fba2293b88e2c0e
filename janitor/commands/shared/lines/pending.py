"""The jobs that have been given notice of their removal, and the commands for such jobs."""

import time
from collections.abc import Collection, Iterable
from typing import Annotated

from msgspec import Struct, field

from janitor.commands.shared.lines import job_lists
from janitor.commands.shared.lines.shell import Shell
from janitor.commands.shared.output.result import TextOnly, Time, each
from janitor.condor.queue import HostQueue
from janitor.core import Job, JobId, notice
from janitor.core.reasons import Cause
from janitor.inventory.survey import Scope

HAS_NOTICE = f'!member(unparse({notice.REMOVE_AFTER}), {{"", "undefined"}})'


class OwnedJob(Struct, frozen=True):
    job: JobId
    owner: str


class Pending(Struct, frozen=True):
    """The jobs that will be removed on one date."""

    date: Time[int] = field(name="remove_after")
    jobs: Annotated[list[Job], each(lambda job: OwnedJob(job.id, job.owner))]
    listing: TextOnly[str]
    cancel: str


def removal_date(job: Job | None) -> int | None:
    """When the job will be removed, or None if no notice is pending for it."""
    if job and job.remove_after and time.time() < job.remove_after + notice.LAPSES_AFTER:
        return job.remove_after
    return None


def find(queue: HostQueue, scope: Scope, shell: Shell) -> list[Pending]:
    """The earliest date comes first. Jobs that have no files in the spool are included."""
    (ids,) = queue.matching([HAS_NOTICE])
    return among(fetch(queue, ids), scope, shell)


def among(candidates: Iterable[Job], scope: Scope, shell: Shell) -> list[Pending]:
    by_date: dict[int, list[Job]] = {}
    for job in candidates:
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
            found.append(Pending(date, jobs, listing(standing, shell), cancel(tests, shell)))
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


def listing(constraints: Iterable[str], shell: Shell) -> str:
    flags = "-allusers", "-nobatch", "-constraint"
    return "\n".join(shell.condor("q", *flags, one) for one in constraints)


def cancel(constraints: Iterable[str], shell: Shell) -> str:
    edits = f"{notice.GIVEN}=undefined", f"{notice.REMOVE_AFTER}=undefined"
    return "\n".join(shell.condor("qedit", "-constraint", one, *edits) for one in constraints)
