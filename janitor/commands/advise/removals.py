"""The options that make jobs leave the queue: those that were removed, completed or held long ago.

janitor itself never removes a job. Each option is commands with which the admin has the schedd do
so. They name the jobs by their ids, and spare any that has changed since the report.
"""

import math
from collections.abc import Sequence

from janitor.commands.advise import notice_rule
from janitor.commands.advise.job_files import Files
from janitor.commands.advise.old_jobs import LeftOut, OldJobs
from janitor.commands.advise.options import (
    NOTHING,
    Flags,
    Going,
    Lines,
    Option,
    OwnersMessage,
    Part,
)
from janitor.commands.shared.lines import job_lists, pending
from janitor.commands.shared.lines.shell import Step
from janitor.condor.queue import HostQueue
from janitor.core import Amount, ClusterId, Job, JobId, Status, notice
from janitor.core.errors import ConfigError
from janitor.core.units import human_duration, iso_time, local_time_with_zone

FETCHED = "fetched"
# For each option, which jobs it takes and what is lost.
_WORDS = {
    Status.REMOVED.label: (
        "were removed, but that `leave_in_queue` keeps in the queue",
        "Whatever their owners or a workflow system have not copied is lost permanently.",
    ),
    FETCHED: (
        "have been completed{scope}, and whose results were fetched",
        "Any file that the fetch missed is lost permanently.",
    ),
    Status.COMPLETED.label: (
        "have been completed{scope}",
        "Results that their owners have not fetched are lost permanently. `janitor usage --owner "
        "NAME` prints a message that tells an owner how to fetch them.",
    ),
    Status.HELD.label: (
        "have been held{scope}",
        "Their checkpoints, inputs and all their work so far are lost permanently. A DAG that has "
        "such a job fails.",
    ),
}
KEYS = tuple(_WORDS)


class Removals:
    def __init__(self, old: OldJobs, queue: HostQueue, flags: Flags, now: float) -> None:
        """`now` must be from before the survey, so that any later change of state is after it."""
        self._old, self._flags, self._shell, self._now = old, flags, flags.shell, now
        self._date = None if flags.notice is None else math.ceil(now + flags.notice)
        if self._date and self._date >= notice.LATEST_DATE:
            raise ConfigError("--notice is too long. Give a time such as 7d.")
        self.missing_rule = notice_rule.missing_lines(queue.schedd_queue)
        self._caveats = notice_rule.caveats(queue.schedd_queue)
        self.left_out: dict[JobId, tuple[Job, LeftOut]] = {}  # options() fills this in.

    def options(self, files: Files) -> list[Option]:
        flags = self._flags
        states_and_ages = {
            Status.REMOVED.label: (Status.REMOVED, None),
            FETCHED: (Status.COMPLETED, flags.fetched_for),
            Status.COMPLETED.label: (Status.COMPLETED, flags.completed_for),
            Status.HELD.label: (Status.HELD, flags.held_for),
        }
        found = []
        for key, (status, age) in states_and_ages.items():
            jobs = self._old.in_state(status, self._now - (age or 0), key == FETCHED)
            jobs = [job for job in jobs if job.id not in files.elsewhere]
            if key == FETCHED:  # A fetch can silently miss a subdirectory.
                in_doubt = files.with_subdirectories
                jobs = [job for job in jobs if job.id not in in_doubt]
            self.left_out |= {j.id: (j, why) for j in jobs if (why := self._old.why_left_out(j))}
            found.append(
                self._option(key, [j for j in jobs if j.id not in self.left_out], age, files)
            )
        return found

    def _option(self, key: str, jobs: list[Job], age: float | None, files: Files) -> Option:
        which, loss = _WORDS[key]
        scope = "" if age is None else f"for over {human_duration(age)}"
        when = f"on {local_time_with_zone(self._date)}" if self._date else "at once"
        which = which.format(scope=scope and f" {scope}")
        effect = f"Takes the jobs that {which}. HTCondor deletes their files {when}. {loss}"
        (purpose, apply), *then = self._steps(jobs)
        apply_as = Lines.COMMAND
        if self._date and self.missing_rule and jobs and jobs[0].status is not Status.REMOVED:
            read_it = "That rule removes a job when its notice is due. Have HTCondor read it:"
            then = [Step(read_it, self._shell.master("reconfig")), Step(purpose, apply), *then]
            apply, apply_as = self.missing_rule, Lines.HTCONDOR_CONFIGURATION
        return Option(
            key,
            Going.of(self._parts(jobs, files)),
            " ".join([effect, *self._caveats, *self._about_notice(jobs)]),
            apply,
            then,
            apply_as,
            preview=pending.listing(_constraints(jobs) or ["false"], self._shell),
            messages=self._messages(jobs, self._date) if self._date else [],
            scope=scope,
            purpose=purpose,
        )

    def _about_notice(self, jobs: list[Job]) -> list[str]:
        if jobs and not self._date:
            return ["To warn the owners first, add `--notice 7d`."]
        if any(job.in_spool and job.status is Status.COMPLETED for job in jobs):
            return [
                "After condor_submit -spool, HTCondor itself normally deletes a job 10 days after "
                "it has completed. That can be before the notice's date."
            ]
        return []

    def _steps(self, jobs: list[Job]) -> list[Step]:
        if not jobs:
            return [Step("", NOTHING)]
        return self._give_notice(jobs, self._date) if self._date else self._remove_at_once(jobs)

    def _remove_at_once(self, jobs: list[Job]) -> list[Step]:
        purpose = "Run this. It cannot be undone:"
        if jobs[0].status is Status.REMOVED:
            return Step.several(purpose, self._edits(jobs, "LeaveJobInQueue", "false"))
        remove = "rm", "-reason", notice.REASON, "-constraint"
        removals = [self._shell.condor(*remove, each) for each in _constraints(jobs)]
        return self._let_leave(jobs) + Step.several(purpose, removals)

    def _give_notice(self, jobs: list[Job], date: int) -> list[Step]:
        values = f"{notice.GIVEN}={math.floor(self._now)}", f"{notice.REMOVE_AFTER}={date}"
        # A line that is run late, or again after a cancellation, must not give a shorter notice.
        until = math.ceil((self._now + date) / 2)
        purpose = (
            f"Run this before {local_time_with_zone(until)} to give the notice. `janitor advise` "
            "then shows how to cancel it:"
        )
        edits = self._edits(jobs, *values, only_if=f"time() < {until}")
        return self._let_leave(jobs) + Step.several(purpose, edits)

    def _let_leave(self, jobs: list[Job]) -> list[Step]:
        """The owner's expression goes on working, so these edits destroy nothing by themselves."""
        by_text: dict[str, list[Job]] = {}
        for job in jobs:
            text = self._old.leave_in_queue.get(job.id)
            if text and notice.REMOVE_AFTER not in text:  # An earlier edit must not be repeated.
                by_text.setdefault(text, []).append(job)
        edits = [
            edit
            for text, some in by_text.items()
            for edit in self._edits(
                some,
                "LeaveJobInQueue",
                f"({text}) && {notice.UNLESS_ADVISED}",
                # The owner may have changed the expression since the report.
                only_if=f"[Was = {text}; Text = unparse(Was)].Text =?= unparse(LeaveJobInQueue)",
            )
        ]
        purpose = "Run this, so that `leave_in_queue` does not keep the jobs after their removal:"
        return Step.several(purpose, edits)

    def _edits(self, jobs: list[Job], *edit: str, only_if: str = "") -> list[str]:
        """Without -constraint, an edit can reach a cluster's ad, and so its later jobs."""
        constraints = (f"{c} && {only_if}" if only_if else c for c in _constraints(jobs))
        return [self._shell.condor("qedit", "-constraint", c, *edit) for c in constraints]

    def _messages(self, jobs: list[Job], date: int) -> list[OwnersMessage]:
        by_owner: dict[str, list[Job]] = {}
        for job in jobs:
            by_owner.setdefault(job.owner, []).append(job)
        messages = []
        for owner, own in sorted(by_owner.items()):
            usage, dated = ("usage", "--owner", owner), ("--removal-date", iso_time(date))
            lines = (
                self._shell.janitor(*usage, "--constraint", c, *dated) for c in _unchanged(own)
            )
            messages.append(OwnersMessage(owner, "\n".join(lines)))
        return messages

    def _parts(self, jobs: list[Job], files: Files) -> list[Part]:
        def take(key: JobId | ClusterId, owner: str) -> Part:
            alone = files.amounts.get(key, Amount())
            added = alone - files.taken_earlier.get(key, Amount())
            files.taken_earlier[key] = alone
            return Part(key if isinstance(key, JobId) else None, owner, alone, added)

        parts = [take(job.id, job.owner) for job in jobs]
        # A cluster's shared files go with its last job. Only a cluster that was submitted with
        # -spool is sure to have no factory, which would make more jobs.
        owners = {j.id.cluster: j.owner for j in jobs if ClusterId(j.id.cluster) in files.amounts}
        staying = {job.id.cluster for job in jobs if not job.in_spool}
        others = self._old.other_jobs_of(owners.keys() - staying, {job.id for job in jobs})
        staying.update(job.cluster for job in others)
        return parts + [
            take(ClusterId(c), owner) for c, owner in owners.items() if c not in staying
        ]


def _unchanged(jobs: Sequence[Job]) -> list[str]:
    """Matches these jobs, which have the same state, as long as they stay in it."""
    cut_off = max((job.since for job in jobs), default=0)
    return [
        f"JobStatus == {jobs[0].status:d} && EnteredCurrentStatus <= {cut_off} && {ids}"
        for ids in job_lists.constraints([job.id for job in jobs])
    ]


def _constraints(jobs: Sequence[Job]) -> list[str]:
    """Also spares a job that has opted out, or has been given notice, since the report."""
    return [f"{c} && {notice.MAY_GO} && ({notice.STANDS}) =!= true" for c in _unchanged(jobs)]
