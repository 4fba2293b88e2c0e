"""The service's walk, which reuses the last sweep's result for a job that has not changed."""

import math
import time
from collections.abc import Iterator, Sequence

from msgspec import Struct

from janitor import rules
from janitor.config import Config
from janitor.core import SCHEDULER_UNIVERSE, Form, Job, JobId, Plan
from janitor.core.control import Control
from janitor.core.errors import LeaveAloneError
from janitor.core.units import HOUR, SECOND
from janitor.inventory.reading import Reading, read_job
from janitor.inventory.subject import Subject
from janitor.quarantine.record import NOTES
from janitor.rules.evidence import SLACK, Evidence
from janitor.spool import fs, listing
from janitor.spool.directory import JobDirectory, refuse_mounts
from janitor.spool.roots import Levels, Place


class _Cached(Struct, gc=False):
    job: Job
    stamps: int  # See `_stamps`.
    reading: Reading
    fingerprint: int  # A hash of the listing that the result is based on.
    planned_at: float
    expires_at: float  # When a file gets old enough to change some rule's verdict.
    list_again_at: float
    list_every_sweep: bool


class Cache:
    """A job is planned again when its ad or its stamps change, or when a file gets old enough.

    The stamps do not show a file that is overwritten in place, or a change inside a
    subdirectory. To make up for that:

    - A running job is never cached.
    - A job for which such a change matters most is listed at every sweep.
    - Every other job is listed at least once an hour.
    - A commit never moves files by a cached plan.
    """

    def __init__(self) -> None:
        self.levels: Levels = {}  # The survey's own cache of where the jobs' directories are.
        self._valid_for: Config | None = None
        self._cached: dict[Place, _Cached] = {}

    def read(
        self, subjects: Sequence[Subject], config: Config, control: Control, committing: bool
    ) -> Iterator[Reading]:
        earlier = self._cached if self._valid_for == config else {}
        self._valid_for, self._cached = config, {}
        if sum(map(len, self.levels.values())) > 2 * len(subjects):
            self.levels.clear()  # Most of these directories belong to jobs that have left.
        ages = _ages_that_matter(config)
        for subject in subjects:
            control.proceed()
            place, now, stamps = subject.place, time.time(), _stamps(subject)
            cached = earlier.pop(place, None)
            if (
                cached
                and (cached.job, cached.stamps) == (subject.job, stamps)
                and not (committing and _needs_commit(cached.reading.plan))
                and _is_still_valid(cached, place, now, config)
            ):
                self._cached[place] = cached
                yield cached.reading
            else:
                yield self._read(subject, stamps, ages, config, control)

    def _read(
        self,
        subject: Subject,
        stamps: int | None,
        ages: Sequence[float],
        config: Config,
        control: Control,
    ) -> Reading:
        listed: list[Evidence] = []
        reading = read_job(subject, config, control, observer=listed.append)
        evidence, has_failed = next(iter(listed), None), reading.plan and reading.plan.failed
        has_transfer = any(share.is_transfer for share in reading.item.shares)
        if stamps is not None and evidence and not has_transfer and not has_failed:
            self._cached[subject.place] = _Cached(
                evidence.job,
                stamps,
                reading,
                listing.fingerprint(evidence.entries),
                planned_at=evidence.now,
                expires_at=_next_time_a_file_reaches(ages, evidence),
                list_again_at=_next_listing(subject.place.id, evidence.now, config),
                list_every_sweep=_needs_listing_every_sweep(evidence),
            )
        return reading


def _needs_commit(plan: Plan | None) -> bool:
    """Whether a commit would move files, or store what a rule has learnt."""
    return plan is not None and bool(plan.assessment.going or plan.assessment.memory is not None)


def _stamps(subject: Subject) -> int | None:
    """A hash of the change times of the job's directories and of its note, which are cheap to get.

    It is None for a job that must not be cached.
    """
    job, place = subject.job, subject.place
    if not isinstance(job, Job) or job.running or job.run.has_shadow:
        return None
    if place.flat or subject.is_swapping or subject.misplaced:
        return None
    try:
        refuse_mounts(place)
    except LeaveAloneError:
        return None
    path = place.path
    stamps = [fs.stamp(path), fs.stamp(path + ".tmp")]
    if subject.has_note:
        stamps.append(fs.stamp(f"{place.root.quarantine_path}/{NOTES}/{job.id}"))
    return None if None in stamps else hash(tuple(stamps))


def _is_still_valid(cached: _Cached, place: Place, now: float, config: Config) -> bool:
    """Lists the job's directory again, if that is due."""
    if not cached.planned_at <= now < cached.expires_at:
        return False
    if now < cached.list_again_at and not cached.list_every_sweep:
        return True
    cached.list_again_at = _next_listing(place.id, now, config)
    try:
        with JobDirectory(place) as directory:
            return listing.fingerprint(directory.entries()) == cached.fingerprint
    except (OSError, LeaveAloneError):
        return False


def _needs_listing_every_sweep(evidence: Evidence) -> bool:
    job = evidence.job
    has_subdirectory = any(entry.form is not Form.FILE for entry in evidence.entries)
    # HTCondor can hold a job for the size that janitor has written into its ad. The owner may then
    # truncate a file to get the job released, and should not have to wait an hour.
    has_published_size = job.published.size is not None
    # A workflow's manager runs in this universe. While it is held, its jobs still write to its log.
    return has_subdirectory or has_published_size or job.universe == SCHEDULER_UNIVERSE


def _next_listing(job: JobId, now: float, config: Config) -> float:
    """Spreads the jobs evenly over the hour, so that no sweep has to list them all.

    The period is one interval short of an hour, because a job is listed only by the next sweep.
    """
    period = HOUR - config.interval.seconds
    return now + (hash(job) - int(now) - 1) % int(period) + 1 if period >= 1 else now


def _ages_that_matter(config: Config) -> list[float]:
    """The ages, in seconds, at which a verdict on a file can change.

    The negative one is the moment at which a file stops counting as dated in the future.
    """
    tables = [config.rules[rule.name] for rule in rules.optional() if not rule.takes_orphans]
    of_rules = {age.seconds for table in tables for age in table.ages}
    return [-SLACK, config.policy.settle.seconds, *of_rules]


def _next_time_a_file_reaches(ages: Sequence[float], evidence: Evidence) -> float:
    soonest = math.inf
    times = [entry.mtime for entry in evidence.entries]
    newest = max(times, default=0)
    for age in ages:
        if newest > (limit := (evidence.now - age) * SECOND):
            soonest = min(soonest, min(t for t in times if t > limit) / SECOND + age)
    return soonest
