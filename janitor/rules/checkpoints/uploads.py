"""Working out from the times of a job's files which of them came in the same upload.

HTCondor receives an upload in the job's .tmp directory, so a file's mtime is the time at which the
file arrived. When the last file has arrived, HTCondor renames them all into the job's directory,
which sets their ctimes. HTCondor calls this the "commit" of the upload. It has nothing to do with
`janitor --commit`.

So file A came in an earlier upload than file B if A.ctime < B.mtime. A chown or another rename can
only make a ctime later. That can make two uploads look like one, but it cannot make a file look
older than it is.
"""

from collections.abc import Iterable, Sequence
from itertools import pairwise
from operator import attrgetter

from msgspec import Struct

from janitor.core import Entry, Job
from janitor.core.units import SECOND
from janitor.rules.evidence import SLACK, SLOWEST_TRANSFER, Evidence, seconds

# How many seconds a time in the job's ad can differ from the time on the disk. The ad has only
# whole seconds, and the shadow records each time a moment after the event.
MARGIN = 2
# The clock that the shadow reads advances only at the kernel's ticks, and files get finer times. So
# a file can be dated a few milliseconds into a second that the shadow has not seen yet.
_CLOCK_LAG = 0.1
# The lowest assumed speed, in bytes per second, at which a received file is flushed to the disk.
_SLOWEST_FLUSH = 10 * SLOWEST_TRANSFER


class Upload(Struct, frozen=True, eq=False):
    """The files that came in one upload, without those that a later upload has replaced."""

    entries: tuple[Entry, ...]  # The file that arrived first comes first.
    # These files may have come in several uploads, because their ctimes may not be the time of
    # HTCondor's commit. That happens after a chown, for example.
    may_be_several: bool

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
    """Groups the job's files into uploads, and returns the newest upload first."""
    groups: list[list[Entry]] = []
    earliest_ctime = 0
    for entry in sorted(evidence.entries, key=attrgetter("mtime", "name")):
        if not groups or 0 < earliest_ctime < entry.mtime:
            groups.append([])
            earliest_ctime = entry.ctime
        groups[-1].append(entry)
        earliest_ctime = min(earliest_ctime, entry.ctime)
    return [
        Upload(tuple(group), _may_be_several_uploads(group, evidence.job))
        for group in reversed(groups)
    ]


def _may_be_several_uploads(group: list[Entry], job: Job) -> bool:
    """Whether these files, which the ctimes put into one upload, may have come in several."""
    first, last = group[0], group[-1]
    if not all(entry.ctime for entry in group):
        return True
    if ad_has_upload_times(job):
        began = job.run.upload_started - MARGIN
        # The latest upload began after the first of these files arrived, and before the last.
        if seconds(first) < began <= seconds(last):
            return True
        # All these files arrived between the start and the end of the latest upload.
        if began <= seconds(first) and not came_after_latest_upload(last, job):
            return False
    return _has_a_late_ctime(group) or _has_a_pause(group, job)


def _has_a_late_ctime(group: Sequence[Entry]) -> bool:
    """Whether a ctime is too long after the last arrival to be HTCondor's commit of the upload.

    A chown leaves such ctimes.
    """
    last = group[-1]
    wait = (max(entry.ctime for entry in group) - last.mtime) / SECOND
    return wait > MARGIN + last.size / _SLOWEST_FLUSH


def _has_a_pause(group: list[Entry], job: Job) -> bool:
    return any(_is_a_pause(earlier, later, job) for earlier, later in pairwise(group))


def _is_a_pause(earlier: Entry, later: Entry, job: Job) -> bool:
    """Whether more time passed between two files than the later file can have needed to arrive."""
    allowed = MARGIN if ad_has_upload_times(job) else SLACK
    return seconds(later) - seconds(earlier) > allowed + later.size / SLOWEST_TRANSFER


def split_if_merged(upload: Upload, job: Job) -> list[list[Entry]]:
    """Splits an upload into the real uploads that a chown may have merged, newest first.

    The upload is split at each pause between two files, but only if its ctimes were changed later.
    A pause alone is no reason to split, because a single upload can stall.
    """
    may_be_merged = upload.may_be_several and _has_a_late_ctime(upload.entries)
    parts = [[upload.entries[0]]]
    for earlier, later in pairwise(upload.entries):
        if may_be_merged and _is_a_pause(earlier, later, job):
            parts.append([])
        parts[-1].append(later)
    return parts[::-1]


def ad_has_upload_times(job: Job) -> bool:
    """Whether the job's ad gives the time of a checkpoint upload.

    If the job sends no checkpoints, the same attributes give the time of its final output transfer.
    """
    return job.run.upload_started > 0 and (
        job.checkpointing.has_exit_code or job.checkpointing.uploads_at_eviction
    )


def came_before(entries: Iterable[Entry], arrival: int) -> bool:
    """Whether all these files came in an earlier upload than a file whose mtime is `arrival`."""
    return all(0 < entry.ctime < arrival for entry in entries)


def came_after_latest_upload(entry: Entry, job: Job) -> bool:
    """Whether the file arrived after the second in which the ad says that the upload ended."""
    return seconds(entry) >= job.run.upload_finished + 1 + _CLOCK_LAG


def came_in_latest_run(entry: Entry, job: Job) -> bool:
    # The ad gives the start in whole seconds. A file that arrived within that second may still
    # belong to the previous run.
    return job.run.started > 0 and seconds(entry) >= job.run.started + 1
