"""The checkpoint of a KVM or Xen job, which always stays.

These virtual machines overwrite the same files at each checkpoint, so no old checkpoints pile up.
"""

from janitor.checkpoints.evidence import Evidence, seconds
from janitor.model import VM_UNIVERSE, Assessment, Generation, Verdict
from janitor.reasons import Reason

_FILES = frozenset({"xen.mem.ckpt", "xen.mem.ckpt.timestamp", "xen_vm.config"})


def assess(evidence: Evidence) -> Assessment | None:
    job = evidence.job
    if job.universe != VM_UNIVERSE or job.vm_type not in ("kvm", "xen"):
        return None
    if not (members := [entry for entry in evidence.entries if entry.name in _FILES]):
        return None
    generation = Generation(
        "xen.mem.ckpt",
        Verdict.KEEP,
        Reason.CURRENT,
        "each checkpoint overwrites it in place",
        max(map(seconds, members)),
        sum(entry.size for entry in members),
        tuple(sorted(entry.name for entry in members)),
    )
    return Assessment(job.vm_type, (generation,))
