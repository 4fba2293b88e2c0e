"""Why one job's spool is so large, and whether the job makes progress. Nothing here writes."""

import contextlib

from msgspec import Struct

from janitor import rules
from janitor.commands.shared import job_lists, pending
from janitor.commands.shared.commands import Commands
from janitor.condor.messages import Run
from janitor.condor.queue import HostQueue, ScheddQueue, read_history
from janitor.config import Config
from janitor.core import Job, JobId, JobSelector, Origin, Plan, Source
from janitor.core.control import Control
from janitor.core.errors import JanitorError, ScheddError
from janitor.core.reasons import Cause, Skip
from janitor.inventory import survey
from janitor.inventory.database import Of
from janitor.inventory.reading import Details, Keep
from janitor.inventory.rows import By, Row
from janitor.inventory.subject import ORPHAN
from janitor.inventory.survey import Scope, Survey
from janitor.inventory.usage import Usage
from janitor.inventory.walk import Walk
from janitor.limits import conflicts
from janitor.quarantine import contents
from janitor.quarantine.store import QuarantineEntry
from janitor.rules.checkpoints.file_list import FileList
from janitor.rules.checkpoints.hint import Hint
from janitor.rules.checkpoints.uploads import Upload
from janitor.spool.roots import Place


class Explanation(Struct):
    plan: Plan
    kinds: list[Row]
    restart_bytes: int  # What HTCondor sends from the spool each time that the job starts.
    hint: Hint | None
    held: list[QuarantineEntry]
    errors: list[str]
    runs: list[Run] = []
    runs_problem: str = ""  # Why the job's event log could not be read.
    source: Source = Source.SCHEDD
    notices: list[str] = []
    uploads: list[Upload] = []  # Newest first.
    why_not_judged: dict[str, str] = {}  # By the name of the rule.
    remarks: list[str] = []  # Problems with the job's Janitor attributes.
    event_log_remarks: list[str] = []
    ceiling_warnings: list[str] = []  # What would remove or release the job after such a hold.
    file_list: FileList | None = None
    cancel_notice: str = ""  # The command that keeps the job from being removed on its date.

    @property
    def removal_date(self) -> int | None:
        return pending.removal_date(self.plan.job)

    @property
    def restart_bytes_after_sweep(self) -> int:
        going = self.plan.assessment.going
        from_directory = [claim for claim in going if claim.origin is not Origin.TRANSFER]
        return max(0, self.restart_bytes - sum(claim.size for claim in from_directory))

    @property
    def fresh_starts(self) -> int | None:
        """How often the job started from the beginning, or None if its rule cannot tell."""
        rule = rules.named(self.plan.assessment.rule)
        if rule is None or rule.count_fresh_starts is None:
            return None
        quarantined = {name for entry in self.held for name in entry.generations}
        present = {generation.name for generation in self.plan.assessment.claims}
        return rule.count_fresh_starts(quarantined | present)


def explain(config: Config, queue: HostQueue, control: Control, job_id: JobId) -> Explanation:
    scope, main = Scope([JobSelector(*job_id)]), survey.main_root(queue)
    seen = survey.take(queue, main, config.rules, scope.includes, [job_id], for_report=True)
    usage = Walk(seen, scope, config, keep=Keep.DETAILS).refresh(control)
    job, results = seen.jobs.get(job_id), usage.results
    readable = [root for root in seen.roots if root.quarantine_path not in seen.hidden]
    held = contents.entries(readable, job_id)
    if not (job or results or held):
        raise JanitorError(_not_found(seen, job_id))

    # A job can have directories in two roots. The one that HTCondor uses is preferred.
    result = min(results, key=lambda r: r.plan.is_skipped(Cause.ELSEWHERE), default=None)
    plan = result.plan if result else _plan_without_directory(seen, job_id, held)
    details = result.details if result else None
    explanation = Explanation(
        plan,
        usage.inventory.rows(By.KIND),
        _restart_bytes(details, usage),
        usage.inventory.hints().get(job_id),
        held,
        usage.errors,
        source=queue.source,
        notices=([seen.lost_log.notice] if seen.lost_log else []) + usage.notices,
        uploads=details.uploads if details else [],
        why_not_judged=details.why_not_judged if details else {},
        remarks=[*plan.assessment.remarks, *_misspelt(job, queue.live)],
        file_list=details.file_list if details else None,
        ceiling_warnings=_ceiling_warnings(job, queue.live),
    )
    if explanation.removal_date:
        commands = Commands.of(config, None, queue.schedd_queue)
        explanation.cancel_notice = pending.cancel(job_lists.constraints([job_id]), commands)
    try:
        if job is None:
            raise JanitorError(
                "janitor cannot find the job's event log, because the job is not in the queue."
            )
        if not job.status and not seen.queue.live:
            raise JanitorError(
                "janitor cannot find the job's event log while the schedd does not answer."
            )
        history = read_history(job, control)
        explanation.runs, explanation.event_log_remarks = history.runs, history.remarks
    except JanitorError as error:
        control.proceed()
        explanation.runs_problem = str(error)
    return explanation


def _not_found(seen: Survey, job_id: JobId) -> str:
    where = "the queue, the spool or the quarantine"
    if not seen.queue.live:
        where = "the spool, and the schedd does not answer"
    elif seen.hidden:
        where = "the queue or the spool. Only root sees the quarantine, so ask your administrator"
    return f"Job {job_id} is not in {where}. See `janitor usage`."


def _plan_without_directory(seen: Survey, job_id: JobId, held: list[QuarantineEntry]) -> Plan:
    job = seen.jobs.get(job_id)
    if job is None:
        return Plan(job_id, held[-1].record.owner, "", None, skip=ORPHAN)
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
    return [f"janitor knows no attribute {name}" for name in names]


def _ceiling_warnings(job: Job | None, queue: ScheddQueue | None) -> list[str]:
    if not (job and queue):
        return []
    if job.has_finished or not (queue.site().ceiling or job.is_held_by_ceiling):
        return []
    try:
        return [conflicts.describe(each, "it") for each in queue.conflicts_with_ceiling(job.id)]
    except ScheddError as error:
        return [
            f"janitor cannot tell what would happen if this job were held for its size. {error}"
        ]
