"""The part of the spool that --owner, --job and --constraint ask about."""

import contextlib
import difflib
from collections.abc import Sequence

from msgspec import Struct

from janitor import survey
from janitor.condor.queue import ScheddQueue
from janitor.config import Config, Policy
from janitor.control import Control
from janitor.errors import LeaveAloneError
from janitor.model import Form, Job, JobId, JobPlan, JobSelector, Source
from janitor.parallel import map_items
from janitor.rules import core_dumps
from janitor.spool.roots import Place
from janitor.survey import Survey, owner_on_disk
from janitor.usage import measure
from janitor.usage.appraisal import Appraisal, appraisal_of
from janitor.usage.meter import Meter
from janitor.usage.shares import Usage


class Selection(Struct, frozen=True):
    """A job must meet all of it. The queue applies the constraint."""

    owner: str | None = None
    jobs: Sequence[JobSelector] = ()
    constraint: str | None = None

    @property
    def is_everything(self) -> bool:
        return self.owner is None and self.constraint is None and not self.jobs

    def names(self, job: JobId) -> bool:
        return not self.jobs or any(selector.matches(job) for selector in self.jobs)

    def names_whole_cluster(self, cluster: int) -> bool:
        return not self.jobs or JobSelector(cluster) in self.jobs

    def admits(self, place: Place, job: Job | None) -> bool:
        # With no ad, nothing can be said to meet a constraint.
        if self.constraint is not None and not (job and job.status and job.selected):
            return False
        return self.owner in (None, job.owner if job else owner_on_disk(place))


class Detail(Struct):
    """What an owner's note needs to know of one directory."""

    plan: JobPlan
    nested: list[str] = []  # the names that are no plain files
    cores: dict[str, int] = {}  # sizes by name, of those whose header says so


class Part(Struct):
    usage: Usage
    details: list[Detail] = []


def measure_selected(
    config: Config, queue: ScheddQueue, control: Control, selection: Selection
) -> Part:
    """By the best source that there is. `queue` was made with the selection's constraint."""
    seen = survey.take_for_report(queue, survey.main_root(queue), config.rules, selection.names)
    if selection.is_everything:
        return Part(measure(seen, config.policy, control))
    part = _measure_part(seen, selection, config.policy, control)
    if selection.constraint is not None:
        part.usage.notices += [
            f"--constraint names {name}, an attribute that no job has."
            for name in _unknown_attributes(queue, seen.source)
        ]
    return part


def _unknown_attributes(queue: ScheddQueue, source: Source) -> list[str]:
    if source is Source.QUEUE_LOG:
        logged = queue.logged()
        logged.jobs(())  # The log is not read again.
        return logged.unknown_attributes
    return queue.unknown_attributes


def _measure_part(seen: Survey, selection: Selection, policy: Policy, control: Control) -> Part:
    """Other jobs' directories are not opened, and what belongs to no job is left out."""

    def wanted(place: Place) -> bool:
        return selection.names(place.id) and selection.admits(place, seen.jobs.get(place.id))

    places = list(filter(wanted, seen.subjects))
    looks = map_items(lambda place: _look(seen, place, policy), places, control, "Measuring")
    meter = Meter(seen, control)
    for appraisal, _ in looks:
        meter.job(appraisal)
    for layout in seen.layouts:
        meter.transfers([transfer for transfer in layout.transfers if wanted(transfer[0])])
        for parts, place in layout.cluster_files.items():
            cluster = place.id.cluster
            job = meter.clusters.get(cluster)
            if selection.names_whole_cluster(cluster) and selection.admits(place, job):
                meter.cluster_file(place, parts)
        meter.usage.volumes.append(layout.root.volume())
    meter.usage.notices += _unmatched(seen, selection, meter.usage)
    return Part(meter.finish(), [detail for _, detail in looks])


def _look(seen: Survey, place: Place, policy: Policy) -> tuple[Appraisal, Detail]:
    with seen.examined(place, policy) as (plan, evidence):
        detail = Detail(plan)
        if evidence:
            detail.nested = sorted(e.name for e in evidence.entries if e.form is not Form.FILE)
            with contextlib.suppress(OSError, LeaveAloneError):
                cores = [core for a in core_dumps.claims(evidence) for core in a.generations]
                detail.cores = {c.name: c.size for c in cores if not evidence.job.names(c.name)}
        return appraisal_of(place, plan, evidence), detail


def _unmatched(seen: Survey, selection: Selection, usage: Usage) -> list[str]:
    present = [place.id for place in seen.places]
    notices = [
        f"--job {selector} matches no job that has a directory in the spool."
        for selector in selection.jobs
        if not any(map(selector.matches, present))
    ]
    if usage.shares or usage.unseen:
        return notices
    jobs = [*seen.jobs.values(), *seen.clusters.values()]
    owners = {job.owner for job in jobs}
    if selection.owner is not None and selection.owner not in owners:
        alike = difflib.get_close_matches(selection.owner.lower().partition("@")[0], owners, 1)
        guess = f" Did you mean {alike[0]}?" if alike else ""
        notices.append(f"--owner {selection.owner} matches no job with files in the spool.{guess}")
    if selection.constraint is not None and seen.source is Source.DISK:
        notices.append("--constraint matches no job, since no job's ad could be read.")
    elif selection.constraint is not None and not any(job.selected for job in jobs):
        notices.append("--constraint matches no job with files in the spool.")
    return notices or ["No job that was asked about has any file in the spool."]
