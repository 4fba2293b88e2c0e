"""The facts about a job that the checkpoint rules store for later sweeps.

A sweep removes the files from which a rule learnt something. For example, a job deletes step-7 and
keeps step-5, so the job wants step-5. Once a sweep has taken step-7 from the spool, only a stored
fact still shows that.
"""

from collections.abc import Container

from janitor.core import Fact
from janitor.core.units import SECOND
from janitor.rules.evidence import SLACK, Evidence

# The job deletes old checkpoints itself. This fact stays for the life of the job.
DELETES = Fact("deletes", "")

# Each of the next four facts is about one file, and is stored only while that file is in the spool.

# The job kept this file on purpose while it deleted or skipped one with a higher number.
CHERISHED = "cherished"
# This file is among the highest-numbered from before the job restarted its numbering.
EARLIER_COUNT = "earlier-count"
# An earlier sweep saw this file. This is stored only while the job is not known to delete files.
SEEN = "seen"
# The job may delete checkpoints itself, so the whole upload that brought this file must stay. The
# fact's value is the second in which the file arrived.
MAY_DELETE = "may-delete"

# A person wrote this file, as its ctime showed. The fact's value is the second of its mtime, which
# a copy of the spool keeps.
BY_HAND = "by-hand"

# A commit saw this version of the file. The fact stays when the job sends the file again.
FIRST_SEEN = "first-seen"

# The clock was set back. The fact's value is the latest time, in seconds, that a file from an
# earlier run can have. The fact holds until a run starts at or after that time.
_CLOCK_SET_BACK = "clock-set-back"


def protects(fact: Fact) -> bool:
    """Whether the fact can be the only thing that stops a later sweep from taking a file."""
    return fact.what in (CHERISHED, EARLIER_COUNT, MAY_DELETE)


def suggests_deleting(fact: Fact) -> bool:
    """Whether the fact shows, or may show, that the job deletes checkpoints itself."""
    return fact.what in (DELETES.what, CHERISHED, MAY_DELETE)


def still_valid(evidence: Evidence, judged: Container[str] = ()) -> frozenset[Fact]:
    """The stored facts that still hold, together with any new sign that the clock was set back.

    Facts about files that have left the spool are dropped. So are facts about the file names in
    `judged`, because the caller has just worked those facts out again. Facts with an identity are
    not the caller's, and those that call a file dead stay for as long as the file is the same.
    """
    identities = {entry.name: entry.identity for entry in evidence.entries}

    def holds(fact: Fact) -> bool:
        if fact.identity is None:
            return fact.name not in judged
        return fact.what == FIRST_SEEN or fact.identity == identities[fact.name]

    kept = [f for f in evidence.memory if f == DELETES or (f.name in identities and holds(f))]
    return frozenset(kept) | clock_set_back(evidence)


def clock_set_back(evidence: Evidence) -> set[Fact]:
    """A fact that says that the clock was set back, or an empty set if there is no such problem.

    After the clock is set back, a file from an earlier run can have a time after the start of the
    latest run. The file then looks as if the latest run had sent it.
    """
    job = evidence.job
    stored = {f for f in evidence.memory if f.what == _CLOCK_SET_BACK and f.value > job.run.started}
    newest = max([max(e.ctime, e.mtime) for e in evidence.entries], default=0) // SECOND
    was_set_back = job.run.clock_set_back or newest > evidence.now + SLACK
    if stored or not (was_set_back and 0 < job.run.started < newest):
        return stored
    return {Fact(_CLOCK_SET_BACK, "", newest)}
