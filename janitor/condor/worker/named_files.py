"""The files that a job's ad names."""

import posixpath
import re
import string
from collections.abc import Iterable
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from janitor.condor.worker.attributes import Attributes
from janitor.text import as_file_name


def _set(names: str) -> frozenset[str]:
    return frozenset(names.split())


# SUBMIT_* keeps what an attribute said before the schedd pointed it at the spool.
# A projection takes no wildcard, so the VMPARAM_* are all that HTCondor has ever defined for files.
_INPUTS = _set(
    """cmd origcmd in transferinput publicinputfiles commoninputfiles transferinputremaps
    transferqueueinputlist encryptinputfiles dontencryptinputfiles jarfiles containerimage
    transferplugins datareusemanifestsha256 precmd postcmd tooldaemoncmd tooldaemoninput
    parallelscriptshadow parallelscriptstarter x509userproxy scitokensfile ec2accesskeyid
    ec2secretaccesskey ec2userdatafile gceauthfile gcemetadatafile gcejsonfile azureauthfile
    submit_cmd submit_in submit_transferinput submit_x509userproxy submit_datareusemanifestsha256
    vmparam_vm_disk vmparam_xen_disk vmparam_kvm_disk vmparam_xen_kernel vmparam_xen_initrd
    vmparam_xen_root vmparam_xen_kernel_params vmparam_xen_bootloader vmparam_vmware_dir
    vmparam_vmware_vmx_file vmparam_vmware_vmdk_files"""
)
_RESULTS = _set(
    """transferoutput spooledoutputfiles transferoutputremaps submit_transferoutputremaps
    outputdirectory failurefiles encryptoutputfiles dontencryptoutputfiles manifestdir
    ec2keypairfile"""
)
_LOGS = _set(
    """out err originalout originalerr submit_out submit_err userlog submit_userlog dagmannodeslog
    starteruserlog jobstarterlog tooldaemonoutput tooldaemonerror"""
)
_NO_INPUTS = _RESULTS | _LOGS | {"transfercheckpoint", "jobcorefilename"}
FILE_ATTRIBUTES = _INPUTS | _NO_INPUTS
# It lists further attributes, named by the owner, that hold files. Only a whole ad has those.
CATALOGS = "commoninputcatalogs"
_FAMILIES = ("vmparam_", "_x_catalog_")

_BARE_NAME = re.compile(r'[^,:;=\s"\\/]*')


class Names(NamedTuple):
    """Lower-cased and sorted."""

    every: tuple[str, ...]
    inputs: tuple[str, ...]
    results: tuple[str, ...]
    logs: tuple[str, ...]
    raw_output_names: tuple[str, ...]


def read(attributes: Attributes) -> Names:
    texts = []
    for name in attributes.values:
        if name in FILE_ATTRIBUTES:
            texts.append((name, attributes.listing(name)))
        elif name.startswith(_FAMILIES) and type(value := attributes.value(name)) is str:
            texts.append((name, value))
    return _sorted_out(tuple(texts))


@lru_cache(maxsize=64)  # The jobs of a cluster often name the same files.
def _sorted_out(texts: tuple[tuple[str, str], ...]) -> Names:
    found = {name: _names_in(as_file_name(text)) for name, text in texts}

    def among(names: Iterable[str]) -> tuple[str, ...]:
        return tuple(sorted(set().union(*[found[name] for name in names])))

    spooled = as_file_name(dict(texts).get("spooledoutputfiles", "")).lower()
    return Names(
        among(found),
        among(found.keys() - _NO_INPUTS),
        among(found.keys() & _RESULTS),
        among(found.keys() & _LOGS),
        tuple(spooled.split(",")) if spooled else (),
    )


@lru_cache(maxsize=1024)
def _names_in(value: str) -> frozenset[str]:
    """Every top-level name that a path, or a list of paths, disks or remaps, could stand for."""
    names: set[str] = set()
    lowered = value.lower()
    if _BARE_NAME.fullmatch(lowered):
        return frozenset({lowered} - {"", "."})
    items = {lowered}
    for separators in (",", "[;=]", r"[,:\s]", r"[,:;=\s]"):
        items.update(re.split(separators, lowered))
    if "\\" in lowered:  # It can escape a separator in a remap.
        items.update(re.sub(r"\\(.)", r"\1", side) for side in re.split(r"(?<!\\)[;=]", lowered))
    paths = {item.strip(string.whitespace).strip('"') for item in items}
    # A backslash can part a Windows path, or belong to a name, as many do in Shift-JIS.
    paths |= {path.replace("\\", "/") for path in paths}
    for path in paths | set(map(posixpath.normpath, paths)):
        parts = [part for part in path.split("/") if part != "."]
        # A path may also lead into a top-level directory, from the spool or from the sandbox.
        names.update(inner for outer, inner in pairwise(parts) if outer.endswith(".subproc0"))
        names.update(parts[:1], [part for part in parts if part][-1:])
    return frozenset(names - {""})
