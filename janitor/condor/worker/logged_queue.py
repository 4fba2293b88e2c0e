"""Answering questions about jobs from job_queue.log, for reports while the schedd is down."""

import contextlib
import os
from collections.abc import Collection, Iterator
from functools import lru_cache
from typing import Any

import classad2

from janitor.condor.job_table import ClusterTable, JobTable, Page
from janitor.condor.long_lists import LongLists
from janitor.condor.messages import AdminExpressions, LogCondition
from janitor.condor.worker import queuelog, raw_bytes, schedd, settings
from janitor.condor.worker.live_clusters import queue_created
from janitor.core import Job, JobId
from janitor.core.errors import JanitorError, ScheddError, describe

_CHARACTERS_PER_PAGE = 2**24


@contextlib.contextmanager
def reading() -> Iterator[str]:
    """Yields the path of the log, and turns a failure to read it into a message."""
    path = settings.queue_log()
    try:
        yield path
    except (OSError, ValueError) as error:
        raise JanitorError(f"Cannot read the job queue log {path}: {describe(error)}.") from error


class _Log:
    def __init__(self, admin: AdminExpressions) -> None:
        version = ""
        # The schedd's version is in its address file. That file is still there after a crash, but
        # may be missing otherwise.
        with contextlib.suppress(ScheddError):
            version = schedd.address()[1]
        self._reader = schedd.reader_for(admin, version)
        self._path = settings.queue_log()
        self.stamp = _stamp()
        with reading() as path:
            self._log = queuelog.read(path, self._reader.projection)
        self._garbled = False

    def condition(self) -> LogCondition:
        damage = [*self._log.damage, *(["some values cannot be read"] if self._garbled else [])]
        notices = [f"The job queue log {self._path} is damaged: {each}." for each in damage]
        if self._log.last_line_is_incomplete:
            notices.append(
                f"The last line of {self._path} is incomplete, which is normal after a crash."
            )
        return LogCondition(notices, self._log.whole)

    def extra_ids(self) -> list[JobId]:
        """The jobs that ALTERNATE_JOB_SPOOL puts outside SPOOL."""
        if self._reader.alternate is None:
            return []
        jobs = map(self._job, self._log.ids)
        return [job.id for job in jobs if job and job.matches.alternate_root]

    def page(self, ids: list[JobId]) -> Page:
        jobs: list[Job] = []
        characters = 0
        for index, job in enumerate(ids):
            if characters > _CHARACTERS_PER_PAGE:
                return Page(JobTable.of(jobs), postponed=[ids[index:]])
            if texts := self._log.job(job):
                jobs.append(self._reader.job(self._ad(texts)))
                characters += sum(map(len, texts.values()))
        return Page(JobTable.of(jobs))

    def _job(self, job: JobId) -> Job | None:
        texts = self._log.job(job)
        return self._reader.job(self._ad(texts)) if texts else None

    def live_clusters(self, clusters: Collection[int]) -> ClusterTable:
        first_jobs = {job.cluster: job for job in reversed(self._log.ids)}
        existing, lists = [], LongLists()
        for cluster in clusters:
            if cluster in first_jobs and (job := self._job(first_jobs[cluster])):
                existing.append(lists.fit(job))
            elif texts := self._log.cluster(cluster):
                existing.append(lists.fit(self._reader.cluster_as_job(self._ad(texts))))
        highest = min(max(self._log.cluster_ids, default=0), max([1, *clusters]))
        return ClusterTable(highest, JobTable.of(existing), queue_created())

    def unknown_attributes(self) -> list[str]:
        return [
            name
            for name in self._reader.selection_attributes
            if not any(name.lower() in texts for _, texts in self._log.jobs())
        ]

    def _ad(self, texts: dict[str, str]) -> Any:
        if ad := parse_ad(texts):
            return ad
        self._garbled = True
        return parse_what_is_valid(texts)


def parse_what_is_valid(texts: dict[str, str]) -> Any:
    """Builds an ad in which each text that cannot be parsed has become `error`."""
    return parse_ad({k: text if parse_ad({k: text}) else "error" for k, text in texts.items()})


def parse_ad(texts: dict[str, str]) -> Any:
    """Parses attribute texts from the log into an ad. Returns None if any text is not valid.

    The log uses the old ClassAd syntax. The texts are converted to the new syntax first, because
    the bindings parse that much faster.
    """
    lines = "".join([f"'{name}' = {text}\n;" for name, text in texts.items()])
    try:
        ad = classad2.ClassAd(f"[{raw_bytes.in_new_syntax(lines)}]")
    except (classad2.ClassAdException, SyntaxError, ValueError):
        return None
    return ad if len(ad) == len(texts) else None


def _stamp() -> tuple[int, int] | None:
    with contextlib.suppress(OSError):
        status = os.stat(settings.queue_log())
        return status.st_mtime_ns, status.st_size
    return None


as_last_read = lru_cache(maxsize=1)(_Log)


def latest(admin: AdminExpressions) -> _Log:
    if as_last_read(admin).stamp != _stamp():
        as_last_read.cache_clear()  # Two copies at once could use too much memory.
    return as_last_read(admin)
