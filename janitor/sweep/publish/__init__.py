"""Publishing, which means writing each job's size and status into the job's ad.

Every edit makes the schedd's job_queue.log longer, so a sweep makes a limited number of edits.
"""

import time
from collections.abc import Sequence

from msgspec import Struct

from janitor.condor.queue import Queue, ScheddQueue
from janitor.config import Config
from janitor.errors import JanitorError
from janitor.model import JobId
from janitor.sweep.outcome import Sweep
from janitor.sweep.publish import sizes, statuses

# These limits apply to each attribute separately, in one sweep. A transaction with the schedd sets
# an attribute to one value in any number of ads, so each distinct value costs a transaction.
MAX_EDITS = 2000
MAX_TRANSACTIONS = 150

Change = tuple[JobId, int | str | None]  # A job and its new value. None unsets the attribute.


class Published(Struct, frozen=True):
    edits: int = 0
    deferred: int = 0  # The number of edits that are left for a later sweep.
    failure: str = ""


def publish(sweep: Sweep, config: Config, queue: Queue) -> Published:
    """Updates the jobs' ads. If that fails, it adds a notice to the sweep and does not raise."""
    seen = sweep.survey
    if not config.publish.enabled or sweep.failure or not seen:
        return Published()
    assert isinstance(queue, ScheddQueue)
    wanted: dict[str, Sequence[Change]] = {
        "JanitorSpoolBytes": sizes.changes(sweep, seen, config.publish.min_size.bytes),
        "JanitorStatus": statuses.changes(sweep, seen, config.quarantine, time.time()),
    }
    edits: dict[JobId, dict[str, int | str | None]] = {}
    for name, changes in wanted.items():
        for job, value in _within_limits(changes):
            edits.setdefault(job, {})[name] = value
    total, count = sum(map(len, wanted.values())), sum(map(len, edits.values()))
    try:
        queue.publish(edits)
    except JanitorError as error:
        failure = f"Cannot publish sizes and statuses in the jobs' ads: {error}"
        sweep.notices.append(failure)
        return Published(0, total, failure)
    return Published(count, total - count)


def _within_limits(most_urgent_first: Sequence[Change]) -> list[Change]:
    chosen: list[Change] = []
    values: set[int | str | None] = set()
    for job, value in most_urgent_first:
        if value in values or len(values) < MAX_TRANSACTIONS:
            values.add(value)
            chosen.append((job, value))
    return chosen[:MAX_EDITS]
