"""Why one job's spool is so large, and whether the job makes progress. Read-only."""

import contextlib

from msgspec import Struct

from janitor import custody, survey
from janitor.checkpoints import deleted, uploads, vmware
from janitor.checkpoints.undeclared import Hint
from janitor.checkpoints.uploads import Upload
from janitor.condor.messages import Run
from janitor.condor.queue import Queue, ScheddQueue, read_history
from janitor.config import Config
from janitor.control import Control
from janitor.errors import JanitorError, ScheddError
from janitor.model import Job, JobId, JobPlan, Origin, Source
from janitor.quarantine.store import Holding
from janitor.reasons import Cause, Skip
from janitor.spool.roots import Place
from janitor.survey import Survey
from janitor.usage import By, Meter, Row, appraisal_of


class Explanation(Struct):
    plan: JobPlan
    kinds: list[Row]
    restart_bytes: int  # what each start gets from the spool
    hint: Hint | None
    held: list[Holding]
    errors: list[str]
    runs: list[Run] = []
    runs_problem: str = ""
    source: Source = Source.SCHEDD
    notices: list[str] = []
    uploads: list[Upload] = []  # newest first
    abstention: str = ""  # why deleted-by-job does not judge the job
    remarks: list[str] = []  # on its declarations
    event_log_remarks: list[str] = []

    @property
    def restart_bytes_after_sweep(self) -> int:
        going = self.plan.assessment.going
        at_home = [claim for claim in going if claim.origin is not Origin.TRANSFER]
        return max(0, self.restart_bytes - sum(claim.size for claim in at_home))

    @property
    def fresh_starts(self) -> int | None:
        """Only a start from scratch gives a VMware job a new generation."""
        if self.plan.assessment.kind != vmware.KIND:
            return None
        held = {name for holding in self.held for name in holding.generations}
        present = {generation.name for generation in self.plan.assessment.generations}
        return len({name.lower() for name in held | present if name.lower().startswith("vm")})


class _Look(Struct):
    """At one of the job's directories."""

    plan: JobPlan
    size: int = 0
    uploads: list[Upload] = []
    abstention: str = ""


def explain(config: Config, queue: Queue, control: Control, job_id: JobId) -> Explanation:
    seen = _survey(config, queue, job_id)
    job = seen.jobs.get(job_id)
    places = [place for place in seen.subjects if place.id == job_id]
    readable = [root for root in seen.roots if root.quarantine_path not in seen.hidden]
    held = custody.held(readable, job_id)
    if not (job or places or held):
        raise JanitorError(_not_found(seen, job_id))

    meter = Meter(seen, control)
    looks = [_look(seen, place, config, meter) for place in places]
    for layout in seen.layouts:
        meter.transfers([transfer for transfer in layout.transfers if transfer[0].id == job_id])
        for parts, place in layout.cluster_files.items():
            if place.id == job_id and Origin.CLUSTER in seen.orphans.get(place, ()):
                meter.cluster_file(place, parts)
    usage = meter.finish()
    if looks:
        look = min(looks, key=_is_elsewhere)
    else:
        home = seen.root_of(job) if job else survey.ORPHAN
        skip, path = (home, "") if isinstance(home, Skip) else (None, Place(home, job_id).path)
        owner = job.owner if job else held[-1].record.owner
        look = _Look(JobPlan(job_id, owner, path, job, skip=skip))

    result = Explanation(
        look.plan,
        usage.rows(By.KIND),
        look.size,
        usage.hints.get(job_id),
        held,
        usage.errors,
        source=seen.source,
        notices=usage.notices,
        uploads=look.uploads,
        abstention=look.abstention,
        remarks=[*look.plan.assessment.remarks, *_misspelt(job, queue, seen.source)],
    )
    try:
        if job is None:
            raise JanitorError("The job has left the queue, and only its ad names its event log.")
        if not job.status and seen.source is not Source.SCHEDD:
            raise JanitorError("Only the job's ad names its event log.")
        history = read_history(job, control)
        result.runs, result.event_log_remarks = history.runs, history.remarks
    except JanitorError as error:
        control.proceed()
        result.runs_problem = str(error)
    return result


def _survey(config: Config, queue: Queue, job_id: JobId) -> Survey:
    def wanted(other: JobId) -> bool:
        return other == job_id

    main = survey.main_root(queue)
    if isinstance(queue, ScheddQueue):
        return survey.take_for_report(queue, main, config.rules, wanted, [job_id])
    return survey.take(queue, main, wanted, [job_id], config.rules)


def _not_found(seen: Survey, job_id: JobId) -> str:
    where = "the queue, the spool or the quarantine"
    if seen.source is not Source.SCHEDD:
        where = "the spool, and the schedd does not answer"
    elif seen.hidden:
        where = "the queue or the spool, and only root sees the quarantine"
    return f"Job {job_id} is not in {where}. See `janitor usage`."


def _look(seen: Survey, place: Place, config: Config, meter: Meter) -> _Look:
    with seen.examined(place, config.policy) as (plan, evidence):
        counted = len(meter.usage.shares)
        meter.job(appraisal_of(place, plan, evidence))
        if evidence is None or plan.job is None:
            return _Look(plan, sum(share.size for share in meter.usage.shares[counted:]))
        return _Look(plan, plan.total, uploads.of(evidence), deleted.abstention(evidence))


def _is_elsewhere(look: _Look) -> bool:
    return look.plan.skip is not None and look.plan.skip.cause is Cause.ELSEWHERE


def _misspelt(job: Job | None, queue: Queue, source: Source) -> list[str]:
    names = job.misspelt if job else ()
    if job and source is Source.SCHEDD and isinstance(queue, ScheddQueue):
        with contextlib.suppress(ScheddError):  # Those that the sweep's query saw will do.
            names = queue.misspelt(job.id)
    return [f"janitor knows no attribute {name}" for name in names]
