"""What the rule `dead-transfers` may take."""

from janitor.guard.removal import Removal, require
from janitor.model import Origin


def check(removal: Removal) -> None:
    job = removal.evidence.job
    require(removal.origin is Origin.TRANSFER, "it takes a transfer from the wrong place")
    require(not (job.has_shadow or job.running), "the job is still running")
    everything = [*removal.going, *removal.staying]
    # HTCondor writes this file once an upload is complete. The upload is then a real checkpoint.
    require(
        all(e.name != ".ccommit.con" for e in everything),
        "HTCondor has yet to put this upload in place",
    )
    removal.require_older_than(removal.settings.age, everything)
