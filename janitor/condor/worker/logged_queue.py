"""The queue as its log has it, for reports while the schedd is dead."""

import contextlib
import os
from collections.abc import Collection
from functools import lru_cache
from typing import Any

import classad2

from janitor.condor.messages import Answer, AskLog, Rules
from janitor.condor.worker import queuelog, raw_bytes, schedd, settings
from janitor.condor.worker.live_clusters import queue_created
from janitor.errors import JanitorError, ScheddError, describe
from janitor.model import Job, JobId, LiveClusters


class _Log:
    def __init__(self, rules: Rules) -> None:
        version = ""
        with contextlib.suppress(ScheddError):  # A schedd that crashed leaves its address file.
            version = schedd.address()[1]
        self._reader = schedd.reader_for(rules, version)
        self._path = settings.queue_log()
        self.stamp = _stamp()
        try:
            self._log = queuelog.read(self._path, self._reader.projection)
        except (OSError, ValueError) as error:
            raise JanitorError(
                f"Cannot read the queue's log {self._path}: {describe(error)}."
            ) from error
        self.whole = self._log.whole
        self._garbled = False

    def notices(self) -> list[str]:
        damage = [*self._log.damage, *(["some values are garbled"] if self._garbled else [])]
        return [f"The queue's log {self._path} is damaged: {each}." for each in damage]

    def jobs(self, ids: Collection[JobId], with_alternates: bool) -> list[Job]:
        asked = set(ids)
        everywhere = with_alternates and self._reader.alternate is not None
        candidates = self._log.ids if everywhere else asked
        jobs = (self._job(job) for job in candidates)
        return [job for job in jobs if job and (job.id in asked or job.alternate_root)]

    def _job(self, job: JobId) -> Job | None:
        texts = self._log.job(job)
        return self._reader.job(self._ad(texts)) if texts else None

    def live_clusters(self, clusters: Collection[int]) -> LiveClusters:
        members = {job.cluster: job for job in reversed(self._log.ids)}
        living = {}
        for cluster in clusters:
            if cluster in members and (job := self._job(members[cluster])):
                living[cluster] = job
            elif texts := self._log.cluster(cluster):
                living[cluster] = self._reader.factory(self._ad(texts))
        highest = min(max(self._log.cluster_ids, default=0), max([1, *clusters]))
        return LiveClusters(highest, living, queue_created())

    def unknown_attributes(self) -> list[str]:
        return [
            name
            for name in self._reader.selects_by
            if not any(name.lower() in texts for _, texts in self._log.jobs())
        ]

    def _ad(self, texts: dict[str, str]) -> Any:
        if ad := _parsed(texts):
            return ad
        self._garbled = True
        sound = {name: text if _parsed({name: text}) else "error" for name, text in texts.items()}
        return _parsed(sound)


def _parsed(texts: dict[str, str]) -> Any:
    """The bindings parse the new syntax far faster than the log's old one."""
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


_log = lru_cache(maxsize=1)(_Log)


def answer(request: AskLog) -> Answer:
    """The pages of one answer agree. The next answer reads the log again if it has changed."""
    log = _log(request.rules)
    if request.first_page and log.stamp != _stamp():
        del log  # Two would not fit.
        _log.cache_clear()
        log = _log(request.rules)
    if request.clusters is None:
        found = Answer(jobs=log.jobs(request.ids, request.first_page))
        found.names = log.unknown_attributes() if request.first_page else []
    else:
        found = Answer(live_clusters=log.live_clusters(request.clusters))
    found.notices, found.whole = log.notices(), log.whole
    return found
