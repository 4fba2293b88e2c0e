"""The message for a job owner that `janitor usage --owner` prints.

For each job or cluster, it says why the job's files are still in the spool, and how to free them.
"""

import time
from collections import Counter
from collections.abc import Sequence
from typing import Annotated

from msgspec import Struct, field

from janitor.commands.shared.lines import job_lists, pending
from janitor.commands.shared.lines.shell import Shell, Step
from janitor.commands.shared.output.result import AbsentIfNone, TextOnly, converted
from janitor.commands.shared.sections.largest import Group
from janitor.condor.queue import HostQueue
from janitor.core import ClusterId, Form, Job, JobId, Kind, Plan, Status
from janitor.core.job_state import is_spooling_input
from janitor.core.reasons import Cause
from janitor.core.text import first_few
from janitor.core.units import human_duration, human_size, local_time_with_zone
from janitor.inventory.rows import By, Row
from janitor.inventory.usage import Usage
from janitor.rules.hints.hint import LIST_COMMAND, SENDS_ALL_AGAIN, Hint, Remedy

FEW_NAMES = 5


class Item(Struct, frozen=True):
    """The part of the message that is about one job or one cluster."""

    row: Annotated[Row, converted(lambda row: row.key)] = field(name="key")
    kinds: TextOnly[list[tuple[str, int]]]  # Each kind of file with its bytes, largest first.
    why: str
    steps: list[Step]


class Removal(Struct, frozen=True):
    date: float
    listing: str  # The command with which the owner lists the jobs.


class Message(Struct, frozen=True):
    owner: TextOnly[str]
    items: AbsentIfNone[list[Item] | None] = field(name="note")
    rest: TextOnly[list[Group]]  # The jobs and clusters that have no item.
    notices: list[pending.Pending] = field(name="pending")
    removal: TextOnly[Removal | None]  # It is about all selected jobs, and replaces their notices.


class JobFacts(Struct, frozen=True):
    """What the message says about one job, apart from its sizes."""

    plan: Plan
    subdirectories: list[str]  # The names that are not plain files.
    core_dumps: dict[str, int]  # The size of each one that the owner can delete, by its name.
    hint: Hint | None


Facts = dict[JobId, JobFacts]


def _facts(usage: Usage) -> Facts:
    found, hints = {}, usage.inventory.hints()
    # A job can have directories in two roots. The one that HTCondor uses is preferred.
    for result in sorted(usage.results, key=lambda r: not r.plan.is_skipped(Cause.ELSEWHERE)):
        plan, entries = result.plan, result.details.entries if result.details else ()
        core_dumps = {
            claim.name: claim.size
            for claim in (*plan.assessment.claims, *plan.inactive_claims)
            if claim.kind == Kind.CORE_DUMP and plan.job and not plan.job.mentions(claim.name)
        }
        subdirectories = sorted(entry.name for entry in entries if entry.form is not Form.FILE)
        found[plan.id] = JobFacts(plan, subdirectories, core_dumps, hints.get(plan.id))
    return found


def items(usage: Usage, groups: Sequence[Group], shell: Shell, queue: HostQueue) -> list[Item]:
    kinds: dict[str, list[Row]] = {}
    for row in usage.inventory.rows(By.JOB, By.KIND):
        kinds.setdefault(row.keys[0], []).append(row)
    found, queued = _facts(usage), _queued_jobs(groups, queue)
    listed = []
    for group in groups:
        sizes: Counter[str] = Counter()
        for row in group.members:
            for of_kind in kinds.get(row.key, ()):
                sizes[of_kind.kind] += of_kind.amount.size
        if len(group.members) > 1:
            why, steps = _of_many_jobs(group, found, shell, queued)
        else:
            why, steps = _of_one_row(group.row, found, shell)
        why += _notices(group, found)
        listed.append(Item(group.row, sizes.most_common(), why, steps))
    return listed


def _notices(group: Group, found: Facts) -> str:
    jobs = [found[job].plan.job for job in group.job_ids if job in found]
    dates = list(filter(None, map(pending.removal_date, jobs)))
    if not dates:
        return ""
    which = "It" if len(jobs) == 1 else f"{len(dates):,} of them"
    on = "on" if len(set(dates)) == 1 else "from"
    return f" {which} will be removed {on} {local_time_with_zone(min(dates))}."


def _queued_jobs(groups: Sequence[Group], queue: HostQueue) -> Counter[int]:
    """How many jobs each group's cluster has, including those without files in the spool."""
    clusters = [str(group.job_ids[0].cluster) for group in groups if len(group.members) > 1]
    if not clusters:
        return Counter()
    (ids,) = queue.matching([f"member(ClusterId, {{{', '.join(clusters)}}})"])
    return Counter(job.cluster for job in ids)


def _of_one_row(row: Row, found: Facts, shell: Shell) -> tuple[str, list[Step]]:
    facts = found.get(row.id) if isinstance(row.id, JobId) else None
    if row.state in (Kind.ORPHAN, Kind.IN_DOUBT):
        return _of_orphan(row, facts.plan if facts else None)
    if facts and (job := facts.plan.job):
        why, steps = _of_job(job, facts, shell)
        return why, steps + _steps_that_keep_the_job(facts, shell)
    if isinstance(row.id, ClusterId):
        return _of_cluster(row.id.cluster, shell)
    return "A transfer has left these files, and the job has no directory.", []


def _of_many_jobs(
    group: Group, found: Facts, shell: Shell, queued: Counter[int]
) -> tuple[str, list[Step]]:
    """Gives one command for several jobs of a cluster, which are all in the same state."""
    ids, state = group.job_ids, group.row.state
    facts = [found[job] for job in ids if job in found]
    job = facts[0].plan.job if facts else None
    if job is None or job.status is Status.UNKNOWN:
        why, _ = _of_one_row(group.members[0], found, shell)
        return f"The same is true of each of these jobs: {why}", []
    cluster = ids[0].cluster
    # A command for the whole cluster would also reach jobs that are not in this group.
    procs = job_lists.proc_ranges(ids)
    exactly = f"ClusterId == {cluster} && JobStatus == {job.status:d} && ({procs})"
    which, whom = ["-constraint", exactly], f"these {len(ids):,} jobs"
    if queued[cluster] == len(ids):
        which, whom = [str(cluster)], "the whole cluster"
    since = group.row.since
    duration = f" for {human_duration(time.time() - since)} or longer" if since else ""
    why = f"They have been {state}{duration}."
    if job.status is Status.HELD and job.hold.reason:
        why += f" Job {job.id} was held for this reason: {job.hold.reason.rstrip('.')}."
    one_job = shell.janitor("usage", "--owner", job.owner, "--job", job.id)
    why += f" `{one_job}` shows all that you can do with one of them."
    fetched = sum(bool(each.plan.job and each.plan.job.is_fetched) for each in facts)
    if fetched:
        why += f" The results of {fetched:,} of them have been fetched."
    if job.status is Status.COMPLETED and job.in_spool and fetched < len(ids):
        subdirectories = sorted({name for each in facts for name in each.subdirectories})
        purpose = (
            f"{_fetch_misses(subdirectories)} So first copy what you cannot risk losing from each "
            f"job's directory, such as {facts[0].plan.path}. Only then fetch the results of "
            f"{whom}, since that can remove the jobs with their files:"
        )
        return why, [Step(purpose, shell.condor("transfer_data", *which))]
    if job.status in (Status.COMPLETED, Status.REMOVED):
        purpose = (
            f"Once you have copied what you need, this command deletes the files of {whom} at once:"
        )
        return why, [Step(purpose, shell.condor("qedit", *which, "LeaveJobInQueue", "false"))]
    purpose = f"If you no longer need them, this command removes {whom} and deletes the files:"
    return why, [Step(purpose, shell.condor("rm", *which))]


def _of_orphan(row: Row, plan: Plan | None) -> tuple[str, list[Step]]:
    steps = [Step(f"Copy whatever you still need from {plan.path}")] if plan and plan.total else []
    if row.state == Kind.IN_DOUBT:
        return (
            "It is not in the queue, but may still be alive. Ask your administrator.",
            [],
        )
    return "It has left the queue, so these files can be removed at any time.", steps


def _of_cluster(cluster: int, shell: Shell) -> tuple[str, list[Step]]:
    why = (
        "These files are shared by the cluster's jobs: their executable, or the list of items from "
        "which they are created. HTCondor deletes them when the last job leaves the queue."
    )
    purpose = (
        "You can let the cluster finish. If you need none of its jobs, this command removes them "
        "all, also those that are not yet created:"
    )
    return why, [Step(purpose, shell.condor("rm", cluster))]


def _of_job(job: Job, facts: JobFacts, shell: Shell) -> tuple[str, list[Step]]:
    duration = f" for {human_duration(time.time() - job.since)}" if job.since else ""
    remove = Step("If you no longer need it, remove it with its files:", shell.condor("rm", job.id))
    stop_keeping = shell.condor("qedit", job.id, "LeaveJobInQueue", "false")
    match job.status:
        case Status.COMPLETED if job.in_spool and not job.is_fetched:
            why = f"It has been completed{duration}, and keeps its results until you fetch them."
            # condor_transfer_data can report success although it has missed some results, and
            # HTCondor 25 then removes the job. The owner must therefore copy those results first.
            purpose = "Only then fetch the rest, since that can remove the job with its files:"
            fetch = Step(purpose, shell.condor("transfer_data", job.id))
            last = Step("If it is still queued, and you have everything:", remove.command)
            copy = (
                f"{_fetch_misses(facts.subdirectories)} So first copy what you cannot risk losing "
                f"from {facts.plan.path}"
            )
            return why, [Step(copy), fetch, last]
        case Status.COMPLETED | Status.REMOVED:
            why = f"It has been {job.status.label}{duration}, but is still in the queue."
            why += " Its results have been fetched." if job.is_fetched else ""
            copy = f"Copy whatever you still need from {facts.plan.path}"
            purpose = "If leave_in_queue keeps it there, this command deletes its files at once:"
            return why, [Step(copy), Step(purpose, stop_keeping)]
        case Status.HELD if is_spooling_input(job):
            why = f"It has waited{duration} for its input to arrive."
            return why, [Step("If that condor_submit was interrupted:", remove.command)]
        case Status.HELD:
            reason = f": {job.hold.reason.rstrip('.')}" if job.hold.reason else ""
            release = Step(
                "If you want it to run, fix any problem and release it:",
                shell.condor("release", job.id),
            )
            return f"It has been held{duration}{reason}.", [release, remove]
        case Status.UNKNOWN:
            return "janitor knows nothing about it while the schedd is down.", []
        case _:
            why = f"It has been {job.status.label}{duration}, and keeps its files until it ends."
            return why, [remove]


def _fetch_misses(subdirectories: list[str]) -> str:
    missed = f"subdirectories ({first_few(subdirectories, FEW_NAMES)})"
    return f"A fetch can silently miss {missed if subdirectories else 'files'}."


def _steps_that_keep_the_job(facts: JobFacts, shell: Shell) -> list[Step]:
    """The ways to free space that let the job stay in the queue."""
    plan, hint, steps = facts.plan, facts.hint, []
    if plan.amount_going.size:
        steps.append(
            Step(f"janitor's next sweep can remove {human_size(plan.amount_going.size)} of it.")
        )
    if hint and hint.after_this_run:
        steps.append(Step(f"Note that {SENDS_ALL_AGAIN}."))
    if hint and hint.remedy is Remedy.FILE_LIST:
        purpose = "If it deletes old checkpoints, have it run this just before each checkpoint:"
        steps += [Step(purpose, LIST_COMMAND), Step("And in the submit file:", hint.submit_line)]
    elif hint and hint.qedit_arguments:
        edit = shell.condor("qedit", plan.id, *hint.qedit_arguments)
        size = human_size(hint.size)
        purpose = f"If {hint.condition}, this lets janitor's next sweep remove {size}:"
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
