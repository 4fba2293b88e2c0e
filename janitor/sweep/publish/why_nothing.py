"""A sentence for an owner about why janitor frees nothing from their job, and what to change."""

from janitor.config import Config, Mode
from janitor.core import Job, Plan
from janitor.core.reasons import Cause, Reason
from janitor.rules.hints.hint import LIST_COMMAND, SENDS_ALL_AGAIN, Hint, Remedy

_ASK = "Ask your administrator."
# The reasons to skip a job that do not pass by themselves, each with what its owner can do.
_LASTING = {
    Cause.OPTED_OUT: "Set +JanitorSkip = false.",
    Cause.CONSTRAINT: _ASK,
    Cause.PARALLEL: "Only the job itself can delete its files.",
    Cause.RUNS_LOCALLY: "Only the job itself can delete its files.",
    Cause.SPOOLED: "Submit it without -spool, or delete its old files yourself.",
    Cause.LIMIT: "Have the job keep fewer files.",
    Cause.NO_COMPLETE: "Check that the job writes complete checkpoints.",
    Cause.OUT_OF_ORDER: "Use +JanitorFileList in place of a series.",
    Cause.UNSAFE_PATH: _ASK,
    Cause.PREEN: _ASK,
    Cause.FUTURE: _ASK,
    Cause.NO_SPACE: _ASK,
}


def sentence(
    job: Job, plan: Plan | None, hint: Hint | None, mode: Mode, config: Config, is_swept: bool
) -> str:
    """`is_swept` says whether janitor has ever taken anything from the job."""
    if job.has_finished:
        return ""
    if plan and (why := plan.assessment.cannot_judge):
        remedy = (
            ""
            if job.instructions.file_list
            else " +JanitorFileList does not depend on those times."
        )
        return f"janitor cannot tell which files this job deletes, because {why}.{remedy}"
    is_worth_telling = not is_swept and (job.asks_for_sweeps or job.published.size)
    if hint and hint.after_this_run and is_worth_telling:
        return f"Note that {SENDS_ALL_AGAIN}."
    if not (job.asks_for_sweeps and plan):
        return ""
    if plan.skip and plan.skip.cause in _LASTING:
        return f"janitor frees nothing, because {plan.skip.detail}. {_LASTING[plan.skip.cause]}"
    if hint and hint.remedy is Remedy.FILE_LIST:
        return (
            "This job has restarted, so janitor cannot tell which checkpoints it has deleted. "
            f"Have it run `{LIST_COMMAND}` just before each checkpoint, and add "
            f"{hint.submit_line}."
        )
    return "" if is_swept else _before_the_first_removal(job, plan, mode, config)


def _before_the_first_removal(job: Job, plan: Plan, mode: Mode, config: Config) -> str:
    claims = plan.assessment.claims
    if (plan.amount_going.size or plan.waiting) and mode is Mode.DRY_RUN:
        return f"janitor could remove old checkpoints, but at this site it only reports. {_ASK}"
    if plan.waiting:
        return (
            "janitor removes old checkpoints once the job has sent nothing for "
            f"{config.policy.settle}. If it sends checkpoints more often than that, have it send "
            "fewer."
        )
    if any(claim.reason is Reason.SENT_AGAIN for claim in claims):
        return f"Note that {SENDS_ALL_AGAIN}."
    if any(claim.reason is Reason.CONTENDER for claim in claims):
        return "An old checkpoint stays in case the newer ones are incomplete."
    if claims or job.instructions.declares_series or not (plan.total and job.run.upload_finished):
        return ""
    also = (
        ""
        if job.instructions.file_list
        else " If the job does delete files, +JanitorFileList shows which."
    )
    return f"janitor has found nothing that this job has deleted so far, so it frees nothing.{also}"
