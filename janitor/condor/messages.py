"""What janitor and its child process say to each other."""

import json
import struct
from enum import StrEnum
from typing import Any

import msgspec
from msgspec import Struct

from janitor.model import Job, JobId, LiveClusters, Series

LENGTH = struct.Struct("!Q")  # precedes each message
# The bindings hold a whole answer in memory, so this bounds the child's size.
JOBS_PER_QUERY = 25_000
PUBLISHED = ("JanitorSpoolBytes", "JanitorStatus")
LOCAL_NAME = "JANITOR_SCHEDD_LOCAL_NAME"  # carries schedd.local_name in the child's environment


class Rules(Struct, frozen=True):
    """The ClassAd expressions to evaluate against each ad."""

    policy: str = "true"
    selection: str = "true"
    series: tuple[tuple[str, Series], ...] = ()
    opt_in: tuple[tuple[str, str], ...] = ()  # a rule's name, and its constraint


class OldGate(StrEnum):
    """How the shadow still runs the start gate, which release 1.1.0 asked sites to install."""

    ABSENT = "absent"
    OWN_HOOK = "own-hook"
    CALLED_BY_SITE = "called-by-site"  # from a shadow hook of the site's own


class Site(Struct, frozen=True):
    spool: str
    preen_spares_quarantine: bool = True
    named_roots: tuple[str, ...] = ()  # the absolute paths written in ALTERNATE_JOB_SPOOL
    old_gate: OldGate = OldGate.ABSENT
    shares_host: bool = False  # its master runs more than one schedd
    spool_is_borrowed: bool = False  # by the shadows of one of the others
    has_alternate_roots: bool = False  # ALTERNATE_JOB_SPOOL is set
    has_failover: bool = False  # MASTER_HA_LIST names the schedd, so another host can run it


class Run(Struct):
    host: str
    started: float
    ended: float | None = None
    ending: str = "running"
    detail: str = ""
    suspensions: int = 0
    suspended_seconds: float = 0


class History(Struct):
    runs: list[Run]
    remarks: list[str] = []  # whole sentences, on what was left out


class Request(Struct, tag=True):
    seconds: float


class CheckRules(Request):
    rules: Rules


class AskSite(Request):
    rules: Rules


class AskJobs(Request):
    rules: Rules
    ids: list[JobId]
    with_alternates: bool
    per_query: int = JOBS_PER_QUERY
    with_published: bool = False
    remember: bool = False


class AskLiveClusters(Request):
    rules: Rules
    clusters: list[int]
    remember: bool = False


class AskUnknownAttributes(Request):
    rules: Rules


class AskMisspelt(Request):
    rules: Rules
    job: JobId


class AskActiveHost(Request):
    """Which host of a failover pair runs the schedd."""


class AskSettings(Request):
    names: list[str]


class AskLog(Request):
    """For a census if it has `clusters`, and otherwise for jobs."""

    rules: Rules
    ids: list[JobId] = []
    clusters: list[int] | None = None
    first_page: bool = True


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
    failure: str = ""
    failure_class: str = ""
    site: Site | None = None
    jobs: list[Job] = []
    runs: list[Run] = []
    incarnation: int = 0  # of the schedd
    live_clusters: LiveClusters | None = None
    settings: dict[str, str] = {}
    names: list[str] = []  # of attributes
    notices: list[str] = []
    whole: bool = True  # the queue's log lacks no job
    other_host: str = ""  # the one that runs the schedd, unless this one does


def encode(message: Request | Answer) -> bytes:
    """MessagePack is fast, but has no way to write the raw bytes that an ad's text can hold."""
    try:
        return msgspec.msgpack.encode(message)
    except UnicodeEncodeError:
        return json.dumps(msgspec.to_builtins(message)).encode()


def decode(body: bytes, kind: Any) -> Any:
    """Raises ValueError for a garbled message. No MessagePack map begins with a brace."""
    if body.startswith(b"{"):
        return msgspec.convert(json.loads(body), kind, str_keys=True)
    return msgspec.msgpack.decode(body, type=kind)
