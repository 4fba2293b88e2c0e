"""The rule `libvirt`: the checkpoint of a KVM or Xen job, which always stays.

These virtual machines overwrite the same files at each checkpoint, so no old checkpoints pile up.
"""

from janitor.core import VM_UNIVERSE, Assessment, Claim, Verdict
from janitor.core.reasons import Reason
from janitor.rules.evidence import Evidence, seconds
from janitor.rules.rule import Rule

_FILES = frozenset({"xen.mem.ckpt", "xen.mem.ckpt.timestamp", "xen_vm.config"})


def _judge(evidence: Evidence, _: None) -> list[Assessment]:
    job = evidence.job
    if job.universe != VM_UNIVERSE or job.checkpointing.vm_type not in ("kvm", "xen"):
        return []
    if not (members := [entry for entry in evidence.entries if entry.name in _FILES]):
        return []
    claim = Claim(
        "xen.mem.ckpt",
        Verdict.KEEP,
        Reason.CURRENT,
        "each checkpoint overwrites it in place",
        max(map(seconds, members)),
        sum(entry.size for entry in members),
        tuple(sorted(entry.name for entry in members)),
    )
    return [Assessment(job.checkpointing.vm_type, (claim,))]


RULE = Rule(
    name="libvirt",
    summary="nothing. It only protects the single checkpoint of a KVM or Xen job",
    judge=_judge,
    may_apply=lambda evidence: evidence.job.universe == VM_UNIVERSE,
)
