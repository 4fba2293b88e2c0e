"""Takes a survey: lists the spool, asks the queue about its jobs, and finds the orphans.

A root is SPOOL, or another directory in which ALTERNATE_JOB_SPOOL puts jobs. An orphan is a job's
directory, or a cluster's files, whose job has left the queue.
"""

import contextlib
import os
import time
from collections.abc import Callable, Iterable
from enum import Enum, auto

from janitor import __version__, rules
from janitor.condor.queue import Queue, ScheddQueue
from janitor.config import Config
from janitor.core import Job, JobId, JobSelector, Origin, Status
from janitor.core.control import Control
from janitor.core.errors import JanitorError, LeaveAloneError, ScheddError, describe
from janitor.core.job import Matches
from janitor.core.reasons import Cause, Skip
from janitor.inventory import changes, known, layout, running_service
from janitor.inventory.database import Inventory
from janitor.inventory.survey import lost_log, orphan_doubts
from janitor.inventory.survey.findings import Survey
from janitor.inventory.survey.scope import EVERYTHING, Scope
from janitor.quarantine import store
from janitor.spool import roots
from janitor.spool.owners import owner_on_disk
from janitor.spool.roots import Place, Root

Wanted = Callable[[JobId], bool]


class Purpose(Enum):
    """No file may be moved because of the first two, which tolerate an unreadable quarantine."""

    SIZES = auto()
    ADVICE = auto()  # From here on, the plans are needed too.
    DRY_RUN = auto()
    COMMIT = auto()  # It never acts on a plan from an earlier refresh.


def main_root(queue: Queue) -> Root:
    return roots.main_root(queue.site().spool)


def all_roots(queue: ScheddQueue, main: Root, job: JobId | None = None) -> list[Root]:
    """Every root that may have a quarantine. The root that HTCondor uses for `job` comes first.

    janitor records in SPOOL the roots in which it has made a quarantine. If a root was later copied
    or moved, only HTCondor's configuration and the jobs' ads lead to its new location.
    """
    recorded = store.known_roots(main)
    if not queue.site().alternate_job_spool:
        return recorded
    no_job, also = Scope([JobSelector(-1)]), [job] if job else []
    seen = queue.or_its_log(lambda q: take(q, main, Config(), q.schedd_queue.control, no_job, also))
    home = seen.root_of(seen.jobs[job]) if job in seen.jobs else None
    in_use = set(seen.alternates.values())
    found = {root.identity: root for root in (*seen.roots, *recorded)}.values()
    return sorted(found, key=lambda root: (root != home, root not in in_use))


def take(
    queue: Queue,
    main: Root,
    config: Config,
    control: Control,
    scope: Scope = EVERYTHING,
    also: Iterable[JobId] = (),
    *,
    inventory: Inventory | None = None,
    purpose: Purpose = Purpose.SIZES,
) -> Survey:
    """Surveys the spool. The jobs in `also` are looked up even if they have no directory.

    Each root is listed before the queue is asked about its jobs. If the schedd then does not know
    a listed job, that job has left the queue, and cannot be one that was submitted a moment later.
    """
    survey = Survey(main, queue, inventory or Inventory(), time.time())
    survey.orphans_are_taken = rules.orphans_are_taken(config.rules)
    survey.for_report = purpose in (Purpose.SIZES, Purpose.ADVICE)
    _Taking(survey, config, control, scope, purpose).run(also)
    survey.notices[:0] = queue.notices
    return survey


class _Taking:
    def __init__(
        self, survey: Survey, config: Config, control: Control, scope: Scope, purpose: Purpose
    ) -> None:
        self._survey, self._inventory, self._queue = survey, survey.inventory, survey.queue
        self._config, self._control, self._scope, self._purpose = config, control, scope, purpose
        self._asked: set[JobId] = set()
        self._unread_version = 0, 0  # A survey only adds roots, and only drops known jobs.

    def run(self, also: Iterable[JobId]) -> None:
        survey, inventory, wanted = self._survey, self._inventory, self._scope.includes
        in_doubt = self._begin()
        self._list_roots()
        elsewhere = set(self._queue.elsewhere())
        elsewhere -= known.ids(inventory) if elsewhere else set()
        self._asked = {*filter(wanted, self._unread_ids()), *also, *elsewhere, *in_doubt}
        survey.jobs = self._queue.jobs(self._asked)
        changes.drop_changed_ads(inventory, in_doubt, survey.jobs)
        self._add_claimed_roots()
        layout.forget_all_but(inventory, survey.layouts)
        unread = self._unread_ids()
        self._ask(filter(wanted, unread))
        without_job = self._find_clusters()
        # An orphan is in doubt if most jobs are missing from the queue. So if any wanted job may be
        # an orphan, the queue is also asked about all the jobs that are not wanted.
        may_have_orphans = any(map(wanted, unread - survey.jobs.keys())) or without_job
        if may_have_orphans and self._ask(unread):
            without_job = self._find_clusters()
        if lost := lost_log.find(self._queue):
            survey.lost_log, inventory.progress.log = lost, None
        if may_have_orphans:
            _find_orphans(survey, wanted, self._asked, without_job)
        if not self._queue.is_whole:
            _add_unknown_jobs(survey, wanted)

    def _begin(self) -> set[JobId]:
        """Drops the jobs that must be read in any case. Returns those whose ads are in doubt."""
        inventory, scope, site = self._inventory, self._scope, self._queue.site()
        settings = ascii((__version__, running_service.settings(self._config), site))
        if inventory.progress.valid_for != settings:
            inventory.clear()
        # If this refresh is cut short, the next one starts from an empty inventory.
        inventory.progress.valid_for, self._survey.settings = "", settings
        known.drop_the_others(inventory)
        if scope.owner is not None and not scope.constrained:
            inventory.drop([j for j in known.of_owner(inventory, scope.owner) if scope.includes(j)])
        elif not scope.is_everything:
            inventory.drop([job for job in known.ids(inventory) if scope.includes(job)])
        if self._purpose is Purpose.COMMIT:
            inventory.drop(known.ids(inventory, "needs_commit"))
        if self._purpose is not Purpose.SIZES and not inventory.is_kept:
            with_plans = "needs_advice" if self._purpose is Purpose.ADVICE else "is_notable"
            inventory.drop(known.ids(inventory, with_plans))
        in_doubt = changes.ads_in_doubt(inventory, site, self._config)
        if inventory.is_kept:
            return in_doubt
        inventory.drop(in_doubt)  # Only the process that has read an ad can compare it.
        return set()

    def _unread_ids(self) -> set[JobId]:
        survey = self._survey
        version = len(survey.layouts), known.count(self._inventory)
        if version != self._unread_version:
            survey.unread, self._unread_version = [], version
            survey.unread = layout.unread(self._inventory, survey.layouts)
        return {each.place.id for each in survey.unread}

    def _ask(self, ids: Iterable[JobId]) -> bool:
        if not (new := set(ids) - self._asked):
            return False
        self._asked |= new
        self._survey.jobs |= self._queue.jobs(new)
        self._add_claimed_roots()
        self._unread_ids()
        return True

    def _find_clusters(self) -> set[Place]:
        """Returns the places of the shared files of those clusters for which it finds no job."""
        survey = self._survey
        places = {p for each in survey.layouts for p in each.cluster_files.values()}
        clusters = {place.id.cluster for place in places}
        self._ask(filter(None, (known.last_of_cluster(self._inventory, c) for c in clusters)))
        ids = sorted(job for job in survey.jobs if job.cluster in clusters) if clusters else ()
        survey.clusters = {job.cluster: survey.jobs[job] for job in ids}
        wanted = (place for place in places if self._scope.includes(place.id))
        return {place for place in wanted if place.id.cluster not in survey.clusters}

    def _add(self, root: Root) -> None:
        added = self._survey.add(root)
        if self._scope.is_everything:
            noted = self._survey.noted[root.path]
            changes.drop_changed_directories(
                self._inventory, added, noted, self._config, self._control
            )

    def _add_alternate(self, root: Root) -> None:
        try:
            self._add(root)
        except (OSError, LeaveAloneError, JanitorError) as error:
            self._control.proceed()
            self._survey.errors.append(
                f"Cannot use the spool directory {root.path}: {describe(error)}"
            )

    def _list_roots(self) -> None:
        survey, main = self._survey, self._survey.main
        try:
            self._add(main)
        except (OSError, LeaveAloneError) as error:
            raise JanitorError(f"Cannot list the spool {main.path}: {describe(error)}.") from error
        for root in [] if survey.hidden else store.known_roots(main)[1:]:
            self._add_alternate(root)
        for path in self._queue.site().named_roots:
            # A path in ALTERNATE_JOB_SPOOL may be only a prefix, as in strcat("/spool/", Owner). It
            # counts as a root only if it contains a quarantine or job directories.
            with contextlib.suppress(OSError, LeaveAloneError):
                root = roots.alternate_root(path, main)
                has_quarantine = os.path.lexists(root.quarantine_path)
                if root not in survey.roots and (has_quarantine or layout.has_jobs(root)):
                    self._add_alternate(root)

    def _add_claimed_roots(self) -> None:
        """Adds the alternate roots that the jobs' ads lead to.

        An ad can name any directory, so a directory counts as a root only if it contains the
        directory of a job that names it.
        """
        survey = self._survey
        if not self._queue.site().alternate_job_spool and self._queue.live:
            return
        claims: dict[str, list[JobId]] = {}
        read_in = list(known.alternate_roots(self._inventory))
        in_ads = ((job.matches.alternate_root, 0, job.id) for job in survey.jobs.values())
        for path, _, job in (*read_in, *in_ads):
            if path and path not in survey.alternates:
                claims.setdefault(path, []).append(job)
        for path, claimants in claims.items():
            try:
                root = survey.alternates[path] = roots.alternate_root(path, survey.main)
            except (OSError, LeaveAloneError) as error:
                detail = f"janitor cannot use its spool directory: {describe(error)}"
                survey.alternates[path] = Skip(Cause.UNSAFE_PATH, detail)
                continue
            places = (Place(root, job, flat) for job in claimants for flat in (False, True))
            is_listed = any(each.path == root.path for each in survey.roots)
            if not is_listed and any(os.path.lexists(place.path) for place in places):
                self._add_alternate(root)
        # A link in such a path can have come to lead to another directory.
        by_number = {each.number: each.root for each in survey.layouts}
        self._inventory.drop(
            [job for path, n, job in read_in if survey.alternates[path] != by_number.get(n)]
        )


def _add_unknown_jobs(survey: Survey, wanted: Wanted) -> None:
    """A job that is missing from an incomplete queue may still exist, so none is an orphan."""
    unknown = Skip(
        Cause.NO_SCHEDD, "the schedd does not answer, and the job queue log does not show this job"
    )
    for place, _, _ in survey.unread:
        if place.id not in survey.jobs and wanted(place.id):
            owner, unselected = owner_on_disk(place), Matches(selected=False)
            survey.jobs[place.id] = Job(
                place.id, Status.UNKNOWN, owner, barred=unknown, matches=unselected
            )
    survey.orphans, survey.live_clusters = {}, None
    survey.clusters = {job.cluster: ad for job, ad in survey.jobs.items()} | survey.clusters


def _find_orphans(
    survey: Survey, wanted: Wanted, asked: set[JobId], with_files: set[Place]
) -> None:
    """`with_files` are the places of the clusters that have shared files, but perhaps no job."""
    queue = survey.queue
    gone = [each for each in survey.unread if each.place.id not in survey.jobs]
    gone = sorted((each for each in gone if each.place.id in asked), key=lambda e: e.place.id)
    survey.orphans = {place: (Origin.LEVEL,) for place, _, _ in gone if wanted(place.id)}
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
        survey.doubts = orphan_doubts.by_root(
            survey.layouts,
            {
                each.root: layout.count_directories(survey.inventory, each)
                for each in survey.layouts
            },
            [each.place for each in gone if each.has_directory],
            {root.path for root in survey.alternates.values() if isinstance(root, Root)},
            queue,
            log_is_lost=bool(survey.lost_log),
        )
