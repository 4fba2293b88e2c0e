"""The last check on a plan that another program has built, as release 1.0.0 allowed.

janitor's own plans are checked by `janitor.guard` when they are made, which includes checking which
names each rule may take. Another program chooses the names itself, so this module makes only the
checks that release 1.0.0 made.
"""

from collections.abc import Sequence

from janitor import guard
from janitor.checkpoints.evidence import EmptyContents, Evidence
from janitor.guard.removal import require
from janitor.model import Entry, Form, JobPlan, Origin, Verdict

# The files of one VMware checkpoint share a prefix, or "stem", of this length.
_STEM_LENGTH = len("vmXXXXXX_condor")


def verify(plan: JobPlan, entries: Sequence[Entry]) -> None:
    """Raises unless a complete checkpoint stays, and the plan takes no protected file."""
    going = plan.assessment.going
    require(
        plan.job and all(group.origin is Origin.DIRECTORY for group in going),
        "only a rule may take what is outside the directory of a queued job",
    )
    assert plan.job
    guard.verify_names(going, Evidence(plan.job, entries, EmptyContents(), 0))
    leaving = set(plan.remove)
    # The files that stay, are not empty, and are not links or special files.
    usable = {e.name for e in entries if e.size and e.form is not Form.IRREGULAR} - leaving
    if plan.assessment.kind == "vmware":
        checkpoint_stays = _whole_vm_stays(usable, leaving)
    else:
        checkpoint_stays = _newest_stays(plan, usable, leaving)
    require(checkpoint_stays, "no complete generation would stay")


def _whole_vm_stays(usable: set[str], leaving: set[str]) -> bool:
    """Whether some VMware checkpoint loses no file, and has both a .vmx and a .vmss file.

    The .vmx file holds the machine's settings, and the .vmss file holds its saved state.
    """

    def stems(names: set[str], suffix: str) -> set[str]:
        return {name[:_STEM_LENGTH] for name in map(str.lower, names) if name.endswith(suffix)}

    return bool(stems(usable, "_condor.vmx") & stems(usable, ".vmss") - stems(leaving, ""))


def _newest_stays(plan: JobPlan, usable: set[str], leaving: set[str]) -> bool:
    """Whether a generation with a usable file stays, and is newer than every one that loses files.

    A plan lists its generations newest first.
    """
    for generation in plan.assessment.generations:
        if generation.verdict is Verdict.REMOVE or leaving.intersection(generation.files):
            return False
        if usable.intersection(generation.files):
            return True
    return False
