"""The names that VMware's files refer to: lower-cased, and without their directories."""

import re
import struct
from collections.abc import Callable, Iterable

from janitor.errors import LeaveAloneError
from janitor.model import MAX_FILE_READ
from janitor.reasons import Cause
from janitor.text import decode

LOG_HEAD = 256 * 1024
SECTOR = 512
_HEAD = 8 * SECTOR

_SETTING = re.compile(
    r"^[ \t]*+[!\"$-<>-~]++[ \t]*+=[ \t]*+(?:\"([^\"\n]*+)\"|(.*+))", re.MULTILINE
)
_ESCAPE = re.compile(r"\|([0-9a-f]{2})")
_EXTENT = re.compile(
    r"^[ \t]*+(?:rw|rdonly|noaccess)[ \t]++[0-9]++[ \t]++\w++[ \t]*+(?:\"([^\"\n]*+)|(\S*+))",
    re.MULTILINE,
)
_PARENT = re.compile(r"^[ \t]*+parentfilenamehint[ \t]*+=[ \t]*+\"?([^\"\n]*+)", re.MULTILINE)
_LOGGED = re.compile(r"config file: (.*+)")


def _text(data: bytes) -> str:
    return decode(data).replace("\0", "").lower()


def _base_names(values: Iterable[str]) -> set[str]:
    names = set()
    for value in values:
        # A bar is literal in some files and an escape in others, so both readings count.
        for reading in (value, _unescape(value)) if "|" in value else (value,):
            names.add(reading.rpartition("/")[2].rpartition("\\")[2].strip())
    return names - {""}


def _unescape(value: str) -> str:
    return _ESCAPE.sub(lambda match: chr(int(match[1], 16)), value).lower()


def setting_names(data: bytes) -> set[str] | None:
    """Every value in a vmx or vmsd, since any may be a file. None if it yields no settings."""
    if not (found := _SETTING.findall(_text(data))):
        return None
    values = {quoted for quoted, _ in found}
    for bare in {bare.strip('" \t') for _, bare in found}:
        values |= {bare, bare.partition("#")[0]}
    return _base_names(values)


def logged_configs(head: bytes) -> set[str]:
    """The vmx that vmware.log says was run."""
    return _base_names(path.strip('" \t') for path in _LOGGED.findall(_text(head)))


def disk_names(read: Callable[[int, int], bytes], size: int) -> set[str] | None:
    """A disk's parent and extents, given `read(length, offset)`. None if it is no known disk."""
    head = read(_HEAD, 0)
    if head.startswith(b"COWD"):
        return _base_names([_text(head[32:1056].partition(b"\0")[0])])
    if head.startswith(b"KDMV") and len(head) >= 44:
        start, length = (sectors * SECTOR for sectors in struct.unpack_from("<QQ", head, 28))
        if not start and not length:
            return set()  # an extent of a split disk
        if start >= size or length > MAX_FILE_READ:
            return None
        embedded = read(length, start)
        # Some split extents keep the room for a descriptor, and leave it blank.
        return _descriptor_names(embedded) if embedded.strip(b"\0") else set()
    if size <= len(head):
        return _descriptor_names(head)
    if _descriptor_names(head) is None and b"descriptorfile" not in head.lower():
        return None
    if size > MAX_FILE_READ:
        # Text that ends in padding is a whole descriptor, however long the padding.
        if head.endswith(b"\0\0"):
            return _descriptor_names(head)
        raise LeaveAloneError(Cause.LIMIT, "a disk descriptor is larger than janitor reads")
    return _descriptor_names(read(size, 0))


def _descriptor_names(data: bytes) -> set[str] | None:
    text = _text(data)
    found = [quoted or bare for quoted, bare in _EXTENT.findall(text)] + _PARENT.findall(text)
    return _base_names(found) if found else None
