"""The jobs that need not be read again, each with what will show that it has changed."""

import math
import re
import time
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from janitor import rules
from janitor.config import Config
from janitor.core import SCHEDULER_UNIVERSE, Form, Job, JobId
from janitor.core.errors import LeaveAloneError
from janitor.core.reasons import Cause
from janitor.core.units import SECOND
from janitor.inventory import stamps
from janitor.inventory.database import Inventory, as_stored
from janitor.inventory.reading import Reading
from janitor.inventory.subject import Subject
from janitor.quarantine.record import NOTES
from janitor.rules.evidence import SLACK, Evidence
from janitor.spool import listing
from janitor.spool.directory import refuse_mounts
from janitor.spool.roots import Root


class Stamps(NamedTuple):
    path: bytes  # From the root to the job's directory.
    directory: int
    transfer: int
    note: int


def stamps_of(subject: Subject) -> Stamps | None:
    """Call this before reading the job. It gives None for one that must be read every time."""
    place, now = subject.place, time.time()
    if not isinstance(subject.job, Job) or place.flat or subject.is_swapping or subject.misplaced:
        return None
    try:
        refuse_mounts(place)
    except LeaveAloneError:
        return None
    path = place.path
    note = stamp_of_note(place.root, str(place.id)) if subject.has_note else stamps.MISSING
    found = (
        stamps.to_keep(each, now) for each in (stamps.of(path), stamps.of(f"{path}.tmp"), note)
    )
    return Stamps(path.removeprefix(f"{place.root.path}/").encode(), *found)


def job_of_note(name: str) -> JobId | None:
    found = re.fullmatch(r"([0-9]{1,10})\.([0-9]{1,10})", name)
    return JobId(int(found[1]), int(found[2])) if found else None


def stamp_of_note(root: Root, job: str) -> int:
    return stamps.of(f"{root.quarantine_path}/{NOTES}/{job}")


def add(
    inventory: Inventory,
    root_number: int,
    before: Stamps | None,
    evidence: Evidence | None,
    reading: Reading,
    ages: Sequence[float],
) -> None:
    if not (before and evidence and _can_be_reused(evidence.job, reading)):
        assert isinstance(reading.item.id, JobId)
        inventory.db.execute("INSERT INTO read_once VALUES (?, ?)", reading.item.id)
        return
    job, plan = evidence.job, reading.plan
    needs_commit = bool(plan and (plan.assessment.going or plan.assessment.memory is not None))
    row = (
        *job.id,
        root_number,
        as_stored(job.owner),
        as_stored(job.matches.alternate_root),
        plan is not None,
        bool(plan and (needs_commit or plan.estimates or plan.is_skipped(Cause.ELSEWHERE))),
        needs_commit,
        hash(job),  # Another process gets another hash, and so takes the ad for changed.
        job.may_change,
        *before,
        listing.fingerprint(evidence.entries),
        _must_be_watched(evidence),
        evidence.now,
        evidence.now,
        _next_time_a_file_reaches(ages, evidence),
    )
    inventory.db.execute(f"INSERT INTO known VALUES (?{', ?' * (len(row) - 1)})", row)


def _can_be_reused(job: Job, reading: Reading) -> bool:
    plan, item = reading.plan, reading.item
    # A plan is kept with its job, and only one reading of the queue bounds the long lists.
    has_long_list = job.names.is_incomplete or (plan and not isinstance(job.names.named, tuple))
    has_transfer = any(share.is_transfer for share in item.shares)
    return not (has_long_list or has_transfer or item.problems or (plan and plan.failed))


def drop_the_others(inventory: Inventory) -> None:
    inventory.drop(inventory.db.execute("SELECT cluster, proc FROM read_once").fetchall())


def ids(inventory: Inventory, where: str = "1", *values: object) -> set[JobId]:
    query = f"SELECT cluster, proc FROM known WHERE {where}"
    return set(map(JobId._make, inventory.db.execute(query, values)))


def count(inventory: Inventory) -> int:
    return int(inventory.db.execute("SELECT count() FROM known").fetchone()[0])


def of_owner(inventory: Inventory, owner: str) -> set[JobId]:
    return ids(inventory, "owner = ?", as_stored(owner))


def owners(inventory: Inventory) -> set[str]:
    query = "SELECT DISTINCT CAST(owner AS TEXT) FROM known"
    return {owner for (owner,) in inventory.db.execute(query)}


def last_of_cluster(inventory: Inventory, cluster: int) -> JobId | None:
    query = "SELECT max(proc) FROM known WHERE cluster = ?"
    (proc,) = inventory.db.execute(query, (cluster,)).fetchone()
    return None if proc is None else JobId(cluster, proc)


def alternate_roots(inventory: Inventory) -> Iterator[tuple[str, int, JobId]]:
    """Each path that some job's ad leads to, with the root in which the job was read."""
    query = """SELECT CAST(alternate_root AS TEXT), root, cluster, proc FROM known
        WHERE length(alternate_root)"""
    return ((path, root, JobId(c, p)) for path, root, c, p in inventory.db.execute(query))


def ages_that_matter(config: Config) -> list[float]:
    """The ages, in seconds, at which a verdict on a file can change.

    The negative one is the moment at which a file stops counting as dated in the future.
    """
    tables = [config.rules[rule.name] for rule in rules.optional() if not rule.takes_orphans]
    of_rules = {age.seconds for table in tables for age in table.ages}
    return [-SLACK, config.policy.settle.seconds, *of_rules]


def _must_be_watched(evidence: Evidence) -> bool:
    """Whether the job is listed at every refresh."""
    job = evidence.job
    has_subdirectory = any(entry.form is not Form.FILE for entry in evidence.entries)
    # HTCondor can hold a job for the size that janitor has written into its ad. The owner may then
    # truncate a file to get the job released, and should not have to wait an hour.
    has_published_size = job.published.size is not None
    # A workflow's manager runs in this universe. While it is held, its jobs still write to its log.
    is_active = job.running or job.run.has_shadow or job.universe == SCHEDULER_UNIVERSE
    return has_subdirectory or has_published_size or is_active


def _next_time_a_file_reaches(ages: Sequence[float], evidence: Evidence) -> float:
    soonest = math.inf
    times = [entry.mtime for entry in evidence.entries]
    newest = max(times, default=0)
    for age in ages:
        if newest > (limit := (evidence.now - age) * SECOND):
            soonest = min(soonest, min(t for t in times if t > limit) / SECOND + age)
    return soonest
