"""Takes a survey: lists the spool, asks the queue about its jobs, and finds the orphans.

A root is SPOOL, or another directory in which ALTERNATE_JOB_SPOOL puts jobs. An orphan is a job's
directory, or a cluster's files, whose job has left the queue.
"""

import contextlib
import os
from collections.abc import Callable, Iterable, Iterator

from janitor import rules
from janitor.condor.queue import Queue, ScheddQueue
from janitor.core import Job, JobId, Origin, Status
from janitor.core.errors import JanitorError, LeaveAloneError, ScheddError, describe
from janitor.core.job import Matches
from janitor.core.reasons import Cause, Skip
from janitor.inventory.survey import lost_log, orphan_doubts
from janitor.inventory.survey.findings import Survey
from janitor.quarantine import store
from janitor.rules.rule import Tables
from janitor.spool import roots
from janitor.spool.owners import owner_on_disk
from janitor.spool.roots import Place, Root

Wanted = Callable[[JobId], bool]


def main_root(queue: Queue) -> Root:
    return roots.main_root(queue.site().spool)


def all_roots(queue: ScheddQueue, main: Root, job: JobId | None = None) -> list[Root]:
    """Every root that may have a quarantine. The root that HTCondor uses for `job` comes first.

    janitor records in SPOOL the roots in which it has made a quarantine. If a root was later copied
    or moved, only HTCondor's configuration and the jobs' ads lead to its new location.
    """
    known = store.known_roots(main)
    if not queue.site().has_alternate_roots:
        return known
    also = [job] if job else []
    seen = queue.or_its_log(lambda q: take(q, main, {}, lambda _: False, also, for_report=True))
    home = seen.root_of(seen.jobs[job]) if job in seen.jobs else None
    in_use = set(seen.alternates.values())
    found = {root.identity: root for root in (*seen.roots, *known)}.values()
    return sorted(found, key=lambda root: (root != home, root not in in_use))


def take(
    queue: Queue,
    main: Root,
    tables: Tables,
    wanted: Wanted = lambda _: True,
    also: Iterable[JobId] = (),
    *,
    levels: roots.Levels | None = None,
    for_report: bool = False,
) -> Survey:
    """Surveys the spool. The jobs in `also` are looked up even if they have no directory.

    Each root is listed before the queue is asked about its jobs. If the schedd then does not know
    a listed job, that job has left the queue, and cannot be one that was submitted a moment later.

    No file may be moved because of a survey `for_report`, which tolerates an unreadable quarantine.
    """
    taken = rules.orphans_are_taken(tables)
    survey = Survey(main, queue, orphans_are_taken=taken, levels=levels, for_report=for_report)
    _list_roots(survey, queue)
    present, listed = _ids_to_ask_about(survey), len(survey.layouts)
    asked = {*filter(wanted, present), *also}
    survey.jobs = queue.jobs(asked)
    _add_claimed_roots(survey)
    if len(survey.layouts) > listed:
        present = _ids_to_ask_about(survey)
    # An orphan is in doubt if most jobs are missing from the queue. So if any wanted job may be an
    # orphan, the queue is also asked about all the jobs that are not wanted.
    may_have_orphans = any(map(wanted, present - survey.jobs.keys())) or _cluster_places(
        survey, wanted
    )
    if may_have_orphans and (unasked := present - asked):
        survey.jobs = queue.jobs(unasked) | survey.jobs
        _add_claimed_roots(survey)
        asked |= unasked
    survey.clusters = {job.cluster: found for job, found in survey.jobs.items()}
    survey.lost_log = lost_log.find(queue)
    if may_have_orphans:
        _find_orphans(survey, queue, wanted, asked)
    if not queue.is_whole:
        _add_unknown_jobs(survey, wanted)
    survey.notices[:0] = queue.notices
    return survey


def _add_unknown_jobs(survey: Survey, wanted: Wanted) -> None:
    """A job that is missing from an incomplete queue may still exist, so none is an orphan."""
    unknown = Skip(
        Cause.NO_SCHEDD, "the schedd does not answer, and the job queue log does not show this job"
    )
    for place in _job_places(survey):
        if place.id not in survey.jobs and wanted(place.id):
            owner, unselected = owner_on_disk(place), Matches(selected=False)
            survey.jobs[place.id] = Job(
                place.id, Status.UNKNOWN, owner, barred=unknown, matches=unselected
            )
    survey.orphans, survey.live_clusters = {}, None
    survey.clusters = {job.cluster: ad for job, ad in survey.jobs.items()} | survey.clusters


def _job_places(survey: Survey) -> Iterator[Place]:
    for layout in survey.layouts:
        yield from layout.places
        for place, _ in layout.transfers:
            yield place


def _ids_to_ask_about(survey: Survey) -> set[JobId]:
    return {place.id for place in _job_places(survey)}


def _find_orphans(survey: Survey, queue: Queue, wanted: Wanted, asked: set[JobId]) -> None:
    gone = [p for p in _job_places(survey) if p.id not in survey.jobs and p.id in asked]
    survey.orphans = {place: (Origin.LEVEL,) for place in gone if wanted(place.id)}
    with_files = _cluster_places(survey, wanted)
    clusters_to_ask_about = {place.id.cluster for place in (*survey.orphans, *with_files)}
    if clusters_to_ask_about:
        try:
            survey.live_clusters = queue.live_clusters(clusters_to_ask_about)
        except ScheddError:
            if survey.orphans_are_taken:
                raise
            # No rule that takes orphans is on, so this failure must not stop the other rules.
            return
    if survey.live_clusters:
        survey.clusters = survey.live_clusters.clusters | survey.clusters
        for place in with_files:
            if place.id.cluster not in survey.clusters:
                survey.orphans[place] = (*survey.orphans.get(place, ()), Origin.CLUSTER)
    if survey.orphans:
        claimed = {root.path for root in survey.alternates.values() if isinstance(root, Root)}
        survey.doubts = orphan_doubts.by_root(
            survey.layouts, set(gone), claimed, queue, log_is_lost=bool(survey.lost_log)
        )


def _cluster_places(survey: Survey, wanted: Wanted) -> set[Place]:
    """The locations of shared files of those clusters for which no job has been found so far."""
    places = [place for layout in survey.layouts for place in layout.cluster_files.values()]
    known_clusters = {j.cluster for j in survey.jobs} if places else set()
    return {
        place for place in places if wanted(place.id) and place.id.cluster not in known_clusters
    }


def _list_roots(survey: Survey, queue: Queue) -> None:
    main = survey.main
    try:
        survey.add(roots.scan(main, survey.levels))
    except (OSError, LeaveAloneError) as error:
        raise JanitorError(f"Cannot list the spool {main.path}: {describe(error)}.") from error
    for root in [] if survey.hidden else store.known_roots(main)[1:]:
        _add_alternate(survey, root)
    for path in queue.site().named_roots:
        # A path in ALTERNATE_JOB_SPOOL may be only a prefix, as in strcat("/spool/", Owner). It
        # counts as a root only if it contains a quarantine or job directories.
        with contextlib.suppress(OSError, LeaveAloneError):
            root = roots.alternate_root(path, main)
            has_quarantine = os.path.lexists(root.quarantine_path)
            if root not in survey.roots and (has_quarantine or roots.scan(root).places):
                _add_alternate(survey, root)


def _add_claimed_roots(survey: Survey) -> None:
    """Adds the alternate roots that the jobs' ads lead to.

    An ad can name any directory, so a directory counts as a root only if it contains the directory
    of a job that names it.
    """
    claims: dict[str, list[JobId]] = {}
    for job in survey.jobs.values():
        if job.matches.alternate_root and job.matches.alternate_root not in survey.alternates:
            claims.setdefault(job.matches.alternate_root, []).append(job.id)
    for path, claimants in claims.items():
        try:
            root = survey.alternates[path] = roots.alternate_root(path, survey.main)
        except (OSError, LeaveAloneError) as error:
            detail = f"janitor cannot use its spool directory: {describe(error)}"
            survey.alternates[path] = Skip(Cause.UNSAFE_PATH, detail)
            continue
        places = (Place(root, job, flat) for job in claimants for flat in (False, True))
        known = any(layout.root.path == root.path for layout in survey.layouts)
        if not known and any(os.path.lexists(place.path) for place in places):
            _add_alternate(survey, root)


def _add_alternate(survey: Survey, root: Root) -> None:
    try:
        survey.add(roots.scan(root, survey.levels))
    except (OSError, LeaveAloneError, JanitorError) as error:
        survey.errors.append(f"Cannot use the spool directory {root.path}: {describe(error)}")
