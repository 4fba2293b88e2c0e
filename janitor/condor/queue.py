"""The sources from which janitor learns about jobs: the schedd, its log, or a fixed list."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TypeVar

from msgspec.structs import replace

from janitor.condor import messages, pages
from janitor.condor.child import Child, NoAnswerError, OutOfTimeError
from janitor.condor.messages import (
    CeilingTrial,
    Conflict,
    Edit,
    History,
    LimitsInSchedd,
    LogDamage,
    Rules,
    Site,
)
from janitor.config import Config
from janitor.core import Job, JobId, LiveClusters, Series, Source
from janitor.core.control import Control
from janitor.core.errors import (
    ConfigError,
    JanitorError,
    ScheddError,
    SiteError,
    StandbyError,
    StoppedError,
)
from janitor.core.queue_log import RunningSchedd
from janitor.rules.rule import JobSettings

JOBS_PER_QUERY = messages.JOBS_PER_QUERY
LOGGED_JOBS_PER_PAGE = 5000
# These time limits are for work that does not involve the schedd, so schedd.timeout does not apply.
LOCAL_SECONDS = 60.0
EVENT_LOG_SECONDS = RULES_SECONDS = 20.0
QUEUE_LOG_SECONDS = 600.0


T = TypeVar("T")


class Queue(ABC):
    """What every source of jobs can answer."""

    source = Source.SCHEDD
    is_whole = True  # If false, a job that it does not know may still exist.

    @property
    def live(self) -> "ScheddQueue | None":
        """This queue, if it is the running schedd's."""
        return None

    @property
    def notices(self) -> list[str]:
        """Why the answers may be incomplete or out of date."""
        return []

    @abstractmethod
    def site(self) -> Site: ...

    @abstractmethod
    def jobs(self, ids: Collection[JobId]) -> dict[JobId, Job]:
        """Returns the requested jobs that are in the queue.

        The result also includes every job that ALTERNATE_JOB_SPOOL puts outside SPOOL.
        """

    @abstractmethod
    def live_clusters(self, clusters: Collection[int]) -> LiveClusters | None:
        """Which of these clusters still exist, or None if this source cannot tell."""


class Rechecking(Queue):
    """A queue on whose word files may be moved."""

    @abstractmethod
    def recheck(self, ids: Collection[JobId], seconds: float) -> dict[JobId, Job]: ...


class HostQueue(Queue):
    """The queue of this host's schedd, which can also answer questions about any attribute."""

    schedd: "ScheddQueue"  # It knows HTCondor's configuration, even while the schedd is down.
    # jobs() sets this to the attributes that --constraint names but that no job has.
    unknown_attributes: list[str]

    @abstractmethod
    def live_clusters(self, clusters: Collection[int]) -> LiveClusters: ...

    @abstractmethod
    def _ask_about_attributes(self, request: messages.AboutAttributes) -> messages.Answer: ...

    def matching(self, constraints: list[str]) -> list[set[JobId]]:
        """For each constraint, all jobs that meet it.

        A constraint may look at an attribute only through unparse(). If it evaluated one, a job's
        owner could keep the schedd busy.
        """
        request = messages.AskMatching(self.schedd.seconds * len(constraints), constraints)
        found = self._ask_about_attributes(request).matching
        return list(map(set, found)) or [set() for _ in constraints]

    def values(self, ids: Collection[JobId], names: list[str]) -> dict[JobId, list[str]]:
        """For each job, the values of these attributes as text. A missing value is ""."""
        seconds = self.schedd.seconds * (1 + len(ids) // JOBS_PER_QUERY)
        request = messages.AskValues(seconds, list(ids), names)
        return dict(self._ask_about_attributes(request).values)

    def attribute_names(self, ids: Collection[JobId]) -> list[str]:
        request = messages.AskAttributeNames(self.schedd.seconds, list(ids))
        return self._ask_about_attributes(request).names


def _rules(config: Config, selection: str) -> Rules:
    series = tuple(
        (rule.constraint, Series(rule.patterns, rule.keep, rule.pointers)) for rule in config.series
    )
    opt_in = tuple(
        (name, table.constraint)
        for name, table in config.rules.items()
        if isinstance(table, JobSettings)
    )
    return Rules(config.policy.constraint, selection, series, opt_in, config.limits.by)


def _environment(config: Config) -> dict[str, str]:
    """The environment variables that tell the child process which schedd to use."""
    environment = {messages.LOCAL_NAME: config.schedd.local_name}
    if config.schedd.condor_config:
        environment["CONDOR_CONFIG"] = str(config.schedd.condor_config)
    return environment


class ScheddQueue(HostQueue, Rechecking):
    def __init__(self, config: Config, control: Control, selection: str = "true") -> None:
        self.schedd, self.table, self.control = self, config.schedd, control
        self._rules = _rules(config, selection)
        self.seconds = config.schedd.timeout.seconds
        self._publishes = config.publish.enabled
        self._child = Child(control, _environment(config))
        self._site: Site | None = None
        self._address_file = ""
        self._schedd_start_stamp: int | None = None
        self._remembered: pages.RememberedJobs | None = None
        self.unknown_attributes = []
        # Start the child process now, so that it starts up while the caller does other work.
        self._child.start()

    @property
    def live(self) -> "ScheddQueue":
        return self

    def or_its_log(self, report: Callable[[HostQueue], T]) -> T:
        """Makes a report from the schedd's answers, or else all over again from its log.

        On a full volume, the schedd can be down, or die in the middle of the report.
        """
        try:
            return report(self)
        except ScheddError as error:
            failure = str(error)
        return report(self.from_log(failure))

    def close(self) -> None:
        self._child.close()

    def refresh(self) -> None:
        """Prepares for the next sweep. Call this before each sweep if the object is reused.

        HTCondor's configuration will be read again. From now on the jobs are remembered, so that an
        unchanged ad is not converted again.
        """
        self._child.close_if_ended()
        self._site, self._remembered = None, self._remembered or pages.RememberedJobs()
        self._remembered.begin_sweep()

    def site(self) -> Site:
        if self._site is None:
            request = messages.AskSite(LOCAL_SECONDS, self._rules)
            answer = self._ask_locally(request)
            if self._schedd_start_stamp not in (None, answer.schedd_start_stamp):
                # The schedd has restarted, and will reject the security sessions that the child
                # process has cached. A new child process has no such sessions.
                self._child.close()
                answer = self._ask_locally(request)
            self._site, self._schedd_start_stamp = answer.site, answer.schedd_start_stamp
            self._address_file = answer.address_file
        assert self._site
        return self._site

    def settings(self, names: Iterable[str]) -> dict[str, str]:
        """Looks up HTCondor settings as the schedd sees them. An unset setting gives ""."""
        return self._ask_locally(messages.AskSettings(LOCAL_SECONDS, list(names))).settings

    def key_for(self, name: str) -> str:
        """The key from which the schedd takes a setting, such as SCHEDD.NAME or plain NAME."""
        return self._ask_locally(messages.AskKey(LOCAL_SECONDS, name)).names[0]

    def jobs(self, ids: Collection[JobId]) -> dict[JobId, Job]:
        """See Queue.jobs. If publishing is on, jobs with janitor's attributes are included too."""
        if self.site().has_alternate_roots or self._publishes:
            extra = messages.AskExtraIds(self.seconds, self._rules, self._publishes)
            ids = {*ids, *self._ask(extra).ids}
        id_pages = pages.split(ids, JOBS_PER_QUERY)
        with _expecting_the_schedd():
            self._restart_if_ended()
            if self._remembered:
                found = self._remembered.fetch(id_pages, self._child, self._rules, self.seconds)
            elif len(id_pages) == 1:
                request = messages.AskJobs(self.seconds, self._rules, id_pages[0], False)
                found = _by_id(self._child.ask(request))
            else:
                # Python does not give freed memory back to the system, so both children then end.
                with closing(self._child), closing(self._child.twin()) as twin:
                    self._require_same_schedd(twin)
                    children = self._child, twin
                    found = pages.fetch_in_turns(id_pages, children, self._rules, self.seconds)
        if self._rules.selection != "true":
            unknown = messages.AskUnknownAttributes(self.seconds, self._rules)
            self.unknown_attributes = self._ask(unknown).names
        return found

    def recheck(self, ids: Collection[JobId], seconds: float) -> dict[JobId, Job]:
        seconds = min(seconds, self.seconds)
        answer = self._ask(messages.AskJobs(seconds, self._rules, list(ids), False))
        # The schedd may have failed over to another host since the sweep began.
        self.require_active_host(seconds)
        return _by_id(answer)

    def require_active_host(self, seconds: float | None = None) -> None:
        """On a failover pair, raises unless the schedd answers and runs on this host."""
        if self.site().has_failover:
            answer = self._ask(messages.AskActiveHost(seconds or self.seconds))
            if answer.other_host:
                raise StandbyError(answer.other_host)

    def live_clusters(self, clusters: Collection[int]) -> LiveClusters:
        request = messages.AskLiveClusters(self.seconds, self._rules, list(clusters))
        live_clusters = self._ask(request).live_clusters
        assert live_clusters
        return live_clusters

    def misspelt(self, job_id: JobId) -> tuple[str, ...]:
        """The job's attributes whose names look like typing mistakes for janitor's attributes.

        This fetches the whole ad, so it can find mistakes that a sweep does not look for.
        """
        return tuple(self._ask(messages.AskMisspelt(self.seconds, self._rules, job_id)).names)

    def publish(self, changes: Mapping[JobId, Mapping[str, int | str | None]]) -> None:
        """Sets attributes in job ads, skipping any job that has left the queue.

        A value of None makes the attribute undefined. Each distinct pair of name and value is
        written in its own transaction, so after a failure some of the changes may have been made.
        """
        edits = [Edit(job, *pair) for job, values in changes.items() for pair in values.items()]
        if edits:
            self._ask(messages.Publish(self.seconds, self._rules, edits))

    def schedd_version(self) -> tuple[int, ...]:
        """Such as (9, 0, 19), or () if the schedd does not say."""
        return self._ask_locally(messages.AskScheddVersion(LOCAL_SECONDS)).schedd_version

    def running_schedd(self) -> RunningSchedd:
        found = self._ask(messages.AskRunningSchedd(self.seconds)).running_schedd
        assert found
        return found

    def limits_in_schedd(self) -> LimitsInSchedd:
        found = self._ask(messages.AskLimitsInSchedd(self.seconds)).limits_in_schedd
        assert found
        return found

    def try_ceiling(self) -> CeilingTrial:
        trial = self._ask_locally(messages.AskCeilingTrial(LOCAL_SECONDS)).ceiling_trial
        assert trial
        return trial

    def conflicts_with_ceiling(self, job_id: JobId) -> list[Conflict]:
        return self._ask(messages.AskConflicts(self.seconds, self._rules, job_id)).conflicts

    def _ask_about_attributes(self, request: messages.AboutAttributes) -> messages.Answer:
        return self._ask(request)

    def log_damage(self) -> LogDamage | None:
        return _ask_log(self._child, messages.AskLogDamage(QUEUE_LOG_SECONDS)).log_damage

    def from_log(self, failure: str) -> "LoggedQueue":
        """`failure` says why the schedd itself cannot be asked."""
        return LoggedQueue(self, self._child, self._rules, failure)

    def _ask_locally(self, request: messages.Request) -> messages.Answer:
        """Sends a request that needs only HTCondor's configuration, and not the schedd."""
        try:
            self._restart_if_ended()
            return self._child.ask(request)
        except OutOfTimeError as error:
            raise SiteError(
                f"Loading HTCondor's Python bindings took too long: {error}. The usual cause is "
                "that this host's name does not resolve. Check that `getent hosts $(hostname)` "
                "and `condor_config_val SPOOL` answer at once."
            ) from error
        except NoAnswerError as error:
            raise SiteError(
                f"Cannot load HTCondor's configuration: {error}. Check that `condor_config_val "
                "SPOOL` works."
            ) from error

    def _ask(self, request: messages.Request) -> messages.Answer:
        with _expecting_the_schedd():
            self._restart_if_ended()
            return self._child.ask(request)

    def _restart_if_ended(self) -> None:
        if self._site and not self._child.is_started:
            self._require_same_schedd(self._child)

    def _require_same_schedd(self, new_child: Child) -> None:
        """A new child reads HTCondor's configuration again, which could now name another schedd.

        This spool's jobs are not in that schedd's queue, and would look like orphans.
        """
        answer = new_child.ask(messages.AskSite(LOCAL_SECONDS, self._rules))
        assert answer.site
        if (answer.site.spool, answer.address_file) != (self.site().spool, self._address_file):
            new_child.close()
            raise SiteError(
                "HTCondor's SPOOL or SCHEDD_ADDRESS_FILE changed while janitor was running. Run "
                "janitor again."
            )


@contextmanager
def _expecting_the_schedd() -> Iterator[None]:
    try:
        yield
    except NoAnswerError as error:
        raise ScheddError(
            f"The schedd did not answer: {error}. Check that `condor_q` works. If it is only "
            "slow, raise schedd.timeout."
        ) from error


class LoggedQueue(HostQueue):
    """The queue as recorded in the schedd's job_queue.log, for use while the schedd is down.

    The log can be a few seconds behind the schedd, so it is only good enough for reports. If it
    cannot be read, this queue knows no job, and its source is DISK.
    """

    source = Source.QUEUE_LOG

    def __init__(self, schedd: ScheddQueue, child: Child, rules: Rules, failure: str) -> None:
        self.schedd, self._child, self._rules, self._failure = schedd, child, rules, failure
        self.unknown_attributes = []
        self._problems: list[str] = []

    @property
    def notices(self) -> list[str]:
        return [self._failure, *self._problems]

    def site(self) -> Site:
        return self.schedd.site()

    def jobs(self, ids: Collection[JobId]) -> dict[JobId, Job]:
        found: dict[JobId, Job] = {}
        for index, page in enumerate(pages.split(ids, LOGGED_JOBS_PER_PAGE)):
            request = messages.AskLog(QUEUE_LOG_SECONDS, self._rules, page, first_page=not index)
            answer = self._ask_about_jobs(request)
            found |= _by_id(answer)
            if request.first_page:
                self.unknown_attributes = answer.names
        return found

    def live_clusters(self, clusters: Collection[int]) -> LiveClusters:
        request = messages.AskLog(QUEUE_LOG_SECONDS, self._rules, clusters=list(clusters))
        return self._ask_about_jobs(request).live_clusters or LiveClusters(0, {})

    def _ask_about_jobs(self, request: messages.AskLog) -> messages.Answer:
        answer = self._ask(request)
        if self.source is not Source.DISK:
            self._problems, self.is_whole = answer.notices, answer.whole
        return answer

    def _ask_about_attributes(self, request: messages.AboutAttributes) -> messages.Answer:
        return self._ask(replace(request, seconds=QUEUE_LOG_SECONDS, from_log=True))

    def _ask(self, request: messages.Request) -> messages.Answer:
        if self.source is not Source.DISK:
            try:
                return _ask_log(self._child, request)
            except StoppedError:
                raise
            except JanitorError as error:
                self.source, self.is_whole, self._problems = Source.DISK, False, [str(error)]
        return messages.Answer()


def _ask_log(child: Child, request: messages.Request) -> messages.Answer:
    try:
        return child.ask(request)
    except NoAnswerError as error:
        raise JanitorError(f"Cannot read the job queue log: {error}.") from error


def _by_id(answer: messages.Answer) -> dict[JobId, Job]:
    return {job.id: job for job in answer.jobs}


class FixedQueue(Rechecking):
    """A fixed list of jobs, which were read from a file of ads or made up for the demo."""

    def __init__(self, spool: Path, jobs: Iterable[Job]) -> None:
        self._site = Site(str(spool))
        self._jobs = {job.id: job for job in jobs}

    def site(self) -> Site:
        return self._site

    def jobs(self, ids: Collection[JobId]) -> dict[JobId, Job]:
        return {job: self._jobs[job] for job in ids if job in self._jobs}

    def live_clusters(self, clusters: Collection[int]) -> None:  # noqa: ARG002 - as in Queue
        return None

    def recheck(self, ids: Collection[JobId], seconds: float) -> dict[JobId, Job]:  # noqa: ARG002
        return self.jobs(ids)


def read_ads(path: Path, config: Config, control: Control, selection: str) -> list[Job]:
    request = messages.AskAdsFile(10 * LOCAL_SECONDS, _rules(config, selection), os.fsencode(path))
    with closing(Child(control)) as child:
        try:
            return child.ask(request).jobs
        except NoAnswerError as error:
            raise ConfigError(f"Cannot read the ads in {path}: {error}.") from error


def check_rules(config: Config) -> None:
    """Raises ConfigError if a ClassAd expression in the configuration is not valid.

    This starts a child process, because only HTCondor's bindings can parse such an expression.
    """
    with closing(Child(Control())) as child:
        try:
            child.ask(messages.CheckRules(RULES_SECONDS, _rules(config, "true")))
        except NoAnswerError as error:
            raise JanitorError(f"Cannot load the HTCondor bindings: {error}.") from error


def read_history(job: Job, control: Control) -> History:
    """Reads the job's runs from its event log.

    This uses a new child process, because the child gives up root permanently to read the log.
    """
    with closing(Child(control)) as child:
        try:
            answer = child.ask(messages.AskRuns(EVENT_LOG_SECONDS, job))
        except NoAnswerError as error:
            raise JanitorError(f"Cannot read the event log {job.event_log}: {error}.") from error
    return History(answer.runs, answer.notices)
