"""The names that VMware's files refer to: lower-cased, and without their directories."""

import re
import struct
from collections.abc import Callable, Iterable

from janitor.errors import LeaveAloneError
from janitor.model import MAX_FILE_READ
from janitor.reasons import Cause
from janitor.text import UTF16_MARKS, decode

LOG_HEAD = 256 * 1024
SECTOR = 512
UNTOLD = "\0"  # stands for a file that a disk may need, and does not name
_HEAD = 8 * SECTOR

_SETTING = re.compile(
    r"^[ \t]*+[!\"$-<>-~]++[ \t]*+=[ \t]*+(?:\"([^\"\n]*+)\"|(.*+))", re.MULTILINE
)
_PATH_OR_ESCAPE = re.compile(r"[/\\|]")
_ESCAPE = re.compile(r"\|([0-9a-f]{2})")
_EXTENT = re.compile(
    r"^[ \t]*+(?:rw|rdonly|noaccess)[ \t]++[0-9]++[ \t]++\w++[ \t]*+(?:\"([^\"\n]*+)|(\S*+))",
    re.MULTILINE,
)
_PARENT = re.compile(r"^[ \t]*+parentfilenamehint[ \t]*+=[ \t]*+\"?([^\"\n]*+)", re.MULTILINE)
_PARENT_ID = re.compile(r"^[ \t]*+parentcid[ \t]*+=[ \t]*+(?!ffffffff)", re.MULTILINE)
_LOGGED = re.compile(rb"Config file: ([^\r\n\0]*+)")


def _text(data: bytes) -> str:
    if not data.startswith(UTF16_MARKS):
        data = data.translate(None, b"\0")  # Padding, or what a crash left.
    return decode(data).lower()


def _base_names(values: Iterable[str]) -> set[str]:
    names = set(map(str.strip, values))
    if _PATH_OR_ESCAPE.search("".join(names)):
        # A bar is literal in some files and an escape in others, so both readings count.
        names |= {_unescape(name) for name in names if "|" in name}
        names = {name.rpartition("/")[2].rpartition("\\")[2].strip() for name in names}
    names.discard("")
    return names


def _unescape(value: str) -> str:
    return _ESCAPE.sub(lambda match: chr(int(match[1], 16)), value).lower()


def setting_names(data: bytes) -> set[str] | None:
    """Every value in a vmx or vmsd, since any may be a file. None if it yields no settings."""
    if not (found := _SETTING.findall(_text(data))):
        return None
    quoted, bare = zip(*found, strict=True)
    values = list(quoted)
    for value in filter(None, bare):
        values += value.strip('" \t'), value.partition("#")[0].strip('" \t')
    return _base_names(values)


def logged_configs(head: bytes) -> set[str]:
    """The vmx that vmware.log says was run."""
    if head.startswith(UTF16_MARKS):
        head = decode(head).encode()
    return _base_names(_text(path).strip('" \t') for path in _LOGGED.findall(head))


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
            return {UNTOLD}
        return _descriptor_names(read(length, start)) or {UNTOLD}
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
    parents = _base_names(_PARENT.findall(text))
    if not parents and _PARENT_ID.search(text):
        parents = {UNTOLD}
    return parents | _base_names(quoted or bare for quoted, bare in _EXTENT.findall(text)) or None
