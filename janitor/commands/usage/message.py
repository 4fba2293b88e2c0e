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
from janitor.commands.shared.output.result import AbsentIfNone, Spread, TextOnly, Time, converted
from janitor.commands.shared.sections.entries import Totals
from janitor.commands.shared.sections.largest import Group
from janitor.commands.shared.sections.largest_in_job import Largest
from janitor.condor.queue import HostQueue
from janitor.config import Config
from janitor.core import ClusterId, Form, Job, JobId, Kind, Plan, Status
from janitor.core.control import Control
from janitor.core.errors import JanitorError
from janitor.core.held_output import is_held_with_its_output
from janitor.core.job_state import is_spooling_input
from janitor.core.reasons import Cause
from janitor.core.text import first_few, shell_line
from janitor.core.units import human_duration, human_size, local_time_with_zone
from janitor.inventory.rows import By, Row, Sort
from janitor.inventory.survey import Scope
from janitor.inventory.usage import Usage
from janitor.quarantine import contents
from janitor.quarantine.purge import expiry
from janitor.rules.hints.hint import LIST_COMMAND, SENDS_ALL_AGAIN, Hint, Remedy

FEW_NAMES = 5
_MOST_JOBS_TO_LIST = 50  # Naming a job's largest files means listing it again.


class Item(Struct, frozen=True):
    """The part of the message that is about one job or one cluster."""

    row: Annotated[Row, converted(lambda row: row.key)] = field(name="key")
    largest_job: TextOnly[Row]  # For one job, this is `row`.
    largest: Spread[Largest]  # Of that job.
    why: str
    steps: list[Step]


class Removal(Struct, frozen=True):
    date: float
    listing: str  # The command with which the owner lists the jobs.


class Quarantined(Struct, frozen=True):
    """What the quarantine has of the owner's files."""

    totals: Spread[Totals]
    jobs: list[JobId]
    expires: Time[float | None]  # When the first of it does.


class Message(Struct, frozen=True):
    owner: TextOnly[str]
    items: AbsentIfNone[list[Item] | None] = field(name="note")
    rest: TextOnly[list[Group]]  # The jobs and clusters that have no item.
    notices: list[pending.Pending] = field(name="pending")
    removal: TextOnly[Removal | None]  # It is about all selected jobs, and replaces their notices.
    # None if this account cannot read it.
    quarantine: Quarantined | None = field(name="owners_quarantine")

    @property
    def has_something_to_say(self) -> bool:
        is_quarantined = self.quarantine and self.quarantine.jobs
        return bool(self.owner and (self.items or self.notices or self.removal or is_quarantined))


class JobFacts(Struct, frozen=True):
    """What the message says about one job, apart from its sizes."""

    plan: Plan
    subdirectories: list[str]  # The names that are not plain files.
    core_dumps: dict[str, int]  # The size of each one that the owner can delete, by its name.
    hint: Hint | None
    is_held_with_output: bool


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
        has_output = plan.job is not None and is_held_with_its_output(plan.job, entries)
        found[plan.id] = JobFacts(plan, subdirectories, core_dumps, hints.get(plan.id), has_output)
    return found


def items(
    usage: Usage,
    groups: Sequence[Group],
    shell: Shell,
    queue: HostQueue,
    control: Control,
    sort: Sort,
) -> list[Item]:
    found, queued = _facts(usage), _queued_jobs(groups, queue)
    listed = []
    for position, group in enumerate(groups):
        if len(group.members) > 1:
            why, steps = _of_many_jobs(group, found, shell, queued)
        else:
            why, steps = _of_one_row(group.row, found, shell)
        first, largest = group.members[0], Largest()
        if isinstance(first.id, JobId) and position < _MOST_JOBS_TO_LIST:
            directory = found[first.id].plan.path if first.id in found else ""
            largest = Largest.of(first, directory, usage, control, sort)
        listed.append(Item(group.row, first, largest, why + _notices(group, found), steps))
    return listed


def quarantined(usage: Usage, scope: Scope, config: Config) -> Quarantined | None:
    """A walk of one owner's jobs does not read the quarantine."""
    if usage.survey.hidden:
        return None
    try:
        every = contents.entries(usage.survey.roots)
    except (OSError, JanitorError):
        return None
    own = [e for e in every if e.record.owner == scope.owner and scope.includes(e.record.job)]
    if scope.constrained:
        clusters = {entry.record.job.cluster for entry in own}
        selected = {
            row.id for row in usage.inventory.rows(By.JOB, sort=Sort.FILES, clusters=clusters)
        }
        own = [entry for entry in own if entry.record.job in selected]
    first = min((expiry(entry, config.quarantine) for entry in own), default=None)
    return Quarantined(Totals.of(own), sorted({entry.record.job for entry in own}), first)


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
    clusters = {group.job_ids[0].cluster for group in groups if len(group.members) > 1}
    if not clusters:
        return Counter()
    (ids,) = queue.matching([job_lists.of_clusters(clusters)])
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
    if row.state == Status.RUNNING.label:
        return "It is running on this host, and works in these files. Do not delete them.", []
    return "A transfer has left these files, and the job has no directory.", []


def _of_many_jobs(
    group: Group, found: Facts, shell: Shell, queued: Counter[int]
) -> tuple[str, list[Step]]:
    """Gives commands for several jobs of a cluster, which are all in the same state."""
    ids, state = group.job_ids, group.row.state
    facts = [found[job] for job in ids if job in found]
    job = facts[0].plan.job if facts else None
    if job is None or job.status is Status.UNKNOWN:
        why, _ = _of_one_row(group.members[0], found, shell)
        return f"The same is true of each of these jobs: {why}", []
    since = group.row.since
    duration = f" for {human_duration(time.time() - since)} or longer" if since else ""
    why = f"They have been {state}{duration}."
    if job.status is Status.HELD and job.hold.reason:
        why += f" Job {job.id} was held for this reason: {job.hold.reason.rstrip('.')}."
    one_job = shell.janitor("usage", "--owner", job.owner, "--job", job.id)
    why += f" `{one_job}` shows all that you can do with one of them."
    fetched = [each for each in facts if each.plan.job and each.plan.job.is_fetched]
    if fetched:
        why += f" The results of {len(fetched):,} of them have been fetched."
    every = _Jobs(ids, job.status, queued)
    if job.status is Status.COMPLETED and job.in_spool:
        waiting = [each for each in facts if each.plan.job and not each.plan.job.is_fetched]
        steps = _fetch_many(waiting, every, shell) if waiting else []
        return why, steps + (_free_many(fetched, every, shell) if fetched else [])
    if job.status in (Status.COMPLETED, Status.REMOVED):
        return why, _free_many(facts, every, shell)
    steps = []
    if with_output := [each for each in facts if each.is_held_with_output]:
        steps = _fetch_many(with_output, every, shell)
    others = (each for each in facts if not each.is_held_with_output)
    if have_run := [each for each in others if _may_have_output(each.plan.job)]:
        steps.append(Step(f"Copy what you need {_from_each(have_run)}"))
    purpose = f"If you no longer need them, this command removes {every} and deletes the files:"
    return why, [*steps, Step(purpose, shell.condor("rm", *every.arguments))]


class _Jobs(Struct, frozen=True):
    """Jobs of one cluster that are in the same state."""

    ids: list[JobId]
    status: Status
    queued: Counter[int]

    def only(self, some: Sequence[JobFacts]) -> "_Jobs":
        return _Jobs([each.plan.id for each in some], self.status, self.queued)

    @property
    def is_whole_cluster(self) -> bool:
        return self.queued[self.ids[0].cluster] == len(self.ids)

    @property
    def arguments(self) -> list[str]:
        """The arguments with which a command reaches these jobs and no others."""
        cluster, procs = self.ids[0].cluster, job_lists.proc_ranges(self.ids)
        exactly = f"ClusterId == {cluster} && JobStatus == {self.status:d} && ({procs})"
        return [str(cluster)] if self.is_whole_cluster else ["-constraint", exactly]

    def __str__(self) -> str:
        if len(self.ids) == 1:
            return f"job {self.ids[0]}"
        return "the whole cluster" if self.is_whole_cluster else f"these {len(self.ids):,} jobs"


def _from_each(some: Sequence[JobFacts]) -> str:
    return f"from each job's directory, such as {some[0].plan.path}"


def _fetch_many(some: Sequence[JobFacts], among: _Jobs, shell: Shell) -> list[Step]:
    jobs = among.only(some)
    risk = ", since that can remove the jobs with their files"
    purpose = (
        f"{_fetch_misses(some)} So first copy what you cannot risk losing {_from_each(some)}. Only "
        f"then fetch the results of {jobs}{'' if jobs.status is Status.HELD else risk}:"
    )
    return [Step(purpose, shell.condor("transfer_data", *jobs.arguments))]


def _free_many(some: Sequence[JobFacts], among: _Jobs, shell: Shell) -> list[Step]:
    jobs = among.only(some)
    which = ", whose results were fetched" if len(some) < len(among.ids) else ""
    purpose = (
        f"{_fetch_may_have_missed(some)}Once you have copied what you need, this command deletes "
        f"the files of {jobs}{which}:"
    )
    return [Step(purpose, shell.condor("qedit", *jobs.arguments, "LeaveJobInQueue", "false"))]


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
                f"{_fetch_misses([facts])} So first copy what you cannot risk losing "
                f"from {facts.plan.path}"
            )
            return why, [Step(copy), fetch, last]
        case Status.COMPLETED | Status.REMOVED:
            why = f"It has been {job.status.label}{duration}, but is still in the queue."
            why += " Its results have been fetched." if job.is_fetched else ""
            copy = _fetch_may_have_missed([facts])
            copy += f"Copy whatever you still need from {facts.plan.path}"
            purpose = "If leave_in_queue keeps it there, this command deletes its files:"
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
            return f"It has been held{duration}{reason}.", [
                *_get_output(job, facts, shell),
                release,
                remove,
            ]
        case Status.UNKNOWN:
            return "janitor knows nothing about it while the schedd is down.", []
        case _:
            why = f"It has been {job.status.label}{duration}, and keeps its files until it ends."
            return why, [remove]


def _may_have_output(job: Job | None) -> bool:
    """Whether the job is held, and what it has written is nowhere but in the spool."""
    if job is None or not (job.in_spool and job.status is Status.HELD):
        return False
    return bool(job.run.starts or job.run.started)


def _get_output(job: Job, facts: JobFacts, shell: Shell) -> list[Step]:
    copy = Step(
        "To get what it has written, copy its directory:",
        shell_line(["cp", "-a", facts.plan.path, "."]),
    )
    if facts.is_held_with_output:
        missed = _subdirectories([facts]) or "files"
        purpose = f"Or fetch its output. That leaves it held, and can silently miss {missed}:"
        return [copy, Step(purpose, shell.condor("transfer_data", job.id))]
    return [copy] if _may_have_output(job) else []


def _subdirectories(some: Sequence[JobFacts]) -> str:
    names = sorted({name for each in some for name in each.subdirectories})
    return f"subdirectories ({first_few(names, FEW_NAMES)})" if names else ""


def _fetch_misses(some: Sequence[JobFacts]) -> str:
    return f"A fetch can silently miss {_subdirectories(some) or 'files'}."


def _fetch_may_have_missed(some: Sequence[JobFacts]) -> str:
    missed = _subdirectories([each for each in some if each.plan.job and each.plan.job.is_fetched])
    return f"The fetch may have missed {missed}. " if missed else ""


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
