"""Parsing VMware's files to find the other files that they refer to.

All names are returned in lower case and without their directories. `sandbox.py` explains the
types of file.
"""

import re
import struct
from collections.abc import Callable, Iterable

from janitor.core import MAX_FILE_READ
from janitor.core.errors import LeaveAloneError
from janitor.core.reasons import Cause
from janitor.core.text import UTF16_MARKS, decode

LOG_HEAD = 256 * 1024  # Only this many bytes at the start of vmware.log are read.
SECTOR = 512
# This is returned in place of a name if a disk may need another file but does not say which.
UNTOLD = "\0"
_DISK_HEAD = 8 * SECTOR

# A line of the form `key = value`, with or without quotes around the value.
_SETTING = re.compile(
    r"^[ \t]*+[!\"$-<>-~]++[ \t]*+=[ \t]*+(?:\"([^\"\n]*+)\"|(.*+))", re.MULTILINE
)
_PATH_OR_ESCAPE = re.compile(r"[/\\|]")
_ESCAPE = re.compile(r"\|([0-9a-f]{2})")
# A line in a disk descriptor that names an extent, such as `RW 42 SPARSE "disk-s001.vmdk"`.
_EXTENT = re.compile(
    r"^[ \t]*+(?:rw|rdonly|noaccess)[ \t]++[0-9]++[ \t]++\w++[ \t]*+(?:\"([^\"\n]*+)|(\S*+))",
    re.MULTILINE,
)
_PARENT = re.compile(r"^[ \t]*+parentfilenamehint[ \t]*+=[ \t]*+\"?([^\"\n]*+)", re.MULTILINE)
# A disk has a parent disk unless its parentCID is ffffffff.
_PARENT_ID = re.compile(r"^[ \t]*+parentcid[ \t]*+=[ \t]*+(?!ffffffff)", re.MULTILINE)
_LOGGED_CONFIG = re.compile(rb"Config file: ([^\r\n\0]*+)")


def _text(data: bytes) -> str:
    if not data.startswith(UTF16_MARKS):
        data = data.translate(None, b"\0")  # Zero bytes are padding, or were left by a crash.
    return decode(data).lower()


def _base_names(values: Iterable[str]) -> set[str]:
    names = set(map(str.strip, values))
    if _PATH_OR_ESCAPE.search("".join(names)):
        # In some files "|2f" is an escape for "/", and in others "|" is an ordinary character. So
        # the name is kept in both forms.
        names |= {_unescape(name) for name in names if "|" in name}
        names = {name.rpartition("/")[2].rpartition("\\")[2].strip() for name in names}
    names.discard("")
    return names


def _unescape(value: str) -> str:
    return _ESCAPE.sub(lambda match: chr(int(match[1], 16)), value).lower()


def setting_names(data: bytes) -> set[str] | None:
    """Every value in a vmx or vmsd file, because any value may be the name of a file.

    Returns None if the data contains no settings.
    """
    if not (found := _SETTING.findall(_text(data))):
        return None
    quoted, bare = zip(*found, strict=True)
    values = list(quoted)
    for value in filter(None, bare):
        values += value.strip('" \t'), value.partition("#")[0].strip('" \t')
    return _base_names(values)


def logged_configs(head: bytes) -> set[str]:
    """The names of the vmx files that were run, according to the start of vmware.log."""
    if head.startswith(UTF16_MARKS):
        head = decode(head).encode()
    return _base_names(_text(path).strip('" \t') for path in _LOGGED_CONFIG.findall(head))


def disk_names(read: Callable[[int, int], bytes], size: int) -> set[str] | None:
    """The names of a disk's parent and extents, or None if the file is in no known disk format.

    `read(length, offset)` must return bytes of the file, and `size` is the file's length.
    """
    head = read(_DISK_HEAD, 0)
    # A COWD disk has its parent's name at a fixed place in its header.
    if head.startswith(b"COWD"):
        return _base_names([_text(head[32:1056].partition(b"\0")[0])])
    # A KDMV disk can contain a descriptor. Its header gives that descriptor's offset and length.
    if head.startswith(b"KDMV") and len(head) >= 44:
        start, length = (sectors * SECTOR for sectors in struct.unpack_from("<QQ", head, 28))
        if not start and not length:
            return set()  # This is one extent of a split disk, whose descriptor is another file.
        if start >= size or length > MAX_FILE_READ:
            return {UNTOLD}
        return _descriptor_names(read(length, start)) or {UNTOLD}
    if size <= len(head):
        return _descriptor_names(head)
    if _descriptor_names(head) is None and b"descriptorfile" not in head.lower():
        return None
    if size > MAX_FILE_READ:
        # If padding has begun within `head`, then `head` has the descriptor's whole text, however
        # long the file is.
        if head.endswith(b"\0\0"):
            return _descriptor_names(head)
        raise LeaveAloneError(Cause.LIMIT, "a disk descriptor is larger than janitor reads")
    return _descriptor_names(read(size, 0))


def _descriptor_names(data: bytes) -> set[str] | None:
    text = _text(data)
    parents = _base_names(_PARENT.findall(text))
    if not parents and _PARENT_ID.search(text):
        parents = {UNTOLD}
    return parents | _base_names(quoted or bare for quoted, bare in _EXTENT.findall(text)) or None
