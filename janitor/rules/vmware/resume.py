"""Telling the owner of a VMware job that HTCondor will not resume it, and how to mend that.

At an eviction, a job with WhenToTransferOutput = "ON_EXIT_OR_EVICT" sends its checkpoint twice.
From HTCondor 9.0.5 on, the second upload sets SpooledOutputFiles in the queue. While that or
TransferOutput is set, the shadow does not tell the driver about the checkpoint, and the VM starts
from the beginning.
"""

import contextlib

from janitor.core import Job, Status
from janitor.core.errors import LeaveAloneError
from janitor.rules.evidence import Evidence
from janitor.rules.vmware.sandbox import Sandbox

_FAULT = "it loses all its work at each eviction, because HTCondor starts its VM afresh"
# Editing the queued job would send a changed disk home, where it can overwrite its original.
_SUBMIT_AGAIN = (
    "With transfer_output_files it sends no checkpoint. Submit it again without that line, and "
    'with +WhenToTransferOutput = "ON_EXIT". Give it an empty directory as initialdir, because '
    "every file that it changes then comes home"
)


def remarks(sandbox: Sandbox, evidence: Evidence) -> tuple[str, ...]:
    job = evidence.job
    if not job.names.raw_output_names or job.in_spool or job.is_finished_or_removed:
        return ()
    # A job that saves no checkpoints has the attribute too, if it has exited and will run again.
    if not (sandbox.stems or job.checkpointing.uploads_at_eviction):
        return ()
    advice = _SUBMIT_AGAIN if job.checkpointing.output_list else _next_step(sandbox, evidence)
    return (f"{_FAULT}. {advice}",)


def _next_step(sandbox: Sandbox, evidence: Evidence) -> str:
    job = evidence.job
    is_held = job.status is Status.HELD
    explain = f"`janitor explain {job.id}`"
    # A run that is under way would set the attribute again, and add a generation.
    is_at_rest = job.status in (Status.IDLE, Status.HELD) and not job.run.has_shadow
    has_only_its_last = _cannot_resume_the_wrong_one(sandbox, evidence)
    if is_at_rest and has_only_its_last:
        then = ", and then release it" if is_held else ""
        return f"To mend that for good, run `{_mending_line(job)}`{then}"
    if job.running and has_only_its_last and any(stem.complete for stem in sandbox.stems):
        # A run that is killed unsets the attribute, so the next one resumes.
        return (
            f"Run `condor_hold {job.id}` to replace its checkpoint with this run's work. After a "
            f"sweep, {explain} prints the line that mends it. If the checkpoint has more work than "
            f"this run, go back to it with `condor_vacate_job -fast {job.id}` instead"
        )
    first = "Keep it held" if is_held else f"Run `condor_hold {job.id}`, and keep it held"
    return (
        f"{first} until the checkpoint of its last run is the only one in the spool. janitor "
        f"removes the others even if they have more work. {explain} then prints the line that "
        "mends it"
    )


def _cannot_resume_the_wrong_one(sandbox: Sandbox, evidence: Evidence) -> bool:
    """The driver resumes the first vmx that it finds, even if a later run has changed its disk."""
    resumable = [stem for stem in sandbox.stems if ".vmx" in stem.members]
    if len(resumable) > 1 or any(entry.name.endswith(".vmx") for entry in evidence.transfer):
        return False
    with contextlib.suppress(LeaveAloneError):
        return not (sandbox.stems and sandbox.lacks_last_run)
    return False


def _mending_line(job: Job) -> str:
    """Its constraint makes the line fail if the job has started again since it was printed."""
    return (
        f"condor_qedit {job.id} -constraint NumShadowStarts=={job.run.starts} "
        "SpooledOutputFiles undefined WhenToTransferOutput '\"ON_EXIT\"'"
    )
