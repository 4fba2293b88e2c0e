"""What the checkpoint rules remember of a job, since a sweep takes the evidence for it."""

from collections.abc import Container

from janitor.checkpoints.evidence import SLACK, Evidence
from janitor.model import Fact
from janitor.units import SECOND

DELETES = Fact("deletes", "")
# Of a name, and for as long as it is in the spool.
CHERISHED = "cherished"
EARLIER_COUNT = "earlier-count"
SEEN = "seen"  # while the job is not known to delete
MAY_DELETE = "may-delete"  # with the second in which it came, in the upload that must stay
# With the second up to which names from an earlier run can be dated.
_CLOCK_SET_BACK = "clock-set-back"


def protects(fact: Fact) -> bool:
    """Whether it is all that keeps a name in the spool."""
    return fact.what in (CHERISHED, EARLIER_COUNT, MAY_DELETE)


def suggests_deleting(fact: Fact) -> bool:
    """Whether it shows, or may show, that the job deletes checkpoints itself."""
    return fact.what in (DELETES.what, CHERISHED, MAY_DELETE)


def still_valid(evidence: Evidence, judged: Container[str] = ()) -> frozenset[Fact]:
    """All that still holds, but for the facts of names that are judged anew."""
    names = {entry.name for entry in evidence.entries if entry.name not in judged}
    kept = [fact for fact in evidence.memory if fact == DELETES or fact.name in names]
    return frozenset(kept) | clock_set_back(evidence)


def clock_set_back(evidence: Evidence) -> set[Fact]:
    """Empty, unless names from an earlier run can pass for those of the latest."""
    job = evidence.job
    known = {f for f in evidence.memory if f.what == _CLOCK_SET_BACK and f.value > job.started}
    newest = max([max(e.ctime, e.mtime) for e in evidence.entries], default=0) // SECOND
    shows = job.clock_set_back or newest > evidence.now + SLACK
    if known or not (shows and 0 < job.started < newest):
        return known
    return {Fact(_CLOCK_SET_BACK, "", newest)}
