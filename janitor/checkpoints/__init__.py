"""The checkpoint rules: a listing in, generations with their verdicts out."""

from janitor.checkpoints import libvirt, series, vmware
from janitor.checkpoints.evidence import Evidence
from janitor.model import NO_CHECKPOINTS, Assessment

_RULES = (vmware.assess, libvirt.assess, series.assess)


def assess(evidence: Evidence) -> Assessment:
    """The first rule that recognises anything decides."""
    for rule in _RULES:
        if assessment := rule(evidence):
            return assessment
    return NO_CHECKPOINTS
