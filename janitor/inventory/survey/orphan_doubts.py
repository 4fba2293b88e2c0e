"""Reasons to doubt that a directory is an orphan, although the schedd does not know its job.

The schedd may have lost its queue, which has happened on full spools. The directory may also belong
to another schedd, because nothing in a job's directory says which schedd made it.
"""

import os
from collections import Counter
from collections.abc import Collection, Mapping, Sequence

from janitor.condor.messages import Site
from janitor.condor.queue import Queue
from janitor.core import JobId, LiveClusters
from janitor.core.reasons import Cause, Skip
from janitor.inventory.layout import Layout
from janitor.inventory.survey import other_schedds
from janitor.inventory.survey.other_schedds import Found, Unreadable
from janitor.spool.roots import Place, Root

# Up to this many orphans raise no doubt about the queue, even if they are most of the directories.
FEW_ORPHANS = 10


def _doubt(detail: str) -> Skip:
    return Skip(Cause.QUEUE_IN_DOUBT, detail)


def of_job(job: JobId, live_clusters: LiveClusters | None) -> Skip | None:
    if live_clusters is None:
        return _doubt("only a running schedd can confirm that it is not in the queue")
    if not live_clusters.highest_cluster:
        return _doubt("the queue is empty")
    if job.cluster > live_clusters.highest_cluster:
        return _doubt("its cluster number is higher than any in the queue")
    if not live_clusters.queue_created:
        return _doubt("the job queue log does not say when the queue was created")
    return None


def by_root(
    layouts: Sequence[Layout],
    directories: Mapping[Root, int],
    gone: Collection[Place],
    claimed: Collection[str],
    queue: Queue,
    log_is_lost: bool,
) -> dict[str, Skip]:
    """Maps a root's path to the reason to doubt all its orphans, if there is such a reason.

    `layouts[0]` must be that of SPOOL. `directories` counts the jobs' directories in each root.
    `gone` has those whose jobs are not in the queue.
    `claimed` has the paths of the roots that the ad of some queued job leads to.
    """
    gone_from = Counter(place.root for place in gone)
    overall = _mostly_gone(len(gone), sum(directories.values()))
    if log_is_lost:
        overall = _doubt("the job queue log is not the file that the schedd uses")
    site, found = queue.site(), {}
    others = other_schedds.beside(queue.live) if queue.live and not overall else []
    for layout in layouts:
        doubt = overall or _mostly_gone(gone_from[layout.root], directories[layout.root])
        if not doubt and layout is layouts[0] and site.spool_used_by_other_schedd:
            doubt = _doubt("the jobs of another schedd also write here; see `janitor check`")
        if not doubt and layout is not layouts[0]:
            doubt = _may_be_shared(layout.root, claimed, site)
        if doubt := doubt or _used_by(others, layout.root, is_spool=layout is layouts[0]):
            found[layout.root.path] = doubt
    return found


def _mostly_gone(gone: int, directories: int) -> Skip | None:
    if gone <= max(FEW_ORPHANS, directories / 2):
        return None
    return _doubt(f"{gone:,} of {directories:,} job directories are not in the queue")


def _may_be_shared(root: Root, claimed: Collection[str], site: Site) -> Skip | None:
    """Why another schedd may also use this alternate root, or None if nothing suggests that."""
    if site.shares_host:
        return _doubt("another schedd on this host may use that spool directory")
    named = {os.path.realpath(path) for path in site.named_roots} - {"/"}
    if not any(f"{root.path}/".startswith(f"{path}/") for path in named):
        return _doubt("ALTERNATE_JOB_SPOOL does not contain the full path of that spool directory")
    if root.path not in claimed and named != {root.path}:
        return _doubt(
            "no job in the queue uses that spool directory, so it may belong to another schedd"
        )
    return None


def _used_by(others: Sequence[Found | Unreadable], root: Root, is_spool: bool) -> Skip | None:
    """Why the configuration of another schedd on this host may send its jobs to this root."""
    for other in others:
        # Without any sign of it, nobody would suspect that a schedd uses another one's SPOOL.
        if isinstance(other, Unreadable):
            if not is_spool:
                return _doubt("janitor cannot read the settings of another schedd on this host")
            continue
        named = {os.path.realpath(path) for path in other.site.named_roots} - {"/"}
        # A path in ALTERNATE_JOB_SPOOL may be only a prefix, as in strcat("/spool", Owner).
        is_named = root.path == other.path or root.path.startswith(tuple(named))
        if is_named or (other.site.alternate_job_spool and not named and not is_spool):
            return _doubt(f"the schedd of {other.path} may use that spool directory too")
    return None
