"""The guard's check of the rule `vmware`.

A complete generation must stay, and no file may go that a staying vmx, vmsd or disk descriptor
names. A "stem" is the start that all file names of one generation share, such as vmAb12Cd_condor.
"""

import re

from janitor.guard.removal import Removal, require
from janitor.model import MAX_FILE_READ, VM_UNIVERSE, Entry, Form, Origin

_STEM_LENGTH = len("vmXXXXXX_condor")
# Only files that match one of these two patterns may go: a generation's own files, the ISOs that
# HTCondor makes, and the disks of a snapshot. A base disk or a log never matches.
_GENERATION_FILE = re.compile(r"vm.{6}_condor(-[a-z0-9]+)?\.(vmx|vmxf|vmsd|vmss|vmsn|vmem)")
_ISO_OR_SNAPSHOT_DISK = re.compile(r"iso.{6}\.iso|.+-[0-9]{6}(-[a-z0-9]+)?\.vmdk")
# Captures the first quoted value on a line that is not a comment, without its directory.
_QUOTED = re.compile(r'^[^#\n"]*"(?:[^"\n]*[/\\])?([^"\n/\\]*)"', re.MULTILINE)
# A vmdk file above this size is taken to contain a disk's data, and not a text descriptor.
_MAX_DESCRIPTOR_SIZE = 16 * 1024


def check(removal: Removal) -> None:
    job = removal.evidence.job
    require(
        removal.origin is Origin.DIRECTORY and job.universe == VM_UNIVERSE and not job.in_spool,
        "these files are not the checkpoints of a VM",
    )
    going = {entry.name.lower() for entry in removal.going}
    nonempty = {e.name.lower() for e in removal.staying if e.size and e.form is Form.FILE}
    complete_stems = _stems(nonempty, "_condor.vmx") & _stems(nonempty, ".vmss") - _stems(going, "")
    require(complete_stems, "no complete generation would stay")
    for entry in removal.going:
        name = entry.name.lower()
        may_go = _GENERATION_FILE.fullmatch(name) or (
            _ISO_OR_SNAPSHOT_DISK.fullmatch(name) and not job.running
        )
        require(may_go and entry.form is Form.FILE, f"it would remove {entry.name}")
    for referrer in filter(_can_refer_to_files, removal.staying):
        text = removal.evidence.contents.read(referrer.name, referrer.size).decode("latin-1")
        needed = going.intersection(_QUOTED.findall(text.lower()))
        require(
            not needed, f"it would remove {min(needed, default='')}, which {referrer.name} names"
        )


def _stems(names: set[str], suffix: str) -> set[str]:
    return {name[:_STEM_LENGTH] for name in names if name.endswith(suffix)}


def _can_refer_to_files(entry: Entry) -> bool:
    """Whether this is a text file that can refer to other files, and is small enough to read."""
    name = entry.name.lower()
    if entry.form is not Form.FILE or not entry.size:
        return False
    if name.endswith(".vmdk"):
        return entry.size <= _MAX_DESCRIPTOR_SIZE
    return name.endswith((".vmx", ".vmsd")) and entry.size <= MAX_FILE_READ
