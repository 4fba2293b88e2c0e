"""Finding the names of the files that a job's ad mentions, such as its inputs and its logs."""

import posixpath
import re
import string
from collections.abc import Iterable
from functools import lru_cache
from itertools import pairwise

from janitor.condor.worker.attributes import Attributes
from janitor.core.job import Names
from janitor.core.name_list import CompressedNames, NameList, compress
from janitor.core.text import as_file_name


def _set(names: str) -> frozenset[str]:
    return frozenset(names.split())


# When the schedd rewrites a path to point into the spool, it saves the original value in an
# attribute named SUBMIT_*. A query cannot ask for attributes by wildcard, so this list spells out
# every VMPARAM_* attribute for files that any HTCondor release has defined.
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
_NOT_INPUTS = _RESULTS | _LOGS | {"transfercheckpoint", "jobcorefilename"}
FILE_ATTRIBUTES = _INPUTS | _NOT_INPUTS
# This attribute lists the names of further attributes, which in turn list input files. The job's
# owner chooses those names, so janitor must fetch the whole ad to see them.
CATALOGS = "commoninputcatalogs"
# Any string attribute whose name begins with one of these prefixes may also name files.
FILE_ATTRIBUTE_PREFIXES = ("vmparam_", "_x_catalog_")

_LONG = 1000  # The names in a longer value are stored compressed.
_BARE_NAME = re.compile(r'[^,:;=\s"\\/]*')


def read(attributes: Attributes) -> Names:
    texts = []
    for name in attributes.values:
        if name in FILE_ATTRIBUTES:
            texts.append((name, attributes.listing(name)))
        elif (
            name.startswith(FILE_ATTRIBUTE_PREFIXES)
            and type(value := attributes.value(name)) is str
        ):
            texts.append((name, value))
    return _group_by_purpose(tuple(texts))


@lru_cache(maxsize=16)  # The jobs of a cluster often name the same files.
def _group_by_purpose(texts: tuple[tuple[str, str], ...]) -> Names:
    spooled = as_file_name(dict(texts).get("spooledoutputfiles", "")).lower()
    items = tuple(spooled.split(",")) if spooled else ()
    return Names(
        _name_list(text for name, text in texts if name != "spooledoutputfiles"),
        _name_list(text for name, text in texts if name not in _NOT_INPUTS),
        _name_list(text for name, text in texts if name in _RESULTS),
        _name_list(text for name, text in texts if name in _LOGS),
        CompressedNames((), (compress(items),)) if len(spooled) > _LONG else items,
    )


def _name_list(texts: Iterable[str]) -> NameList:
    names: set[str] = set()
    compressed = set()
    for text in texts:
        if len(text) > _LONG:
            compressed.add(_names_in_long_value(text))
        else:
            names |= _names_in_short_value(text)
    if sum(map(len, names)) > 4 * _LONG:  # An ad can have any number of short values.
        compressed.add(compress(names))
        names = set()
    plain = tuple(sorted(names))
    return CompressedNames(plain, tuple(sorted(compressed))) if compressed else plain


@lru_cache(maxsize=16)
def _names_in_long_value(value: str) -> bytes:
    return compress(_names_in(value))


@lru_cache(maxsize=1024)
def _names_in_short_value(value: str) -> frozenset[str]:
    return _names_in(value)


def _names_in(value: str) -> frozenset[str]:
    """All names at the top level of the job's directory that this attribute value could refer to.

    The value may be one path, or a list of paths, of VM disks ("file:device:mode") or of output
    renames ("a=b;c=d"). It is split in all of these ways, because an extra name only makes janitor
    keep a file.
    """
    names: set[str] = set()
    lowered = as_file_name(value).lower()
    if _BARE_NAME.fullmatch(lowered):
        return frozenset({lowered} - {"", "."})
    items = {lowered}
    for separators in (",", "[;=]", r"[,:\s]", r"[,:;=\s]"):
        items.update(re.split(separators, lowered))
    if "\\" in lowered:  # In a list of renames, a backslash can escape ";" or "=".
        items.update(re.sub(r"\\(.)", r"\1", side) for side in re.split(r"(?<!\\)[;=]", lowered))
    paths = {item.strip(string.whitespace).strip('"') for item in items}
    # A backslash can be the separator in a Windows path. It can also be part of a name, because
    # many Shift-JIS characters contain that byte. So keep both readings.
    paths |= {path.replace("\\", "/") for path in paths}
    for path in paths | set(map(posixpath.normpath, paths)):
        parts = [part for part in path.split("/") if part != "."]
        # Besides its last component, a path can name a top-level directory that it leads into. That
        # directory is the component after the job's spool directory ("*.subproc0"), or the first
        # component of a relative path.
        names.update(inner for outer, inner in pairwise(parts) if outer.endswith(".subproc0"))
        names.update(parts[:1], [part for part in parts if part][-1:])
    return frozenset(names - {""})
