"""The last check on a plan that a program built itself, as release 1.0.0 allowed.

janitor's own plans pass `janitor.guard` when they are made.
"""

from collections.abc import Sequence

from msgspec.structs import replace

from janitor import guard
from janitor.checkpoints.evidence import Evidence, Unread
from janitor.guard.removal import require
from janitor.model import Entry, Form, JobPlan, Origin, Verdict


def verify(plan: JobPlan, entries: Sequence[Entry]) -> None:
    """Raises unless a whole checkpoint stays and nothing untouchable goes."""
    going = plan.assessment.going
    require(
        plan.job and all(group.origin is Origin.DIRECTORY for group in going),
        "only a rule may take what is outside the directory of a queued job",
    )
    assert plan.job
    evidence = Evidence(plan.job, entries, Unread(), 0)
    if plan.assessment.kind == "vmware":
        guard.verify([replace(group, rule="vmware") for group in going], evidence)
    else:
        guard.verify_names(going, evidence)
        require(_newest_stays(plan, entries), "no complete generation would stay")


def _newest_stays(plan: JobPlan, entries: Sequence[Entry]) -> bool:
    """Generations are listed newest first, so a sound one must come before any that goes."""
    going = set(plan.remove)
    sound = {entry.name for entry in entries if entry.size and entry.form is not Form.IRREGULAR}
    for generation in plan.assessment.generations:
        if generation.verdict is Verdict.REMOVE or going.intersection(generation.files):
            return False
        if sound.intersection(generation.files):
            return True
    return False
