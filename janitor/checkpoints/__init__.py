"""The checkpoint rules: a listing in, generations with their verdicts out."""

from janitor.checkpoints import libvirt, series, vmware
from janitor.checkpoints.evidence import Evidence
from janitor.model import NO_CHECKPOINTS, Assessment

_RULES = (vmware.assess, libvirt.assess, series.assess)


def assess(evidence: Evidence) -> Assessment:
    """By the first rule that recognises anything. A sweep hears all of `janitor.rules`."""
    for rule in _RULES:
        if assessment := rule(evidence):
            return assessment
    return NO_CHECKPOINTS
