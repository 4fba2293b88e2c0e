"""Sentences about expressions that would remove or release a job which the ceiling has held."""

from janitor.condor.messages import Conflict
from janitor.model.limits import CEILING_SUBCODE
from janitor.units import human_duration

_EXCEPT_CEILING = f"HoldReasonSubCode =!= {CEILING_SUBCODE}"
_HARM = {
    "remove": "and its checkpoints would go with it",
    "release": "and the ceiling would then hold it again and again",
}
READ_LAST = "Add this line to the file that HTCondor reads last, and run condor_reconfig:"


def describe(conflict: Conflict, job: str) -> str:
    """`job` is how the sentence names the job, such as "this job"."""
    name, action = conflict.name, conflict.action
    subject = f"The job's own periodic_{action}" if conflict.is_jobs_own else name
    if conflict.seconds is None:
        return f"janitor cannot work out whether {subject} would {action} {job} after such a hold."
    harm = (
        f"{subject} would {action} {job} within {human_duration(conflict.seconds)} of a hold by "
        f"the ceiling, {_HARM[action]}."
    )
    if conflict.is_jobs_own:
        return f"{harm} Change the job's attribute {name} to (what it is now) && {_EXCEPT_CEILING}"
    return f"{harm} {READ_LAST}  {name} = ($({name})) && {_EXCEPT_CEILING}"
