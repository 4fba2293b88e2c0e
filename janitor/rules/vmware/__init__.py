"""The rule `vmware`. Its logic is in `janitor.rules.vmware.verdicts`."""

from collections.abc import Collection

from janitor.core import VM_UNIVERSE, Assessment
from janitor.rules.evidence import Evidence
from janitor.rules.rule import Rule
from janitor.rules.vmware import verdicts


def _judge(evidence: Evidence, _: None) -> list[Assessment]:
    assessment = verdicts.assess(evidence)
    return [assessment] if assessment else []


def _count_fresh_starts(generation_names: Collection[str]) -> int:
    """A job that resumes keeps its file names. Only a start from the beginning makes new ones."""
    return len({name.lower() for name in generation_names if name.lower().startswith("vm")})


RULE = Rule(
    name=verdicts.NAME,
    summary="the checkpoints of a VMware job that a newer one has replaced",
    judge=_judge,
    may_apply=lambda evidence: evidence.job.universe == VM_UNIVERSE,
    count_fresh_starts=_count_fresh_starts,
)
