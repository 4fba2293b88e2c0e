"""A job's directories, or a cluster's files, that the queue no longer knows."""

from collections.abc import Sequence

from janitor.checkpoints.evidence import Evidence, Why, seconds
from janitor.model import Assessment, Entry, Form, Generation, Kind, Origin, Verdict
from janitor.reasons import Reason

NAME = "orphans"
_PARTS = {
    Origin.LEVEL: ("directory", Form.DIRECTORY),
    Origin.CLUSTER: ("cluster-files", Form.FILE),
}


def claims(evidence: Evidence) -> list[Assessment]:
    remains = evidence.remains
    if not (everything := [entry for entries in remains.values() for entry in entries]):
        return []
    # An empty directory, as nearly every .tmp is, tells the time only if no file does.
    written = max(map(seconds, [entry for entry in everything if entry.files] or everything))
    parts = [_claim(origin, remains[origin], written, evidence) for origin in remains]
    return [Assessment(NAME, tuple(parts), doubt=evidence.doubt_of_queue)]


def _claim(
    origin: Origin, entries: Sequence[Entry], written: float, evidence: Evidence
) -> Generation:
    kept = _why_it_stays(origin, entries, written, evidence)
    old = Reason.ORPHAN, f"not in the queue, and unchanged for {evidence.settings.orphans.age}"
    return Generation(
        _PARTS[origin][0],
        Verdict.KEEP if kept else Verdict.REMOVE,
        *(kept or old),
        written,
        sum(entry.size for entry in entries),
        tuple(sorted(entry.name for entry in entries)),
        origin=origin,
        kind=Kind.ORPHAN,
        always_quarantine=True,
    )


def _why_it_stays(
    origin: Origin, entries: Sequence[Entry], written: float, evidence: Evidence
) -> Why | None:
    age = evidence.settings.orphans.age
    if evidence.now - written < age.seconds:
        return Reason.TOO_NEW, f"it was written less than {age} ago"
    if pin := evidence.pin_outside(origin, entries):
        return pin
    if odd := [entry.name for entry in entries if entry.form is not _PARTS[origin][1]]:
        return Reason.IRREGULAR, f"{odd[0]} is no {_PARTS[origin][1]}, so HTCondor did not make it"
    return None
