"""The plain, frozen data that flows through a sweep."""

from enum import IntEnum, StrEnum
from typing import NamedTuple

from msgspec import Struct

from janitor.reasons import ERRORS, Reason, Skip

QUARANTINE = "janitor-quarantine"
LEFTOVERS = "leftovers"  # stands in for the generation of files that have none
PARALLEL_UNIVERSE = 11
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

    @property
    def label(self) -> str:
        return self.name.lower().replace("_", "-")


class Series(Struct, frozen=True):
    pattern: str
    keep: int = 2
    pointers: tuple[str, ...] = ()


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

    @property
    def running(self) -> bool:
        return self.status in (Status.RUNNING, Status.SUSPENDED)

    @property
    def concerns_sweep(self) -> bool:
        return (
            self.universe == VM_UNIVERSE
            or bool(self.series)
            or (self.barred is not None and self.barred.cause.startswith("bad-"))
        )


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


class Verdict(StrEnum):
    KEEP = "keep"
    REMOVE = "remove"


class Generation(Struct, frozen=True, gc=False):
    name: str
    verdict: Verdict
    reason: Reason
    detail: str
    arrival: float
    size: int
    files: tuple[str, ...]  # in the order in which they move
    needs: tuple[str, ...] = ()  # shared files that leave with another generation


class Assessment(Struct, frozen=True, gc=False):
    """What one checkpoint rule makes of a directory."""

    kind: str
    generations: tuple[Generation, ...]  # newest first
    leftovers: Generation | None = None  # what goes but belongs to no generation
    support: tuple[str, ...] = ()  # shared files that stay
    timestamps_only: bool = False
    doubt: Skip | None = None
    pattern: str = ""  # of a series

    @property
    def going(self) -> list[Generation]:
        groups = [g for g in self.generations if g.verdict is Verdict.REMOVE]
        return [*groups, self.leftovers] if self.leftovers else groups


NO_CHECKPOINTS = Assessment("none", ())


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

    @property
    def remove(self) -> list[str]:
        return [name for group in self.assessment.going for name in group.files]

    @property
    def failed(self) -> bool:
        return self.skip is not None and self.skip.cause in ERRORS

    @property
    def state(self) -> str:
        return self.job.status.label if self.job else "orphan"
