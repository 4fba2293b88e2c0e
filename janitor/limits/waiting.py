"""Decides which new jobs wait for room, and writes that as a test of a job's ad."""

import random
from collections.abc import Iterable, Mapping

from msgspec import Struct

from janitor.condor.messages import IdlePolicy
from janitor.condor.queue import ScheddQueue
from janitor.config import Limits
from janitor.core import JobId
from janitor.core.limits import OLDEST_SCHEDD_FOR_WAITING, can_be_listed, counts_for, quoted
from janitor.core.units import Duration
from janitor.inventory.usage import Usage
from janitor.spool.roots import Root

# These attributes mark the jobs that the job router, Condor-C, DAGMan and a factory submit.
SUBMITTED_BY_HTCONDOR = (
    "RoutedFromJobId",
    "SubmitterGlobalJobId",
    "DAGManJobId",
    "JobMaterializeDigestFile",
)
_MOST_TRIED = 100  # The site's policy for idle jobs is tried on so many clusters at a time.
_WRITES_INTO_THE_SPOOL = (
    # The first test is for a job that is still being submitted with -spool.
    "(HoldReasonCode =?= 16 || isString(SUBMIT_Iwd)) && !isString(OutputDestination)"
    " || isInteger(SuccessCheckpointExitCode) && !isString(CheckpointDestination)"
    ' || WhenToTransferOutput == "ON_EXIT_OR_EVICT"'
)
_CAN_WAIT = " && ".join(
    [
        "(NumJobStarts ?: 0) == 0 && (NumShadowStarts ?: 0) == 0",
        f"({_WRITES_INTO_THE_SPOOL})",
        # HTCondor cannot make scheduler, grid, parallel and local jobs wait.
        "!member(JobUniverse, {7, 9, 11, 12}) && InteractiveJob =!= true",
        # A job that misses its time to start is held.
        "DeferralTime =?= undefined",
        *(f"{name} =?= undefined" for name in SUBMITTED_BY_HTCONDOR),
    ]
)


class Shortage(Struct, frozen=True):
    """Where new jobs wait."""

    seconds: int  # How long after its submission a job stops waiting.
    names: list[str]  # Owners or groups.
    roots: list[str]  # As ALTERNATE_JOB_SPOOL gives them, and "" for SPOOL.

    def test(self, by: str, alternate_job_spool: str) -> str:
        """True for a job that waits. It refers to nothing but the job's attributes."""
        root = f'isString({alternate_job_spool}) ? ({alternate_job_spool}) : ""'
        keys = (counts_for(by), self.names), (root if alternate_job_spool else '""', self.roots)
        where = [f"identicalMember({key}, {{{','.join(map(quoted, v))}}})" for key, v in keys if v]
        return f"({' || '.join(where)}) && {_can_wait(self.seconds)}"


def idle_policy(wait: Duration, jobs: Iterable[JobId], queue: ScheddQueue) -> IdlePolicy | None:
    """A setting that would act on a job which had waited so long, and needed as long to start."""
    one_of_each_cluster = list({job.cluster: job for job in jobs}.values())
    tried = random.sample(one_of_each_cluster, min(len(one_of_each_cluster), _MOST_TRIED))
    return queue.idle_policy(2 * int(wait.seconds), tried)


def find(
    usage: Usage,
    limits: Limits,
    roots: Mapping[str, Root],
    missing: Mapping[str, int],
    queue: ScheddQueue,
) -> Shortage | None:
    """A limit counts only if it is exceeded without the files of the jobs that would wait.

    Otherwise those jobs could keep each other waiting. `missing` says by how much each root is
    under keep_free.
    """
    over = [each for each in usage.allowances if each.excess and can_be_listed(each.name)]
    if not (limits.wait and (over or missing)):
        return None
    if queue.schedd_version() < OLDEST_SCHEDD_FOR_WAITING:
        return None
    seconds = int(limits.wait.seconds)
    jobs = queue.not_yet_running(_can_wait(seconds))
    if policy := idle_policy(limits.wait, jobs, queue):
        seconds = policy.seconds // 2
        jobs = queue.not_yet_running(_can_wait(seconds))
    by_name, by_device = usage.inventory.sizes_of(jobs)
    names = [each.name for each in over if each.excess > by_name[each.name]]
    short = [path for path, size in missing.items() if size > by_device[roots[path].device]]
    return Shortage(seconds, names, short) if names or short else None


def _can_wait(seconds: int) -> str:
    return f"QDate <= time() && time() < QDate + {seconds} && {_CAN_WAIT}"
