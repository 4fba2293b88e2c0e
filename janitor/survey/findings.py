"""What one look at the queue and the spool found."""

import contextlib
import os
import pwd
from collections.abc import Callable, Iterator
from functools import lru_cache

from msgspec import Struct
from msgspec.structs import replace

from janitor.checkpoints.evidence import Evidence
from janitor.config import OptInRules, Policy
from janitor.errors import (
    LeaveAloneError,
    skip_for,
)
from janitor.model import Census, Job, JobId, JobPlan, Origin, Source, Status
from janitor.quarantine import store
from janitor.reasons import Cause, Skip
from janitor.spool import fs, remains, roots
from janitor.spool.roots import Layout, Place, Root
from janitor.survey import doubts, examination

Observer = Callable[[Evidence, JobPlan], None]


class Survey(Struct):
    main: Root
    layouts: list[Layout] = []
    jobs: dict[JobId, Job] = {}
    errors: list[str] = []
    notices: list[str] = []
    # By the text in the ad: the root that it stands for, or why it is none.
    alternates: dict[str, Root | Skip] = {}
    noted: dict[str, set[str]] = {}
    rules: OptInRules = OptInRules()
    source: Source = Source.SCHEDD
    # Taken only if some cluster with files in the spool has no job in `jobs`.
    census: Census | None = None
    clusters: dict[int, Job] = {}  # the living ones with files in the spool, each by one job
    orphans: dict[Place, tuple[Origin, ...]] = {}
    doubts: dict[str, Skip] = {}  # by root: why its orphans may be none
    for_report: bool = False  # No move follows, so the quarantine may be out of sight.
    hidden: list[str] = []  # the quarantines that this account cannot read
    levels: roots.Levels | None = None  # the service's memory of the last listing

    @property
    def places(self) -> list[Place]:
        return [place for layout in self.layouts for place in layout.places]

    @property
    def subjects(self) -> list[Place]:
        """All that gets a plan: each job's directory, and each orphan even if it has none."""
        return [*(place for place in self.places if place.id in self.jobs), *self.orphans]

    @property
    def roots(self) -> list[Root]:
        return [layout.root for layout in self.layouts]

    def root_of(self, job: Job) -> Root | Skip:
        return self.alternates[job.alternate_root] if job.alternate_root else self.main

    def add(self, layout: Layout) -> None:
        # Without its notes, a sweep would take what was restored.
        hidden = self.for_report and not store.is_readable(layout.root)
        self.noted[layout.root.path] = set() if hidden else store.noted_jobs(layout.root)
        self.hidden += [layout.root.quarantine_path] if hidden else []
        self.layouts.append(layout)
        self.errors += layout.errors
        self.notices += layout.notices

    def examine(self, place: Place, policy: Policy, observer: Observer | None = None) -> JobPlan:
        with self.examined(place, policy) as (plan, evidence):
            if observer and evidence:
                observer(evidence, plan)
            return plan

    @contextlib.contextmanager
    def examined(self, place: Place, policy: Policy) -> Iterator[tuple[JobPlan, Evidence | None]]:
        """The plan, and the evidence for it if the job could be read. That is open meanwhile."""
        job = self.jobs.get(place.id)
        has_note = str(place.id) in self.noted[place.root.path]
        with contextlib.ExitStack() as opened:
            result: tuple[JobPlan, Evidence | None]
            try:
                if job is None:
                    origins = self.orphans.get(place, (Origin.LEVEL,))
                    doubt = self.doubts.get(place.root.path) or doubts.of_job(place.id, self.census)
                    unknown = Job(place.id, Status.UNKNOWN, owner_on_disk(place))
                    subject = examination.Subject(place, unknown, has_note, policy, self.rules)
                    created = self.census.born if self.census else 0
                    result = examination.of_orphan(subject, origins, doubt, created)
                else:
                    self._require_home(place, job)
                    subject = examination.Subject(place, job, has_note, policy, self.rules)
                    result = examination.of_job(subject, opened)
            # Whatever goes wrong with one job is that job's verdict, and nobody else's.
            except Exception as error:
                owner = job.owner if job else owner_on_disk(place)
                skip = skip_for(error) if job or self.rules.orphans.enabled else examination.ORPHAN
                result = JobPlan(place.id, owner, place.path, job, skip=skip), None
            yield result

    def _require_home(self, place: Place, job: Job) -> None:
        if not job.status and self.source is not Source.SCHEDD:
            return  # No ad says where it belongs.
        home = self.root_of(job)
        if isinstance(home, Skip):
            raise LeaveAloneError(home.cause, home.detail)
        if place.flat or home.path != place.root.path:
            used = replace(place, root=home, flat=False).path
            if home.path != place.root.path or os.path.lexists(used):
                raise LeaveAloneError(Cause.ELSEWHERE, f"HTCondor keeps its files in {used}")


def owner_on_disk(place: Place, suffix: str = "") -> str:
    """Of its directory, or failing that of anything else that the job has left."""
    candidates = [(place.levels, place.name + ending) for ending in (suffix, ".tmp", ".swap")]
    candidates += [(place.levels[:1], name) for name in remains.candidates(place, Origin.CLUSTER)]
    for levels, name in candidates:
        with contextlib.suppress(OSError, LeaveAloneError):
            with fs.Closing(place.root.open(levels)) as parent:
                uid = os.lstat(name, dir_fd=parent).st_uid
            return account_name(uid)
    return ""


@lru_cache(maxsize=4096)
def account_name(uid: int) -> str:
    try:
        return pwd.getpwuid(uid).pw_name
    except KeyError:
        return f"uid {uid}"
