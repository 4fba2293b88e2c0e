"""What the service keeps between sweeps, so that an unchanged job is not judged again."""

import math
import time
from collections.abc import Callable, Sequence
from typing import Generic, TypeVar

from msgspec import Struct

from janitor.checkpoints.evidence import SLACK, Evidence
from janitor.config import Config
from janitor.control import Control
from janitor.errors import LeaveAloneError
from janitor.model import SCHEDULER_UNIVERSE, Form, JobId, JobPlan, Source
from janitor.quarantine.record import NOTES
from janitor.spool import fs, listing
from janitor.spool.directory import JobDirectory, refuse_mounts
from janitor.spool.roots import Levels, Place
from janitor.survey import Survey
from janitor.units import HOUR, SECOND

T = TypeVar("T")
Judge = Callable[[Place], tuple[T, JobPlan, Evidence | None]]
Signature = tuple[object, ...]


class _Known(Struct, Generic[T]):
    path: str
    signature: Signature
    fingerprint: int  # of its listing
    judged: float
    deadline: float
    turn: float  # when it is listed again, though nothing shows a change
    always_listed: bool
    pending: bool  # A commit would act on it.
    result: T


class Cache(Generic[T]):
    """A job is judged again when its ad, its directories, its note or a deadline says so.

    A file that is overwritten in place, or any change in a subdirectory, shows in none of those.
    So running jobs are never kept, jobs that can hide a change that matters are listed at each
    sweep, the others are listed in turn within the hour, and a commit plans each move afresh.
    """

    def __init__(self) -> None:
        self.levels: Levels = {}
        self._made_under: tuple[Config, Source] | None = None
        self._known: dict[Place, _Known[T]] = {}

    def results(
        self,
        seen: Survey,
        places: Sequence[Place],
        config: Config,
        committing: bool,
        judge: Judge[T],
        control: Control,
    ) -> list[T]:
        earlier = self._known if self._made_under == (config, seen.source) else {}
        self._made_under, self._known = (config, seen.source), {}
        if len(self.levels) > 2 * len(places):
            self.levels.clear()  # Most are of jobs that have left.
        swapping = {p for layout in seen.layouts for p, end in layout.transfers if end == ".swap"}
        results = []
        for place in places:
            control.proceed()
            known, now = earlier.pop(place, None), time.time()
            path = known.path if known else place.path
            signature = None if place in swapping else _signature(seen, place, path)
            same = known and known.signature == signature and not (committing and known.pending)
            if known and same and _still_holds(known, place, now, config):
                self._known[place] = known
                results.append(known.result)
                continue
            result, plan, evidence = judge(place)
            results.append(result)
            if signature and evidence and not evidence.incoming and not plan.failed:
                self._known[place] = _Known(
                    path,
                    signature,
                    listing.fingerprint(evidence.entries),
                    now,
                    _deadline(evidence, config),
                    _next_turn(place.id, now, config),
                    _needs_listing_each_sweep(evidence),
                    bool(plan.leaving) or plan.assessment.memory is not None,
                    result,
                )
        return results


def _needs_listing_each_sweep(evidence: Evidence) -> bool:
    job = evidence.job
    has_subdirectory = any(entry.form is not Form.FILE for entry in evidence.entries)
    # A ceiling goes by the published size, and an owner may truncate a file to get below it.
    has_published_size = job.published_bytes is not None
    # The nodes of a held DAG go on writing into its directory.
    return has_subdirectory or has_published_size or job.universe == SCHEDULER_UNIVERSE


def _still_holds(known: _Known[T], place: Place, now: float, config: Config) -> bool:
    if not known.judged <= now < known.deadline:
        return False
    if now < known.turn and not known.always_listed:
        return True
    known.turn = _next_turn(place.id, now, config)
    try:
        with JobDirectory(place) as directory:
            return listing.fingerprint(directory.entries()) == known.fingerprint
    except (OSError, LeaveAloneError):
        return False


def _signature(seen: Survey, place: Place, path: str) -> Signature | None:
    """None for what cannot be kept."""
    job, root = seen.jobs.get(place.id), place.root
    if job is None or job.running or job.has_shadow or place.flat:
        return None
    if root.mounts:
        try:
            refuse_mounts(place)
        except LeaveAloneError:
            return None
    stamps = [fs.stamp(path), fs.stamp(path + ".tmp")]
    if (noted := seen.noted[root.path]) and str(job.id) in noted:
        stamps.append(fs.stamp(f"{root.quarantine_path}/{NOTES}/{job.id}"))
    return None if None in stamps else (job, stamps)


def _next_turn(job: JobId, now: float, config: Config) -> float:
    """Turns are spread evenly, and come early enough for a sweep within the hour to find them."""
    period = HOUR - config.interval.seconds
    return now + (hash(job) - int(now) - 1) % int(period) + 1 if period >= 1 else now


def _deadline(evidence: Evidence, config: Config) -> float:
    """When a file next reaches an age that some verdict turns on."""
    now, soonest = evidence.now, math.inf
    times = [entry.mtime for entry in evidence.entries]
    newest = max(times, default=0)
    for age in (-SLACK, config.policy.settle.seconds, config.rules.core_dumps.age.seconds):
        if newest > (limit := (now - age) * SECOND):
            soonest = min(soonest, min(t for t in times if t > limit) / SECOND + age)
    return soonest
