"""Jobs that were held when they ended, as with on_exit_hold, and whose output is in the spool."""

from collections.abc import Iterable

from janitor.core.files import Entry
from janitor.core.job import Job, Status
from janitor.core.limits import SYSTEM_POLICY_HOLD

_JOB_POLICY_HOLD = 3
# An eviction sends the job's output and errors under these names. The job's end does not.
_SENT_BEFORE_THE_END = ("_condor_stdout", "_condor_stderr")


def is_held_with_its_output(job: Job, entries: Iterable[Entry]) -> bool:
    """`entries` are the names in the job's directory.

    Suggest condor_transfer_data for no other held job. If the spool lacks a file that it expects,
    it fails, and deletes the file of that name in the owner's own directory.
    """
    is_held_by_policy = job.hold.code in (_JOB_POLICY_HOLD, SYSTEM_POLICY_HOLD)
    if not (job.in_spool and job.status is Status.HELD and is_held_by_policy):
        return False
    names, output = {entry.name.lower() for entry in entries}, set(job.names.raw_output_names)
    return bool(output) and output <= names and names.isdisjoint(_SENT_BEFORE_THE_END)
