"""What the rule `orphans` may take."""

import re

from janitor.core import Origin
from janitor.core.units import SECOND
from janitor.rules.guard.removal import Removal, require


def check(removal: Removal) -> None:
    evidence = removal.evidence
    cluster, proc = evidence.job.id
    allowed = {
        Origin.LEVEL: rf"cluster{cluster}\.proc{proc}\.subproc0(\.tmp|\.swap)?",
        Origin.CLUSTER: rf"cluster{cluster}\.ickpt\.subproc0|condor_submit\.{cluster}\.\w+",
    }.get(removal.origin)
    require(not evidence.job.status and not evidence.queue_doubt, "the job may be in the queue")
    for entry in removal.going:
        require(allowed and re.fullmatch(allowed, entry.name), f"it would remove {entry.name}")
    not_empty = [entry for entry in (*removal.going, *removal.staying) if entry.files]
    removal.require_older_than(removal.settings.age, not_empty)
    for entry in not_empty:
        in_this_queue = entry.oldest // SECOND >= evidence.queue_created
        require(in_this_queue, f"{entry.name} is older than the queue")
