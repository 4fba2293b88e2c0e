"""Finding what fills a volume from outside the spool."""

import math
import os
from collections.abc import Iterator, Sequence
from typing import Annotated

from msgspec import Struct, field

from janitor.commands.shared.causes.known_paths import KnownPath
from janitor.commands.shared.causes.search import Search
from janitor.commands.shared.output.result import TextOnly, converted, figures
from janitor.core import BLOCK, Amount
from janitor.core.control import Control
from janitor.inventory.usage import Usage
from janitor.spool import processes
from janitor.spool.processes import DeletedFile
from janitor.spool.roots import Volume

FULL_ENOUGH_PERCENT = 75  # An emptier volume is not searched.

_Used = Annotated[Amount, figures("allocated_bytes", "inodes")]  # Directories count as files.


class Suspect(Struct, frozen=True):
    path: str
    # None if the path is not HTCondor's.
    known: Annotated[KnownPath | None, converted(lambda known: known.setting)] = field(
        name="setting"
    )
    amount: _Used
    complete: bool = True  # If false, the time ran out, and there is more.
    deleted: Annotated[DeletedFile | None, converted(lambda file: file.pid)] = field(
        default=None, name="deleted_but_open_in_pid"
    )


class Outside(Struct, frozen=True):
    volume: Annotated[Volume, converted(lambda volume: volume.root)] = field(name="path")
    amount: _Used
    mount_point: TextOnly[str]
    is_searched: TextOnly[bool]  # If false, the time ran out.
    suspects: list[Suspect] = field(name="likely_causes")  # Largest first.

    @property
    def cause(self) -> Suspect | None:
        """None also if a larger one can lie where the search did not get."""
        weights = [weight(each.amount, self.volume) for each in self.suspects]
        unknown = 0 if self.is_searched else weight(self.amount, self.volume) - sum(weights)
        return self.suspects[0] if weights and weights[0] >= unknown else None


def amount_on(volume: Volume, usage: Usage) -> Amount | None:
    """What the volume holds apart from the spool. None if the spool was not counted in full."""
    if usage.unseen or usage.errors:
        return None
    inside = usage.inventory.total(volume.device).amount
    # On ext4 every directory takes a block, which `allocated` leaves out. The root shows if so.
    status = os.stat(volume.root)
    in_directories = inside.directories * min(status.st_blocks * BLOCK, 4096)
    return Amount(
        allocated=max(0, volume.used - inside.allocated - in_directories),
        files=max(0, volume.used_inodes - inside.inodes),
    )


def is_filling_up(volume: Volume) -> bool:
    return volume.highest_percent >= FULL_ENOUGH_PERCENT


def weight(amount: Amount, volume: Volume) -> int:
    return amount.files if volume.is_short_of_inodes else amount.allocated


def find(usage: Usage, known: Sequence[KnownPath], control: Control) -> Iterator[Outside]:
    """Yields each volume that is filling up, if a third or more of its use is outside the spool."""
    for volume in filter(is_filling_up, usage.all_volumes):
        used = Amount(allocated=volume.used, files=volume.used_inodes)
        outside = amount_on(volume, usage)
        if outside and weight(outside, volume) >= weight(used, volume) / 3:
            yield search(volume, outside, usage, known, control)


def search(
    volume: Volume,
    sought: Amount,
    usage: Usage,
    known: Sequence[KnownPath],
    control: Control,
    written_since: float = -math.inf,
) -> Outside:
    """The causes that have a fifth or more of what is sought."""
    least, roots = weight(sought, volume) / 5, [each.root for each in usage.volumes]
    found = Search(volume, roots, known, least, written_since)
    suspects = [Suspect(*each) for each in found.causes(control)]
    for file in processes.deleted_on(volume.device, control):
        known_as = next((each for each in known if each.path == file.path), None)
        amount = Amount(allocated=file.allocated, files=1)
        if weight(amount, volume) >= least:
            suspects.append(Suspect(file.path, known_as, amount, deleted=file))
    suspects.sort(key=lambda suspect: -weight(suspect.amount, volume))
    return Outside(volume, sought, found.mount_point, found.is_complete, suspects)
