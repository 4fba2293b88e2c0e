"""Why one job's spool is so large, and whether the job makes progress. Read-only."""

from msgspec import Struct

from janitor import custody, survey
from janitor.checkpoints import vmware
from janitor.checkpoints.undeclared import Hint
from janitor.condor.messages import Run
from janitor.condor.queue import Queue, read_runs
from janitor.config import Config
from janitor.control import Control
from janitor.errors import JanitorError
from janitor.model import JobId, JobPlan
from janitor.quarantine.store import Holding
from janitor.reasons import Cause, Skip
from janitor.spool.roots import Place
from janitor.usage import By, Meter, Row, appraise


class Explanation(Struct):
    plan: JobPlan
    kinds: list[Row]
    restart_bytes: int  # what each start gets from the spool
    hint: Hint | None
    held: list[Holding]
    errors: list[str]
    runs: list[Run] = []
    runs_problem: str = ""

    @property
    def fresh_starts(self) -> int | None:
        """Only a start from scratch gives a VMware job a new generation."""
        if self.plan.assessment.kind != vmware.KIND:
            return None
        held = {name for holding in self.held for name in holding.generations}
        present = {generation.name for generation in self.plan.assessment.generations}
        return len({name.lower() for name in held | present if name.lower().startswith("vm")})


def explain(config: Config, queue: Queue, control: Control, job_id: JobId) -> Explanation:
    seen = survey.take(
        queue, survey.main_root(queue), lambda other: other == job_id, [job_id], config.rules
    )
    job = seen.jobs.get(job_id)
    places = [place for place in seen.places if place.id == job_id]
    held = custody.held(seen.roots, job_id)
    if not (job or places or held):
        raise JanitorError(
            f"Job {job_id} is not in the queue, the spool or the quarantine. See `janitor usage`."
        )

    meter = Meter(seen, control)
    plans = []
    for place in places:
        appraisal, plan = appraise(seen, place, config.policy)
        meter.job(appraisal)
        plans.append(plan)
    restart_bytes = sum(share.size for share in meter.usage.shares)
    for layout in seen.layouts:
        meter.transfers([transfer for transfer in layout.transfers if transfer[0].id == job_id])
    if plans:
        plan = min(plans, key=lambda p: p.skip is not None and p.skip.cause is Cause.ELSEWHERE)
        restart_bytes = plan.total or restart_bytes
    else:
        home = seen.root_of(job) if job else survey.ORPHAN
        skip, path = (home, "") if isinstance(home, Skip) else (None, Place(home, job_id).path)
        plan = JobPlan(job_id, job.owner if job else held[-1].record.owner, path, job, skip=skip)

    usage = meter.usage
    result = Explanation(
        plan, usage.rows(By.KIND), restart_bytes, usage.hints.get(job_id), held, usage.errors
    )
    try:
        if job is None:
            raise JanitorError("The job has left the queue, and only its ad names its event log.")
        result.runs = read_runs(job, control)
    except JanitorError as error:
        control.proceed()
        result.runs_problem = str(error)
    return result
