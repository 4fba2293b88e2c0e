"""Taking a survey: list the roots, ask the queue, and tell which jobs have left it."""

import contextlib
import os
from collections.abc import Callable, Iterable, Iterator

from janitor import rules
from janitor.condor.queue import Queue, QueueWithClusters, ScheddQueue
from janitor.errors import (
    JanitorError,
    LeaveAloneError,
    ScheddError,
    StoppedError,
    describe,
)
from janitor.model import Job, JobId, Origin, Source, Status
from janitor.quarantine import store
from janitor.reasons import Cause, Skip
from janitor.rules.rule import Tables
from janitor.spool import roots
from janitor.spool.owners import owner_on_disk
from janitor.spool.roots import Place, Root
from janitor.survey import orphan_doubts
from janitor.survey.findings import Survey

Wanted = Callable[[JobId], bool]


def main_root(queue: Queue) -> Root:
    return roots.main_root(queue.site().spool)


def all_roots(queue: ScheddQueue, main: Root, job: JobId | None = None) -> list[Root]:
    """Every root that may have a quarantine. The one that HTCondor uses for `job` comes first.

    SPOOL records the roots in which janitor has made a quarantine. Only HTCondor's configuration
    and the jobs' ads lead to one that was copied or moved since.
    """
    known = store.known_roots(main)
    if not queue.site().has_alternate_roots:
        return known
    seen = take_for_report(queue, main, {}, lambda _: False, [job] if job else [])
    home = seen.root_of(seen.jobs[job]) if job in seen.jobs else None
    in_use = set(seen.alternates.values())
    found = {root.identity: root for root in (*seen.roots, *known)}.values()
    return sorted(found, key=lambda root: (root != home, root not in in_use))


def take(
    queue: Queue,
    main: Root,
    wanted: Wanted = lambda _: True,
    also: Iterable[JobId] = (),
    tables: Tables | None = None,
    levels: roots.Levels | None = None,
) -> Survey:
    """Each root is listed before the schedd is asked, so a job that it does not know has left."""
    survey = Survey(main, orphans_are_taken=rules.orphans_are_taken(tables or {}), levels=levels)
    return _fill(survey, queue, wanted, also)


def take_for_report(
    queue: ScheddQueue,
    main: Root,
    tables: Tables,
    wanted: Wanted = lambda _: True,
    also: Iterable[JobId] = (),
) -> Survey:
    """By the best source that there is, and by any account. No move may follow from it."""
    survey = Survey(main, orphans_are_taken=rules.orphans_are_taken(tables), for_report=True)
    try:
        return _fill(survey, queue, wanted, also)
    except ScheddError as error:
        return take_without_schedd(queue, main, tables, error, wanted, also)


def take_without_schedd(
    queue: ScheddQueue,
    main: Root,
    tables: Tables,
    failure: ScheddError,
    wanted: Wanted = lambda _: True,
    also: Iterable[JobId] = (),
) -> Survey:
    """By the queue's log, or failing that by the owners of the directories."""
    taken = rules.orphans_are_taken(tables)
    survey = Survey(main, orphans_are_taken=taken, source=Source.QUEUE_LOG, for_report=True)
    try:
        logged = queue.logged()
        _fill(survey, logged, wanted, also)
        notices, whole = logged.notices, logged.whole
    except StoppedError:
        raise
    except JanitorError as error:
        survey = Survey(main, orphans_are_taken=taken, source=Source.DISK, for_report=True)
        _list_roots(survey, queue)
        notices, whole = [str(error)], False
    survey.notices[:0] = [str(failure), *notices]
    if not whole:
        # With no whole queue, no directory can be called an orphan.
        unknown = Skip(Cause.NO_SCHEDD, "neither the schedd nor its log tells of it")
        for place in _job_places(survey):
            if place.id not in survey.jobs and wanted(place.id):
                owner = owner_on_disk(place)
                survey.jobs[place.id] = Job(
                    place.id, Status.UNKNOWN, owner, selected=False, barred=unknown
                )
        survey.orphans, survey.live_clusters = {}, None
        survey.clusters = {job.cluster: ad for job, ad in survey.jobs.items()} | survey.clusters
    return survey


def _fill(survey: Survey, queue: Queue, wanted: Wanted, also: Iterable[JobId]) -> Survey:
    _list_roots(survey, queue)
    present, listed = {place.id for place in _job_places(survey)}, len(survey.layouts)
    asked = {*filter(wanted, present), *also}
    survey.jobs = queue.jobs(asked)
    _add_claimed_roots(survey)
    if len(survey.layouts) > listed:
        present = {place.id for place in _job_places(survey)}
    # Whether one orphan is one depends on how many there are.
    suspects = any(map(wanted, present - survey.jobs.keys())) or _cluster_places(survey, wanted)
    if suspects and (unasked := present - asked):
        survey.jobs = queue.jobs(unasked) | survey.jobs
        _add_claimed_roots(survey)
        asked |= unasked
    survey.clusters = {job.cluster: found for job, found in survey.jobs.items()}
    if suspects:
        _find_orphans(survey, queue, wanted, asked)
    return survey


def _job_places(survey: Survey) -> Iterator[Place]:
    for layout in survey.layouts:
        yield from layout.places
        for place, _ in layout.transfers:
            yield place


def _find_orphans(survey: Survey, queue: Queue, wanted: Wanted, asked: set[JobId]) -> None:
    gone = [p for p in _job_places(survey) if p.id not in survey.jobs and p.id in asked]
    survey.orphans = {place: (Origin.LEVEL,) for place in gone if wanted(place.id)}
    with_files = _cluster_places(survey, wanted)
    unsure = {place.id.cluster for place in (*survey.orphans, *with_files)}
    if unsure and isinstance(queue, QueueWithClusters):
        try:
            survey.live_clusters = queue.live_clusters(unsure)
        except ScheddError:
            if survey.orphans_are_taken:
                raise
            return  # A rule that is off must not stop those that are on.
        survey.clusters = survey.live_clusters.clusters | survey.clusters
        for place in with_files:
            if place.id.cluster not in survey.clusters:
                survey.orphans[place] = (*survey.orphans.get(place, ()), Origin.CLUSTER)
    if survey.orphans:
        claimed = {root.path for root in survey.alternates.values() if isinstance(root, Root)}
        survey.doubts = orphan_doubts.by_root(survey.layouts, set(gone), claimed, queue.site())


def _cluster_places(survey: Survey, wanted: Wanted) -> set[Place]:
    """Of the clusters that have files in the spool, but none of the jobs that are known so far."""
    places = [place for layout in survey.layouts for place in layout.cluster_files.values()]
    living = {job.cluster for job in survey.jobs} if places else set()
    return {place for place in places if wanted(place.id) and place.id.cluster not in living}


def _list_roots(survey: Survey, queue: Queue) -> None:
    main = survey.main
    try:
        survey.add(roots.scan(main, survey.levels))
    except (OSError, LeaveAloneError) as error:
        raise JanitorError(f"Cannot list the spool {main.path}: {describe(error)}.") from error
    for root in [] if survey.hidden else store.known_roots(main)[1:]:
        _add_alternate(survey, root)
    for path in queue.site().named_roots:
        # Such a path may be only the beginning of one, so it must show that it is a root.
        with contextlib.suppress(OSError, LeaveAloneError):
            root = roots.alternate_root(path, main)
            has_quarantine = os.path.lexists(root.quarantine_path)
            if root not in survey.roots and (has_quarantine or roots.scan(root).places):
                _add_alternate(survey, root)


def _add_claimed_roots(survey: Survey) -> None:
    """An ad can name any directory. It is a root only if HTCondor has put that job there."""
    claims: dict[str, list[JobId]] = {}
    for job in survey.jobs.values():
        if job.alternate_root and job.alternate_root not in survey.alternates:
            claims.setdefault(job.alternate_root, []).append(job.id)
    for path, claimants in claims.items():
        try:
            root = survey.alternates[path] = roots.alternate_root(path, survey.main)
        except (OSError, LeaveAloneError) as error:
            detail = f"its root is unusable: {describe(error)}"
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
        survey.errors.append(f"Cannot use the spool root {root.path}: {describe(error)}")
