"""The levers that make jobs leave the queue: those that were removed, completed or held long ago.

janitor itself never removes a job. Each lever is commands with which the admin has the schedd do
so. They name the jobs by their ids, and spare any that has changed since the report.
"""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from janitor.commands.advise import notice_rule
from janitor.commands.advise.levers import NOTHING, Lever, Lines, Options
from janitor.commands.advise.old_jobs import LeftOut, OldJobs
from janitor.commands.shared import job_lists, pending
from janitor.commands.shared.commands import Step
from janitor.condor.queue import HostQueue
from janitor.core import Amount, ClusterId, Job, JobId, Status, notice
from janitor.core.errors import ConfigError
from janitor.core.units import human_duration, iso_time, local_time_with_zone
from janitor.inventory.survey import Survey

FETCHED = "fetched"
# For each lever, which jobs it takes and what is lost.
_WORDS = {
    Status.REMOVED.label: (
        "were removed, but that `leave_in_queue` keeps in the queue",
        "Whatever their owners or a workflow system have not copied is lost permanently.",
    ),
    FETCHED: (
        "have been completed {scope}, and whose results were fetched",
        "Any file that the fetch missed is lost permanently.",
    ),
    Status.COMPLETED.label: (
        "have been completed {scope}",
        "Results that their owners have not fetched are lost permanently. `janitor usage --owner "
        "NAME` prints a message that tells an owner how to fetch them.",
    ),
    Status.HELD.label: (
        "have been held {scope}",
        "Their checkpoints, inputs and all their work so far are lost permanently. A DAG that has "
        "such a job fails.",
    ),
}
KEYS = tuple(_WORDS)


class Files(NamedTuple):
    """What the jobs have in the spool."""

    amounts: Mapping[JobId | ClusterId | None, Amount]  # What is freed if the job leaves.
    taken_earlier: dict[JobId | ClusterId, Amount]  # The part of that which earlier levers take.


class Removals:
    def __init__(self, seen: Survey, queue: HostQueue, options: Options, now: float) -> None:
        """`now` must be from before the survey, so that any later change of state is after it."""
        self._options, self._commands, self._now = options, options.commands, now
        self._date = None if options.notice is None else math.ceil(now + options.notice)
        if self._date and self._date >= notice.LATEST_DATE:
            raise ConfigError("--notice is too long. Give a time such as 7d.")
        self._old = OldJobs(seen, queue, options.scope)
        self.missing_rule = notice_rule.missing_lines(queue.schedd_queue)
        self._caveats = notice_rule.caveats(queue.schedd_queue)
        self.left_out: dict[JobId, tuple[Job, LeftOut]] = {}  # levers() fills this in.

    def levers(self, files: Files) -> list[Lever]:
        options = self._options
        completed = self._jobs(Status.COMPLETED, options.completed_for)
        fetched = [job for job in completed if job.is_fetched]
        held = self._jobs(Status.HELD, options.held_for)
        return [
            self._lever(Status.REMOVED.label, self._jobs(Status.REMOVED, 0), None, files),
            self._lever(FETCHED, fetched, options.completed_for, files),
            self._lever(Status.COMPLETED.label, completed, options.completed_for, files),
            self._lever(Status.HELD.label, held, options.held_for, files),
        ]

    def remarks(self) -> list[str]:
        scope, jobs = self._options.scope, self._old.known.values()
        if scope.is_everything or any(pending.is_selected(job, scope) for job in jobs):
            return []
        return ["No old job, and no job with files in the spool, matches --owner and --constraint."]

    def _jobs(self, status: Status, age: float) -> list[Job]:
        jobs = self._old.in_state(status, self._now - age)
        self.left_out |= {j.id: (j, why) for j in jobs if (why := self._old.why_left_out(j))}
        return [job for job in jobs if job.id not in self.left_out]

    def _lever(self, key: str, jobs: list[Job], age: float | None, files: Files) -> Lever:
        which, loss = _WORDS[key]
        scope = "" if age is None else f"for over {human_duration(age)}"
        when = f"on {local_time_with_zone(self._date)}" if self._date else "at once"
        lever = Lever(
            key,
            f"Takes the jobs that {which.format(scope=scope)}, including those with no files in "
            f"the spool. HTCondor deletes the jobs' files {when}. {loss} The commands take only "
            "the jobs of this report, and spare any that has changed its state since.",
            NOTHING,
            scope=scope,
            preview=pending.listing(_constraints(jobs) or ["false"], self._commands),
            caveats=list(self._caveats),
        )
        if not jobs:
            return lever
        self._add_files(lever, jobs, files)
        if self._date:
            steps = self._give_notice(jobs, self._date)
            self._add_notes(lever, jobs, self._date)
            if any(job.in_spool and job.status is Status.COMPLETED for job in jobs):
                lever.caveats.append(
                    "After condor_submit -spool, HTCondor itself normally deletes a job 10 days "
                    "after it has completed. That can be before the notice's date."
                )
        else:
            steps = self._remove_at_once(jobs)
            lever.caveats.append("To warn the owners first, use `janitor advise --notice 7d`.")
        if self._date and self.missing_rule and jobs[0].status is not Status.REMOVED:
            lever.apply, lever.lines = self.missing_rule, Lines.HTCONDOR_CONFIGURATION
            purpose = "That rule removes a job when its notice is due. Have HTCondor read it:"
            lever.then = [Step(purpose, self._commands.master("reconfig")), *steps]
        else:
            (lever.purpose, lever.apply), *lever.then = steps
        return lever

    def _remove_at_once(self, jobs: list[Job]) -> list[Step]:
        purpose = "Run this. It cannot be undone:"
        if jobs[0].status is Status.REMOVED:
            return Step.several(purpose, self._edits(jobs, "LeaveJobInQueue", "false"))
        remove = "rm", "-reason", notice.REASON, "-constraint"
        removals = [self._commands.condor(*remove, each) for each in _constraints(jobs)]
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
        return [self._commands.condor("qedit", "-constraint", c, *edit) for c in constraints]

    def _add_notes(self, lever: Lever, jobs: list[Job], date: int) -> None:
        by_owner: dict[str, list[Job]] = {}
        for job in jobs:
            by_owner.setdefault(job.owner, []).append(job)
        for owner, own in sorted(by_owner.items()):
            usage, dated = ("usage", "--owner", owner), ("--removal-date", iso_time(date))
            lever.notes[owner] = "\n".join(
                self._commands.janitor(*usage, "--constraint", each, *dated)
                for each in _unchanged(own)
            )

    def _add_files(self, lever: Lever, jobs: list[Job], files: Files) -> None:
        def add(key: JobId | ClusterId, owner: str) -> None:
            alone = files.amounts.get(key, Amount())
            added = alone - files.taken_earlier.get(key, Amount())
            lever.add_files(key if isinstance(key, JobId) else None, owner, alone, added)
            files.taken_earlier[key] = alone

        for job in jobs:
            add(job.id, job.owner)
        # A cluster's shared files go with its last job. The survey knows only jobs that have a
        # directory, so it is sure to know all of a cluster only if that was submitted with -spool.
        known = self._old.known.items()
        staying = {i.cluster for i, job in known if i not in lever.jobs or not job.in_spool}
        for cluster, job in {job.id.cluster: job for job in jobs}.items():
            if cluster not in staying:
                add(ClusterId(cluster), job.owner)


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
