"""Turning the rules' verdicts into a plan for each job. Start with `planner`.

Nothing here reads the disk, the schedd or the clock by itself, so a dry run and a commit get the
same plan from the same evidence.
"""

from typing_extensions import deprecated

from janitor.checkpoints.evidence import Evidence
from janitor.config import Policy
from janitor.model import Assessment, Job, JobPlan, leave_alone
from janitor.model.job_state import reasons_to_skip
from janitor.plan.planner import decide
from janitor.plan.sweep_limit import ranked, within_limit
from janitor.reasons import Skip
from janitor.rules.rule import Rule

__all__ = ["decide", "leave_alone", "objection", "plan_job", "ranked", "within_limit"]


@deprecated("Kept only for release 1.0.0. Use reasons_to_skip.", category=None)
def objection(job: Job) -> Skip | None:
    return next(iter(reasons_to_skip(job)), None)


@deprecated("Kept only for release 1.0.0. Use decide.", category=None)
def plan_job(
    path: str, evidence: Evidence, assessment: Assessment, transfer: Skip | None, policy: Policy
) -> JobPlan:
    only_rule = Rule(name=assessment.kind, summary="", judge=lambda *_: [assessment])
    return decide(path, evidence, transfer, policy, [only_rule])
