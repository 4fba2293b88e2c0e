"""What a job's files show about its checkpoints. The rules in `janitor.rules` are built on this."""

from typing_extensions import deprecated

from janitor.checkpoints import libvirt, series, vmware
from janitor.checkpoints.evidence import Evidence
from janitor.model import NO_CHECKPOINTS, Assessment


@deprecated("Kept only for release 1.0.0. Use plan.decide, which asks every rule.", category=None)
def assess(evidence: Evidence) -> Assessment:
    found = vmware.assess(evidence) or libvirt.assess(evidence)
    return found or series.assess(evidence) or NO_CHECKPOINTS  # type: ignore[deprecated]
