"""The formats that are stored in the quarantine. Every later release must be able to read them.

An "entry" is a directory with files that one sweep took from one job, and its "record" is a JSON
file that describes them. docs/formats.md has the details.
"""

import os
import re
from collections.abc import Iterable
from datetime import datetime
from enum import StrEnum
from typing import Annotated, TypeVar
from urllib.parse import quote, unquote_to_bytes

import msgspec
from msgspec import Meta, Struct

from janitor.core import Amount, Fact, JobId, Origin

VERSION = 1
# The version of a record whose files did not come from the job's own directory. A reader of version
# 1 would restore those files to the wrong place.
VERSION_WITH_ORIGIN = 2
FILES = "files"
NOTES = "notes"
ROOTS = "roots"
SCHEDD = "schedd"  # The names in this directory are those by which the schedd marks its entries.
UNDONE = "undone"  # In an entry, an empty file: some files in the record may never have left.
COPYING = "copying"  # In an entry, the directory for a copy that is not complete yet.
# An entry's name is JOB-TIME-ID, such as "114.0-20261201T093000Z-1a2b3c4d". If the files did not
# come from the job's own directory, their origin follows, so that it is known even if the record is
# damaged. In an alternate root, which schedds can share, the name ends in "@" and its schedd.
ENTRY_NAME = re.compile(
    r"([0-9]{1,10})\.([0-9]{1,10})-([0-9]{8}T[0-9]{6}Z)-[0-9a-f]{8}(?:-(transfer|level|cluster))?"
    r"(?:@([A-Za-z0-9_-]+))?"
)

_PLAIN = re.compile(r"[A-Za-z0-9_.~-]*")
Count = Annotated[int, Meta(ge=0)]


class State(StrEnum):
    """An entry's state is the file name of its record, so a change needs no free space."""

    MOVING = "moving.json"
    UNLOGGED = "unlogged.json"  # Complete, but the audit log may still lack a line about it.
    COMPLETE = "held.json"  # The entry is complete. This has nothing to do with a held job.
    RESTORING = "restoring.json"
    DOOMED = "doomed.json"  # The files are to be deleted, once the audit log says so.
    PURGING = "purging.json"


class Item(Struct, frozen=True, omit_defaults=True, gc=False):
    """One file or directory at the top level of an entry."""

    name: str  # All file and generation names in records and notes are encoded by `escape`.
    generation: str
    size: Count
    allocated: Count
    files: Count = 1
    needed_by: tuple[str, ...] = ()  # Other generations that need this item when they are restored.
    rule: str = ""


def size_of(items: Iterable[Item]) -> int:
    return sum(item.size for item in items)


def amount_of(items: Iterable[Item]) -> Amount:
    return Amount.sum(
        Amount(size=i.size, allocated=i.allocated, on_disk=min(i.size, i.allocated), files=i.files)
        for i in items
    )


def files_in(items: Iterable[Item]) -> int:
    return sum(item.files for item in items)


def names_of(items: Iterable[Item]) -> list[str]:
    return [unescape(item.name) for item in items]


class Record(Struct, frozen=True, omit_defaults=True):
    version: int
    job: JobId
    owner: str
    uid: int  # The owner of the job's directory, or of an orphan's files.
    submitted: int
    flat: bool  # The job's directory was directly in the root.
    time: Annotated[float, Meta(ge=0)]  # When the files were taken.
    items: tuple[Item, ...]
    origin: Origin = Origin.DIRECTORY
    starts: int = 0  # For a transfer, the job's NumShadowStarts when the files were taken.
    to_delete: bool = False  # The sweep meant to delete the files, and not to quarantine them.

    @property
    def of_orphan(self) -> bool:
        return self.origin in (Origin.LEVEL, Origin.CLUSTER)


def time_in(entry_name: str) -> float:
    """When the files were taken, according to the entry's name. It is 0 if that does not say."""
    match = ENTRY_NAME.fullmatch(entry_name)
    try:
        return datetime.fromisoformat(match[3]).timestamp() if match else 0
    except ValueError:
        return 0


def version_for(origin: Origin) -> int:
    return VERSION if origin is Origin.DIRECTORY else VERSION_WITH_ORIGIN


class Removed(Struct, frozen=True):
    """What sweeps have taken from one job. The job's status tells its owner."""

    total_files: Count
    total_size: Count
    # The remaining fields are about the latest sweep that took something.
    time: Annotated[float, Meta(ge=0)]
    first_name: str
    names: Count
    size: Count
    deleted: bool  # If false, the files were quarantined.


class Note(Struct, frozen=True):
    """What later sweeps must know about a job, even after its entries are purged."""

    version: int
    submitted: int  # Tells the job from a later job with the same id. It is 0 if unknown.
    restored: frozenset[str] = frozenset()  # Paths that were restored. No sweep takes them again.
    run: int = 0  # The job's NumShadowStarts in the run during which `swept` was taken.
    swept: frozenset[str] = frozenset()  # Names that were taken while the job was running.
    memory: frozenset[Fact] = frozenset()  # What the rules have learnt about the job.
    removed: Removed | None = None  # This is kept only while [publish] is on.


class _Versioned(Struct):
    version: int


T = TypeVar("T", Record, Note)


def escape(name: str) -> str:
    """Percent-encodes a file name, because a name can hold bytes that JSON cannot."""
    return name if _PLAIN.fullmatch(name) else quote(os.fsencode(name), safe="")


def unescape(name: str) -> str:
    return os.fsdecode(unquote_to_bytes(name)) if "%" in name else name


def encode(stored: Record | Note) -> bytes:
    return msgspec.json.encode(stored, order="deterministic") + b"\n"


def decode(data: bytes, kind: type[T]) -> T:
    """Parses a record or a note. Whatever is wrong with the data, it raises only ValueError."""
    try:
        version = msgspec.json.decode(data, type=_Versioned).version
        if version not in (VERSION, VERSION_WITH_ORIGIN):
            raise ValueError(f"it has format {version}, which needs a newer janitor")
        return msgspec.json.decode(data, type=kind)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise ValueError(f"it is damaged ({error})") from error
