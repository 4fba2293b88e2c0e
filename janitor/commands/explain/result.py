"""Finds the result of `janitor explain`. Nothing here writes."""

import contextlib
from collections.abc import Sequence
from typing import Annotated, Self

from msgspec import Struct, field

from janitor import rules
from janitor.commands.shared.lines import conflicts, job_lists, pending
from janitor.commands.shared.lines.limits import cause_of_waiting, why_not_held
from janitor.commands.shared.lines.shell import Shell
from janitor.commands.shared.output.result import (
    NullIfEmpty,
    Result,
    Spread,
    TextOnly,
    Time,
    partial_if,
)
from janitor.commands.shared.sections.entries import Entry
from janitor.commands.shared.sections.hints import JobHint
from janitor.commands.shared.sections.largest_in_job import Largest
from janitor.commands.shared.sections.plans import JobPlan
from janitor.commands.shared.sections.sizes import SizeRow
from janitor.condor.messages import Run, Waiting
from janitor.condor.queue import HostQueue, ScheddQueue
from janitor.condor.without_schedd import read_history
from janitor.config import Config
from janitor.core import Job, JobId, JobSelector, Origin, Plan, Source, Status
from janitor.core.control import Control
from janitor.core.errors import JanitorError, ScheddError
from janitor.core.held_output import is_held_with_its_output
from janitor.core.job import about_misspelt
from janitor.core.reasons import Cause, Skip
from janitor.core.units import human_size
from janitor.inventory import walk
from janitor.inventory.query import Of
from janitor.inventory.reading import Details, Keep
from janitor.inventory.rows import By, Row, Sort
from janitor.inventory.subject import ORPHAN
from janitor.inventory.survey import Scope, Survey
from janitor.inventory.usage import Usage
from janitor.limits import excess
from janitor.quarantine import contents
from janitor.quarantine.store import QuarantineEntry
from janitor.rules.deleted_by_job.file_list import FileList
from janitor.spool.roots import Place


class JobRun(Struct, frozen=True):
    host: str
    started: Time[float]
    seconds: float | None
    suspensions: int
    suspended_seconds: float
    ending: str
    detail: str

    @classmethod
    def of(cls, run: Run) -> Self:
        seconds = None if run.ended is None else run.ended - run.started
        return cls(
            run.host,
            run.started,
            seconds,
            run.suspensions,
            run.suspended_seconds,
            run.ending,
            run.detail,
        )


class Runs(Struct, frozen=True):
    runs: list[JobRun] = []
    # Why the job's event log could not be read.
    problem: NullIfEmpty[str] = field(default="", name="runs_problem")
    remarks: list[str] = field(default_factory=list, name="event_log_remarks")


class Received(Struct, frozen=True):
    """One upload."""

    arrived: Time[float]
    size: int = field(name="bytes")
    names: Sequence[str]
    may_be_several: bool = field(name="blurred")


class Listed(Struct, frozen=True):
    """What the job's file list says."""

    name: str
    arrived: Time[float | None]
    paths: int
    problem: NullIfEmpty[str]
    listed: list[str]
    not_listed: list[str]

    @classmethod
    def of(cls, found: FileList) -> Self:
        listed = sorted(entry.name for entry in found.listed)
        not_listed = sorted(entry.name for entry in found.unlisted)
        return cls(found.name, found.arrived, found.paths, found.problem, listed, not_listed)


def _key_for_each_rule(_: str, whys: dict[str, str]) -> dict[str, str | None]:
    names = (rule.name for rule in rules.RULES if rule.why_not_judged)
    return {f"{name.replace('-', '_')}_abstains": whys.get(name) or None for name in names}


class Explanation(Result, frozen=True):
    job: Spread[JobPlan]
    remedy: str | None
    remove_after: Time[int | None]
    waits_until: Time[int | None]  # Set while it waits for room in the spool.
    kinds: list[SizeRow]
    largest: Spread[Largest]
    restart_bytes: int  # What HTCondor sends from the spool each time that the job starts.
    restart_bytes_after_sweep: int
    fresh_starts: int | None = field(name="starts_from_scratch")
    hints: list[JobHint] = field(name="undeclared_series")
    quarantine: list[Entry]
    runs: Spread[Runs]
    uploads: list[Received]  # Newest first.
    why_not_judged: Annotated[dict[str, str], _key_for_each_rule]  # By the name of the rule.
    remarks: list[str]  # Problems with the job's Janitor attributes.
    file_list: Listed | None
    ceiling_warnings: list[str]  # Why the ceiling does not hold it, or what would undo that.
    source: Source
    notices: list[str]
    errors: list[str]
    plan: TextOnly[Plan]
    cause_of_waiting: TextOnly[str]
    sort: TextOnly[Sort]
    has_ended: TextOnly[bool]  # It has finished, was removed, or was held when it ended.
    how_to_free: TextOnly[str]  # The command that tells the owner what to do with this job.
    cancel_notice: TextOnly[str]  # The command that keeps the job from being removed on its date.


def find(
    config: Config, queue: HostQueue, control: Control, job_id: JobId, shell: Shell
) -> Explanation:
    scope = Scope([JobSelector(*job_id)])
    usage = walk.for_report(config, queue, control, scope, Keep.DETAILS, also=[job_id])
    seen = usage.survey
    job, results = seen.jobs.get(job_id), usage.results
    readable = [root for root in seen.roots if root.quarantine_path not in seen.hidden]
    entries = contents.entries(readable, job_id)
    if not (job or results or entries):
        raise JanitorError(_not_found(seen, job_id))

    # A job can have directories in two roots. The one that HTCondor uses is preferred.
    result = min(results, key=lambda r: r.plan.is_skipped(Cause.ELSEWHERE), default=None)
    plan = result.plan if result else _plan_without_directory(seen, job_id, entries)
    details = result.details if result else None
    hint, uploads = usage.inventory.hints().get(job_id), details.uploads if details else []
    restart, date = _restart_bytes(details, usage), pending.removal_date(plan.job)
    going = sum(c.size for c in plan.assessment.going if c.origin is not Origin.TRANSFER)
    is_held_with_output = job and is_held_with_its_output(job, details.entries if details else ())
    has_ended = bool(is_held_with_output or (job and job.is_finished_or_removed))
    waiting = _waiting(job, config, queue.live)
    return Explanation(
        job=JobPlan.of(plan),
        remedy=plan.skip.cause.remedy if plan.skip else None,
        remove_after=date,
        waits_until=job.submitted + waiting.seconds if job and waiting.jobs else None,
        kinds=[SizeRow.of(row, [By.KIND]) for row in usage.inventory.rows(By.KIND)],
        largest=Largest.of(Row("", id=job_id), plan.path, usage, control, usage.scarcest),
        restart_bytes=restart,
        restart_bytes_after_sweep=max(0, restart - going),
        fresh_starts=_fresh_starts(plan, entries),
        hints=[JobHint.of(job_id, hint)] if hint else [],
        quarantine=[Entry.of(entry, config) for entry in entries],
        uploads=[Received(u.arrived, u.size, u.names, u.may_be_several) for u in uploads],
        why_not_judged=details.why_not_judged if details else {},
        remarks=[*plan.assessment.remarks, *_misspelt(job, queue.live)],
        file_list=Listed.of(details.file_list) if details and details.file_list else None,
        ceiling_warnings=_ceiling_warnings(job, usage, queue.live, shell),
        source=queue.source,
        notices=([seen.lost_log.notice] if seen.lost_log else []) + usage.notices,
        errors=usage.errors,
        plan=plan,
        cause_of_waiting=cause_of_waiting(waiting),
        sort=usage.scarcest,
        has_ended=has_ended,
        how_to_free=shell.janitor("usage", "--owner", plan.owner, "--job", job_id),
        cancel_notice=pending.cancel(job_lists.constraints([job_id]), shell) if date else "",
        runs=_runs(job, queue, control),
        exit_code=partial_if(plan.failed or usage.errors),
    )


def _fresh_starts(plan: Plan, entries: list[QuarantineEntry]) -> int | None:
    """How often the job started from the beginning, or None if its rule cannot tell."""
    rule = rules.named(plan.assessment.rule)
    if rule is None or rule.count_fresh_starts is None:
        return None
    quarantined = {name for entry in entries for name in entry.generations}
    return rule.count_fresh_starts(quarantined | {claim.name for claim in plan.assessment.claims})


def _runs(job: Job | None, queue: HostQueue, control: Control) -> Runs:
    no_log = "janitor cannot find the job's event log"
    if job is None:
        return Runs(problem=f"{no_log}, because the job is not in the queue.")
    if not job.status and not queue.live:
        return Runs(problem=f"{no_log} while the schedd does not answer.")
    try:
        history = read_history(job, control)
    except JanitorError as error:
        control.proceed()
        return Runs(problem=str(error))
    return Runs([JobRun.of(run) for run in history.runs], remarks=history.remarks)


def _not_found(seen: Survey, job_id: JobId) -> str:
    where = "the queue, the spool or the quarantine"
    if not seen.queue.live:
        where = "the spool, and the schedd does not answer"
    elif seen.hidden:
        where = "the queue or the spool. Only root sees the quarantine, so ask your administrator"
    return f"Job {job_id} is not in {where}. See `janitor usage`."


def _plan_without_directory(seen: Survey, job_id: JobId, entries: list[QuarantineEntry]) -> Plan:
    job = seen.jobs.get(job_id)
    if job is None:
        return Plan(job_id, entries[-1].record.owner, "", None, skip=ORPHAN)
    root = seen.root_of(job)
    if isinstance(root, Skip):
        return Plan(job_id, job.owner, "", job, skip=root)
    return Plan(job_id, job.owner, Place(root, job_id).path, job)


def _restart_bytes(details: Details | None, usage: Usage) -> int:
    """HTCondor sends a file once for each of its names."""
    if details:
        return sum(entry.size for entry in details.entries)
    return sum(row.amount.size for row in usage.inventory.rows(By.JOB, of=Of.JOBS))


def _misspelt(job: Job | None, queue: ScheddQueue | None) -> list[str]:
    """The survey reads only part of an ad, so it sees only the likeliest typing mistakes."""
    names = job.instructions.misspelt if job else ()
    if job and queue:
        with contextlib.suppress(ScheddError):
            names = queue.misspelt(job.id)
    return about_misspelt(names)


def _waiting(job: Job | None, config: Config, queue: ScheddQueue | None) -> Waiting:
    if not (job and queue and job.status is Status.IDLE and config.limits.wait):
        return Waiting()
    return queue.waiting(*job_lists.constraints([job.id]))


def _ceiling_warnings(
    job: Job | None, usage: Usage, queue: ScheddQueue | None, shell: Shell
) -> list[str]:
    if not (job and queue):
        return []
    if job.has_finished or not (queue.site().ceiling or job.is_held_by_ceiling):
        return []
    try:
        over = [
            f"This job is {human_size(each.size)} over the size limit for one job, and is not "
            f"held. {why_not_held(job, queue)}"
            for each in excess.of_jobs(usage, queue.site().ceiling, queue)
        ]
        size = usage.inventory.job_sizes().get(job.id, 0)
        found = queue.conflicts_with_ceiling({job.id: size}).get(job.id, [])
        return over + [conflicts.describe(each, job.id, shell) for each in found]
    except ScheddError as error:
        return [
            f"janitor cannot tell what would happen if this job were held for its size. {error}"
        ]
