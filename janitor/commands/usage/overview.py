"""The short tables of plain `janitor usage`."""

from msgspec import Struct

from janitor.commands.shared.causes.result import Causes
from janitor.commands.shared.sections import largest, measurement
from janitor.core.control import Control
from janitor.inventory import largest_files
from janitor.inventory.rows import By, Row, Sort
from janitor.inventory.usage import Usage
from janitor.spool.roots import NEARLY_FULL_PERCENT, Volume

_LEAST_LARGE_FILE = 10**6


class Overview(Struct, frozen=True):
    volume: Volume | None  # If the tables are of one volume among several.
    total: Row
    owners: list[Row]
    kinds: list[Row]
    groups: list[Row]
    large_file: Row | None


def find(usage: Usage, causes: Causes, sort: Sort, control: Control) -> Overview:
    volume = _leading_volume(usage)
    device, rows = volume.device if volume else None, usage.inventory.rows
    total, groups = usage.inventory.total(device), largest.find(usage, causes.paths, sort, device)
    much = max(total.amount.on_disk / 10, _LEAST_LARGE_FILE)
    may_have_one = sort is Sort.SIZE and any(row.amount.on_disk >= much for row in groups)
    files = largest_files.files(usage, 1, control, device) if may_have_one else []
    named = {row.key for group in (*causes.paths, *causes.cluster_files) for row in group.members}
    return Overview(
        volume,
        total,
        rows(By.OWNER, sort=sort, device=device),
        rows(By.KIND, sort=sort, device=device),
        groups,
        next((row for row in files if row.amount.on_disk >= much and row.key not in named), None),
    )


def _leading_volume(usage: Usage) -> Volume | None:
    """The fullest of several, unless it has room and the spool takes little of it."""
    volumes = [each for each in measurement.fullest_first(usage) if each in usage.volumes]
    if len(volumes) < 2:
        return None
    fullest = volumes[0]
    is_short = fullest.highest_percent >= NEARLY_FULL_PERCENT
    in_spool = usage.inventory.total(fullest.device).amount.allocated
    return fullest if is_short or in_spool >= fullest.used / 5 else None
