"""The stored formats of the quarantine. docs/formats.md describes them; releases must read them."""

import os
import re
from collections.abc import Iterable
from enum import StrEnum
from typing import Annotated, TypeVar
from urllib.parse import quote, unquote_to_bytes

import msgspec
from msgspec import Meta, Struct

from janitor.model import Amount, Fact, JobId, Origin

VERSION = 1
# For entries that format 1 would restore to the wrong place.
VERSION_WITH_ORIGIN = 2
MAX_BYTES = 64 * 2**20
FILES = "files"
NOTES = "notes"
ROOTS = "roots"
# The origin is in the name too, so that it outlives a damaged record.
ENTRY_NAME = re.compile(
    r"([0-9]{1,10})\.([0-9]{1,10})-([0-9]{8}T[0-9]{6}Z)-[0-9a-f]{8}(?:-(transfer|level|cluster))?"
)

_PLAIN = re.compile(r"[A-Za-z0-9_.~-]*")
Count = Annotated[int, Meta(ge=0)]


class State(StrEnum):
    """An entry's state is the name of its record, so changing it needs no free space."""

    MOVING = "moving.json"
    HELD = "held.json"
    RESTORING = "restoring.json"
    PURGING = "purging.json"


class Item(Struct, frozen=True, omit_defaults=True, gc=False):
    name: str  # escaped, like every name here
    generation: str
    size: Count
    allocated: Count
    files: Count = 1
    needed_by: tuple[str, ...] = ()
    rule: str = ""


def size_of(items: Iterable[Item]) -> int:
    return sum(item.size for item in items)


def amount_of(items: Iterable[Item]) -> Amount:
    return Amount.sum(Amount(size=i.size, allocated=i.allocated, files=i.files) for i in items)


def files_in(items: Iterable[Item]) -> int:
    return sum(item.files for item in items)


def names_of(items: Iterable[Item]) -> list[str]:
    return [unescape(item.name) for item in items]


class Record(Struct, frozen=True, omit_defaults=True):
    version: int
    job: JobId
    owner: str
    uid: int  # of the job's directory
    submitted: int
    flat: bool
    time: Annotated[float, Meta(ge=0)]
    items: tuple[Item, ...]
    origin: Origin = Origin.DIRECTORY
    starts: int = 0  # the job's NumShadowStarts, for a transfer

    @property
    def of_orphan(self) -> bool:
        return self.origin in (Origin.LEVEL, Origin.CLUSTER)


def version_for(origin: Origin) -> int:
    return VERSION if origin is Origin.DIRECTORY else VERSION_WITH_ORIGIN


class Note(Struct, frozen=True):
    """What later sweeps must know about a job, even once its entries are purged."""

    version: int
    submitted: int  # tells the job from a later one with the same id; 0 if unknown
    restored: frozenset[str] = frozenset()
    run: int = 0  # NumShadowStarts of the run during which `swept` went
    swept: frozenset[str] = frozenset()
    memory: frozenset[Fact] = frozenset()


class _Versioned(Struct):
    version: int


T = TypeVar("T", Record, Note)


def escape(name: str) -> str:
    """File names are bytes, and JSON is not."""
    return name if _PLAIN.fullmatch(name) else quote(os.fsencode(name), safe="")


def unescape(name: str) -> str:
    return os.fsdecode(unquote_to_bytes(name)) if "%" in name else name


def encode(stored: Record | Note) -> bytes:
    return msgspec.json.encode(stored, order="deterministic") + b"\n"


def decode(data: bytes, kind: type[T]) -> T:
    """Raises ValueError, and nothing else, for whatever is wrong with it."""
    try:
        version = msgspec.json.decode(data, type=_Versioned).version
        if version not in (VERSION, VERSION_WITH_ORIGIN):
            raise ValueError(f"it has format {version}, which needs a newer janitor")
        return msgspec.json.decode(data, type=kind)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise ValueError(f"it is damaged ({error})") from error
