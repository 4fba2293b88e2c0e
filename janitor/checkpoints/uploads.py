"""What the spool's own times say of a job's uploads.

A file's mtime is its arrival. Its ctime is the commit, which follows every arrival of its upload.
So f came in an earlier upload than g if f.ctime < g.mtime. A chown or a rename only makes a ctime
later: that can hide the border between two uploads, but cannot make a name look older.
"""

from collections.abc import Iterable, Sequence
from itertools import pairwise
from operator import attrgetter

from msgspec import Struct

from janitor.checkpoints.evidence import SLACK, SLOWEST_TRANSFER, Evidence, seconds
from janitor.model import Entry, Job
from janitor.units import SECOND

HTCONDORS_OWN = "_condor_"
# Seconds. The ad's dates are whole, and the shadow notes each a moment after the event.
MARGIN = 2
_SLOWEST_FLUSH = 10 * SLOWEST_TRANSFER  # bytes per second


class Upload(Struct, frozen=True, eq=False):
    """The names that came in one upload, and in no later one."""

    entries: tuple[Entry, ...]  # in order of arrival
    may_be_several: bool  # Their ctimes are not their commit, so this may be several uploads.

    @property
    def names(self) -> list[str]:
        return sorted(entry.name for entry in self.entries)

    @property
    def size(self) -> int:
        return sum(entry.size for entry in self.entries)

    @property
    def arrived(self) -> float:
        return seconds(self.entries[-1])


def of(evidence: Evidence) -> list[Upload]:
    """Newest first."""
    groups: list[list[Entry]] = []
    commit = 0
    for entry in sorted(evidence.entries, key=attrgetter("mtime", "name")):
        if not groups or 0 < commit < entry.mtime:
            groups.append([])
            commit = entry.ctime
        groups[-1].append(entry)
        commit = min(commit, entry.ctime)
    return [Upload(tuple(group), _is_blurred(group, evidence.job)) for group in reversed(groups)]


def _is_blurred(group: list[Entry], job: Job) -> bool:
    first, last = group[0], group[-1]
    if not all(entry.ctime for entry in group):
        return True
    if is_dated(job):
        began = job.upload_started - MARGIN
        if seconds(first) < began <= seconds(last):
            return True
        if began <= seconds(first) and seconds(last) < job.upload_finished + 1:
            return False
    return _has_a_late_ctime(group) or _has_a_pause(group, job)


def _has_a_late_ctime(group: Sequence[Entry]) -> bool:
    """Later than a commit can have come, as after a chown."""
    last = group[-1]
    wait = (max(entry.ctime for entry in group) - last.mtime) / SECOND
    return wait > MARGIN + last.size / _SLOWEST_FLUSH


def _has_a_pause(group: list[Entry], job: Job) -> bool:
    return any(_is_a_pause(earlier, later, job) for earlier, later in pairwise(group))


def _is_a_pause(earlier: Entry, later: Entry, job: Job) -> bool:
    """Longer than the later name can have taken to arrive."""
    allowed = MARGIN if is_dated(job) else SLACK
    return seconds(later) - seconds(earlier) > allowed + later.size / SLOWEST_TRANSFER


def likely_parts(upload: Upload, job: Job) -> list[list[Entry]]:
    """Splits at each pause what a chown may have merged into one upload. Newest first.

    A pause alone is no reason to split, since a single upload can stall.
    """
    may_be_merged = upload.may_be_several and _has_a_late_ctime(upload.entries)
    parts = [[upload.entries[0]]]
    for earlier, later in pairwise(upload.entries):
        if may_be_merged and _is_a_pause(earlier, later, job):
            parts.append([])
        parts[-1].append(later)
    return parts[::-1]


def is_dated(job: Job) -> bool:
    """Whether the ad's dates of a transfer out are those of a checkpoint."""
    return job.upload_started > 0 and (job.checkpoints_itself or job.uploads_at_eviction)


def came_before(entries: Iterable[Entry], arrival: int) -> bool:
    """Whether these were all committed before that mtime, and so in an earlier upload."""
    return all(0 < entry.ctime < arrival for entry in entries)


def came_in_latest_run(entry: Entry, job: Job) -> bool:
    # The run before it can have sent an upload within the second of the start.
    return job.started > 0 and seconds(entry) >= job.started + 1
