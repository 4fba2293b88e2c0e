"""What every rule is given, and the laws that they share."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Protocol

from msgspec import Struct

from janitor.errors import LeaveAloneError
from janitor.model import MAX_FILE_READ, Entry, Fact, Form, Job, Origin, relative_path
from janitor.reasons import Cause, Reason, Skip
from janitor.units import MINUTE, SECOND, human_size

SLACK = 5 * MINUTE
SLOWEST_TRANSFER = 1_000_000  # bytes per second

Why = tuple[str, str]  # The `reason` and the `detail` of a Generation.


class Contents(Protocol):
    def read(self, path: str, length: int, offset: int = 0) -> bytes: ...

    def children(self, path: str) -> list[Entry]: ...


class Unread:
    """The contents of a listing whose directory is not open."""

    def read(self, path: str, length: int, offset: int = 0) -> bytes:  # noqa: ARG002 - the protocol's
        return b""

    def children(self, path: str) -> list[Entry]:  # noqa: ARG002 - the protocol's
        return []


class Evidence(Struct, frozen=True):
    job: Job
    entries: Sequence[Entry]
    contents: Contents
    now: float
    restored: frozenset[str] = frozenset()
    swept_this_run: frozenset[str] = frozenset()
    link_targets: frozenset[str] = frozenset()
    memory: frozenset[Fact] = frozenset()
    settings: Mapping[str, Any] = {}  # Each rule's table in janitor.toml, by the rule's name.
    incoming: Sequence[Entry] = ()  # what lies in the job's .tmp directory
    # Of a job that is not in the queue, whose `entries` are empty.
    orphan_files: Mapping[Origin, Sequence[Entry]] = {}
    doubt_of_queue: Skip | None = None
    queue_created: int = 0  # when, in seconds

    @property
    def listing(self) -> Mapping[Origin, Sequence[Entry]]:
        """Every name that a rule may claim."""
        return self.orphan_files or {Origin.DIRECTORY: self.entries, Origin.TRANSFER: self.incoming}

    def pin_outside(self, origin: Origin, entries: Iterable[Entry]) -> Why | None:
        """As `pin`, for names that are not in the job's directory."""
        for entry in entries:
            if entry.form is Form.IRREGULAR:
                return Reason.IRREGULAR, f"{entry.name} is, or holds, a link or a special file"
            if relative_path(self.job.id, origin, entry.name) in self.restored:
                return Reason.RESTORED, "it was restored from the quarantine"
        return None

    def pin(self, entries: Iterable[Entry]) -> Why | None:
        """Why these files must stay, whatever their rule says."""
        for entry in entries:
            name = entry.name
            if entry.form is Form.IRREGULAR:
                return Reason.IRREGULAR, f"{name} is, or holds, a link or a special file"
            if self.job.mentions(name):
                return Reason.NAMED_IN_AD, f"the job's ad names {name}"
            if name in self.link_targets:
                return Reason.REFERENCED, f"a link leads to {name}"
            if name in self.restored:
                return Reason.RESTORED, "it was restored from the quarantine"
            if name in self.swept_this_run:
                return Reason.SENT_AGAIN, "the job sent it again; it stays until this run ends"
        return None

    def read_whole(self, entry: Entry, directory: str = "") -> bytes:
        path = f"{directory}/{entry.name}" if directory else entry.name
        if entry.size > MAX_FILE_READ:
            detail = f"{path} is larger than the {human_size(MAX_FILE_READ)} that janitor reads"
            raise LeaveAloneError(Cause.LIMIT, detail)
        return self.contents.read(path, entry.size) if entry.size else b""

    def from_the_future(self, name: str, arrival: float) -> Skip | None:
        if arrival > self.now + SLACK:
            return Skip(Cause.FUTURE, f"{name} is dated more than 5 minutes ahead")
        return None


def seconds(entry: Entry) -> float:
    return entry.mtime / SECOND


def transfer_start(arrival: float, size: int) -> float:
    """Whatever arrived from this moment on may have come in the same transfer."""
    return arrival - SLACK - size / SLOWEST_TRANSFER
