"""Sentences about expressions that would remove or release a job which the ceiling has held."""

from janitor.commands.shared.lines.shell import Shell
from janitor.condor.messages import Conflict
from janitor.core import JobId
from janitor.core.limits import CEILING_SUBCODE
from janitor.core.units import human_duration

EXCEPT_CEILING = f"HoldReasonSubCode =!= {CEILING_SUBCODE}"
_HARM = {
    "remove": "and its checkpoints would be deleted with it",
    "release": "and HTCondor would then hold it again and again",
}
READ_LAST = "Add this line to the file that HTCondor reads last, and run condor_reconfig:"


def exception(conflict: Conflict) -> str:
    """The test that makes the expression leave such a job alone."""
    return EXCEPT_CEILING + (f" && Last{EXCEPT_CEILING}" if conflict.also_after_release else "")


def describe(conflict: Conflict, job_id: JobId | None, shell: Shell) -> str:
    """Without an id, the conflict is that of a sample job."""
    job = f"job {job_id}" if job_id else "a job"
    name, action = conflict.name, conflict.action
    subject = f"The job's own periodic_{action}" if conflict.is_jobs_own else name or "A policy"
    if conflict.seconds is None:
        harm = f"{subject} may {action} {job} after it is held for its size. janitor cannot tell."
    else:
        when = human_duration(conflict.seconds)
        harm = (
            f"{subject} would {action} {job} within {when} of a hold for its size, {_HARM[action]}."
        )
    if conflict.also_after_release:
        harm += " That applies after a release too, and HTCondor can count one hold many times."
    if action == "remove":
        harm += " So the size limit does not hold such a job."
    if not name:
        return harm
    if conflict.is_jobs_own:
        edit = shell.condor("qedit", job_id, name, f"({conflict.text}) && {exception(conflict)}")
        return f"{harm} To mend that, run:  {edit}"
    return f"{harm} {READ_LAST}  {name} = ($({name})) && {exception(conflict)}"
