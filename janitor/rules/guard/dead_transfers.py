"""What the rule `dead-transfers` may take."""

from janitor.core import Origin
from janitor.rules.guard.removal import Removal, require


def check(removal: Removal) -> None:
    job = removal.evidence.job
    require(removal.origin is Origin.TRANSFER, "it takes a transfer from the wrong place")
    require(not (job.run.has_shadow or job.running), "the job is still running")
    everything = [*removal.going, *removal.staying]
    # HTCondor writes this file once an upload is complete. The upload is then a real checkpoint.
    require(
        all(e.name != ".ccommit.con" for e in everything),
        "HTCondor has yet to put this upload in place",
    )
    removal.require_older_than(removal.settings.age, everything)
