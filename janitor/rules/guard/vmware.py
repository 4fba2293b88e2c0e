"""The guard's check of the rule `vmware`.

A complete generation must stay, and no file may go that a staying vmx, vmsd or disk descriptor
names. A "stem" is the start that all file names of one generation share, such as vmAb12Cd_condor.
"""

import re

from janitor.core import MAX_FILE_READ, VM_UNIVERSE, Entry, Form, Origin
from janitor.rules.guard.removal import Removal, require

_STEM_LENGTH = len("vmXXXXXX_condor")
# Only files that match one of these two patterns may go: a generation's own files, the ISOs that
# HTCondor makes, and the disks of a snapshot. A base disk or a log never matches.
_GENERATION_FILE = re.compile(r"vm.{6}_condor(-[a-z0-9]+)?\.(vmx|vmxf|vmsd|vmss|vmsn|vmem)")
_ISO_OR_SNAPSHOT_DISK = re.compile(r"iso.{6}\.iso|.+-[0-9]{6}(-[a-z0-9]+)?\.vmdk")
_EXTENT_SUFFIX = re.compile(r"(?<=-[0-9]{6})-[a-z0-9]+\.vmdk\Z")
# Captures the first quoted value on a line that is not a comment, without its directory.
_QUOTED = re.compile(r'^[^#\n"]*"(?:[^"\n]*[/\\])?([^"\n/\\]*)"', re.MULTILINE)
# A larger vmdk contains a disk's data. If it is a sparse disk, its descriptor is within this size.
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
    # An extent belongs to its disk, even if the descriptor that says so is not in the spool.
    going_by_name = {_EXTENT_SUFFIX.sub(".vmdk", name): name for name in going}
    going_by_name |= {name: name for name in going}
    for referrer in removal.staying:
        named = _QUOTED.findall(_text_of(referrer, removal).decode("latin-1").lower())
        needed = [going_by_name[name] for name in named if name in going_by_name]
        require(
            not needed, f"it would remove {min(needed, default='')}, which {referrer.name} names"
        )


def _stems(names: set[str], suffix: str) -> set[str]:
    return {name[:_STEM_LENGTH] for name in names if name.endswith(suffix)}


def _text_of(entry: Entry, removal: Removal) -> bytes:
    """The part of this file that can refer to other files, if that is small enough to read."""
    name, read = entry.name.lower(), removal.evidence.contents.read
    if entry.form is not Form.FILE or not entry.size:
        return b""
    if name.endswith(".vmdk"):
        has_descriptor = entry.size <= _MAX_DESCRIPTOR_SIZE or read(entry.name, 4) == b"KDMV"
        return read(entry.name, min(entry.size, _MAX_DESCRIPTOR_SIZE)) if has_descriptor else b""
    is_settings = name.endswith((".vmx", ".vmsd")) and entry.size <= MAX_FILE_READ
    return read(entry.name, entry.size) if is_settings else b""
