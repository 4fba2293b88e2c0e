"""Sentences about expressions that would remove or release a job which the ceiling has held."""

from janitor.condor.messages import Conflict
from janitor.core.limits import CEILING_SUBCODE
from janitor.core.units import human_duration

_EXCEPT_CEILING = f"HoldReasonSubCode =!= {CEILING_SUBCODE}"
_HARM = {
    "remove": "and its checkpoints would be deleted with it",
    "release": "and HTCondor would then hold it again and again",
}
READ_LAST = "Add this line to the file that HTCondor reads last, and run condor_reconfig:"


def describe(conflict: Conflict, job: str) -> str:
    """`job` is how the sentences name the job, such as "a job" or "job 12.0"."""
    name, action = conflict.name, conflict.action
    subject = f"The job's own periodic_{action}" if conflict.is_jobs_own else name
    if conflict.seconds is None:
        harm = f"{subject} may {action} {job} after it is held for its size. janitor cannot tell."
    else:
        when = f"within {human_duration(conflict.seconds)} of" if conflict.seconds else "after"
        harm = f"{subject} would {action} {job} {when} a hold for its size, {_HARM[action]}."
    exception = _EXCEPT_CEILING
    if conflict.also_after_release:
        harm += " It counts holds, and HTCondor can count one hold of a running job many times."
        exception += f" && Last{_EXCEPT_CEILING}"
    if conflict.is_jobs_own:
        return f"{harm} Change the job's attribute {name} to (what it is now) && {exception}"
    return f"{harm} {READ_LAST}  {name} = ($({name})) && {exception}"
