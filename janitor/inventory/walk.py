"""The one walk, which fills the inventory for every command and for the service."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence

from msgspec.structs import replace

from janitor.condor.queue import Queue
from janitor.config import Config
from janitor.core import Job, JobId
from janitor.core.control import Control
from janitor.core.errors import JanitorError
from janitor.core.parallel import map_in_order
from janitor.inventory import changes, known, layout, outside_jobs, shared_copy, survey, usage
from janitor.inventory.database import Inventory
from janitor.inventory.reading import Keep, Reading, Result, read_job
from janitor.inventory.subject import Subject
from janitor.inventory.survey import Purpose, Scope, Survey
from janitor.inventory.usage import Usage
from janitor.quarantine import contents
from janitor.quarantine.store import QuarantineEntry
from janitor.rules.evidence import Evidence


def for_report(
    config: Config,
    queue: Queue,
    control: Control,
    scope: Scope,
    keep: Keep,
    *,
    also: Iterable[JobId] = (),
    fresh: bool = False,
) -> Usage:
    """Starts from the service's copy of the inventory, unless it is to be `fresh`."""
    main = survey.main_root(queue)
    inventory = shared_copy.load(config) if queue.live and not fresh else Inventory()
    purpose = Purpose.ADVICE if keep is Keep.PLANS else Purpose.SIZES
    seen = survey.take(
        queue, main, config, control, scope, also, inventory=inventory, purpose=purpose
    )
    return Walk(seen, scope, config, keep).refresh(control)


def plans(usage: Usage, config: Config, control: Control) -> list[Result]:
    """The plans of a report's jobs as they would be with another configuration."""
    ids = {result.plan.id for result in usage.results}
    subjects = Scope().subjects(usage.survey, ids)
    readings = map_in_order(lambda s: read_job(s, config, control), subjects, control, "Reading")
    return list(filter(None, map(_result, subjects, readings)))


class Walk:
    def __init__(self, seen: Survey, scope: Scope, config: Config, keep: Keep = Keep.PLANS) -> None:
        self._seen, self._scope, self._config, self._keep = seen, scope, config, keep
        self._inventory = seen.inventory

    def refresh(
        self,
        control: Control,
        entries: Sequence[QuarantineEntry] | None = None,
        only: Collection[JobId] | None = None,
    ) -> Usage:
        """Reads what the survey found unread. After a move, `only` those jobs are read again.

        A caller that has just read the quarantine passes its `entries`, to save a second reading.
        """
        seen, scope, inventory = self._seen, self._scope, self._inventory
        inventory.progress.valid_for = ""
        if entries is None:
            entries = _readable_entries(seen) if scope.is_everything else ()
        if only is None and not scope.is_everything:
            inventory.drop_sizes()
        self._read(scope.subjects(seen, only), entries, control, only)
        may_be_behind = inventory.is_kept or known.count(inventory)
        if only is None and scope.is_everything and may_be_behind:
            self._catch_up(entries, control)
        inventory.progress.refreshed_at, inventory.progress.valid_for = seen.began, seen.settings
        return usage.of(inventory, self._results(), entries, seen, self._config)

    def _catch_up(self, entries: Sequence[QuarantineEntry], control: Control) -> None:
        """Lists every job, if there is a sign that one has changed unseen."""
        seen, inventory = self._seen, self._inventory
        if not changes.has_unexplained(inventory, [r.volume() for r in seen.roots], seen.began):
            return
        for each in seen.layouts:
            changes.drop_changed_listings(inventory, each, f"listed_at < {seen.began}", control)
        already_read = set(seen.unread)
        if dropped := [p for p in layout.unread(inventory, seen.layouts) if p not in already_read]:
            ids = {each.place.id for each in dropped}
            # A job that has left the queue meanwhile is missing until the next refresh.
            seen.jobs |= seen.queue.jobs(ids - seen.jobs.keys())
            seen.unread += dropped
            self._read(self._scope.subjects(seen, ids), entries, control, ids)
        # Every job is now listed, so this records the use that the next refresh compares with.
        changes.has_unexplained(inventory, [r.volume() for r in seen.roots], seen.began)

    def _read(
        self,
        subjects: Sequence[Subject],
        entries: Sequence[QuarantineEntry],
        control: Control,
        only: Collection[JobId] | None,
    ) -> None:
        seen, scope, inventory = self._seen, self._scope, self._inventory
        inventory.drop(only or ())
        inventory.drop_paths()
        for subject, reading in zip(subjects, self._readings(subjects, control), strict=True):
            inventory.add(reading.item)
            if result := _result(subject, reading):
                inventory.results.setdefault(subject.place.id, []).append(result)
        for root in seen.roots:
            inventory.name_volume(root.device, root.path)
        of_orphans = {r.place: r for p in seen.orphans for r in inventory.results.get(p.id, ())}
        for item in outside_jobs.items(seen, scope, of_orphans, entries, control):
            inventory.add(item)
        # A job's size must not depend on which other jobs were asked about.
        needs_others = not scope.is_everything and inventory.links_to_elsewhere()
        inventory.settle(outside_jobs.hard_links(seen, scope, control) if needs_others else ())

    def _readings(self, subjects: Sequence[Subject], control: Control) -> Iterator[Reading]:
        def read(subject: Subject) -> Reading:
            return read_job(subject, self._config, control, self._keep)

        if self._inventory.is_kept:
            return self._read_and_remember(subjects, control)
        return map_in_order(read, subjects, control, "Reading")

    def _read_and_remember(
        self, subjects: Sequence[Subject], control: Control
    ) -> Iterator[Reading]:
        ages = known.ages_that_matter(self._config)
        numbers = {each.root: each.number for each in self._seen.layouts}
        places = Counter(subject.place.id for subject in subjects)
        for subject in subjects:
            control.proceed()
            stamps = known.stamps_of(subject) if places[subject.place.id] == 1 else None
            listed: list[Evidence] = []
            reading = read_job(subject, self._config, control, observer=listed.append)
            number, evidence = numbers[subject.place.root], next(iter(listed), None)
            known.add(self._inventory, number, stamps, evidence, reading, ages)
            yield reading

    def _results(self) -> list[Result]:
        found = [result for some in self._inventory.results.values() for result in some]
        return sorted(found, key=lambda result: (result.plan.job is None, result.place.id))


def _result(subject: Subject, reading: Reading) -> Result | None:
    if reading.plan is None:
        return None
    plan = replace(reading.plan, job=subject.job if isinstance(subject.job, Job) else None)
    return Result(subject.place, plan, reading.is_listed, reading.details)


def _readable_entries(seen: Survey) -> list[QuarantineEntry]:
    try:
        return contents.entries(r for r in seen.roots if r.quarantine_path not in seen.hidden)
    except (OSError, JanitorError):
        return []  # The quarantine is then counted file by file, which says what is wrong.
