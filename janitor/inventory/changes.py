"""Deciding which jobs must be read again, and dropping them from the inventory.

| What has changed                          | How it shows                                       |
| A job's ad                                | The queue's log names the job or its cluster.      |
| The names in its directories, or its note | Their stamps.                                      |
| A file is old enough for some rule        | The time, which is worked out in advance.          |
| A file in place, or a subdirectory        | Only in a listing. The jobs take turns to get one. |

Whatever shows in none of these ways is found within an hour, or once it moves the volume's use.
"""

import math
import time
from collections.abc import Collection, Iterable, Mapping, Sequence

from janitor.condor import log_follower
from janitor.condor.messages import Site
from janitor.config import Config
from janitor.core import Job, JobId
from janitor.core.control import Control
from janitor.core.errors import LeaveAloneError
from janitor.core.parallel import map_in_order
from janitor.core.units import HOUR
from janitor.inventory import known, stamps
from janitor.inventory.database import Inventory
from janitor.inventory.layout import Layout
from janitor.spool import fs, listing
from janitor.spool.roots import Volume

LISTED_EACH_TIME = 2000  # A spool with no more jobs than this is always exact.
UNEXPLAINED_SHARE = 0.01


def ads_in_doubt(inventory: Inventory, site: Site, config: Config) -> set[JobId]:
    """The known jobs whose ads may have changed. See `drop_changed_ads` for the next step."""
    progress, now = inventory.progress, time.time()
    progress.log, named = log_follower.read(site.queue_log, progress.log, site.attributes_read)
    # The schedd can keep a line back for five seconds, and a short queue is cheap to ask about.
    is_small = known.count(inventory) <= LISTED_EACH_TIME
    if named is None or is_small or not 0 <= now - progress.all_asked_at < _hour(inventory, config):
        progress.all_asked_at = now
        return known.ids(inventory)
    inventory.choose(named)
    return (
        known.ids(inventory, "ad_may_change")
        | known.ids(inventory, "(cluster, proc) IN chosen")
        | known.ids(inventory, "cluster IN (SELECT cluster FROM chosen WHERE proc = -1)")
    )


def drop_changed_ads(
    inventory: Inventory, in_doubt: Collection[JobId], answer: Mapping[JobId, Job]
) -> None:
    inventory.choose(in_doubt)
    rows = inventory.db.execute(
        "SELECT cluster, proc, ad FROM chosen JOIN known USING (cluster, proc)"
    )
    inventory.drop([(c, p) for c, p, ad in rows if hash(answer.get(JobId(c, p))) != ad])


def drop_changed_directories(
    inventory: Inventory, layout: Layout, noted: Iterable[str], config: Config, control: Control
) -> None:
    db, root, now = inventory.db, layout.root, time.time()
    here = f"root = {layout.number}"
    changed: list[tuple[int, int]] = []
    # This loop takes most of the time of a refresh.
    query = f"SELECT cluster, proc, path, directory, transfer FROM known WHERE {here}"
    with fs.Closing(root.open()) as fd:
        for cluster, proc, path, directory, transfer in db.execute(query):
            if stamps.of(path, fd) != directory or stamps.of(path + b".tmp", fd) != transfer:
                changed.append((cluster, proc))
    control.proceed()
    inventory.drop(changed)
    inventory.drop(known.ids(inventory, f"{here} AND NOT {now} BETWEEN read_at AND expires_at"))
    _drop_changed_notes(inventory, layout, noted)
    _take_turns(inventory, layout, config, control)


def _drop_changed_notes(inventory: Inventory, layout: Layout, noted: Iterable[str]) -> None:
    query = "SELECT cluster || '.' || proc, note FROM known WHERE root = ? AND note"
    before = dict(inventory.db.execute(query, (layout.number,)))
    changed = (
        known.job_of_note(name)
        for name in {*noted, *before}
        if known.stamp_of_note(layout.root, name) != before.get(name, stamps.MISSING)
    )
    inventory.drop(list(filter(None, changed)))


def _take_turns(inventory: Inventory, layout: Layout, config: Config, control: Control) -> None:
    """Lists the jobs that are watched, and those that were listed longest ago."""
    now, hour, count = time.time(), _hour(inventory, config), LISTED_EACH_TIME
    if inventory.is_kept and hour > 0:
        share = (now - inventory.progress.refreshed_at) / hour
        count = max(count, math.ceil(share * known.count(inventory)))
    oldest = f"""SELECT cluster, proc FROM known WHERE root = {layout.number} AND NOT is_watched
        ORDER BY listed_at LIMIT {count}"""
    due = f"is_watched OR listed_at < {now - hour} OR (cluster, proc) IN ({oldest})"
    drop_changed_listings(inventory, layout, due, control)


def drop_changed_listings(
    inventory: Inventory, layout: Layout, where: str, control: Control
) -> None:
    db, now = inventory.db, time.time()
    query = f"SELECT cluster, proc, path, listing FROM known WHERE root = ? AND ({where})"
    due = db.execute(query, (layout.number,)).fetchall()
    with fs.Closing(layout.root.open()) as root:
        listed = map_in_order(lambda row: _listing(root, row[2]), due, control, "Listing")
        changed = [row[:2] for row, found in zip(due, listed, strict=True) if found != row[3]]
    inventory.drop(changed)
    inventory.choose(row[:2] for row in due)
    db.execute("UPDATE known SET listed_at = ? WHERE (cluster, proc) IN chosen", (now,))


def _listing(root: int, path: bytes) -> int | None:
    try:
        with fs.Closing(fs.open_directory(root, path.decode())) as fd:
            return listing.fingerprint(listing.entries_of(fd, listing.names_in(fd)))
    except (OSError, LeaveAloneError):
        return None  # Reading the job says what is wrong.


def has_unexplained(inventory: Inventory, volumes: Sequence[Volume], began: float) -> bool:
    """Whether a job that was not listed since `began` may have changed much.

    A new hard link is such a sign too, because the file's other name may be in any job.
    """
    progress, links = inventory.progress, inventory.links_to_elsewhere()
    rest = {v.device: v.used - inventory.total(v.device).amount.allocated for v in volumes}
    has_new_link, progress.links_to_elsewhere = not links <= progress.links_to_elsewhere, links
    if not inventory.db.execute("SELECT 1 FROM known WHERE listed_at < ?", (began,)).fetchone():
        progress.uncounted = rest
        return False
    moved = ((abs(rest[v.device] - progress.uncounted.get(v.device, 0)), v.size) for v in volumes)
    return has_new_link or any(change > UNEXPLAINED_SHARE * size for change, size in moved)


def _hour(inventory: Inventory, config: Config) -> float:
    """The service must not wait a whole hour, because its next sweep would then be too late."""
    return HOUR - config.interval.seconds if inventory.is_kept else HOUR
