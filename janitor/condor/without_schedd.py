"""What needs no schedd: a fixed list of jobs, a file of ads, and a job's event log."""

import os
from collections.abc import Collection, Iterable
from contextlib import closing
from pathlib import Path

from janitor.condor.child import Child, NoAnswerError
from janitor.condor.messages import (
    History,
    Site,
)
from janitor.condor.queue import LOCAL_SECONDS, Rechecking, admin_expressions
from janitor.condor.worker import questions
from janitor.config import Config
from janitor.core import Job, JobId
from janitor.core.control import Control
from janitor.core.errors import (
    ConfigError,
    JanitorError,
)

EVENT_LOG_SECONDS = EXPRESSIONS_SECONDS = 20.0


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
    call = questions.jobs_in_file(admin_expressions(config, selection), os.fsencode(path))
    with closing(Child(control)) as child:
        try:
            return child.ask(call, 10 * LOCAL_SECONDS).jobs()
        except NoAnswerError as error:
            raise ConfigError(f"Cannot read the ads in {path}: {error}.") from error


def check_rules(config: Config) -> None:
    """Raises ConfigError if a ClassAd expression in the configuration is not valid.

    This starts a child process, because only HTCondor's bindings can parse such an expression.
    """
    with closing(Child(Control())) as child:
        try:
            child.ask(
                questions.check_expressions(admin_expressions(config, "true")), EXPRESSIONS_SECONDS
            )
        except NoAnswerError as error:
            raise JanitorError(f"Cannot load the HTCondor bindings: {error}.") from error


def read_history(job: Job, control: Control) -> History:
    """Reads the job's runs from its event log.

    This uses a new child process, because the child gives up root permanently to read the log.
    """
    with closing(Child(control)) as child:
        try:
            return child.ask(questions.history(job), EVENT_LOG_SECONDS)
        except NoAnswerError as error:
            raise JanitorError(f"Cannot read the event log {job.event_log}: {error}.") from error
