"""A job's directories, or a cluster's files, that the queue no longer knows."""

from collections.abc import Sequence

from janitor.checkpoints.evidence import Evidence, Why, seconds
from janitor.model import Assessment, Entry, Form, Generation, Kind, Origin, Verdict
from janitor.reasons import Cause, Reason, Skip
from janitor.units import SECOND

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
    dated = [entry for entry in everything if entry.files] or everything
    written = max(map(seconds, dated))
    parts = [_claim(origin, remains[origin], written, evidence) for origin in remains]
    doubt = evidence.doubt_of_queue or _from_an_earlier_queue(dated, evidence)
    return [Assessment(NAME, tuple(parts), doubt=doubt)]


def _from_an_earlier_queue(entries: Sequence[Entry], evidence: Evidence) -> Skip | None:
    """This goes by mtime, because a copy of the spool keeps that and not the ctime."""
    if min(entry.oldest for entry in entries) >= evidence.queue_created * SECOND:
        return None
    detail = "it has files older than the queue, so it may be a job of a queue that was lost"
    return Skip(Cause.QUEUE_IN_DOUBT, detail)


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
