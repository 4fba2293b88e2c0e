"""The message for a job owner that `janitor usage --owner` prints.

For each job, it says why the job's files are still in the spool, and how to free them.
"""

import time
from typing import NamedTuple

from msgspec import Struct

from janitor.checkpoints.hint import LIST_COMMAND, SENDS_ALL_AGAIN, Hint, Remedy
from janitor.model import ClusterId, Job, JobId, JobPlan, Kind, Status
from janitor.model.job_state import is_spooling_input
from janitor.reasons import Cause
from janitor.text import first_few
from janitor.units import human_duration, human_size
from janitor.usage.commands import Commands
from janitor.usage.selection import JobFacts, Measurement
from janitor.usage.totals import By, Row
from janitor.walk.shares import Share

FEW_NAMES = 5
# For each hint, what must be true of the job before its owner should follow the hint.
_CONDITIONS = {
    Remedy.SERIES: (
        "If each of its checkpoints alone is enough to restart, and you accept that the older "
        "ones are lost as results too"
    ),
    Remedy.DROP_DELETED: "If it deleted the files that it no longer sends, and did not move them",
}


class Step(NamedTuple):
    purpose: str  # A sentence for the owner. It ends in a colon if `command` is set.
    command: str = ""


class Item(Struct):
    """The part of the message that is about one job or one cluster."""

    row: Row
    kinds: list[tuple[str, int]]  # Each kind of file with its bytes, largest first.
    why: str
    steps: list[Step]


def items(found: Measurement, most: int | None, commands: Commands) -> list[Item]:
    """An item for each of the `most` largest jobs or clusters, largest first. None means all."""
    shares: dict[str, list[Share]] = {}
    for share in found.usage.shares:
        shares.setdefault(share.job, []).append(share)
    listed = []
    for row in found.usage.rows(By.JOB)[:most]:
        sizes: dict[str, int] = {}
        for share in shares[row.key]:
            sizes[share.kind] = sizes.get(share.kind, 0) + share.size
        facts = found.jobs.get(row.id) if isinstance(row.id, JobId) else None
        if row.state == Kind.ORPHAN:
            why, steps = _of_orphan(facts.plan if facts else None)
        elif facts and (job := facts.plan.job):
            why, steps = _of_job(job, facts, commands)
            steps += _steps_that_keep_the_job(facts, found.usage.hints.get(job.id), commands)
        elif isinstance(row.id, ClusterId):
            why, steps = _of_cluster(row.id.cluster, commands)
        else:
            why, steps = "A transfer has left these files, and the job has no directory.", []
        listed.append(Item(row, sorted(sizes.items(), key=lambda item: -item[1]), why, steps))
    return listed


def _of_orphan(plan: JobPlan | None) -> tuple[str, list[Step]]:
    steps = [Step(f"Copy whatever you still need from {plan.path}")] if plan and plan.total else []
    if plan and plan.is_skipped(Cause.QUEUE_IN_DOUBT):
        return "It is not in the queue, which may have been lost. Ask your administrator.", steps
    return "It has left the queue, so these files can be removed at any time.", steps


def _of_cluster(cluster: int, commands: Commands) -> tuple[str, list[Step]]:
    why = "The jobs of this cluster share its executable and item data, which go with the last."
    return why, [Step("If you need none of those jobs:", commands.condor("rm", cluster))]


def _of_job(job: Job, facts: JobFacts, commands: Commands) -> tuple[str, list[Step]]:
    duration = f" for {human_duration(time.time() - job.since)}" if job.since else ""
    remove = Step(
        "If you no longer need it, remove it with its files:", commands.condor("rm", job.id)
    )
    stop_keeping = commands.condor("qedit", job.id, "LeaveJobInQueue", "false")
    match job.status:
        case Status.COMPLETED if job.in_spool:
            why = f"It has been completed{duration}, and keeps its results until you fetch them."
            # condor_transfer_data can report success although it has missed some results, and
            # HTCondor 25 then removes the job. The owner must therefore copy those results first.
            purpose = "Only then fetch the rest, since that can remove the job with its files:"
            fetch = Step(purpose, commands.condor("transfer_data", job.id))
            last = Step("If it is still queued, and you have everything:", remove.command)
            return why, [_what_a_fetch_misses(facts), fetch, last]
        case Status.COMPLETED | Status.REMOVED:
            why = f"It has been {job.status.label}{duration}, but is still in the queue."
            copy = Step(f"Copy whatever you still need from {facts.plan.path}")
            purpose = "If leave_in_queue keeps it there, let it go with its files:"
            return why, [copy, Step(purpose, stop_keeping)]
        case Status.HELD if is_spooling_input(job):
            why = f"It has waited{duration} for its input to arrive."
            return why, [Step("If that condor_submit was cut short:", remove.command)]
        case Status.HELD:
            reason = f": {job.hold_reason.rstrip('.')}" if job.hold_reason else ""
            release = Step("Mend the cause, and let it go on:", commands.condor("release", job.id))
            return f"It has been held{duration}{reason}.", [release, remove]
        case Status.UNKNOWN:
            return "Nothing is known of it while the schedd is down.", []
        case _:
            why = f"It has been {job.status.label}{duration}, and keeps its files until it ends."
            return why, [remove]


def _what_a_fetch_misses(facts: JobFacts) -> Step:
    names = first_few(facts.subdirectories, FEW_NAMES)
    missed = f"subdirectories ({names})" if facts.subdirectories else "files"
    return Step(f"A fetch can silently miss {missed}. First copy those from {facts.plan.path}")


def _steps_that_keep_the_job(facts: JobFacts, hint: Hint | None, commands: Commands) -> list[Step]:
    """The ways to free space that let the job stay in the queue."""
    plan, steps = facts.plan, []
    if plan.gain:
        steps.append(Step(f"A sweep by janitor will take {human_size(plan.gain)} of it."))
    if hint and hint.after_this_run:
        steps.append(Step(f"Note that {SENDS_ALL_AGAIN}."))
    if hint and hint.remedy is Remedy.FILE_LIST:
        purpose = "If it deletes old checkpoints, have it run this just before each checkpoint:"
        steps += [Step(purpose, LIST_COMMAND), Step("And in the submit file:", hint.submit_line)]
    elif hint and hint.submit_line:
        name, _, value = hint.submit_line.removeprefix("+").partition(" = ")
        edit = commands.condor("qedit", plan.id, name, value)
        purpose = f"{_CONDITIONS[hint.remedy]}, janitor can take {human_size(hint.size)}:"
        steps += [
            Step(purpose, edit),
            Step("For later jobs, in the submit file:", hint.submit_line),
        ]
    elif hint:
        size = human_size(hint.size)
        steps.append(
            Step(f"The job itself keeps {size} in older {hint.pattern}. Have it keep fewer.")
        )
    if facts.core_dumps:
        size = human_size(sum(facts.core_dumps.values()))
        names = first_few(sorted(facts.core_dumps), FEW_NAMES)
        steps.append(Step(f"You can delete {size} of core dumps ({names}) from {plan.path}"))
    return steps
