"""Where a sweep learns about jobs: the schedd, or a fixed list."""

import os
from collections.abc import Collection, Iterable, Mapping
from contextlib import closing
from pathlib import Path
from typing import Protocol, runtime_checkable

from typing_extensions import deprecated

from janitor.condor import messages
from janitor.condor.child import Child, NoAnswerError
from janitor.condor.messages import Edit, History, Rules, Run, Site
from janitor.config import Config
from janitor.control import Control
from janitor.errors import ConfigError, JanitorError, ScheddError, SiteError, StandbyError
from janitor.model import Job, JobId, LiveClusters, Series
from janitor.rules.rule import JobSettings

JOBS_PER_QUERY = messages.JOBS_PER_QUERY
LOGGED_JOBS_PER_PAGE = 5000
# For work that waits on no schedd, and so should not depend on schedd.timeout.
LOCAL_SECONDS = 60.0
EVENT_LOG_SECONDS = RULES_SECONDS = 20.0
QUEUE_LOG_SECONDS = 600.0


class Queue(Protocol):
    def site(self) -> Site: ...

    def jobs(self, ids: Collection[JobId]) -> dict[JobId, Job]:
        """Those of these jobs that are in the queue, and all with an alternate spool root."""

    def recheck(self, ids: Collection[JobId], seconds: float) -> dict[JobId, Job]: ...


@runtime_checkable
class QueueWithClusters(Queue, Protocol):
    def live_clusters(self, clusters: Collection[int]) -> LiveClusters:
        """Which of these clusters live. An answer that is cut off raises."""


def _rules(config: Config, selection: str) -> Rules:
    series = tuple(
        (rule.constraint, Series(rule.pattern, rule.keep, rule.pointers, also=rule.also))
        for rule in config.series
    )
    opt_in = tuple(
        (name, table.constraint)
        for name, table in config.rules.items()
        if isinstance(table, JobSettings)
    )
    return Rules(config.policy.constraint, selection, series, opt_in)


def _environment(config: Config) -> dict[str, str]:
    """Which schedd a child is to see."""
    environment = {messages.LOCAL_NAME: config.schedd.local_name}
    if config.schedd.condor_config:
        environment["CONDOR_CONFIG"] = str(config.schedd.condor_config)
    return environment


class ScheddQueue:
    def __init__(self, config: Config, control: Control, selection: str = "true") -> None:
        self._rules = _rules(config, selection)
        self._seconds = config.schedd.timeout.seconds
        self._publishes = config.publish.enabled
        self._child = Child(control, _environment(config))
        self._site: Site | None = None
        self._incarnation: int | None = None
        self._remember = False
        # After jobs(): the attributes that --constraint names and that no job has.
        self.unknown_attributes: list[str] = []
        self._child.start()  # It loads the bindings while the caller gets ready.

    def close(self) -> None:
        self._child.close()

    def refresh(self) -> None:
        """Call this before each sweep, to keep one queue for many.

        HTCondor's configuration is read again, and an unchanged ad is not.
        """
        self._child.close_if_ended()
        self._site, self._remember = None, True

    def site(self) -> Site:
        if self._site is None:
            request = messages.AskSite(LOCAL_SECONDS, self._rules)
            answer = self._ask_locally(request)
            if self._incarnation not in (None, answer.incarnation):
                self._child.close()  # A schedd that has restarted rejects the child's sessions.
                answer = self._ask_locally(request)
            self._site, self._incarnation = answer.site, answer.incarnation
        assert self._site
        return self._site

    def settings(self, names: Iterable[str]) -> dict[str, str]:
        """From HTCondor's configuration, as the schedd sees it. What is not set is empty."""
        return self._ask_locally(messages.AskSettings(LOCAL_SECONDS, list(names))).settings

    def jobs(self, ids: Collection[JobId]) -> dict[JobId, Job]:
        """With publishing on, also every job whose ad has something published."""
        self.site()
        request = messages.AskJobs(
            self._seconds * (1 + len(ids) // JOBS_PER_QUERY),
            self._rules,
            list(ids),
            with_alternates=True,
            per_query=JOBS_PER_QUERY,
            with_published=self._publishes,
            remember=self._remember,
        )
        found = _by_id(self._ask(request))
        if self._rules.selection != "true":
            unknown = messages.AskUnknownAttributes(self._seconds, self._rules)
            self.unknown_attributes = self._ask(unknown).names
        return found

    def recheck(self, ids: Collection[JobId], seconds: float) -> dict[JobId, Job]:
        seconds = min(seconds, self._seconds)
        answer = self._ask(messages.AskJobs(seconds, self._rules, list(ids), False))
        self.require_active_host(seconds)  # The schedd may have moved since the sweep began.
        return _by_id(answer)

    def require_active_host(self, seconds: float | None = None) -> None:
        """On a failover pair, raises unless the schedd answers and runs on this host."""
        if self.site().has_failover:
            answer = self._ask(messages.AskActiveHost(seconds or self._seconds))
            if answer.other_host:
                raise StandbyError(answer.other_host)

    def live_clusters(self, clusters: Collection[int]) -> LiveClusters:
        request = messages.AskLiveClusters(
            self._seconds, self._rules, list(clusters), self._remember
        )
        live_clusters = self._ask(request).live_clusters
        assert live_clusters
        return live_clusters

    def misspelt(self, job_id: JobId) -> tuple[str, ...]:
        """From the whole ad, of which a sweep sees only a part."""
        return tuple(self._ask(messages.AskMisspelt(self._seconds, self._rules, job_id)).names)

    def publish(self, changes: Mapping[JobId, Mapping[str, int | str | None]]) -> None:
        """Sets attributes; None makes one undefined. A job that has left is passed over.

        Each distinct pair of name and value takes a transaction. After a failure, some have
        been written.
        """
        edits = [Edit(job, *pair) for job, values in changes.items() for pair in values.items()]
        if edits:
            self._ask(messages.Publish(self._seconds, self._rules, edits))

    def logged(self) -> "LoggedQueue":
        """It shares this queue's child, so it needs no closing."""
        return LoggedQueue(self.site(), self._child, self._rules)

    def _ask_locally(self, request: messages.Request) -> messages.Answer:
        try:
            return self._child.ask(request)
        except NoAnswerError as error:
            raise SiteError(
                f"Cannot load HTCondor's configuration: {error}. "
                "See whether `condor_config_val SPOOL` works."
            ) from error

    def _ask(self, request: messages.Request) -> messages.Answer:
        try:
            return self._child.ask(request)
        except NoAnswerError as error:
            raise ScheddError(
                f"The schedd did not answer: {error}. "
                "See whether `condor_q` works; if it is only slow, raise schedd.timeout."
            ) from error


class LoggedQueue:
    """The queue as its log has it. That lags the schedd, so it serves reports and never a move."""

    def __init__(self, site: Site, child: Child, rules: Rules) -> None:
        self._site, self._child, self._rules = site, child, rules
        # These are known after jobs() or live_clusters(), which read the log.
        self.notices: list[str] = []
        self.unknown_attributes: list[str] = []
        self.whole = True  # If not, a job that is missing need not be an orphan.

    def site(self) -> Site:
        return self._site

    def jobs(self, ids: Collection[JobId]) -> dict[JobId, Job]:
        ordered = sorted(ids)
        found: dict[JobId, Job] = {}
        for start in range(0, len(ordered) or 1, LOGGED_JOBS_PER_PAGE):
            page = ordered[start : start + LOGGED_JOBS_PER_PAGE]
            request = messages.AskLog(QUEUE_LOG_SECONDS, self._rules, page, first_page=not start)
            answer = self._ask(request)
            found |= _by_id(answer)
            if request.first_page:
                self.unknown_attributes = answer.names
        return found

    def recheck(self, ids: Collection[JobId], seconds: float) -> dict[JobId, Job]:  # noqa: ARG002 - the protocol's
        raise ScheddError("Nothing moves on the word of the queue's log. Start the schedd.")

    def live_clusters(self, clusters: Collection[int]) -> LiveClusters:
        request = messages.AskLog(QUEUE_LOG_SECONDS, self._rules, clusters=list(clusters))
        live_clusters = self._ask(request).live_clusters
        assert live_clusters
        return live_clusters

    def _ask(self, request: messages.AskLog) -> messages.Answer:
        try:
            answer = self._child.ask(request)
        except NoAnswerError as error:
            raise JanitorError(f"Cannot read the queue's log: {error}.") from error
        self.notices, self.whole = answer.notices, answer.whole
        return answer


def _by_id(answer: messages.Answer) -> dict[JobId, Job]:
    return {job.id: job for job in answer.jobs}


class FixedQueue:
    """Jobs that never change: from a file of ads, or made up for the demo."""

    def __init__(self, spool: Path, jobs: Iterable[Job]) -> None:
        self._site = Site(str(spool))
        self._jobs = {job.id: job for job in jobs}

    def site(self) -> Site:
        return self._site

    def jobs(self, ids: Collection[JobId]) -> dict[JobId, Job]:
        return {job: self._jobs[job] for job in ids if job in self._jobs}

    def recheck(self, ids: Collection[JobId], seconds: float) -> dict[JobId, Job]:  # noqa: ARG002 - the protocol's
        return self.jobs(ids)


def read_ads(path: Path, config: Config, control: Control, selection: str) -> list[Job]:
    request = messages.AskAdsFile(10 * LOCAL_SECONDS, _rules(config, selection), os.fsencode(path))
    with closing(Child(control)) as child:
        try:
            return child.ask(request).jobs
        except NoAnswerError as error:
            raise ConfigError(f"Cannot read the ads in {path}: {error}.") from error


def check_rules(config: Config) -> None:
    """Only the bindings can tell whether the configuration's ClassAd expressions are sound."""
    with closing(Child(Control())) as child:
        try:
            child.ask(messages.CheckRules(RULES_SECONDS, _rules(config, "true")))
        except NoAnswerError as error:
            raise JanitorError(f"Cannot load the HTCondor bindings: {error}.") from error


@deprecated("Kept only for release 1.0.0. Use read_history.", category=None)
def read_runs(job: Job, control: Control) -> list[Run]:
    return read_history(job, control).runs


def read_history(job: Job, control: Control) -> History:
    """In a child of its own, because that child gives up root for good."""
    with closing(Child(control)) as child:
        try:
            answer = child.ask(messages.AskRuns(EVENT_LOG_SECONDS, job))
        except NoAnswerError as error:
            raise JanitorError(f"Cannot read the event log {job.event_log}: {error}.") from error
    return History(answer.runs, answer.notices)
