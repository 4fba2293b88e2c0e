"""Where a sweep learns about jobs: the schedd, or a fixed list."""

import os
from collections.abc import Collection, Iterable
from contextlib import closing
from pathlib import Path
from typing import Protocol

from janitor.condor import messages
from janitor.condor.child import Child, NoAnswerError
from janitor.condor.messages import Rules, Run, Site
from janitor.config import Config, JobOptIn
from janitor.control import Control
from janitor.errors import ConfigError, JanitorError, ScheddError, SiteError
from janitor.model import Job, JobId, Series

# The bindings hold a whole answer in memory, so this bounds the child's size.
JOBS_PER_QUERY = 25_000
# For work that waits on no schedd, and so should not depend on schedd.timeout.
LOCAL_SECONDS = 60.0
EVENT_LOG_SECONDS = RULES_SECONDS = 20.0


class Queue(Protocol):
    def site(self) -> Site: ...

    def jobs(self, ids: Collection[JobId]) -> dict[JobId, Job]:
        """Those of these jobs that are in the queue, and all with an alternate spool root."""

    def recheck(self, ids: Collection[JobId], seconds: float) -> dict[JobId, Job]: ...


def _rules(config: Config, selection: str) -> Rules:
    series = tuple(
        (rule.constraint, Series(rule.pattern, rule.keep, rule.pointers, also=rule.also))
        for rule in config.series
    )
    opt_in = tuple(
        (name, rule.constraint)
        for name, rule in config.rules.by_name().items()
        if isinstance(rule, JobOptIn)
    )
    return Rules(config.policy.constraint, selection, series, opt_in)


class ScheddQueue:
    def __init__(self, config: Config, control: Control, selection: str = "true") -> None:
        self._rules = _rules(config, selection)
        self._seconds = config.schedd.timeout.seconds
        self._child = Child(control)
        self._site: Site | None = None
        self._child.start()  # It loads the bindings while the caller gets ready.

    def close(self) -> None:
        self._child.close()

    def site(self) -> Site:
        if self._site is None:
            try:
                self._site = self._child.ask(messages.AskSite(LOCAL_SECONDS, self._rules)).site
            except NoAnswerError as error:
                raise SiteError(
                    f"Cannot load HTCondor's configuration: {error}. "
                    "See whether `condor_config_val SPOOL` works."
                ) from error
        assert self._site
        return self._site

    def jobs(self, ids: Collection[JobId]) -> dict[JobId, Job]:
        ordered = sorted(ids)
        found: dict[JobId, Job] = {}
        for start in range(0, len(ordered) or 1, JOBS_PER_QUERY):
            page = ordered[start : start + JOBS_PER_QUERY]
            found |= self._ask(page, self._seconds, with_alternates=start == 0)
        return found

    def recheck(self, ids: Collection[JobId], seconds: float) -> dict[JobId, Job]:
        return self._ask(sorted(ids), min(seconds, self._seconds), with_alternates=False)

    def _ask(self, ids: list[JobId], seconds: float, with_alternates: bool) -> dict[JobId, Job]:
        try:
            answer = self._child.ask(messages.AskJobs(seconds, self._rules, ids, with_alternates))
        except NoAnswerError as error:
            raise ScheddError(
                f"The schedd did not answer: {error}. "
                "See whether `condor_q` works; if it is only slow, raise schedd.timeout."
            ) from error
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


def read_runs(job: Job, control: Control) -> list[Run]:
    """In a child of its own, because that child gives up root for good."""
    with closing(Child(control)) as child:
        try:
            return child.ask(messages.AskRuns(EVENT_LOG_SECONDS, job)).runs
        except NoAnswerError as error:
            raise JanitorError(f"Cannot read the event log {job.event_log}: {error}.") from error
