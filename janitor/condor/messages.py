"""The requests that janitor sends to its child process, and the answers that come back."""

import json
import struct
from typing import Any

import msgspec
from msgspec import Struct

from janitor.core import Job, JobId, LiveClusters, Series
from janitor.core.queue_log import RunningSchedd

LENGTH = struct.Struct("!Q")  # Each message is preceded by its length in bytes.
# HTCondor's Python bindings hold the whole result of a query in memory, so this limit on a query
# also limits the memory that the child process uses.
JOBS_PER_QUERY = 5_000

# The attributes that janitor writes into job ads.
PUBLISHED_ATTRIBUTES = ("JanitorSpoolBytes", "JanitorStatus", "JanitorHoldAfter")
# The environment variable that passes the setting schedd.local_name to the child process.
LOCAL_NAME = "JANITOR_SCHEDD_LOCAL_NAME"


class Rules(Struct, frozen=True):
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
    has_alternate_roots: bool = False  # ALTERNATE_JOB_SPOOL is set.
    has_failover: bool = False  # MASTER_HA_LIST names the schedd, so another host can run it.
    queue_log: str = ""
    ceiling: int = 0  # The size above which HTCondor is configured to hold a job, or 0.
    preen_deletes: tuple[str, ...] = ()  # Which of the limits file and the reserve it would delete.
    bindings: str = ""  # The version of HTCondor's bindings, and where they come from.


class LimitsInSchedd(Struct, frozen=True):
    """What the running schedd knows of the limits."""

    is_required: bool  # janitor's requirement is among those that a submission must meet.
    written: int  # When the figures in its ad were written, or 0 if it has none.
    expires: int


class Conflict(Struct, frozen=True):
    """An expression that would remove or release a job which the ceiling has held."""

    name: str  # The setting or the job attribute that has the expression.
    action: str  # "remove" or "release".
    # It acts at the latest when the job has been held so long. None if that cannot be worked out.
    seconds: int | None
    is_jobs_own: bool = False
    also_after_release: bool = False  # It counts holds, so it acts on the released job too.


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


class Request(Struct, tag=True):
    """A question for the child process, which must answer within `seconds`."""

    seconds: float


class CheckRules(Request):
    rules: Rules


class AskSite(Request):
    rules: Rules


class AskJobs(Request):
    rules: Rules
    ids: list[JobId]
    # Also return the jobs that ALTERNATE_JOB_SPOOL may put outside SPOOL.
    with_alternates: bool


class AskChangedJobs(Request):
    """Like AskJobs, but the answer leaves out the jobs that the asker has from an earlier one."""

    rules: Rules
    ids: list[JobId]
    known: list[tuple[int, JobId]]  # Each of those jobs, after the fingerprint that came with it.


class AskExtraIds(Request):
    """Asks for the jobs that a sweep needs even if they have no directory in SPOOL."""

    rules: Rules
    published: bool  # Include the jobs into whose ads janitor has written attributes.


class AskLiveClusters(Request):
    rules: Rules
    clusters: list[int]


class AskUnknownAttributes(Request):
    rules: Rules


class AskMisspelt(Request):
    rules: Rules
    job: JobId


class AskActiveHost(Request):
    """Asks which host of a failover pair is running the schedd."""


class AskSettings(Request):
    names: list[str]


class AskKey(Request):
    """Asks from which key the schedd takes a setting. That can have a prefix, as in SCHEDD.NAME."""

    name: str


class AskScheddVersion(Request):
    """Asks for the version that the running schedd has written into its address file."""


class AskRunningSchedd(Request):
    """Asks the schedd for its process id, and for the time at which its queue was created."""


class AskLimitsInSchedd(Request):
    """Asks the running schedd whether it has the figures and the requirement for the limits."""


class AskCeilingTrial(Request):
    """Tries HTCondor's configuration on sample jobs. It needs no schedd."""


class AskConflicts(Request):
    """Asks what would happen to this job if the ceiling held it."""

    rules: Rules
    job: JobId


class AskLog(Request):
    """Asks the queue's log, job_queue.log, instead of the schedd.

    If `clusters` is given, the answer says which of those clusters exist. Otherwise the answer
    holds the jobs in `ids`. A long list of ids is sent in several requests, called pages.
    """

    rules: Rules
    ids: list[JobId] = []
    clusters: list[int] | None = None
    first_page: bool = True


class AskLogDamage(Request):
    """Asks whether the schedd will be able to read the queue's log."""


class AboutAttributes(Request, kw_only=True):
    """A question that either the schedd or the queue's log can answer."""

    from_log: bool = False


class AskMatching(AboutAttributes):
    """Asks which jobs meet each constraint. The constraints must evaluate no job attribute."""

    constraints: list[str]


class AskValues(AboutAttributes):
    ids: list[JobId]
    names: list[str]


class AskAttributeNames(AboutAttributes):
    """Asks for the attributes' names. The schedd is asked only about these jobs."""

    ids: list[JobId]


class Edit(Struct, frozen=True):
    job: JobId
    name: str
    value: int | str | None


class Publish(Request):
    rules: Rules
    edits: list[Edit]


class AskAdsFile(Request):
    rules: Rules
    path: bytes


class AskRuns(Request):
    job: Job


class Answer(Struct):
    """The answer to any request. Only the fields that belong to that request are filled in."""

    failure: str = ""
    failure_class: str = ""
    site: Site | None = None
    jobs: list[Job] = []
    runs: list[Run] = []
    schedd_start_stamp: int = 0  # This number changes whenever the schedd restarts.
    schedd_version: tuple[int, ...] = ()
    running_schedd: RunningSchedd | None = None
    live_clusters: LiveClusters | None = None
    settings: dict[str, str] = {}
    names: list[str] = []  # The names of unknown or misspelt attributes.
    notices: list[str] = []
    whole: bool = True  # False if the queue's log is so damaged that jobs may be missing.
    other_host: str = ""  # The host that runs the schedd, or "" if this host runs it.
    limits_in_schedd: LimitsInSchedd | None = None
    ceiling_trial: CeilingTrial | None = None
    conflicts: list[Conflict] = []
    log_damage: LogDamage | None = None
    matching: list[list[JobId]] = []
    values: list[tuple[JobId, list[str]]] = []
    address_file: str = ""  # The setting SCHEDD_ADDRESS_FILE.
    ids: list[JobId] = []
    # For AskChangedJobs, a hash of each ad in `jobs`. It is None if the Job must not be reused.
    fingerprints: list[int | None] = []
    unchanged: list[int] = []  # The known fingerprints that are still those of some ad.


def encode(message: Request | Answer) -> bytes:
    """Encodes the message as MessagePack, which is fast, or as JSON if MessagePack fails.

    MessagePack cannot write a string with bytes that are not UTF-8, and an ad can hold such text.
    """
    try:
        return msgspec.msgpack.encode(message)
    except UnicodeEncodeError:
        return json.dumps(msgspec.to_builtins(message)).encode()


def decode(body: bytes, kind: Any) -> Any:
    """Decodes either format that `encode` writes. Raises ValueError for a garbled message.

    The first byte shows the format, because a MessagePack map never begins with "{".
    """
    if body.startswith(b"{"):
        return msgspec.convert(json.loads(body), kind, str_keys=True)
    return msgspec.msgpack.decode(body, type=kind)
