"""What the service keeps between sweeps, so that an unchanged job is not judged again."""

import math
import os
import time
from collections.abc import Callable, Iterable
from typing import Generic, NamedTuple, TypeVar

from janitor.checkpoints.evidence import SLACK, Evidence
from janitor.config import Config
from janitor.errors import LeaveAloneError
from janitor.model import JobId, JobPlan
from janitor.quarantine.record import NOTES
from janitor.spool.directory import refuse_mounts
from janitor.spool.roots import Place
from janitor.survey import Survey
from janitor.units import HOUR, SECOND

T = TypeVar("T")
# A change in the same tick as the last one leaves a directory's times alone.
TICK = 2  # seconds, on the coarsest file system


class _Known(NamedTuple, Generic[T]):
    signature: tuple[object, ...]
    valid_from: float
    valid_until: float
    pending: bool  # A commit would act on it.
    result: T

    def holds(self, signature: tuple[object, ...] | None, now: float) -> bool:
        return self.signature == signature and self.valid_from <= now < self.valid_until


class Cache(Generic[T]):
    """A job is judged again when its ad, its directories, its note or a deadline says so.

    A file that is overwritten in place changes none of those. So running jobs are never kept,
    the others are judged again in turn within the hour, and a commit plans each move afresh.
    """

    def __init__(self) -> None:
        self._config: Config | None = None
        self._known: dict[Place, _Known[T]] = {}

    def begin(self, config: Config, subjects: Iterable[Place]) -> None:
        known = self._known if config is self._config else {}
        self._config = config
        self._known = {place: known[place] for place in subjects if place in known}

    def get(
        self,
        seen: Survey,
        place: Place,
        committing: bool,
        judge: Callable[[Place], tuple[T, JobPlan, Evidence | None]],
    ) -> T:
        assert self._config
        now, signature = time.time(), _signature(seen, place)
        known = self._known.pop(place, None)
        if known and known.holds(signature, now) and not (committing and known.pending):
            self._known[place] = known
            return known.result
        result, plan, evidence = judge(place)
        if signature and evidence and not evidence.incoming and not plan.failed:
            until = min(_next_turn(place.id, now, self._config), _deadline(evidence, self._config))
            pending = bool(plan.order) or plan.assessment.memory is not None
            self._known[place] = _Known(signature, now, until, pending, result)
        return result


def _signature(seen: Survey, place: Place) -> tuple[object, ...] | None:
    """None for what cannot be kept."""
    job = seen.jobs.get(place.id)
    if job is None or job.running or job.has_shadow or place.flat:
        return None
    path = place.path
    # The level changes when .swap or .tmp comes or goes.
    watched = [path, path + ".tmp", os.path.dirname(path)]
    if str(place.id) in seen.noted[place.root.path]:
        watched.append(f"{place.root.quarantine_path}/{NOTES}/{place.id}")
    try:
        refuse_mounts(place)
        statuses = [os.lstat(name) for name in watched]
    except (OSError, LeaveAloneError):
        return None
    if max([status.st_ctime for status in statuses]) > time.time() - TICK:
        return None
    return job, seen.source, *[(status.st_ino, status.st_ctime_ns) for status in statuses]


def _next_turn(job: JobId, now: float, config: Config) -> float:
    """Turns are spread evenly, and come early enough for a sweep within the hour to find them."""
    period = HOUR - config.interval.seconds
    return now + (hash(job) - now) % period if period > 0 else now


def _deadline(evidence: Evidence, config: Config) -> float:
    """When a file next reaches an age that some verdict turns on."""
    now, soonest = evidence.now, math.inf
    times = [entry.mtime for entry in evidence.entries]
    newest = max(times, default=0)
    for age in (-SLACK, config.policy.settle.seconds, config.rules.core_dumps.age.seconds):
        if newest > (limit := (now - age) * SECOND):
            soonest = min(soonest, min(t for t in times if t > limit) / SECOND + age)
    return soonest
