"""The rule `libvirt`. Its logic is in `janitor.checkpoints.libvirt`."""

from janitor.checkpoints import libvirt
from janitor.checkpoints.evidence import Evidence
from janitor.model import VM_UNIVERSE, Assessment
from janitor.rules.rule import Rule


def _judge(evidence: Evidence, _: None) -> list[Assessment]:
    assessment = libvirt.assess(evidence)
    return [assessment] if assessment else []


RULE = Rule(
    name="libvirt",
    summary="nothing. It only protects the single checkpoint of a KVM or Xen job",
    judge=_judge,
    may_apply=lambda evidence: evidence.job.universe == VM_UNIVERSE,
)
