"""What each owner or group has in the spool, beside its limit."""

from collections import Counter

from janitor.config import Limits
from janitor.core import ClusterId
from janitor.core.limits import Allowance
from janitor.inventory.survey import Survey
from janitor.inventory.totals import Usage


def of(usage: Usage, seen: Survey, limits: Limits) -> list[Allowance]:
    """Least room first, and those without a limit last. Empty if no limit is configured.

    The quarantine belongs to nobody. Files without an ad count for the account that owns them.
    """
    if not limits.refuses_submissions:
        return []
    used = Counter(dict.fromkeys(limits.owners, 0))
    for share in usage.shares:
        if isinstance(share.id, ClusterId):
            job = seen.clusters.get(share.id.cluster)
        elif share.id is not None:
            job = seen.jobs.get(share.id)
        else:
            continue
        used[job.counts_for if job and job.counts_for else share.owner] += share.size
    found = [Allowance(name, size, limits.of(name)) for name, size in used.items() if name]
    return sorted(found, key=lambda each: (each.room is None, each.room, -each.used, each.name))
