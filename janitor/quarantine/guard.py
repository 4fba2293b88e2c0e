"""A last check before anything moves. It shares no logic with the rules, on purpose."""

from collections.abc import Sequence

from janitor.errors import LeaveAloneError
from janitor.model import Entry, Form, JobPlan, Verdict
from janitor.reasons import Cause

_STEM_LENGTH = len("vmXXXXXX_condor")


def verify(plan: JobPlan, entries: Sequence[Entry]) -> None:
    """Raises unless a whole checkpoint stays and nothing untouchable goes."""
    assert plan.job
    going = set(plan.remove)
    if len(going) != len(plan.remove) or going - {entry.name for entry in entries}:
        raise _fault("it lists a file twice, or one that is not there")
    for entry in entries:
        untouchable = (
            entry.form is Form.IRREGULAR
            or entry.name.lower() in plan.job.named
            or entry.name.startswith("_condor_")
        )
        if untouchable and entry.name in going:
            raise _fault(f"it would remove {entry.name}")
    solid = {e.name for e in entries if e.size and e.form is not Form.IRREGULAR} - going
    if not (
        _vm_stays(solid, going)
        if plan.assessment.kind == "vmware"
        else _step_stays(plan, solid, going)
    ):
        raise _fault("no complete generation would stay")


def _vm_stays(solid: set[str], going: set[str]) -> bool:
    def stems(names: set[str], suffix: str) -> set[str]:
        return {name[:_STEM_LENGTH] for name in map(str.lower, names) if name.endswith(suffix)}

    return bool(stems(solid, "_condor.vmx") & stems(solid, ".vmss") - stems(going, ""))


def _step_stays(plan: JobPlan, solid: set[str], going: set[str]) -> bool:
    """Generations come highest first, so one that stays must come before any that goes."""
    for generation in plan.assessment.generations:
        if generation.verdict is Verdict.REMOVE or going.intersection(generation.files):
            return False
        if solid.intersection(generation.files):
            return True
    return False


def _fault(what: str) -> LeaveAloneError:
    return LeaveAloneError(Cause.ERROR, f"the plan is unsafe, which is a bug in janitor: {what}")
