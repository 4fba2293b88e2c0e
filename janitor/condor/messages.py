"""What janitor and its child process say to each other."""

import struct

from msgspec import Struct

from janitor.model import Job, JobId, Series

LENGTH = struct.Struct("!Q")  # precedes each message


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


class Run(Struct):
    host: str
    started: float
    ended: float | None = None
    ending: str = "running"
    detail: str = ""
    suspensions: int = 0
    suspended_seconds: float = 0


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
