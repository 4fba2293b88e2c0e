"""Which jobs the user asked about, with --job, --constraint, --owner and --counts-for."""

from collections.abc import Collection, Sequence

from msgspec import Struct

from janitor.core import Job, JobId, JobSelector, Origin
from janitor.inventory.subject import Subject
from janitor.inventory.survey.findings import Survey
from janitor.spool.owners import owner_on_disk
from janitor.spool.roots import Place


class Scope(Struct, frozen=True):
    """A job must meet all of these conditions."""

    jobs: Sequence[JobSelector] = ()
    # Whether --constraint was given. The expression itself is evaluated while each ad is read, and
    # the result is in Job.matches.selected.
    constrained: bool = False
    owner: str | None = None
    counts_for: str | None = None

    @property
    def is_everything(self) -> bool:
        return not (self.jobs or self.constrained) and self.owner is self.counts_for is None

    def includes(self, job: JobId) -> bool:
        """Whether --job allows this id."""
        return not self.jobs or any(selector.matches(job) for selector in self.jobs)

    def includes_place(self, place: Place, job: Job | None) -> bool:
        return self.includes(place.id) and self._meets_constraint_and_owner(place, job)

    def includes_cluster(self, place: Place, seen: Survey) -> bool:
        """Whether a cluster's shared files are included. Naming one of its jobs is not enough.

        The files of a cluster that has left the queue are planned as part of its job 0.
        """
        if Origin.CLUSTER in seen.orphans.get(place, ()):
            return self.includes_place(place, None)
        is_named = not self.jobs or JobSelector(place.id.cluster) in self.jobs
        job = seen.clusters.get(place.id.cluster)
        return is_named and self._meets_constraint_and_owner(place, job)

    def _meets_constraint_and_owner(self, place: Place, job: Job | None) -> bool:
        if self.constrained and not (job and job.matches.selected):
            return False
        if self.owner is self.counts_for is None:
            return True
        owner = job.owner if job else owner_on_disk(place)
        return self.includes_names(owner, job.counts_for if job else "")

    def includes_names(self, owner: str, group: str) -> bool:
        return self.owner in (None, owner) and self.counts_for in (None, group or owner)

    def subjects(self, seen: Survey, only: Collection[JobId] | None = None) -> list[Subject]:
        found = [each for each in seen.subjects() if only is None or each.place.id in only]
        if self.is_everything:
            return found
        return [s for s in found if self.includes_place(s.place, seen.jobs.get(s.place.id))]


EVERYTHING = Scope()
