"""The last check on a plan that a program built itself, as release 1.0.0 allowed.

janitor's own plans pass `janitor.guard` when they are made. That guard also knows which names
each rule may take. A program makes that choice itself, so this check asks only what 1.0.0 asked.
"""

from collections.abc import Sequence

from janitor import guard
from janitor.checkpoints.evidence import Evidence, Unread
from janitor.guard.removal import require
from janitor.model import Entry, Form, JobPlan, Origin, Verdict

_STEM_LENGTH = len("vmXXXXXX_condor")


def verify(plan: JobPlan, entries: Sequence[Entry]) -> None:
    """Raises unless a whole checkpoint stays and nothing untouchable goes."""
    going = plan.assessment.going
    require(
        plan.job and all(group.origin is Origin.DIRECTORY for group in going),
        "only a rule may take what is outside the directory of a queued job",
    )
    assert plan.job
    guard.verify_names(going, Evidence(plan.job, entries, Unread(), 0))
    leaving = set(plan.remove)
    sound = {e.name for e in entries if e.size and e.form is not Form.IRREGULAR} - leaving
    if plan.assessment.kind == "vmware":
        one_stays = _whole_vm_stays(sound, leaving)
    else:
        one_stays = _newest_stays(plan, sound, leaving)
    require(one_stays, "no complete generation would stay")


def _whole_vm_stays(sound: set[str], leaving: set[str]) -> bool:
    """Some generation has both its settings and its saved state, and loses no file."""

    def stems(names: set[str], suffix: str) -> set[str]:
        return {name[:_STEM_LENGTH] for name in map(str.lower, names) if name.endswith(suffix)}

    return bool(stems(sound, "_condor.vmx") & stems(sound, ".vmss") - stems(leaving, ""))


def _newest_stays(plan: JobPlan, sound: set[str], leaving: set[str]) -> bool:
    """Generations are listed newest first, so a sound one must come before any that goes."""
    for generation in plan.assessment.generations:
        if generation.verdict is Verdict.REMOVE or leaving.intersection(generation.files):
            return False
        if sound.intersection(generation.files):
            return True
    return False
