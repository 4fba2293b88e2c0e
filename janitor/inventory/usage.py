"""What fills the spool: the inventory after a walk, with the volumes and what went wrong."""

import os
from collections.abc import Sequence
from errno import EACCES

from msgspec import Struct
from msgspec.structs import replace

from janitor.config import Config, Limits
from janitor.core.limits import Allowance
from janitor.core.reasons import Cause
from janitor.core.text import plural
from janitor.inventory.counting import Severity
from janitor.inventory.database import Inventory
from janitor.inventory.reading import Result
from janitor.inventory.rows import Sort
from janitor.inventory.survey import Survey
from janitor.quarantine.store import QuarantineEntry
from janitor.spool import queue_log, reserve
from janitor.spool.queue_log import QueueLogFile
from janitor.spool.reserve import Reserve
from janitor.spool.roots import Volume


class Usage(Struct, frozen=True):
    inventory: Inventory
    survey: Survey
    results: list[Result]  # The plans of only those jobs about which there is something to say.
    entries: Sequence[QuarantineEntry]  # Those that this account can read, if the scope is whole.
    volumes: list[Volume]  # One for each root.
    queue_log: QueueLogFile
    reserve_size: int
    allowances: list[Allowance]  # Use against the limits, least room first.
    errors: list[str]
    notices: list[str]
    unseen: list[str]  # Paths that belong to another account, and that this one cannot read.

    @property
    def all_volumes(self) -> list[Volume]:
        """The volumes of the spool and of the queue's log, each only once."""
        by_device: dict[int, Volume] = {}
        for volume in queue_log.with_its_volume(self.volumes, self.queue_log):
            by_device.setdefault(volume.device, volume)
        return list(by_device.values())

    @property
    def reserves(self) -> list[Reserve]:
        """Those in use."""
        site = self.survey.queue.site()
        return reserve.in_use(reserve.find(site.spool, site.queue_log, self.reserve_size))

    @property
    def scarcest(self) -> Sort:
        """What the fullest of the spool's volumes will run out of first."""
        fullest = max(self.volumes, key=lambda v: v.highest_percent)
        return Sort.FILES if fullest.is_short_of_inodes else Sort.SIZE

    def with_notices(self, *notices: str) -> "Usage":
        return replace(self, notices=[*self.notices, *notices])


def of(
    inventory: Inventory,
    results: list[Result],
    entries: Sequence[QuarantineEntry],
    seen: Survey,
    config: Config,
) -> Usage:
    site, volumes = seen.queue.site(), [root.volume() for root in seen.roots]
    unseen = inventory.problems(Severity.UNSEEN)
    errors, notices = _problems(inventory, seen, unseen)
    elsewhere = inventory.counted_elsewhere()
    return Usage(
        inventory,
        seen,
        [_without(result, elsewhere.get(result.plan.id, 0)) for result in results],
        entries,
        volumes,
        queue_log.find(site.queue_log, volumes),
        config.reserve.bytes,
        _allowances(inventory, config.limits),
        errors,
        notices,
        unseen,
    )


def _without(result: Result, size: int) -> Result:
    """A plan's total is from the job's listing alone, in which each name of a file counts."""
    total = max(0, result.plan.total - size)
    return replace(result, plan=replace(result.plan, total=total)) if size else result


def _allowances(inventory: Inventory, limits: Limits) -> list[Allowance]:
    """Those without a limit come last. Empty if no limit is configured."""
    if not limits.refuses_submissions:
        return []
    used = dict.fromkeys(limits.owners, 0) | inventory.sizes_for_limits()
    found = [Allowance(name, size, limits.of(name)) for name, size in used.items() if name]
    return sorted(found, key=lambda each: (each.room is None, each.room, -each.used, each.name))


def _problems(inventory: Inventory, seen: Survey, unseen: list[str]) -> tuple[list[str], list[str]]:
    """The errors and notices. A user who is not root gets one about all that they may not read."""
    errors = seen.errors + inventory.problems(Severity.ERROR)
    notices = seen.notices + inventory.problems(Severity.NOTICE)
    if others := {path.removesuffix(".tmp") for path in unseen}.difference(seen.hidden):
        unmeasured = inventory.unmeasured()
        sees_a_job = not unmeasured or inventory.job_sizes().keys() - unmeasured
        (notices if sees_a_job else errors).append(
            f"Not counted: {plural(len(others), 'directory', 'directories')} of other accounts, "
            f"such as {min(others)}. Only root sees them all, so ask your administrator about "
            "those."
        )
    if os.geteuid() == 0 and (seen.hidden or any(os.strerror(EACCES) in e for e in errors)):
        # The remedy comes first, since a report cuts a long list of errors short.
        errors.insert(0, f"Some files cannot be read. {Cause.NO_PERMISSION.remedy}")
    elif seen.hidden:
        notices.append(
            "Only root can see the quarantine, so its files are not counted here. Files that were "
            "restored from it always stay, even if this report calls them removable. To learn what "
            "janitor has removed from a job, or to get it back, ask your administrator."
        )
    return errors, notices
