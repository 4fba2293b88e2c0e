"""The sources from which janitor learns about jobs: the schedd, or else its log."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import TypeVar

from janitor.condor import messages, pages
from janitor.condor.calls import Call
from janitor.condor.child import Child, NoAnswerError, OutOfTimeError
from janitor.condor.messages import (
    AdminExpressions,
    CeilingTrial,
    Conflict,
    Edit,
    IdlePolicy,
    LimitsInSchedd,
    LogDamage,
    Site,
    SiteAndSchedd,
    Waiting,
)
from janitor.condor.worker import questions
from janitor.config import Config
from janitor.core import Job, JobId, LiveClusters, Series, Source
from janitor.core.control import Control
from janitor.core.errors import (
    JanitorError,
    ScheddError,
    SiteError,
    StandbyError,
    StoppedError,
)
from janitor.core.queue_log import RunningSchedd
from janitor.rules.rule import JobSettings

JOBS_PER_QUERY = messages.JOBS_PER_QUERY
# These time limits are for work that does not involve the schedd, so schedd.timeout does not apply.
LOCAL_SECONDS = 60.0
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
        """Returns the requested jobs that are in the queue."""

    def elsewhere(self) -> list[JobId]:
        """The jobs that ALTERNATE_JOB_SPOOL may put outside SPOOL."""
        return []

    @abstractmethod
    def live_clusters(self, clusters: Collection[int]) -> LiveClusters | None:
        """Which of these clusters still exist, or None if this source cannot tell."""


class Rechecking(Queue):
    """A queue on whose word files may be moved."""

    @abstractmethod
    def recheck(self, ids: Collection[JobId], seconds: float) -> dict[JobId, Job]: ...


class HostQueue(Queue):
    """The queue of this host's schedd, which can also answer questions about any attribute."""

    schedd_queue: "ScheddQueue"  # It knows the configuration, even while the schedd is down.
    # jobs() sets this to the attributes that --constraint names but that no job has.
    unknown_attributes: list[str]

    @abstractmethod
    def live_clusters(self, clusters: Collection[int]) -> LiveClusters: ...

    @abstractmethod
    def matching(self, constraints: list[str]) -> list[set[JobId]]:
        """For each constraint, all jobs that meet it.

        A constraint may look at an attribute only through unparse(). If it evaluated one, a job's
        owner could keep the schedd busy.
        """

    @abstractmethod
    def values(self, ids: Collection[JobId], names: list[str]) -> dict[JobId, list[str]]:
        """For each job, the values of these attributes as text. A missing value is ""."""

    @abstractmethod
    def attribute_names(self, ids: Collection[JobId]) -> list[str]:
        """The names of the attributes that these jobs have, and perhaps those of other jobs."""


def admin_expressions(config: Config, selection: str) -> AdminExpressions:
    series = tuple(
        (rule.constraint, Series(rule.patterns, rule.keep, rule.pointers)) for rule in config.series
    )
    opt_in = tuple(
        (name, table.constraint)
        for name, table in config.rules.items()
        if isinstance(table, JobSettings)
    )
    return AdminExpressions(config.policy.constraint, selection, series, opt_in, config.limits.by)


def _environment(config: Config) -> dict[str, str]:
    """The environment variables that tell the child process which schedd to use."""
    environment = {messages.LOCAL_NAME: config.schedd.local_name}
    if config.schedd.condor_config:
        environment["CONDOR_CONFIG"] = str(config.schedd.condor_config)
    return environment


class ScheddQueue(HostQueue, Rechecking):
    def __init__(self, config: Config, control: Control, selection: str = "true") -> None:
        self.schedd_queue, self.schedd_config, self.control = self, config.schedd, control
        self._expressions = admin_expressions(config, selection)
        self.seconds = config.schedd.timeout.seconds
        self._child = Child(control, _environment(config))
        self._found: SiteAndSchedd | None = None
        self._is_site_current = False
        self._is_reused = False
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
        """Call this before each sweep if the object is reused. It reads the configuration again."""
        self._child.close_if_ended()
        self._is_site_current, self._is_reused = False, True

    def site(self) -> Site:
        return self._site_and_schedd().site

    def _site_and_schedd(self) -> SiteAndSchedd:
        if not (self._found and self._is_site_current):
            found = self._ask_locally(questions.site(self._expressions))
            if self._found and self._found.start_stamp != found.start_stamp:
                # The schedd has restarted, and will reject the security sessions that the child
                # process has cached. A new child process has no such sessions.
                self._child.close()
                found = self._ask_locally(questions.site(self._expressions))
            self._found, self._is_site_current = found, True
        return self._found

    def settings(self, names: Iterable[str]) -> dict[str, str]:
        """Looks up HTCondor settings as the schedd sees them. An unset setting gives ""."""
        return self._ask_locally(questions.settings(list(names)))

    def key_for(self, name: str) -> str:
        """The key from which the schedd takes a setting, such as SCHEDD.NAME or plain NAME."""
        return self._ask_locally(questions.key_for(name))

    def jobs(self, ids: Collection[JobId]) -> dict[JobId, Job]:
        id_pages = pages.split(ids, JOBS_PER_QUERY)
        question = partial(questions.page_of_jobs, self._expressions)
        self.site()
        with _expecting_the_schedd(), ExitStack() as stack:
            self._restart_if_ended()
            children = [self._child]
            if len(id_pages) > 1:
                # Python does not give freed memory back to the system, so the children then end.
                stack.callback(self._child.close)
            if len(id_pages) > 1 and not self._is_reused:
                children.append(twin := self._child.twin())
                stack.callback(twin.close)
                self._require_same_schedd(twin)
            found = pages.jobs_in(pages.ask(children, question, id_pages, self.seconds))
        if self._expressions.selection != "true":
            self.unknown_attributes = self._ask(questions.unknown_attributes(self._expressions))
        return found

    def elsewhere(self) -> list[JobId]:
        has_roots = self.site().alternate_job_spool
        return self._ask(questions.elsewhere(self._expressions)) if has_roots else []

    def with_published_attributes(self) -> list[JobId]:
        return self._ask(questions.with_published_attributes(self._expressions))

    def recheck(self, ids: Collection[JobId], seconds: float) -> dict[JobId, Job]:
        seconds = min(seconds, self.seconds)
        table = self._ask(questions.jobs(self._expressions, list(ids)), seconds)
        # The schedd may have failed over to another host since the sweep began.
        self.require_active_host(seconds)
        return {job.id: job for job in table.jobs()}

    def require_active_host(self, seconds: float | None = None) -> None:
        """On a failover pair, raises unless the schedd answers and runs on this host."""
        has_failover = self.site().has_failover
        if has_failover and (other_host := self._ask(questions.other_host(), seconds or None)):
            raise StandbyError(other_host)

    def live_clusters(self, clusters: Collection[int]) -> LiveClusters:
        return self._ask(questions.live_clusters(self._expressions, list(clusters))).live_clusters()

    def matching(self, constraints: list[str]) -> list[set[JobId]]:
        found = self._ask(questions.matching(constraints), self.seconds * len(constraints))
        return list(map(set, found))

    def values(self, ids: Collection[JobId], names: list[str]) -> dict[JobId, list[str]]:
        seconds = self.seconds * (1 + len(ids) // JOBS_PER_QUERY)
        return dict(self._ask(questions.values(list(ids), names), seconds))

    def attribute_names(self, ids: Collection[JobId]) -> list[str]:
        return self._ask(questions.attribute_names(list(ids)))

    def misspelt(self, job_id: JobId) -> tuple[str, ...]:
        """The job's attributes whose names look like typing mistakes for janitor's attributes.

        This fetches the whole ad, so it can find mistakes that a sweep does not look for.
        """
        return self._ask(questions.misspelt(self._expressions, job_id))

    def publish(self, name: str, values: Mapping[JobId, int | str | None]) -> None:
        """Sets an attribute in job ads, skipping any job that has left the queue.

        A value of None makes the attribute undefined. Each distinct value is written in its own
        transaction, so after a failure some of the changes may have been made.
        """
        if edits := [Edit(job, name, value) for job, value in values.items()]:
            self._ask(questions.publish(self._expressions, edits))

    def schedd_version(self) -> tuple[int, ...]:
        """Such as (9, 0, 19), or () if the schedd does not say."""
        return self._ask_locally(questions.schedd_version())

    def running_schedd(self) -> RunningSchedd:
        return self._ask(questions.running_schedd())

    def limits_in_schedd(self) -> LimitsInSchedd:
        return self._ask(questions.limits_in_schedd())

    def waiting(self, among: str = "true") -> Waiting:
        """`among` is a constraint that may evaluate only a job's id and its Owner."""
        return self._ask(questions.waiting(among))

    def not_yet_running(self, test: str) -> list[JobId]:
        """The jobs that meet the test, and that are idle or will be once their input is there."""
        return self._ask(questions.not_yet_running(test))

    def idle_policy(self, within: int, ids: Collection[JobId]) -> IdlePolicy | None:
        return self._ask(questions.idle_policy(within, list(ids)))

    def removal_policies(self) -> dict[str, str]:
        """The site's expressions for removing jobs, by their keys."""
        return self._ask_locally(questions.removal_policies())

    def try_ceiling(self) -> CeilingTrial:
        return self._ask_locally(questions.ceiling_trial())

    def conflicts_with_ceiling(self, sizes: Mapping[JobId, int]) -> dict[JobId, list[Conflict]]:
        """Takes each job's size in the spool. A job that has left the queue is left out."""
        call = questions.conflicts_with_ceiling(self._expressions, list(sizes.items()))
        return dict(self._ask(call)) if sizes else {}

    def log_damage(self) -> LogDamage | None:
        with _expecting_the_log():
            return self._child.ask(questions.log_damage(), QUEUE_LOG_SECONDS)

    def from_log(self, failure: str) -> "LoggedQueue":
        """`failure` says why the schedd itself cannot be asked."""
        return LoggedQueue(self, self._child, self._expressions, failure)

    def _ask_locally(self, call: Call[T]) -> T:
        """Asks a question that needs only HTCondor's configuration, and not the schedd."""
        try:
            self._restart_if_ended()
            return self._child.ask(call, LOCAL_SECONDS)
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

    def _ask(self, call: Call[T], seconds: float | None = None) -> T:
        with _expecting_the_schedd():
            self._restart_if_ended()
            return self._child.ask(call, self.seconds if seconds is None else seconds)

    def _restart_if_ended(self) -> None:
        if self._is_site_current and not self._child.is_started:
            self._require_same_schedd(self._child)

    def _require_same_schedd(self, new_child: Child) -> None:
        """A new child reads HTCondor's configuration again, which could now name another schedd.

        This spool's jobs are not in that schedd's queue, and would look like orphans.
        """
        new = new_child.ask(questions.site(self._expressions), LOCAL_SECONDS)
        old = self._site_and_schedd()
        if (new.site.spool, new.address_file) != (old.site.spool, old.address_file):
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

    def __init__(
        self, schedd: ScheddQueue, child: Child, expressions: AdminExpressions, failure: str
    ) -> None:
        self.schedd_queue, self._child = schedd, child
        self._expressions, self._failure = expressions, failure
        self.unknown_attributes = []
        self._problems: list[str] = []

    @property
    def notices(self) -> list[str]:
        return [self._failure, *self._problems]

    def site(self) -> Site:
        return self.schedd_queue.site()

    def jobs(self, ids: Collection[JobId]) -> dict[JobId, Job]:
        """The result also has the jobs that ALTERNATE_JOB_SPOOL puts outside SPOOL."""

        def read() -> dict[JobId, Job]:
            wanted = {*ids, *self._ask(questions.logged_extra_ids(self._expressions))}
            question = partial(questions.logged_page_of_jobs, self._expressions)
            id_pages = pages.split(wanted, JOBS_PER_QUERY)
            found = pages.jobs_in(pages.ask([self._child], question, id_pages, QUEUE_LOG_SECONDS))
            self.unknown_attributes = self._ask(
                questions.logged_unknown_attributes(self._expressions)
            )
            return self._with_condition(found)

        return self._if_readable(read) or {}

    def live_clusters(self, clusters: Collection[int]) -> LiveClusters:
        call = questions.logged_live_clusters(self._expressions, list(clusters))
        found = self._if_readable(lambda: self._with_condition(self._ask(call)))
        return found.live_clusters() if found else LiveClusters(0, {})

    def matching(self, constraints: list[str]) -> list[set[JobId]]:
        found = self._ask_more(questions.logged_matching(constraints))
        return list(map(set, found)) if found else [set() for _ in constraints]

    def values(self, ids: Collection[JobId], names: list[str]) -> dict[JobId, list[str]]:
        call = questions.logged_values(list(ids), names)
        return dict(self._ask_more(call) or ())

    def attribute_names(self, ids: Collection[JobId]) -> list[str]:  # noqa: ARG002 - as in HostQueue
        return self._ask_more(questions.logged_attribute_names()) or []

    def _with_condition(self, found: T) -> T:
        """Notes the damage that the child has seen in the log while it found this."""
        condition = self._ask(questions.log_condition(self._expressions))
        self._problems, self.is_whole = condition.notices, condition.is_whole
        return found

    def _ask(self, call: Call[T]) -> T:
        return self._child.ask(call, QUEUE_LOG_SECONDS)

    def _ask_more(self, call: Call[T]) -> T | None:
        """A log that gave jobs must also answer this, or the advice on them would be wrong."""
        with _expecting_the_log():
            return None if self.source is Source.DISK else self._ask(call)

    def _if_readable(self, read: Callable[[], T]) -> T | None:
        if self.source is not Source.DISK:
            try:
                with _expecting_the_log():
                    return read()
            except StoppedError:
                raise
            except JanitorError as error:
                self.source, self.is_whole, self._problems = Source.DISK, False, [str(error)]
        return None


@contextmanager
def _expecting_the_log() -> Iterator[None]:
    try:
        yield
    except NoAnswerError as error:
        raise JanitorError(f"Cannot read the job queue log: {error}.") from error
