"""What a survey has found out about the spool and the queue."""

import os

from msgspec import Struct
from msgspec.structs import replace

from janitor.condor.queue import Queue
from janitor.core import Job, JobId, LiveClusters, Origin
from janitor.core.reasons import Cause, Skip
from janitor.inventory import known, layout
from janitor.inventory.database import Inventory
from janitor.inventory.layout import Layout, Present
from janitor.inventory.subject import Orphan, Subject
from janitor.inventory.survey import orphan_doubts
from janitor.inventory.survey.lost_log import LostLog
from janitor.quarantine import store
from janitor.spool.roots import Place, Root

_MOVED = Skip(Cause.CHANGED, "its ad has come to name another spool directory")


class Survey(Struct):
    main: Root  # HTCondor's SPOOL. A site can have further roots through ALTERNATE_JOB_SPOOL.
    queue: Queue
    inventory: Inventory
    began: float
    settings: str = ""  # The version and the settings, on which all in the inventory depends.
    layouts: list[Layout] = []  # One for each root.
    # The directories that must be read, because the inventory does not know them.
    unread: list[Present] = []
    # Only the jobs that the queue was asked about. A plan is never made from an older ad.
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
    for_report: bool = False  # No move will follow, so an unreadable quarantine is no error.
    hidden: list[str] = []  # The paths of the quarantines that this account cannot read.
    lost_log: LostLog | None = None

    @property
    def roots(self) -> list[Root]:
        return [layout.root for layout in self.layouts]

    def root_of(self, job: Job) -> Root | Skip:
        path = job.matches.alternate_root
        return self.alternates.get(path, _MOVED) if path else self.main

    def add(self, root: Root) -> Layout:
        found = layout.update(self.inventory, root)
        # A sweep must fail if it cannot read the notes, or it would take restored files again.
        if self.for_report and not store.is_readable(root):
            self.noted[root.path] = set()
            self.hidden.append(root.quarantine_path)
        else:
            self.noted[root.path] = store.noted_jobs(root)
        self.layouts.append(found)
        self.errors += found.errors
        self.notices += found.notices
        return found

    def departed(self, of: Layout) -> set[str]:
        """The jobs that have a note in this root, but no files. Empty if some may be unseen."""
        noted = set() if of.errors or of.notices else self.noted[of.root.path]
        present = layout.with_files(self.inventory, of, filter(None, map(known.job_of_note, noted)))
        return noted.difference(map(str, present))

    def subjects(self) -> list[Subject]:
        """The unread jobs, and each orphan even if it has no directory in its place."""
        queued = []
        # The jobs lie in memory in this order, which keeps the walk's helper process small.
        for place, has_directory, is_swapping in sorted(
            self.unread, key=lambda each: each.place.id
        ):
            if job := self.jobs.get(place.id):
                has_note, misplaced = self._has_note(place), self._why_misplaced(place, job)
                queued.append(Subject(place, job, has_note, misplaced, has_directory, is_swapping))
        return [*queued, *map(self._orphan, self.orphans)]

    def _has_note(self, place: Place) -> bool:
        noted = self.noted[place.root.path]
        return bool(noted) and str(place.id) in noted

    def _orphan(self, place: Place) -> Subject:
        # A log that is cut between two lines looks whole, so only the schedd can confirm an orphan.
        live = self.live_clusters if self.queue.live else None
        orphan = Orphan(
            origins=self.orphans.get(place, (Origin.LEVEL,)),
            doubt=self.doubts.get(place.root.path) or orphan_doubts.of_job(place.id, live),
            queue_created=live.queue_created if live else 0,
        )
        return Subject(place, orphan, self._has_note(place))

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
