"""A job, as HTCondor describes it.

The schedd is the HTCondor daemon that keeps the queue. For each job it keeps an "ad", which is a
table of attributes. While a job runs, a process called its "shadow" moves files between the
spool and the machine that runs the job. A "cluster" is a group of jobs from one submission.
"""

from collections.abc import Iterable
from enum import IntEnum, StrEnum
from typing import NamedTuple

from msgspec import Struct

from janitor.core.limits import CEILING_SUBCODE, SYSTEM_POLICY_HOLD
from janitor.core.name_list import NameList
from janitor.core.reasons import Cause, Skip

# Values of JobUniverse, which says how HTCondor runs a job.
SCHEDULER_UNIVERSE = 7
PARALLEL_UNIVERSE = 11
LOCAL_UNIVERSE = 12
VM_UNIVERSE = 13


class JobId(NamedTuple):
    cluster: int
    proc: int

    def __str__(self) -> str:
        return f"{self.cluster}.{self.proc}"

    @property
    def directory_name(self) -> str:
        return f"cluster{self.cluster}.proc{self.proc}.subproc0"


class ClusterId(Struct, frozen=True, gc=False):
    """Identifies the files that all jobs of a cluster share, such as their executable."""

    cluster: int

    def __str__(self) -> str:
        return f"(cluster {self.cluster})"


class JobSelector(NamedTuple):
    """A job id that a user typed. Without `proc`, it selects every job of the cluster."""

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


class Series(Struct, frozen=True):
    """A statement, by a job's owner or by the admin, that some numbered files are checkpoints.

    A pattern looks like "step-{n}.pt". If there are several patterns, the newest `keep`
    checkpoints of each one stay. A pointer is a small text file that names a checkpoint to keep.
    """

    patterns: tuple[str, ...]
    keep: int = 2
    pointers: tuple[str, ...] = ()


class LatestRun(Struct, frozen=True, gc=False):
    """The job's present run, or else its last one."""

    starts: int = 0  # How many times a shadow was started for the job.
    started: int = 0
    has_shadow: bool = False
    executing: bool = False  # The run has received its input, and its program has begun.
    transferring: bool = False
    ended: bool = False  # The job has exited, but its status does not show that yet.
    upload_started: int = 0  # When the job last began to send files to the spool.
    upload_finished: int = 0
    # 0 unless a shadow has lost its connection to the job and made a new one. Otherwise this is
    # the earliest time at which that can have happened in this run.
    reconnected: int = 0
    clock_set_back: bool = False  # The ad says that this run began before the one before it ended.


class Hold(Struct, frozen=True, gc=False):
    code: int = 0
    subcode: int = 0
    reason: str = ""


class Names(Struct, frozen=True, gc=False, cache_hash=True):
    """The files that the ad mentions, as base names in lower case."""

    named: NameList = ()  # All of them, except those that only `raw_output_names` has.
    inputs: NameList = ()
    results: NameList = ()
    logs: NameList = ()
    # The items of SpooledOutputFiles. HTCondor sometimes leaves out the comma between two names,
    # so one item can contain several names.
    raw_output_names: NameList = ()
    is_incomplete: bool = False  # There was no room for the names, so the ad may mention any file.


class Checkpointing(Struct, frozen=True, gc=False):
    """What the submit file says about the job's checkpoints."""

    vm_type: str = ""
    uploads_at_eviction: bool = False  # It has when_to_transfer_output = ON_EXIT_OR_EVICT.
    has_exit_code: bool = False  # It has a checkpoint_exit_code.
    has_destination: bool = False  # It has a checkpoint_destination.
    checkpoint_list: str = ""  # transfer_checkpoint_files, as the owner wrote it.
    output_list: str = ""  # transfer_output_files, as the owner wrote it.
    lists_files: bool = False  # It has one of those two, even if that is empty.


class Instructions(Struct, frozen=True, gc=False):
    """What the job's owner, or a [[series]] table, tells janitor about the job's files."""

    series: tuple[Series, ...] = ()
    declares_series: bool = False  # `series` comes from the job's ad, and not from the admin.
    drop_deleted: bool | None = None  # JanitorDropDeleted, or None if it is not set.
    file_list: str = ""  # JanitorFileList, the name of the file in which the job lists its files.
    misspelt: tuple[str, ...] = ()  # Attributes whose names look like typing mistakes for ours.


def about_misspelt(names: Iterable[str]) -> list[str]:
    return [f"janitor knows no attribute {name}" for name in names]


class Matches(Struct, frozen=True, gc=False):
    """The results of evaluating the admin's expressions against the ad."""

    allowed: bool = True  # The job meets policy.constraint.
    selected: bool = True  # It meets the expression that was given with --constraint.
    alternate_root: str = ""  # Where ALTERNATE_JOB_SPOOL puts it, if not in SPOOL.
    series_tables: tuple[int, ...] = ()  # The indexes of the [[series]] tables that apply to it.
    excluded_from: tuple[str, ...] = ()  # The rules whose `constraint` it does not meet.


class Published(Struct, frozen=True, gc=False):
    """What janitor has written into the ad. A number is -1 if the ad has something else there."""

    size: int | None = None  # JanitorSpoolBytes.
    status: str | None = None  # JanitorStatus.
    hold_after: int | None = None  # JanitorHoldAfter.


class Job(Struct, frozen=True, gc=False):
    """What janitor has read from a job's ad. Times are in seconds since 1970, and 0 if unknown.

    If any of these fields changes between planning and moving, the move is cancelled.
    """

    id: JobId
    status: Status
    owner: str = ""
    universe: int = 0
    submitted: int = 0
    since: int = 0  # When the job entered its present status.
    event_log: str = ""
    in_spool: bool = False  # The job works in its spool directory, as after condor_submit -spool.
    is_fetched: bool = False  # The job is completed, and its results were fetched after that.
    # The owner or group against whose limit the job counts, or "" if that is the same as `owner`.
    counts_for: str = ""
    remove_after: int = 0  # JanitorRemoveAfter, if that notice applies to the job as it is now.
    # Set if the owner opted out, if policy.constraint excludes the job, or if its ad is faulty.
    barred: Skip | None = None
    run: LatestRun = LatestRun()
    hold: Hold = Hold()
    names: Names = Names()
    checkpointing: Checkpointing = Checkpointing()
    instructions: Instructions = Instructions()
    matches: Matches = Matches()
    published: Published = Published()
    # Some field is the result of an expression, so it can change although the ad does not.
    may_change: bool = False

    def mentions(self, name: str) -> bool:
        """Whether the ad mentions this file or directory, for example as an input or a log."""
        lowered = name.lower()
        if self.names.is_incomplete or lowered in self.names.named:
            return True
        # An eviction writes every name that it uploads into SpooledOutputFiles, old checkpoints
        # included. Only a fetch of results needs those files.
        has_results = self.in_spool or self.is_finished_or_removed
        return has_results and any(lowered in item for item in self.names.raw_output_names)

    @property
    def running(self) -> bool:
        return self.status in (Status.RUNNING, Status.SUSPENDED)

    @property
    def runs_locally(self) -> bool:
        """Whether the job is running on the access point itself, where it uses files in place."""
        return self.running and self.universe in (SCHEDULER_UNIVERSE, LOCAL_UNIVERSE)

    @property
    def is_held_by_ceiling(self) -> bool:
        if self.status is not Status.HELD or self.hold.code != SYSTEM_POLICY_HOLD:
            return False
        return self.hold.subcode == CEILING_SUBCODE

    @property
    def can_grow(self) -> bool:
        return (self.running or self.status is Status.IDLE) and not self.has_finished

    @property
    def can_be_held(self) -> bool:
        """Whether the ceiling can hold the job now, or once somebody has released it."""
        return not (self.is_finished_or_removed or self.is_held_by_ceiling)

    @property
    def has_finished(self) -> bool:
        return self.run.ended or self.status in (Status.COMPLETED, Status.FAILED)

    @property
    def is_finished_or_removed(self) -> bool:
        return self.has_finished or self.status is Status.REMOVED

    @property
    def saves_checkpoints(self) -> bool:
        return (
            self.checkpointing.has_exit_code
            or self.checkpointing.uploads_at_eviction
            or self.universe == VM_UNIVERSE
        )

    @property
    def asks_for_sweeps(self) -> bool:
        """Whether the job's own ad asks janitor to remove old checkpoints."""
        has_list = bool(self.instructions.file_list) and self.instructions.drop_deleted is not False
        return self.instructions.declares_series or bool(self.instructions.drop_deleted) or has_list

    @property
    def concerns_sweep(self) -> bool:
        """Whether a sweep's report lists the job even when no rule recognises any of its files."""
        return (
            self.universe == VM_UNIVERSE
            or bool(
                self.instructions.series
                or self.instructions.drop_deleted
                or self.instructions.file_list
            )
            or (self.barred is not None and self.barred.cause in (Cause.BAD_AD, Cause.BAD_SERIES))
        )


class LiveClusters(Struct, frozen=True):
    """The queue's answer to the question which of some clusters still exist."""

    # The highest cluster id in the queue, or 0 if the queue is empty. It is only ever compared with
    # the clusters that were asked about, so the search stops at the highest of those.
    highest_cluster: int
    # For each cluster that exists, one of its jobs. A cluster whose jobs the schedd has not
    # created yet is represented by the cluster's own ad.
    clusters: dict[int, Job]
    queue_created: int = 0  # When the queue was created, or 0 if its log does not say.


class Source(StrEnum):
    """Where the list of jobs came from. Files are moved only if it came from the schedd."""

    SCHEDD = "schedd"
    QUEUE_LOG = "queue-log"
    DISK = "disk"
