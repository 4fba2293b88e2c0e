"""One look at the queue and the spool, from which sweeps and reports are made."""

import os
import pwd
import time
from collections.abc import Callable, Iterable

from msgspec import Struct
from msgspec.structs import replace

from janitor import checkpoints
from janitor.checkpoints.evidence import Evidence
from janitor.condor.queue import Queue
from janitor.config import Policy
from janitor.errors import JanitorError, LeaveAloneError, describe, skip_for
from janitor.model import Job, JobId, JobPlan
from janitor.plan import plan_job
from janitor.quarantine import store
from janitor.reasons import Cause, Skip
from janitor.spool import fs, listing, roots
from janitor.spool.directory import JobDirectory
from janitor.spool.roots import Layout, Place, Root

Observer = Callable[[Evidence, JobPlan], None]
ORPHAN = Skip(Cause.ORPHAN, "it is not in the queue")


class Survey(Struct):
    main: Root
    layouts: list[Layout] = []
    jobs: dict[JobId, Job] = {}
    errors: list[str] = []
    notices: list[str] = []
    # By the text in the ad: the root that it stands for, or why it is none.
    alternates: dict[str, Root | Skip] = {}
    noted: dict[str, set[str]] = {}

    @property
    def places(self) -> list[Place]:
        return [place for layout in self.layouts for place in layout.places]

    @property
    def roots(self) -> list[Root]:
        return [layout.root for layout in self.layouts]

    def root_of(self, job: Job) -> Root | Skip:
        return self.alternates[job.alternate_root] if job.alternate_root else self.main

    def add(self, layout: Layout) -> None:
        # Without its notes, a sweep would take what was restored.
        self.noted[layout.root.path] = store.noted_jobs(layout.root)
        self.layouts.append(layout)
        self.errors += layout.errors
        self.notices += layout.notices

    def examine(self, place: Place, policy: Policy, observer: Observer | None = None) -> JobPlan:
        """Whatever goes wrong with one job is that job's verdict, and nobody else's."""
        job = self.jobs.get(place.id)
        if job is None:
            return JobPlan(place.id, owner_on_disk(place), place.path, None, skip=ORPHAN)
        try:
            self._require_home(place, job)
            with JobDirectory(place) as directory:
                return self._plan(directory, job, policy, observer)
        except Exception as error:
            return JobPlan(job.id, job.owner, place.path, job, skip=skip_for(error))

    def _require_home(self, place: Place, job: Job) -> None:
        home = self.root_of(job)
        if isinstance(home, Skip):
            raise LeaveAloneError(home.cause, home.detail)
        used = (
            replace(place, root=home, flat=False).path
            if place.flat or home.path != place.root.path
            else ""
        )
        if home.path != place.root.path or (place.flat and os.path.lexists(used)):
            raise LeaveAloneError(Cause.ELSEWHERE, f"HTCondor keeps its files in {used}")

    def _plan(
        self, directory: JobDirectory, job: Job, policy: Policy, observer: Observer | None
    ) -> JobPlan:
        place, now = directory.place, time.time()
        transfer = directory.transfer(now)
        entries = directory.entries()
        evidence = Evidence(
            job, entries, directory, now, link_targets=directory.link_targets(entries)
        )
        if (noted := self.noted[place.root.path]) and str(job.id) in noted:
            restored, swept = store.pins(place.root, job)
            evidence = replace(evidence, restored=restored, swept_this_run=swept)
        plan = plan_job(place.path, evidence, checkpoints.assess(evidence), transfer, policy)
        if plan.assessment.going:
            plan = replace(plan, fingerprint=listing.fingerprint(evidence.entries))
        if observer:
            observer(evidence, plan)
        return plan


def owner_on_disk(place: Place, suffix: str = "") -> str:
    try:
        with fs.Closing(place.root.open(place.levels)) as parent:
            uid = os.lstat(place.name + suffix, dir_fd=parent).st_uid
    except (OSError, LeaveAloneError):
        return ""
    try:
        return pwd.getpwuid(uid).pw_name
    except KeyError:
        return f"uid {uid}"


def main_root(queue: Queue) -> Root:
    return roots.main_root(queue.site().spool)


def take(
    queue: Queue,
    main: Root,
    wanted: Callable[[JobId], bool] = lambda _: True,
    also: Iterable[JobId] = (),
) -> Survey:
    """The spool is listed first, so a directory whose job the schedd does not know is an orphan."""
    survey = Survey(main)
    try:
        survey.add(roots.scan(main))
    except (OSError, LeaveAloneError) as error:
        raise JanitorError(f"Cannot list the spool {main.path}: {describe(error)}.") from error
    for root in store.known_roots(main)[1:]:
        _add_alternate(survey, root, None)
    ids = {place.id for place in survey.places}
    ids.update(place.id for layout in survey.layouts for place, _ in layout.transfers)
    survey.jobs = queue.jobs({*filter(wanted, ids), *also})

    claims: dict[str, set[JobId]] = {}
    for job in survey.jobs.values():
        if job.alternate_root:
            claims.setdefault(job.alternate_root, set()).add(job.id)
    for path, claimants in claims.items():
        try:
            root = survey.alternates[path] = roots.alternate_root(path, main)
        except (OSError, LeaveAloneError) as error:
            survey.alternates[path] = Skip(
                Cause.UNSAFE_PATH, f"its root is unusable: {describe(error)}"
            )
            continue
        if all(layout.root.path != root.path for layout in survey.layouts):
            _add_alternate(survey, root, claimants)
    return survey


def _add_alternate(survey: Survey, root: Root, claimants: set[JobId] | None) -> None:
    """An ad can name any directory. It is a root only if HTCondor has put that job there."""
    try:
        if claimants is None or any(
            os.path.lexists(Place(root, job, flat).path)
            for job in claimants
            for flat in (False, True)
        ):
            survey.add(roots.scan(root))
    except (OSError, LeaveAloneError, JanitorError) as error:
        survey.errors.append(f"Cannot use the spool root {root.path}: {describe(error)}")
