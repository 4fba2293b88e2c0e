"""Finds the expressions that would remove a job, and so its files, because it has been held.

The holds get the ceiling's subcode, so that an exception for the ceiling covers them too.
"""

import re
from collections.abc import Iterator, Sequence

from janitor.condor.messages import Conflict
from janitor.condor.queue import ScheddQueue
from janitor.core import Job, JobId
from janitor.core.limits import CEILING_SUBCODE
from janitor.core.units import DAY

_OWN, _SITE = "PeriodicRemove", "SYSTEM_PERIODIC_REMOVE"
_EXCEPTION = f"HoldReasonSubCode =!= {CEILING_SUBCODE}"
# The trial is of a hold by the ceiling, and condor_hold gives another reason.
_READS_THE_REASON = re.compile("HoldReason|HoldsByReason", re.IGNORECASE)


def removals(jobs: Sequence[Job], queue: ScheddQueue) -> dict[JobId, list[Conflict]]:
    """Only one of the jobs that are alike is tried, because each trial is a query."""
    of_site = _site_expressions(queue)
    own = queue.values([job.id for job in jobs], [f"unparse({_OWN})"]) if jobs else {}
    tried: dict[object, list[Conflict]] = {}
    found = {}
    for job in jobs:
        (text,) = own.get(job.id, [""])
        if (alike := (text, job.owner, job.universe, job.in_spool)) not in tried:
            tried[alike] = list(_trial(job.id, of_site | {_OWN: text}, queue))
        found[job.id] = tried[alike]
    return found


def _site_expressions(queue: ScheddQueue) -> dict[str, str]:
    (suffixes,) = queue.settings([f"{_SITE}_NAMES"]).values()
    texts = queue.settings([_SITE, *(f"{_SITE}_{s}" for s in re.findall(r"[^\s,]+", suffixes))])
    return {queue.key_for(name): text for name, text in texts.items() if text}


def _trial(job: JobId, texts: dict[str, str], queue: ScheddQueue) -> Iterator[Conflict]:
    seen = {c.name: c for c in queue.conflicts_with_ceiling(job) if c.action == "remove"}
    for name, text in texts.items():
        if name in seen and not text.endswith(exception(seen[name])):
            yield seen[name]
        elif _READS_THE_REASON.search(text) and _EXCEPTION not in text:
            yield Conflict(name, "remove", None, name == _OWN)


def leaves_time(conflict: Conflict) -> bool:
    """The jobs stay for at least a day, in which somebody can release them."""
    return (conflict.seconds or 0) > DAY and not conflict.also_after_release


def exception(conflict: Conflict) -> str:
    return _EXCEPTION + (f" && Last{_EXCEPTION}" if conflict.also_after_release else "")
