"""What a survey has found out about the spool and the queue."""

import os
from operator import attrgetter

from msgspec import Struct
from msgspec.structs import replace

from janitor.condor.queue import Queue
from janitor.core import Job, JobId, LiveClusters, Origin
from janitor.core.reasons import Cause, Skip
from janitor.inventory.subject import Orphan, Subject
from janitor.inventory.survey import orphan_doubts
from janitor.inventory.survey.lost_log import LostLog
from janitor.quarantine import store
from janitor.spool.roots import Layout, Levels, Place, Root


class Survey(Struct):
    main: Root  # HTCondor's SPOOL. A site can have further roots through ALTERNATE_JOB_SPOOL.
    queue: Queue
    layouts: list[Layout] = []  # One for each root.
    jobs: dict[JobId, Job] = {}
    errors: list[str] = []
    notices: list[str] = []
    # For each alternate root that some job's ad leads to, the root or why it cannot be used.
    alternates: dict[str, Root | Skip] = {}
    noted: dict[str, set[str]] = {}  # For each root's path, the jobs that have a note there.
    orphans_are_taken: bool = False  # A rule that takes orphans is on.
    # The queue is asked for this only if some files in the spool may be orphans.
    live_clusters: LiveClusters | None = None
    clusters: dict[int, Job] = {}  # For each cluster that has files in the spool, one of its jobs.
    orphans: dict[Place, tuple[Origin, ...]] = {}  # Each with the directories where it has files.
    doubts: dict[str, Skip] = {}  # For a root's path, why its orphans may not really be orphans.
    swapping: set[Place] = set()  # The jobs that have a .swap directory.
    only_transfers: set[Place] = set()  # The jobs that have only a .tmp or .swap directory.
    for_report: bool = False  # No move will follow, so an unreadable quarantine is no error.
    hidden: list[str] = []  # The paths of the quarantines that this account cannot read.
    levels: Levels | None = None  # What the service remembers of the last survey's listings.
    lost_log: LostLog | None = None

    @property
    def places(self) -> list[Place]:
        return [place for layout in self.layouts for place in layout.places]

    @property
    def places_to_plan(self) -> list[Place]:
        """Those of the queued jobs, and that of each orphan even if it has no directory there."""
        queued = [place for place in (*self.places, *self.only_transfers) if place.id in self.jobs]
        # The jobs lie in memory in this order, which keeps the walk's helper process small.
        return [*sorted(queued, key=attrgetter("id")), *self.orphans]

    @property
    def roots(self) -> list[Root]:
        return [layout.root for layout in self.layouts]

    def root_of(self, job: Job) -> Root | Skip:
        return (
            self.alternates[job.matches.alternate_root] if job.matches.alternate_root else self.main
        )

    def add(self, layout: Layout) -> None:
        root = layout.root
        # A sweep must fail if it cannot read the notes, or it would take restored files again.
        if self.for_report and not store.is_readable(root):
            self.noted[root.path] = set()
            self.hidden.append(root.quarantine_path)
        else:
            self.noted[root.path] = store.noted_jobs(root)
        self.layouts.append(layout)
        self.swapping.update(place for place, suffix in layout.transfers if suffix == ".swap")
        self.only_transfers |= {place for place, _ in layout.transfers}.difference(layout.places)
        self.errors += layout.errors
        self.notices += layout.notices

    def subject(self, place: Place) -> Subject:
        noted = self.noted[place.root.path]
        has_note = bool(noted) and str(place.id) in noted
        if job := self.jobs.get(place.id):
            misplaced = self._why_misplaced(place, job)
            has_directory = place not in self.only_transfers
            return Subject(place, job, has_note, misplaced, has_directory, place in self.swapping)
        # A log that is cut between two lines looks whole, so only the schedd can confirm an orphan.
        live = self.live_clusters if self.queue.live else None
        orphan = Orphan(
            origins=self.orphans.get(place, (Origin.LEVEL,)),
            doubt=self.doubts.get(place.root.path) or orphan_doubts.of_job(place.id, live),
            queue_created=live.queue_created if live else 0,
        )
        return Subject(place, orphan, has_note)

    def _why_misplaced(self, place: Place, job: Job) -> Skip | None:
        """None if this is the directory that HTCondor uses for the job."""
        if not job.status and not self.queue.live:
            return None  # There is no ad that could say where the job belongs.
        root = self.root_of(job)
        if isinstance(root, Skip):
            return root
        if place.flat or root.path != place.root.path:
            used = replace(place, root=root, flat=False).path
            if root.path != place.root.path or os.path.lexists(used):
                return Skip(Cause.ELSEWHERE, f"HTCondor keeps its files in {used}")
        return None
