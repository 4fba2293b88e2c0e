"""What a transfer that was cut off left in a job's .tmp directory.

HTCondor discards it at the job's next start, which for a held job may never come.
"""

from janitor.checkpoints.evidence import Evidence, Why, seconds
from janitor.model import Assessment, Generation, Kind, Origin, Verdict
from janitor.reasons import Reason

NAME = "dead-transfers"


def claims(evidence: Evidence) -> list[Assessment]:
    if not (entries := evidence.incoming):
        return []
    written = max(map(seconds, entries))
    kept = _why_it_stays(written, evidence)
    dead = Reason.DEAD_TRANSFER, f"nothing came for {evidence.settings.dead_transfers.age}"
    transfer = Generation(
        "transfer",
        Verdict.KEEP if kept else Verdict.REMOVE,
        *(kept or dead),
        written,
        sum(entry.size for entry in entries),
        tuple(sorted(entry.name for entry in entries)),
        origin=Origin.TRANSFER,
        kind=Kind.DEAD_TRANSFER,
    )
    return [Assessment(NAME, (transfer,))]


def _why_it_stays(written: float, evidence: Evidence) -> Why | None:
    age = evidence.settings.dead_transfers.age
    if evidence.job.has_shadow or evidence.job.running:
        return Reason.LEFT_ALONE, "the job's shadow may still be writing it"
    if evidence.now - written < age.seconds:
        return Reason.TOO_NEW, f"it was written less than {age} ago"
    return evidence.pin_outside(Origin.TRANSFER, evidence.incoming)
