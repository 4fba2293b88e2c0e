"""What janitor and its child process say to each other."""

import struct

from msgspec import Struct

from janitor.model import Census, Job, JobId, Series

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


class ShadowHook(Struct, frozen=True):
    """The hook that HTCondor's configuration has the shadow run before each start."""

    keyword: str = ""
    program: str = ""
    arguments: str = ""  # as written, with macros expanded
    calls_gate: bool = False  # the site says that this hook of its own calls the start gate


class Site(Struct, frozen=True):
    spool: str
    preen_spares_quarantine: bool = True
    named_roots: tuple[str, ...] = ()  # the absolute paths written in ALTERNATE_JOB_SPOOL
    hook: ShadowHook = ShadowHook()
    shares_host: bool = False  # its master runs more than one schedd
    spool_is_borrowed: bool = False  # by the shadows of one of the others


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


class AskCensus(Request):
    rules: Rules
    clusters: list[int]
    remember: bool = False


class AskUnknownAttributes(Request):
    rules: Rules


class AskMisspelt(Request):
    rules: Rules
    job: JobId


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
    census: Census | None = None
    settings: dict[str, str] = {}
    names: list[str] = []  # of attributes
    notices: list[str] = []
    whole: bool = True  # the queue's log lacks no job
