"""What every checkpoint rule is given, and the laws that they share."""

from collections.abc import Iterable, Sequence
from typing import Protocol

from msgspec import Struct

from janitor.errors import LeaveAloneError
from janitor.model import MAX_FILE_READ, Entry, Form, Job
from janitor.reasons import Cause, Reason, Skip
from janitor.units import MINUTE, SECOND, human_size

SLACK = 5 * MINUTE
SLOWEST_TRANSFER = 1_000_000  # bytes per second

Why = tuple[Reason, str]


class Contents(Protocol):
    def read(self, path: str, length: int, offset: int = 0) -> bytes: ...

    def children(self, path: str) -> list[Entry]: ...


class Evidence(Struct, frozen=True):
    job: Job
    entries: Sequence[Entry]
    contents: Contents
    now: float
    restored: frozenset[str] = frozenset()
    swept_this_run: frozenset[str] = frozenset()
    link_targets: frozenset[str] = frozenset()

    def pin(self, entries: Iterable[Entry]) -> Why | None:
        """Why these files must stay, whatever their rule says."""
        for entry in entries:
            name = entry.name
            if entry.form is Form.IRREGULAR:
                return Reason.IRREGULAR, f"{name} is, or holds, a link or a special file"
            if name.lower() in self.job.named:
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
