"""The levers that make jobs leave the queue: those that were removed, completed or held long ago.

janitor itself never removes a job. Each lever is lines with which the admin has the schedd do so.
"""

import math
from collections.abc import Mapping
from typing import NamedTuple

from janitor.advise.levers import Lever, Lines, Options
from janitor.condor.queue import ScheddQueue
from janitor.model import Amount, ClusterId, Job, JobId, Source, Status
from janitor.model.job_state import SPOOLING_INPUT, is_spooling_input
from janitor.model.limits import CEILING_SUBCODE, OLD_CEILING_REASON, SYSTEM_POLICY_HOLD
from janitor.survey import Survey
from janitor.text import plural
from janitor.units import human_duration, iso_time, local_time_with_zone
from janitor.usage.commands import Step

_NAMES = "SYSTEM_PERIODIC_REMOVE_NAMES"
_INTERVAL = "PERIODIC_EXPR_INTERVAL"
# The same test as Job.is_held_by_ceiling, for a job that is held.
_HELD_BY_CEILING = (
    f"(HoldReasonCode =?= {SYSTEM_POLICY_HOLD} && (HoldReasonSubCode =?= {CEILING_SUBCODE}"
    f' || regexp("{OLD_CEILING_REASON}", HoldReason) =?= true))'
)
_IN_STATE = {
    Status.REMOVED: f"JobStatus == {Status.REMOVED:d}",
    Status.COMPLETED: f"JobStatus == {Status.COMPLETED:d}",
    Status.HELD: (
        f"JobStatus == {Status.HELD:d} && HoldReasonCode =!= {SPOOLING_INPUT}"
        f" && !{_HELD_BY_CEILING}"
    ),
}
_LOSS = {
    Status.REMOVED: "Whatever their owners or a workflow system have not copied is lost "
    "permanently.",
    Status.COMPLETED: (
        "Results that their owners have not fetched are lost permanently. `janitor usage --owner "
        "NAME` prints a message that tells an owner how to fetch them."
    ),
    Status.HELD: (
        "Their checkpoints, inputs and all their work so far are lost permanently. A DAG that has "
        "such a job fails. Jobs that are held for exceeding janitor's size limit are not removed."
    ),
}
# A removed job stays, with its files, while its LeaveJobInQueue is true. That attribute is normally
# false. After condor_submit -spool, it is an expression that keeps only a completed job, for
# 864000 seconds.
_MAY_STAY = '!regexp("^(false|JobStatus == 4 && .*864000.*|)$", unparse(LeaveJobInQueue))'
# The schedd leaves such a job to the job router or the grid manager.
_MANAGED_ELSEWHERE = 'regexp("^.External.$", unparse(Managed))'
# The schedd makes such a cluster's jobs a few at a time, and gives each the time of the submission.
_MADE_GRADUALLY = 'unparse(JobMaterializeDigestFile) != ""'
# Each rule gives this reason. So a job can be made to stay unless such a rule removes it.
_REASON = "A rule from janitor advise removed it, to free the spool"
_STAYS_UNLESS_RULE = 'regexp("rule from janitor advise", RemoveReason) =!= true'
_IN_ANY_OF_THE_STATES = 'member(unparse(JobStatus), {"3", "4", "5"})'


class Files(NamedTuple):
    """What the jobs have in the spool."""

    amounts: Mapping[JobId | ClusterId | None, Amount]  # What is freed if the job leaves.
    taken_earlier: Mapping[JobId, Amount]  # The part of that which earlier levers take.


class Removals:
    def __init__(self, seen: Survey, queue: ScheddQueue, options: Options, now: float) -> None:
        """`now` must be from before the survey, so that no later job can meet the cut-off."""
        self._queue = queue
        self._options = options
        self._commands = options.commands
        self._now = now
        self._date = None if options.notice is None else math.ceil(now + options.notice)
        self._jobs = dict(seen.jobs)
        constraints = [_IN_ANY_OF_THE_STATES, _MAY_STAY, _MANAGED_ELSEWHERE, _MADE_GRADUALLY]
        found: list[set[JobId]] = [set() for _ in constraints]
        if seen.source is not Source.DISK:
            found = queue.matching(
                [f"{_IN_ANY_OF_THE_STATES} && {c}" for c in constraints], seen.source
            )
        in_the_states, self._may_stay, self._managed_elsewhere, self._made_gradually = found
        if self._date and in_the_states:
            # The lines also remove jobs without files in the spool, whose owners need a note too.
            source = queue if seen.source is Source.SCHEDD else queue.from_log()
            self._jobs |= source.jobs(in_the_states - self._jobs.keys())

    def levers(self, files: Files) -> list[Lever]:
        ages = {
            Status.REMOVED: -1,  # Any age. An ad's time is in whole seconds.
            Status.COMPLETED: self._options.completed_for,
            Status.HELD: self._options.held_for,
        }
        found = [self._lever(status, age, files) for status, age in ages.items()]
        is_never_tested = self._queue.settings([_INTERVAL])[_INTERVAL] == "0"
        for lever in found:
            if is_never_tested:
                lever.caveats.append(f"Nothing will happen while {_INTERVAL} is 0.")
            is_for_all_schedds = self._queue.site().shares_host and not self._commands.local_name
            if is_for_all_schedds and lever.lines is Lines.HTCONDOR_CONFIGURATION:
                lever.caveats.append(
                    "The other schedds of this host would obey those lines too, "
                    "and their jobs are not counted or listed here."
                )
        return found

    def _is_taken(self, job: Job, status: Status, age: float) -> bool:
        if job.status is not status or job.since <= 0 or self._now - job.since <= age:
            return False
        if status is Status.REMOVED:
            return job.id in self._may_stay
        if self._spares_gradual_clusters(status) and job.id in self._made_gradually:
            return False
        return not (is_spooling_input(job) or job.is_held_by_ceiling)

    def _spares_gradual_clusters(self, status: Status) -> bool:
        """A held job that is made after today would otherwise meet a fixed cut-off."""
        return bool(self._date and self._made_gradually) and status is Status.HELD

    def _lever(self, status: Status, age: float, files: Files) -> Lever:
        jobs = {job.id: job for job in self._jobs.values() if self._is_taken(job, status, age)}
        if self._date or status is Status.REMOVED:
            old_enough = (
                f"EnteredCurrentStatus <= {max((j.since for j in jobs.values()), default=0)}"
            )
        else:
            old_enough = f"time() - EnteredCurrentStatus > {age:.0f}"
        condition = f"{_IN_STATE[status]} && EnteredCurrentStatus > 0 && {old_enough}"
        if self._spares_gradual_clusters(status):
            condition += f" && !({_MADE_GRADUALLY})"
        if status is Status.REMOVED:
            lever = self._let_removed_jobs_go(condition)
        else:
            some_stay = not self._may_stay.isdisjoint(jobs)
            lever = self._remove_by_policy(status, age, condition, some_stay)
        lever.preview = self._commands.condor("q", "-allusers", "-constraint", condition)
        if status is not Status.REMOVED:
            lever.scope = f"for over {human_duration(age)}"
        if self._spares_gradual_clusters(status):
            lever.caveats.append("Clusters with max_materialize or max_idle are left out.")
        if not self._date:
            lever.caveats.append("To warn the owners first, use `janitor advise --notice 7d`.")
        if elsewhere := self._managed_elsewhere.intersection(jobs):
            lever.caveats.append(
                f"The size above leaves out {plural(len(elsewhere), 'job')}, such as "
                f"{min(elsewhere)}. The job router or the grid manager controls when such a job "
                "leaves the queue."
            )
        self._add_files(lever, {i: job for i, job in jobs.items() if i not in elsewhere}, files)
        if self._date:
            flags = "--constraint", condition, "--removal-date", iso_time(self._date)
            for owner in sorted({job.owner for job in jobs.values()}):
                lever.notes[owner] = self._commands.janitor("usage", "--owner", owner, *flags)
        return lever

    @property
    def _when(self) -> str:
        return f"on {local_time_with_zone(self._date)}" if self._date else "at once"

    def _let_removed_jobs_go(self, condition: str) -> Lever:
        stays = f"time() < {self._date}" if self._date else "false"
        return Lever(
            Status.REMOVED.label,
            "These jobs were removed, but `leave_in_queue` keeps them and their files. The command "
            f"below lets them leave the queue, which deletes their files {self._when}. "
            f"{_LOSS[Status.REMOVED]}",
            self._commands.condor("qedit", "-constraint", condition, "LeaveJobInQueue", stays),
        )

    def _remove_by_policy(
        self, status: Status, age: float, condition: str, some_stay: bool
    ) -> Lever:
        commands, date = self._commands, self._date
        which = f"every job that has been {status.label} for over {human_duration(age)}"
        period = (
            "Jobs that reach this age later are not removed"
            if date
            else "HTCondor keeps removing such jobs until you delete the lines"
        )
        # The rule has a name of its own, so it replaces no rule of the site and no earlier notice.
        name = f"Janitor{status.label.capitalize()}{date or ''}"
        lines = {
            _NAMES: f"$({self._queue.key_for(_NAMES)}) {name}",
            f"SYSTEM_PERIODIC_REMOVE_{name}": condition + (f" && time() >= {date}" if date else ""),
            f"SYSTEM_PERIODIC_REMOVE_{name}_REASON": f'"{_REASON}"',
        }
        lever = Lever(
            status.label,
            f"Makes HTCondor remove {which}, including those with no files in the spool. {period}. "
            f"HTCondor deletes the jobs' files {self._when}. {_LOSS[status]}",
            "\n".join(f"{commands.key(key, self._queue)} = {text}" for key, text in lines.items()),
            lines=Lines.HTCONDOR_CONFIGURATION,
        )
        if some_stay:
            # This destroys nothing by itself. So the admin can still take the rule back.
            those = f"{condition} && {_MAY_STAY}"
            edit = "-constraint", those, "LeaveJobInQueue", _STAYS_UNLESS_RULE
            purpose = (
                "Some of these jobs would stay because of `leave_in_queue`. This command lets them "
                "leave the queue when they are removed:"
            )
            lever.then.append(Step(purpose, commands.condor("qedit", *edit)))
        purpose = f"Then run this command. HTCondor will delete the jobs' files {self._when}:"
        lever.then.append(Step(purpose, commands.master("reconfig")))
        return lever

    def _add_files(self, lever: Lever, jobs: dict[JobId, Job], files: Files) -> None:
        for job in jobs.values():
            if alone := files.amounts.get(job.id):
                added = alone - files.taken_earlier.get(job.id, Amount())
                lever.add_files(job.id, job.owner, alone, added)
        # A cluster's shared files go with its last job. The survey knows only jobs that have a
        # directory, so it is sure to know all of a cluster only if that was submitted with -spool.
        staying = {i.cluster for i, job in self._jobs.items() if i not in jobs or not job.in_spool}
        for cluster, job in {job.id.cluster: job for job in jobs.values()}.items():
            if cluster not in staying and (shared := files.amounts.get(ClusterId(cluster))):
                lever.add_files(None, job.owner, shared, shared)
