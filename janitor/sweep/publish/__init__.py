"""Publishing, which means writing each job's size and status into the job's ad.

Every edit makes the schedd's job_queue.log longer, so a sweep makes a limited number of edits.
"""

import time
from collections.abc import Mapping, Sequence
from typing import TypeVar

from janitor.condor.queue import ScheddQueue
from janitor.config import Config
from janitor.core import Job, JobId
from janitor.core.errors import JanitorError, StoppedError
from janitor.inventory import known
from janitor.inventory.usage import Usage
from janitor.limits import excess
from janitor.sweep.outcome import Published, Sweep
from janitor.sweep.publish import ceiling, sizes, statuses

# These limits apply to each attribute separately, in one sweep. A transaction with the schedd sets
# an attribute to one value in any number of ads, so each distinct value costs a transaction.
MAX_EDITS = 2000
MAX_TRANSACTIONS = 150
_SHADOW_SECONDS = 1  # While a shadow takes up one edit, it can miss the next.

V = TypeVar("V")  # The new value of an attribute. None unsets it.


def publish(sweep: Sweep, usage: Usage, config: Config, queue: ScheddQueue) -> Published:
    """Updates the jobs' ads. A failure is returned, and not raised."""
    if not config.publish.enabled:
        return Published()
    seen = usage.survey
    limit = excess.ceiling(config.limits, queue)
    totals, now = usage.inventory.job_sizes(), time.time()
    try:
        jobs = _jobs_to_tell(sweep, usage, totals, sizes.least(config, limit), queue)
        measured = sizes.measured(sweep, usage, jobs, totals)
        safe = ceiling.safe_to_hold(measured, limit, queue)
    except StoppedError:
        return Published()
    except JanitorError as error:
        return Published(failure=_failure(error, limit))
    wanted_waits = ceiling.changes(sweep, measured, safe, limit, config, now)
    wanted_sizes = sizes.changes(measured, sizes.least(config, limit), limit)
    waits = _within_limits(wanted_waits)
    # If a job got its size before its JanitorHoldAfter, HTCondor could hold it in between.
    not_yet = dict(wanted_waits).keys() - waits.keys()
    new_sizes = _within_limits([change for change in wanted_sizes if change[0] not in not_yet])

    def can_be_released(job: Job) -> bool:
        size = new_sizes.get(job.id, job.published.size)
        return ceiling.can_be_released(size, waits.get(job.id, job.published.hold_after), limit)

    held = [job for job in jobs if job.is_held_by_ceiling]
    releasable = {job.id for job in held if can_be_released(job)}
    wanted_statuses = statuses.changes(sweep, seen, jobs, config, now, releasable)
    in_order: dict[str, Mapping[JobId, int | str | None]] = {
        "JanitorHoldAfter": waits,
        "JanitorSpoolBytes": new_sizes,
        "JanitorStatus": _within_limits(wanted_statuses),
    }
    total = len(wanted_waits) + len(wanted_sizes) + len(wanted_statuses)
    count, failure, running = 0, "", {job.id for job in jobs if job.running}
    try:
        for name, values in in_order.items():
            queue.publish(name, values)
            count += len(values)
            if values is waits and not running.isdisjoint(waits.keys() & new_sizes.keys()):
                time.sleep(_SHADOW_SECONDS)
    except StoppedError:
        pass
    except JanitorError as error:
        failure = _failure(error, limit)
    return Published(count, total - count, failure, len(held), len(releasable))


def _jobs_to_tell(
    sweep: Sweep, usage: Usage, totals: Mapping[JobId, int], least: int, queue: ScheddQueue
) -> list[Job]:
    """The jobs that have janitor's attributes, and those that may need them."""
    seen = usage.survey
    ids = {job for job, size in totals.items() if size >= least}
    noted = (known.job_of_note(name) for names in seen.noted.values() for name in names)
    swept = (entry.record.job for entry in sweep.entries)
    ids.update(job for job in (*noted, *swept) if job and job in totals)
    ids.update(queue.with_published_attributes())
    # A plan that is kept has the job's present ad.
    jobs = {plan.id: plan.job for plan in sweep.plans if plan.job} | seen.jobs
    return list((jobs | queue.jobs(ids - jobs.keys())).values())


def _failure(error: JanitorError, limit: int) -> str:
    effect = " Until that works, HTCondor cannot hold a job that grows past limits.job."
    return f"Cannot publish sizes and statuses in the jobs' ads: {error}{effect if limit else ''}"


def _within_limits(most_urgent_first: Sequence[tuple[JobId, V]]) -> dict[JobId, V]:
    chosen: dict[JobId, V] = {}
    values: set[V] = set()
    for job, value in most_urgent_first:
        if len(chosen) < MAX_EDITS and (value in values or len(values) < MAX_TRANSACTIONS):
            values.add(value)
            chosen[job] = value
    return chosen
