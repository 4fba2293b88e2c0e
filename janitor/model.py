"""The plain, frozen data that flows through a sweep."""

from collections.abc import Iterable, Sequence
from enum import IntEnum, StrEnum
from typing import NamedTuple

from msgspec import Struct

from janitor.reasons import ERRORS, Cause, Reason, Skip

QUARANTINE = "janitor-quarantine"
BLOCK = 512  # the unit of st_blocks
LEFTOVERS = "leftovers"  # stands in for the generation of files that have none
SCHEDULER_UNIVERSE = 7
PARALLEL_UNIVERSE = 11
LOCAL_UNIVERSE = 12
VM_UNIVERSE = 13

# Per job, and far above real use. Past any of these the job is left alone.
MAX_NAMES = 50_000
MAX_TREE_ENTRIES = 500_000
MAX_DEPTH = 64
MAX_FILE_READ = 4 * 2**20
MAX_JOB_READ = 64 * 2**20


class JobId(NamedTuple):
    cluster: int
    proc: int

    def __str__(self) -> str:
        return f"{self.cluster}.{self.proc}"

    @property
    def directory_name(self) -> str:
        return f"cluster{self.cluster}.proc{self.proc}.subproc0"


class JobSelector(NamedTuple):
    """One job, or with no proc its whole cluster."""

    cluster: int
    proc: int | None = None

    def __str__(self) -> str:
        return str(self.cluster) if self.proc is None else f"{self.cluster}.{self.proc}"

    def matches(self, job: JobId) -> bool:
        return job.cluster == self.cluster and self.proc in (None, job.proc)


class Status(IntEnum):
    UNKNOWN = 0
    IDLE = 1
    RUNNING = 2
    REMOVED = 3
    COMPLETED = 4
    HELD = 5
    TRANSFERRING_OUTPUT = 6
    SUSPENDED = 7
    FAILED = 8
    BLOCKED = 9
    PREPARING = 10

    @property
    def label(self) -> str:
        return self.name.lower().replace("_", "-")


class _MorePatterns(Struct, frozen=True, kw_only=True):
    """By keyword only, so that the released fields of Series keep their positions."""

    also: tuple[str, ...] = ()


class Series(_MorePatterns, frozen=True):
    """One declaration. Each of its patterns is a series of its own."""

    pattern: str
    keep: int = 2
    pointers: tuple[str, ...] = ()

    @property
    def patterns(self) -> tuple[str, ...]:
        return self.pattern, *self.also


class Job(Struct, frozen=True, gc=False):
    """What a job's ad says. Any change in it between plan and move cancels the move."""

    id: JobId
    status: Status
    owner: str = ""
    universe: int = 0
    submitted: int = 0
    vm_type: str = ""
    hold_code: int = 0
    starts: int = 0
    started: int = 0  # when its latest run began
    has_shadow: bool = False
    executing: bool = False
    transferring: bool = False
    named: tuple[str, ...] = ()  # lower-cased base names of the files that the ad names
    alternate_root: str = ""
    event_log: str = ""
    series: tuple[Series, ...] = ()
    site_rules: tuple[int, ...] = ()  # the [[series]] rules whose constraint it meets
    selected: bool = True  # by --constraint
    barred: Skip | None = None  # by its owner, by policy.constraint or by a faulty ad
    since: int = 0  # when it entered its status
    hold_reason: str = ""
    in_spool: bool = False  # its Iwd is its spool directory, as after condor_submit -spool
    ended: bool = False  # TerminationPending
    excluded_from: tuple[str, ...] = ()  # the opt-in rules whose constraint it does not meet
    drop_deleted: bool | None = None  # JanitorDropDeleted
    upload_started: int = 0  # TransferOutStarted
    upload_finished: int = 0  # TransferOutFinished
    uploads_at_eviction: bool = False  # ON_EXIT_OR_EVICT
    checkpoints_itself: bool = False  # it has a checkpoint_exit_code
    checkpoints_elsewhere: bool = False  # it has a checkpoint_destination
    checkpoint_list: str = ""  # TransferCheckpoint, as written
    reconnected: int = 0  # 0 if no shadow ever reconnected; else `started` at the earliest
    # Lower-cased base names, like `named`.
    inputs: tuple[str, ...] = ()
    results: tuple[str, ...] = ()
    logs: tuple[str, ...] = ()
    published_bytes: int | None = None  # JanitorSpoolBytes; -1 if it is no whole number
    published_status: str | None = None  # JanitorStatus
    misspelt: tuple[str, ...] = ()  # attributes that look like janitor's, but are not
    fused: tuple[str, ...] = ()  # lower-cased items of SpooledOutputFiles, which can lack a comma
    declares_series: bool = False  # `series` is its own JanitorSeries, not a site's rule
    clock_set_back: bool = False  # its latest run began before the one before it had ended
    lists_files: bool = False  # it has transfer_checkpoint_files or transfer_output_files

    def names(self, name: str) -> bool:
        """Whether its ad names this top-level name."""
        lowered = name.lower()
        if lowered in self.named:
            return True
        return bool(self.fused) and any(lowered in item for item in self.fused)

    @property
    def running(self) -> bool:
        return self.status in (Status.RUNNING, Status.SUSPENDED)

    @property
    def runs_locally(self) -> bool:
        """On the access point itself, with no shadow and no transfers."""
        return self.running and self.universe in (SCHEDULER_UNIVERSE, LOCAL_UNIVERSE)

    @property
    def concerns_sweep(self) -> bool:
        """Whether a sweep reports on it even if no rule claims any of its files."""
        return (
            self.universe == VM_UNIVERSE
            or bool(self.series or self.drop_deleted)
            or (self.barred is not None and self.barred.cause in (Cause.BAD_AD, Cause.BAD_SERIES))
        )


class Census(Struct, frozen=True):
    """What the whole queue says about some clusters."""

    # The queue's highest cluster id, though never more than the highest that was asked about.
    # It is 0 only if the queue is empty.
    highest_cluster: int
    clusters: dict[int, Job]  # those that live, each by one of its jobs or by its factory
    born: int = 0  # when the queue was created; 0 if its log does not tell


class Source(StrEnum):
    """Who said which jobs there are. Only the schedd's word can move a file."""

    SCHEDD = "schedd"
    QUEUE_LOG = "queue-log"
    DISK = "disk"


class Form(StrEnum):
    FILE = "file"
    DIRECTORY = "directory"
    IRREGULAR = "irregular"  # a link, hard link or special file, or a directory that holds one

    __hash__ = str.__hash__  # Enum's own is written in Python, and entries are hashed often.


class Entry(Struct, frozen=True, gc=False, cache_hash=True):
    """A name in a job's directory. A directory stands for everything below it."""

    name: str
    form: Form
    size: int
    mtime: int
    inode: int = 0
    ctime: int = 0
    blocks: int = 0
    files: int = 1
    digest: int = 0  # of a directory's contents
    oldest_inside: int | None = None  # the mtime of the oldest file in a directory

    @property
    def oldest(self) -> int:
        return self.mtime if self.oldest_inside is None else self.oldest_inside


class Verdict(StrEnum):
    KEEP = "keep"
    REMOVE = "remove"


class Origin(StrEnum):
    """The directory in which a claimed name lies."""

    DIRECTORY = "directory"  # the job's own
    TRANSFER = "transfer"  # its .tmp directory
    LEVEL = "level"  # the one that holds those two
    CLUSTER = "cluster"  # the one above that, with the cluster's files

    __hash__ = str.__hash__


class Kind(StrEnum):
    """What bytes in the spool are."""

    CURRENT = "current-checkpoint"
    SUPERSEDED = "superseded"
    CORE_DUMP = "core-dump"
    DEAD_TRANSFER = "dead-transfer"
    ORPHAN = "orphan"
    QUARANTINE = "quarantine"
    HTCONDOR = "htcondor"
    OTHER = "other"
    INPUT = "input"
    RESULT = "result"
    LOG = "log"
    UNCLAIMED = "unclaimed-checkpoint"
    QUEUE_LOG = "queue-log"
    HISTORY = "history"

    __hash__ = str.__hash__


class Amount(Struct, frozen=True, gc=False):
    size: int = 0
    allocated: int = 0  # what it takes on the disk
    files: int = 0

    def __add__(self, other: "Amount") -> "Amount":
        return Amount(
            self.size + other.size, self.allocated + other.allocated, self.files + other.files
        )

    @classmethod
    def sum(cls, amounts: Sequence["Amount"]) -> "Amount":
        return cls(
            sum([amount.size for amount in amounts]),
            sum([amount.allocated for amount in amounts]),
            sum([amount.files for amount in amounts]),
        )

    @classmethod
    def of(cls, entries: Iterable[Entry]) -> "Amount":
        size = blocks = files = 0
        for entry in entries:
            size += entry.size
            blocks += entry.blocks
            files += entry.files
        return cls(size, blocks * BLOCK, files)


class Generation(Struct, frozen=True, gc=False):
    """A claim: a rule's verdict on names that stay or go together."""

    name: str
    verdict: Verdict
    reason: Reason
    detail: str
    arrival: float
    size: int
    files: tuple[str, ...]
    needs: tuple[str, ...] = ()  # shared files that leave with another generation
    origin: Origin = Origin.DIRECTORY
    kind: Kind | None = None  # a checkpoint's follows from its verdict
    # The planner fills these in.
    rule: str = ""
    always_quarantine: bool = False
    amount: Amount = Amount()  # of a generation that goes


class Fact(Struct, frozen=True, gc=False, array_like=True, order=True):
    """What a rule must remember about a job, because a sweep takes the evidence away."""

    what: str
    name: str
    value: int = 0


class Assessment(Struct, frozen=True, gc=False):
    """The claims of one rule, or in a plan those of all rules, merged."""

    kind: str
    generations: tuple[Generation, ...]  # newest first
    leftovers: Generation | None = None  # what goes but belongs to no generation
    support: tuple[str, ...] = ()  # shared files that stay
    timestamps_only: bool = False
    doubt: Skip | None = None
    pattern: str = ""  # of a series
    remarks: tuple[str, ...] = ()  # on the job's declarations, for its owner
    memory: frozenset[Fact] | None = None  # what to remember from now on; None changes nothing
    hidden: tuple[str, ...] = ()  # patterns with files, whose site rule an earlier one hides

    @property
    def going(self) -> list[Generation]:
        groups = [g for g in self.generations if g.verdict is Verdict.REMOVE]
        return [*groups, self.leftovers] if self.leftovers else groups


NO_CHECKPOINTS = Assessment("none", ())


class Price(Struct, frozen=True, gc=False):
    """What a rule that is off would take."""

    rule: str
    alone: Amount = Amount()
    extra: Amount = Amount()  # less what the rules that are on take
    added: Amount = Amount()  # also less what earlier rules that are off would take

    def __add__(self, other: "Price") -> "Price":
        return Price(
            self.rule, self.alone + other.alone, self.extra + other.extra, self.added + other.added
        )


class JobPlan(Struct, frozen=True, gc=False):
    id: JobId
    owner: str
    path: str
    job: Job | None
    assessment: Assessment = NO_CHECKPOINTS
    skip: Skip | None = None
    total: int = 0  # bytes in the directory
    gain: int = 0  # bytes that leave it
    files: int = 0  # files that leave it
    waiting: int = 0  # bytes that would leave but for the skip
    fingerprint: int = 0  # of the listing that the plan rests on
    witnesses: frozenset[str] | None = None  # the names in that listing, if not all
    passed_guard: tuple[Generation, ...] = ()  # what the guard has allowed to go
    prices: tuple[Price, ...] = ()
    patterns: tuple[str, ...] = ()  # those of its series that found files
    listed: int = 0  # files in that listing, however deep

    @property
    def leaving(self) -> list[tuple[Origin, str]]:
        """Each name that goes, with the directory in which it lies."""
        return [(group.origin, name) for group in self.assessment.going for name in group.files]

    @property
    def remove(self) -> list[str]:
        """What goes, as paths from the job's directory."""
        return [relative_path(self.id, origin, name) for origin, name in self.leaving]

    @property
    def takes_transfer(self) -> bool:
        return any(group.origin is Origin.TRANSFER for group in self.assessment.going)

    @property
    def allocated(self) -> int:
        """The space on the disk of what goes."""
        return sum(group.amount.allocated for group in self.assessment.going)

    @property
    def failed(self) -> bool:
        return self.skip is not None and self.skip.cause in ERRORS

    @property
    def state(self) -> str:
        return self.job.status.label if self.job else "orphan"


def relative_path(job: JobId, origin: Origin, name: str) -> str:
    """A claimed name, as seen from the job's directory."""
    match origin:
        case Origin.DIRECTORY:
            return name
        case Origin.TRANSFER:
            return f"../{job.directory_name}.tmp/{name}"
        case Origin.LEVEL:
            return f"../{name}"
        case Origin.CLUSTER:
            return f"../../{name}"
