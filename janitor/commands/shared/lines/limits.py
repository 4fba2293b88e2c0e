"""Sentences that say why a job waits for room, or is not held although it is over the ceiling."""

from janitor.condor.messages import Waiting
from janitor.condor.queue import ScheddQueue
from janitor.core import Job
from janitor.core.job import SCHEDULER_UNIVERSE
from janitor.core.limits import AT_ONCE, NEVER


def cause_of_waiting(waiting: Waiting) -> str:
    if waiting.is_disk_short:
        return "the spool's disk is short of space"
    return "the limit for one owner or group is exceeded"


def why_not_held(job: Job, queue: ScheddQueue) -> str:
    names = ["RoutedToJobId", "unparse(OtherJobRemoveRequirements)", "Cmd"]
    routed_to, removes_others, program = queue.values([job.id], names).get(job.id, [""] * 3)
    if job.universe == SCHEDULER_UNIVERSE and (removes_others or program.endswith("dagman")):
        return (
            "It is a DAG, and its nodes would go on writing. Its owner can list the nodes' "
            "results in transfer_output_files, or remove the DAG."
        )
    if routed_to:
        return "The job router has claimed it, and does not see its size."
    if job.published.hold_after == NEVER:
        return "A policy for held jobs would remove it."
    if job.published.hold_after != AT_ONCE:
        return "janitor's service has not written that into its ad yet."
    if job.running:
        return (
            "If it is not held within minutes, it has run since before this limit was set. The "
            "limit then applies from its next start."
        )
    return "HTCondor should hold it within minutes."
