"""A job, as HTCondor describes it.

The schedd is the HTCondor daemon that keeps the queue. For each job it keeps an "ad", which is a
table of attributes. While a job runs, a process called its "shadow" moves files between the
spool and the machine that runs the job. A "cluster" is a group of jobs from one submission.
"""

import re
from enum import IntEnum, StrEnum
from typing import NamedTuple

from msgspec import Struct

from janitor.core.limits import CEILING_SUBCODE, OLD_CEILING_REASON, SYSTEM_POLICY_HOLD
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


class _MorePatterns(Struct, frozen=True, kw_only=True):
    """Adds a keyword-only field to Series, so that its released fields keep their positions."""

    also: tuple[str, ...] = ()


class Series(_MorePatterns, frozen=True):
    """A statement, by a job's owner or by the admin, that some numbered files are checkpoints.

    A pattern looks like "step-{n}.pt". If there are several patterns, the newest `keep`
    checkpoints of each one stay. A pointer is a small text file that names a checkpoint to keep.
    """

    pattern: str
    keep: int = 2
    pointers: tuple[str, ...] = ()

    @property
    def patterns(self) -> tuple[str, ...]:
        return self.pattern, *self.also


class Job(Struct, frozen=True, gc=False):
    """What janitor has read from a job's ad. Times are in seconds since 1970, and 0 if unknown.

    If any of these fields changes between planning and moving, the move is cancelled.
    """

    id: JobId
    status: Status
    owner: str = ""
    universe: int = 0
    submitted: int = 0
    vm_type: str = ""
    hold_code: int = 0
    starts: int = 0  # How many times a shadow was started for the job.
    started: int = 0  # When the job's latest run began.
    has_shadow: bool = False
    executing: bool = False  # The latest run has received its input, and its program has begun.
    transferring: bool = False
    named: tuple[str, ...] = ()  # The files that the ad mentions, as base names in lower case.
    alternate_root: str = ""  # Where ALTERNATE_JOB_SPOOL puts the job, if not in SPOOL.
    event_log: str = ""
    series: tuple[Series, ...] = ()
    site_rules: tuple[int, ...] = ()  # The indexes of the [[series]] tables that apply to the job.
    selected: bool = True  # The job meets the expression that was given with --constraint.
    # Set if the owner opted out, if policy.constraint excludes the job, or if its ad is faulty.
    barred: Skip | None = None
    since: int = 0  # When the job entered its present status.
    hold_reason: str = ""
    in_spool: bool = False  # The job works in its spool directory, as after condor_submit -spool.
    ended: bool = False  # The job has exited, but its status does not show that yet.
    excluded_from: tuple[str, ...] = ()  # The rules whose `constraint` the job does not meet.
    drop_deleted: bool | None = None  # The value of JanitorDropDeleted, or None if it is not set.
    upload_started: int = 0  # When the job last began to send files to the spool.
    upload_finished: int = 0  # When the job last finished sending files to the spool.
    uploads_at_eviction: bool = False  # The job has when_to_transfer_output = ON_EXIT_OR_EVICT.
    checkpoints_itself: bool = False  # The job has a checkpoint_exit_code.
    checkpoints_elsewhere: bool = False  # The job has a checkpoint_destination.
    checkpoint_list: str = ""  # The job's transfer_checkpoint_files, as the owner wrote it.
    # 0 unless a shadow has lost its connection to the job and made a new one. Otherwise this is
    # the earliest time at which that can have happened in the latest run.
    reconnected: int = 0
    # These three say what the files in `named` are for.
    inputs: tuple[str, ...] = ()
    results: tuple[str, ...] = ()
    logs: tuple[str, ...] = ()
    published_bytes: int | None = None  # JanitorSpoolBytes, or -1 if that is not a whole number.
    published_status: str | None = None  # JanitorStatus.
    misspelt: tuple[str, ...] = ()  # Attributes whose names look like typing mistakes for ours.
    # The items of SpooledOutputFiles, in lower case. HTCondor sometimes leaves out the comma
    # between two names, so one item can contain several names.
    raw_output_names: tuple[str, ...] = ()
    declares_series: bool = False  # `series` comes from the job's ad, and not from the admin.
    clock_set_back: bool = False  # The ad says that the latest run began before the last one ended.
    lists_files: bool = False  # The job has transfer_checkpoint_files or transfer_output_files.
    hold_subcode: int = 0
    published_hold_after: int | None = None  # JanitorHoldAfter, or -1 if that is no whole number.
    # The owner or group against whose limit the job counts, or "" if that is the same as `owner`.
    counts_for: str = ""
    file_list: str = ""  # JanitorFileList, the name of the file in which the job lists its files.
    output_list: str = ""  # The job's transfer_output_files, as the owner wrote it.
    remove_after: int = 0  # JanitorRemoveAfter, if that notice applies to the job as it is now.
    is_fetched: bool = False  # The job is completed, and its results were fetched after that.

    def mentions(self, name: str) -> bool:
        """Whether the ad mentions this file or directory, for example as an input or a log."""
        lowered = name.lower()
        if lowered in self.named:
            return True
        # An eviction writes every name that it uploads into SpooledOutputFiles, old checkpoints
        # included. Only a fetch of results needs those files.
        has_results = self.in_spool or self.is_finished_or_removed
        return has_results and any(lowered in item for item in self.raw_output_names)

    @property
    def running(self) -> bool:
        return self.status in (Status.RUNNING, Status.SUSPENDED)

    @property
    def runs_locally(self) -> bool:
        """Whether the job is running on the access point itself, where it uses files in place."""
        return self.running and self.universe in (SCHEDULER_UNIVERSE, LOCAL_UNIVERSE)

    @property
    def is_held_by_ceiling(self) -> bool:
        if self.status is not Status.HELD or self.hold_code != SYSTEM_POLICY_HOLD:
            return False
        is_old_ceiling = re.match(OLD_CEILING_REASON, self.hold_reason) is not None
        return self.hold_subcode == CEILING_SUBCODE or is_old_ceiling

    @property
    def has_finished(self) -> bool:
        return self.ended or self.status in (Status.COMPLETED, Status.FAILED)

    @property
    def is_finished_or_removed(self) -> bool:
        return self.has_finished or self.status is Status.REMOVED

    @property
    def saves_checkpoints(self) -> bool:
        return self.checkpoints_itself or self.uploads_at_eviction or self.universe == VM_UNIVERSE

    @property
    def asks_for_sweeps(self) -> bool:
        """Whether the job's own ad asks janitor to remove old checkpoints."""
        has_list = bool(self.file_list) and self.drop_deleted is not False
        return self.declares_series or bool(self.drop_deleted) or has_list

    @property
    def concerns_sweep(self) -> bool:
        """Whether a sweep's report lists the job even when no rule recognises any of its files."""
        return (
            self.universe == VM_UNIVERSE
            or bool(self.series or self.drop_deleted or self.file_list)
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
