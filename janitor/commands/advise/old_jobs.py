"""Finds the removed, completed and held jobs, and those of them that the advice must leave out."""

import re
from collections import Counter
from collections.abc import Collection
from enum import StrEnum

from janitor.commands.advise.options import Flags
from janitor.commands.shared.lines import job_lists, pending
from janitor.condor.queue import HostQueue
from janitor.core import Job, JobId, Status, notice
from janitor.core.job import PARALLEL_UNIVERSE
from janitor.core.job_state import is_spooling_input
from janitor.core.limits import CEILING_SUBCODE
from janitor.inventory.survey import Survey

# leave_in_queue keeps no removed job if it is false, or `JobStatus == 4 && ...` with no `||` or `?`
# outside brackets. condor_submit -spool writes the second form.
_ONLY_IF_COMPLETED = r"JobStatus == 4( && ([^|?()'\"]++|([(](?:[^()'\"]++|(?3))*+[)]))*+)?"
_LEAVE_IN_QUEUE = "unparse(LeaveJobInQueue)"
_MAY_STAY = f'regexp("^(?:{_ONLY_IF_COMPLETED}|false|undefined|)$", {_LEAVE_IN_QUEUE}) =!= true'
_MANAGED_ELSEWHERE = 'regexp("^.External.$", unparse(Managed))'
# If one job of such a cluster is removed, DAGMan or the schedd removes the others.
_ENDS_TOGETHER = f'unparse(DAGManJobId) != "" || unparse(JobUniverse) == "{PARALLEL_UNIVERSE}"'
# The texts that `_for_qedit` can convert. In the old ClassAd syntax, which condor_qedit reads, a
# backslash is special only before a quote. So other escapes cannot be written.
_CAN_BE_PRINTED = re.compile(r'(?:[ -\[\]-~]|\\"|\\\\(?!\\?")){1,10000}')


class LeftOut(StrEnum):
    OPTED_OUT = "opted-out"
    REMOVES_OTHERS = "removes-others"
    MANAGED = "managed-elsewhere"
    LEAVE_IN_QUEUE = "leave-in-queue"


class OldJobs:
    """Most jobs are of no concern. So one cheap query finds the few whose ads are needed."""

    def __init__(self, seen: Survey, queue: HostQueue, flags: Flags, now: float) -> None:
        self._queue, self._scope = queue, flags.scope
        self._left_out: dict[LeftOut, set[JobId]] = {why: set() for why in LeftOut}
        self._may_stay: set[JobId] = set()
        self.leave_in_queue: dict[JobId, str] = {}  # Where that can keep a job after its removal.
        wanted = _of_concern(flags, now)
        (ids,) = queue.matching([wanted])
        # With a constraint, the queue must be asked even for no job, to find typing mistakes in it.
        unread = ids - seen.jobs.keys()
        read = queue.jobs(unread) if unread or flags.scope.constrained else {}
        found = (seen.jobs.get(job) or read.get(job) for job in sorted(ids))
        self.jobs = list(filter(None, found))
        if ids:
            self._find_special(wanted)

    def _find_special(self, wanted: str) -> None:
        tests = [_MAY_STAY, notice.OPTED_OUT, notice.REMOVES_OTHERS, _MANAGED_ELSEWHERE]
        any_test = " || ".join(f"({test}) =?= true" for test in (*tests, _ENDS_TOGETHER))
        (special,) = self._queue.matching([f"{wanted} && ({any_test})"])
        if not special:
            return
        clusters = job_lists.covering_clusters({job.cluster for job in special})
        constraints = [f"{clusters} && {wanted} && {test}" for test in tests]
        found = self._queue.matching([*constraints, f"{clusters} && ({_ENDS_TOGETHER})"])
        self._may_stay, opted_out, removes_others, managed, ends_together = found
        sizes = Counter(job.cluster for job in ends_together)
        removes_others |= {job for job in ends_together if sizes[job.cluster] > 1}
        self._left_out |= {
            LeftOut.OPTED_OUT: opted_out,
            LeftOut.REMOVES_OTHERS: removes_others,
            LeftOut.MANAGED: managed,
        }

    def in_state(self, status: Status, before: float, only_fetched: bool) -> list[Job]:
        """The selected jobs that entered this state before that time, and have no notice."""
        is_held = status is Status.HELD
        jobs = [
            job
            for job in self.jobs
            if job.status is status and 0 < job.since < before
            if job.is_fetched or not only_fetched
            if status is not Status.REMOVED or job.id in self._may_stay
            if pending.is_selected(job, self._scope) and not pending.removal_date(job)
            # The ceiling and the option `growth` hold jobs in order to keep them.
            if not (is_spooling_input(job) or (is_held and job.hold.subcode == CEILING_SUBCODE))
        ]
        self._read_leave_in_queue(self._may_stay.intersection(job.id for job in jobs))
        return jobs

    def other_jobs_of(self, clusters: Collection[int], but: set[JobId]) -> set[JobId]:
        found = self._queue.matching([job_lists.covering_clusters(clusters)]) if clusters else []
        return {job for ids in found for job in ids - but}

    def why_left_out(self, job: Job) -> LeftOut | None:
        return next((why for why, ids in self._left_out.items() if job.id in ids), None)

    def _read_leave_in_queue(self, ids: Collection[JobId]) -> None:
        found = self._queue.values(ids, [_LEAVE_IN_QUEUE]) if ids else {}
        for job, (unparsed,) in found.items():
            if text := _for_qedit(unparsed):
                self.leave_in_queue[job] = text
            else:
                self._left_out[LeftOut.LEAVE_IN_QUEUE].add(job)


def _of_concern(flags: Flags, now: float) -> str:
    """Matches the jobs that an option may take, that the ceiling holds, or that have a notice."""

    def older(age: float) -> str:
        return f"(int(unparse(EnteredCurrentStatus)) <= {int(now - age)}) =?= true"

    fetched = 'unparse(StageOutFinish) != ""'
    by_ceiling = f'unparse(HoldReasonSubCode) == "{CEILING_SUBCODE}"'
    return (
        'unparse(JobStatus) != "1" && (unparse(JobStatus) == "3"'
        f' || unparse(JobStatus) == "4" && ({older(flags.completed_for)} || {fetched})'
        f' || unparse(JobStatus) == "5" && ({older(flags.held_for)} || {by_ceiling})'
        f" || {pending.HAS_NOTICE})"
    )


def _for_qedit(unparsed: str) -> str:
    """An owner's expression as one printable line with the same meaning, or "" if there is none."""
    line = re.sub(r"\n *", " ", unparsed)  # unparse() spreads a list over several lines.
    return line.replace("\\\\", "\\") if _CAN_BE_PRINTED.fullmatch(line) else ""
