"""The values that janitor and its child process send to each other, apart from jobs."""

from msgspec import Struct

from janitor.core import JobId, Series

# HTCondor's Python bindings hold the whole result of a query in memory, so this limit on a query
# also limits the memory that the child process uses.
JOBS_PER_QUERY = 5_000

# The attributes that janitor writes into job ads.
PUBLISHED_ATTRIBUTES = ("JanitorSpoolBytes", "JanitorStatus", "JanitorHoldAfter")
# The environment variable that passes the setting schedd.local_name to the child process.
LOCAL_NAME = "JANITOR_SCHEDD_LOCAL_NAME"


class AdminExpressions(Struct, frozen=True):
    """The admin's expressions, in HTCondor's ClassAd language, to evaluate against each job ad."""

    policy: str = "true"  # The setting policy.constraint.
    selection: str = "true"  # The value of --constraint.
    # For each [[series]] table in janitor.toml, its constraint and the series that it declares.
    series: tuple[tuple[str, Series], ...] = ()
    opt_in: tuple[tuple[str, str], ...] = ()  # Pairs of a rule's name and that rule's constraint.
    limits_by: str = "Owner"  # The setting limits.by.


class Site(Struct, frozen=True):
    """What janitor needs to know from HTCondor's configuration."""

    spool: str
    preen_spares_quarantine: bool = True
    named_roots: tuple[str, ...] = ()  # The absolute paths that are written in ALTERNATE_JOB_SPOOL.
    shares_host: bool = False  # The condor_master on this host runs more than one schedd.
    # The jobs of an additional schedd on this host put checkpoints into the default schedd's SPOOL.
    spool_used_by_other_schedd: bool = False
    alternate_job_spool: str = ""
    has_failover: bool = False  # MASTER_HA_LIST names the schedd, so another host can run it.
    queue_log: str = ""
    ceiling: int = 0  # The size above which HTCondor is configured to hold a job, or 0.
    preen_deletes: tuple[str, ...] = ()  # Which of the limits file and the reserve it would delete.
    bindings: str = ""  # The version of HTCondor's bindings, and where they come from.
    # A regular expression for the names of the job attributes that janitor reads.
    attributes_read: str = r"\S+"


class LimitsInSchedd(Struct, frozen=True):
    """What the running schedd knows of the limits."""

    is_required: bool  # janitor's requirement is among those that a submission must meet.
    makes_jobs_wait: bool  # janitor's test is part of START_VANILLA_UNIVERSE.
    written: int  # When the figures in its ad were written, or 0 if it has none.
    expires: int


class Waiting(Struct, frozen=True):
    """The jobs that wait for room in the spool."""

    jobs: list[JobId] = []
    seconds: int = 0  # How long after its submission a job stops waiting.
    is_disk_short: bool = False  # Otherwise the only cause is the limit of an owner or group.


class IdlePolicy(Struct, frozen=True):
    """A setting that acts on a job which has been idle ever since its submission."""

    name: str
    action: str  # "remove" or "hold".
    seconds: int


class Conflict(Struct, frozen=True):
    """An expression that would remove or release a job which the ceiling has held."""

    name: str  # The setting or the job attribute that has the expression, or "" if unknown.
    action: str  # "remove" or "release".
    # It acts at the latest when the job has been held so long. None if that cannot be worked out.
    seconds: int | None
    is_jobs_own: bool = False
    also_after_release: bool = False  # It acts on the released job too.
    text: str = ""  # The job's own expression.


class CeilingTrial(Struct, frozen=True):
    """What HTCondor's configuration does with sample jobs that are over the ceiling."""

    missing_from: list[str]  # The lists of holds that lack the ceiling, by their settings' names.
    not_holding: list[str]  # The settings that should hold the sample jobs, but do not.
    has_subcode: bool
    unprotected_in: str  # The list of protected attributes, if it lacks janitor's. Otherwise "".
    conflicts: list[Conflict]


class LogDamage(Struct, frozen=True):
    """Lines of the queue's log that the schedd cannot read, and that finished transactions follow.

    A bad line at the very end is normal after a crash, and the schedd ignores it.
    """

    path: str
    lines: dict[int, str]  # The first bad lines by their numbers. A long one is shortened.
    count: int
    # If false, the schedd will start, but will forget everything from the first bad line on.
    is_refused: bool
    sha256: str  # Of the whole log. The numbers of the lines are true of no other version.
    # A line that was cut short loses one change. Other damage can cover many jobs.
    may_hide_jobs: bool

    @property
    def is_listed_in_full(self) -> bool:
        return len(self.lines) == self.count

    @property
    def summary(self) -> str:
        outcome = (
            "The schedd will refuse to start, even if you free space."
            if self.is_refused
            else (
                "At its next start, the schedd will forget everything that was written after "
                "that line."
            )
        )
        return f"The job queue log {self.path} is damaged at line {min(self.lines)}. {outcome}"


class Run(Struct):
    """One attempt to run a job on some machine, as the job's event log records it."""

    host: str
    started: float
    ended: float | None = None
    ending: str = "running"
    detail: str = ""
    suspensions: int = 0
    suspended_seconds: float = 0


class History(Struct):
    runs: list[Run]
    remarks: list[str] = []  # Sentences for the user that say which events or runs were left out.


class SiteAndSchedd(Struct, frozen=True):
    site: Site
    address_file: str  # The setting SCHEDD_ADDRESS_FILE.
    start_stamp: int  # This number changes whenever the schedd restarts.


class LogCondition(Struct, frozen=True):
    notices: list[str]
    is_whole: bool  # False if the queue's log is so damaged that jobs may be missing.


class Edit(Struct, frozen=True):
    job: JobId
    name: str
    value: int | str | None
