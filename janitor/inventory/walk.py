"""The one walk, which fills the inventory for every command and for the service."""

from collections.abc import Collection, Iterator, Sequence

from msgspec.structs import replace

from janitor.config import Config
from janitor.core import Job, JobId
from janitor.core.control import Control
from janitor.core.errors import JanitorError
from janitor.core.parallel import map_in_order
from janitor.inventory import outside_jobs, usage
from janitor.inventory.cache import Cache
from janitor.inventory.database import Inventory
from janitor.inventory.reading import Keep, Reading, Result, read_job
from janitor.inventory.subject import Subject
from janitor.inventory.survey import Scope, Survey
from janitor.inventory.usage import Usage
from janitor.quarantine import contents
from janitor.quarantine.store import QuarantineEntry
from janitor.spool.roots import Place


class Walk:
    def __init__(
        self,
        seen: Survey,
        scope: Scope,
        config: Config,
        *,
        cache: Cache | None = None,
        committing: bool = False,
        keep: Keep = Keep.PLANS,
    ) -> None:
        self._seen, self._scope, self._config = seen, scope, config
        self._cache, self._committing, self._keep = cache, committing, keep
        self._inventory = Inventory()
        self._results: dict[Place, Result] = {}

    def refresh(
        self,
        control: Control,
        entries: Sequence[QuarantineEntry] | None = None,
        only: Collection[JobId] | None = None,
    ) -> Usage:
        """Reads the scope into the inventory. With `only`, no other job is read again.

        A caller that has just read the quarantine passes its `entries`, to save a second reading.
        """
        seen, scope, inventory = self._seen, self._scope, self._inventory
        subjects = scope.subjects(seen, only)
        inventory.drop(only or ())
        if entries is None:
            entries = _readable_entries(seen) if scope.is_everything else ()
        for root in seen.roots:
            inventory.name_volume(root.device, root.path)
        for subject, reading in zip(subjects, self._read(subjects, control, only), strict=True):
            inventory.add(reading.item)
            self._keep_plan(subject, reading)
        for item in outside_jobs.items(seen, scope, self._results, entries, control):
            inventory.add(item)
        # A job's size must not depend on which other jobs were asked about.
        needs_others = not scope.is_everything and inventory.has_links_to_elsewhere()
        inventory.settle(outside_jobs.hard_links(seen, scope, control) if needs_others else ())
        return usage.of(inventory, list(self._results.values()), entries, seen, self._config)

    def _read(
        self, subjects: Sequence[Subject], control: Control, only: Collection[JobId] | None
    ) -> Iterator[Reading]:
        def read(subject: Subject) -> Reading:
            return read_job(subject, self._config, control, self._keep)

        if self._cache and only is None:
            return self._cache.read(subjects, self._config, control, self._committing)
        return map_in_order(read, subjects, control, "Reading")

    def _keep_plan(self, subject: Subject, reading: Reading) -> None:
        if reading.plan is None:
            self._results.pop(subject.place, None)
            return
        plan = replace(reading.plan, job=subject.job if isinstance(subject.job, Job) else None)
        self._results[subject.place] = Result(
            subject.place, plan, reading.is_listed, reading.details
        )


def _readable_entries(seen: Survey) -> list[QuarantineEntry]:
    try:
        return contents.entries(r for r in seen.roots if r.quarantine_path not in seen.hidden)
    except (OSError, JanitorError):
        return []  # The quarantine is then counted file by file, which says what is wrong.
