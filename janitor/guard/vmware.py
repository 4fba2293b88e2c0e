"""What the VMware rule may take."""

import re

from janitor.guard.removal import Removal, require
from janitor.model import MAX_FILE_READ, VM_UNIVERSE, Entry, Form, Origin

_STEM_LENGTH = len("vmXXXXXX_condor")
# A generation's own files, HTCondor's ISOs and a snapshot's disks. Never a base disk or a log.
_OWN = re.compile(r"vm.{6}_condor(-[a-z0-9]+)?\.(vmx|vmxf|vmsd|vmss|vmsn|vmem)")
_SHARED = re.compile(r"iso.{6}\.iso|.+-[0-9]{6}(-[a-z0-9]+)?\.vmdk")
_QUOTED = re.compile(r'^[^#\n"]*"(?:[^"\n]*[/\\])?([^"\n/\\]*)"', re.MULTILINE)
_DESCRIPTOR = 16 * 1024  # A larger disk holds data.


def check(removal: Removal) -> None:
    job = removal.evidence.job
    require(
        removal.origin is Origin.DIRECTORY and job.universe == VM_UNIVERSE and not job.in_spool,
        "these are no checkpoints of a VM",
    )
    going = {entry.name.lower() for entry in removal.going}
    solid = {e.name.lower() for e in removal.staying if e.size and e.form is Form.FILE}
    whole = _stems(solid, "_condor.vmx") & _stems(solid, ".vmss") - _stems(going, "")
    require(whole, "no complete generation would stay")
    for entry in removal.going:
        name = entry.name.lower()
        may_go = _OWN.fullmatch(name) or (_SHARED.fullmatch(name) and not job.running)
        require(may_go and entry.form is Form.FILE, f"it would remove {entry.name}")
    for holder in filter(_names_others, removal.staying):
        text = removal.evidence.contents.read(holder.name, holder.size).decode("latin-1")
        needed = going.intersection(_QUOTED.findall(text.lower()))
        require(not needed, f"it would remove {min(needed, default='')}, which {holder.name} names")


def _stems(names: set[str], suffix: str) -> set[str]:
    return {name[:_STEM_LENGTH] for name in names if name.endswith(suffix)}


def _names_others(entry: Entry) -> bool:
    name = entry.name.lower()
    if entry.form is not Form.FILE or not entry.size:
        return False
    if name.endswith(".vmdk"):
        return entry.size <= _DESCRIPTOR
    return name.endswith((".vmx", ".vmsd")) and entry.size <= MAX_FILE_READ
