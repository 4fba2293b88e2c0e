"""Files in the spool: where they lie, what they are, and how much space they take."""

from collections.abc import Iterable
from enum import StrEnum
from os import stat_result

from msgspec import Struct

from janitor.core.job import JobId

QUARANTINE = "janitor-quarantine"
BLOCK = 512  # st_blocks counts in units of this many bytes.

# Limits for one job, far above what real jobs need. A job that exceeds one is left alone.
MAX_NAMES = 50_000
MAX_TREE_ENTRIES = 500_000
MAX_DEPTH = 64
MAX_FILE_READ = 4 * 2**20
MAX_JOB_READ = 64 * 2**20


class Form(StrEnum):
    FILE = "file"
    DIRECTORY = "directory"
    IRREGULAR = "irregular"  # A link, hard link or special file, or a directory that contains one.

    # The hash of an Enum is written in Python and is slow. These values are hashed for every file.
    __hash__ = str.__hash__


class Entry(Struct, frozen=True, gc=False, cache_hash=True):
    """A file or directory directly inside a job's directory. Times are in nanoseconds.

    For a directory, the sizes cover everything below it, and `mtime` is that of its newest file.
    """

    name: str
    form: Form
    size: int
    mtime: int
    inode: int = 0
    ctime: int = 0
    blocks: int = 0
    files: int = 1
    digest: int = 0  # For a directory, a hash that changes when anything below it changes.
    oldest_inside: int | None = None  # For a directory, the mtime of its oldest file.
    directories: int = 0  # For a directory, itself and all directories below it.
    on_disk_inside: int | None = None  # For a directory, see Amount.on_disk.
    largest_inside: int = 0  # For a directory, what its largest file has on the disk.

    @property
    def identity(self) -> tuple[int, int, int]:
        """What tells this file from a later one with the same name. A rename does not change it."""
        return self.inode, self.size, self.mtime

    @property
    def on_disk(self) -> int:
        inside = self.on_disk_inside
        return min(self.size, self.blocks * BLOCK) if inside is None else inside

    @property
    def oldest(self) -> int:
        return self.mtime if self.oldest_inside is None else self.oldest_inside


class Origin(StrEnum):
    """Which directory a file lies in. The examples are for job 12.3."""

    DIRECTORY = "directory"  # SPOOL/12/3/cluster12.proc3.subproc0, the job's own directory.
    TRANSFER = "transfer"  # SPOOL/12/3/cluster12.proc3.subproc0.tmp, where uploads arrive first.
    LEVEL = "level"  # SPOOL/12/3, which contains those two directories.
    CLUSTER = "cluster"  # SPOOL/12, which contains the files that the cluster's jobs share.

    __hash__ = str.__hash__


def relative_path(job: JobId, origin: Origin, name: str) -> str:
    """The path that leads from the job's own directory to a file."""
    match origin:
        case Origin.DIRECTORY:
            return name
        case Origin.TRANSFER:
            return f"../{job.directory_name}.tmp/{name}"
        case Origin.LEVEL:
            return f"../{name}"
        case Origin.CLUSTER:
            return f"../../{name}"


class Kind(StrEnum):
    """What a file is, as `janitor usage --by kind` shows it. A rule can add a kind of its own."""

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
    RESERVE = "reserve"
    UNUSED_SCRATCH = "unused-scratch"  # What a local job has left in its scratch directory.
    IN_DOUBT = "in-doubt"  # The job is not in the queue, but the queue may be wrong.

    __hash__ = str.__hash__


class Amount(Struct, frozen=True, gc=False, kw_only=True):
    """A number of files and their bytes. All adding and subtracting of sizes uses this type."""

    size: int = 0  # The sum of the files' lengths.
    allocated: int = 0  # The bytes that they take on the disk, which is less for sparse files.
    # What rankings and shares go by. A file counts for its length or its blocks, whichever is less.
    on_disk: int = 0
    files: int = 0
    directories: int = 0  # These add to neither size, but each of them takes an inode.

    @property
    def inodes(self) -> int:
        return self.files + self.directories

    def __add__(self, other: "Amount") -> "Amount":
        return Amount(
            size=self.size + other.size,
            allocated=self.allocated + other.allocated,
            on_disk=self.on_disk + other.on_disk,
            files=self.files + other.files,
            directories=self.directories + other.directories,
        )

    def __sub__(self, other: "Amount") -> "Amount":
        return Amount(
            size=self.size - other.size,
            allocated=self.allocated - other.allocated,
            on_disk=self.on_disk - other.on_disk,
            files=self.files - other.files,
            directories=self.directories - other.directories,
        )

    @classmethod
    def sum(cls, amounts: Iterable["Amount"]) -> "Amount":
        size = allocated = on_disk = files = directories = 0
        for amount in amounts:
            size += amount.size
            allocated += amount.allocated
            on_disk += amount.on_disk
            files += amount.files
            directories += amount.directories
        return cls(
            size=size, allocated=allocated, on_disk=on_disk, files=files, directories=directories
        )

    @classmethod
    def of_file(cls, status: stat_result) -> "Amount":
        size, allocated = status.st_size, status.st_blocks * BLOCK
        return cls(size=size, allocated=allocated, on_disk=min(size, allocated), files=1)

    @classmethod
    def of(cls, entries: Iterable[Entry]) -> "Amount":
        size = blocks = on_disk = files = directories = 0
        for entry in entries:
            size += entry.size
            blocks += entry.blocks
            on_disk += entry.on_disk
            files += entry.files
            directories += entry.directories
        return cls(
            size=size,
            allocated=blocks * BLOCK,
            on_disk=on_disk,
            files=files,
            directories=directories,
        )
