"""The input that every rule is given, and the protections that apply under every rule."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Protocol

from msgspec import Struct
from msgspec.structs import replace

from janitor.core import MAX_FILE_READ, Entry, Fact, Form, Job, Origin, relative_path
from janitor.core.errors import LeaveAloneError
from janitor.core.reasons import Cause, Reason, Skip
from janitor.core.units import MINUTE, SECOND, human_size

# The names of HTCondor's own files begin with one of these. Some versions send those with a dot
# along with a checkpoint.
HTCONDORS_OWN = ("_condor_", ".update.ad", ".chirp.config", ".job.ad", ".machine.ad")
# The allowance, in seconds, for clocks that differ and for delays during a transfer.
SLACK = 5 * MINUTE
SLOWEST_TRANSFER = 1_000_000  # No transfer is assumed to be slower, in bytes per second.

Why = tuple[str, str]  # The `reason` and the `detail` of a Claim.


class Contents(Protocol):
    """Lets a rule read files and list subdirectories, by paths inside the job's directory.

    Both methods raise LeaveAloneError for a link, for a file that has vanished, and once too much
    has been read from one job. A rule need not catch that. The job is then skipped.
    """

    def read(self, path: str, length: int, offset: int = 0) -> bytes: ...

    def children(self, path: str) -> list[Entry]: ...


class EmptyContents:
    """Stands in for Contents when the job's directory is not open. Everything reads as empty."""

    def read(self, path: str, length: int, offset: int = 0) -> bytes:  # noqa: ARG002 - as in Contents
        return b""

    def children(self, path: str) -> list[Entry]:  # noqa: ARG002 - as in Contents
        return []


class Evidence(Struct, frozen=True):
    """Everything that a rule may know about one job."""

    job: Job
    entries: Sequence[Entry]  # The files and directories directly inside the job's directory.
    contents: Contents
    now: float
    restored: frozenset[str] = frozenset()  # Files that were restored from the quarantine.
    # Files that a sweep has already taken once during the job's present run.
    swept_this_run: frozenset[str] = frozenset()
    link_targets: frozenset[str] = frozenset()  # Entries that a top-level link leads to.
    memory: frozenset[Fact] = frozenset()  # The facts that earlier sweeps stored about the job.
    settings: Mapping[str, Any] = {}  # Each rule's table in janitor.toml, by the rule's name.
    transfer: Sequence[Entry] = ()  # The files in the job's .tmp directory.
    # The files of a job that is not in the queue. For such a job, `entries` is empty.
    orphan_files: Mapping[Origin, Sequence[Entry]] = {}
    queue_doubt: Skip | None = None  # Why the queue may be wrong to say that the job has left.
    queue_created: int = 0  # When the queue was created, in seconds since 1970, or 0 if unknown.

    @property
    def listing(self) -> Mapping[Origin, Sequence[Entry]]:
        """Every file that a rule may claim, grouped by the directory in which it lies."""
        return self.orphan_files or {Origin.DIRECTORY: self.entries, Origin.TRANSFER: self.transfer}

    def with_stored_ctimes(self) -> "Evidence":
        """Gives each file that a fact identifies the ctime that it had then.

        A ctime shows which upload brought a file, and a move that is undone changes it.
        """
        ctimes = {(fact.name, fact.identity): fact.value for fact in self.memory if fact.identity}
        if not ctimes:
            return self
        entries = [
            replace(e, ctime=ctimes.get((e.name, e.identity), e.ctime)) for e in self.entries
        ]
        return replace(self, entries=entries)

    def pin_outside(self, origin: Origin, entries: Iterable[Entry]) -> Why | None:
        """Like `pin`, but for files outside the job's own directory, such as those in .tmp."""
        for entry in entries:
            if entry.form is Form.IRREGULAR:
                return Reason.IRREGULAR, (
                    f"{entry.name} is a link or a special file, or contains one"
                )
            if relative_path(self.job.id, origin, entry.name) in self.restored:
                return Reason.RESTORED, "it was restored from the quarantine"
        return None

    def pin(self, entries: Iterable[Entry]) -> Why | None:
        """Why these files must stay whatever their rule says, or None if nothing protects them."""
        for entry in entries:
            name = entry.name
            if entry.form is Form.IRREGULAR:
                return Reason.IRREGULAR, f"{name} is a link or a special file, or contains one"
            if self.job.mentions(name):
                return Reason.NAMED_IN_AD, f"the job's ad names {name}"
            if name.startswith(HTCONDORS_OWN):
                return Reason.HTCONDORS_OWN, f"{name} is one of HTCondor's own files"
            if name in self.link_targets:
                return Reason.REFERENCED, f"a link leads to {name}"
            if name in self.restored:
                return Reason.RESTORED, "it was restored from the quarantine"
            if name in self.swept_this_run:
                return Reason.SENT_AGAIN, "the job sent it again, so it stays until this run ends"
        return None

    def read_whole(self, entry: Entry, directory: str = "") -> bytes:
        path = f"{directory}/{entry.name}" if directory else entry.name
        if entry.size > MAX_FILE_READ:
            detail = f"{path} is larger than the {human_size(MAX_FILE_READ)} that janitor reads"
            raise LeaveAloneError(Cause.LIMIT, detail)
        return self.contents.read(path, entry.size) if entry.size else b""

    def from_the_future(self, name: str, arrival: float) -> Skip | None:
        """A reason to leave the job alone if the file's time is too far ahead of the clock."""
        if arrival > self.now + SLACK:
            return Skip(Cause.FUTURE, f"{name} is dated more than 5 minutes in the future")
        return None


def seconds(entry: Entry) -> float:
    """The entry's mtime, in seconds since 1970."""
    return entry.mtime / SECOND


def transfer_start(arrival: float, size: int) -> float:
    """The earliest possible start of the transfer that delivered `size` bytes at `arrival`.

    Any file that arrived from that time on may have come in the same transfer.
    """
    return arrival - SLACK - size / SLOWEST_TRANSFER
