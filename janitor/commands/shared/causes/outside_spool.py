"""Finding what fills a volume from outside the spool."""

import contextlib
import itertools
import os
import time
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Annotated

from msgspec import Struct, field

from janitor.commands.shared.causes.known_paths import KnownPath
from janitor.commands.shared.output.result import TextOnly, converted, figures
from janitor.core import BLOCK, Amount
from janitor.core.control import Control
from janitor.core.errors import LeaveAloneError
from janitor.inventory.usage import Usage
from janitor.spool import fs, processes, tree
from janitor.spool.processes import DeletedFile
from janitor.spool.roots import Volume

FULL_ENOUGH_PERCENT = 75  # An emptier volume is not searched.
# The search covers other people's directories of any size, so each of its two steps has a deadline.
SEARCH_SECONDS = 3.0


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
    suspects: list[Suspect] = field(name="likely_causes")  # Largest first.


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
        files=max(0, volume.inodes - volume.free_inodes - inside.inodes),
    )


def is_filling_up(volume: Volume) -> bool:
    return max(volume.percent_full, volume.percent_of_inodes) >= FULL_ENOUGH_PERCENT


def find(usage: Usage, known: Sequence[KnownPath], control: Control) -> Iterator[Outside]:
    """Yields each volume that is filling up, if a third or more of its use is outside the spool."""
    for volume in usage.all_volumes:
        if not is_filling_up(volume):
            continue
        search = _Search(volume, [each.root for each in usage.volumes], control)
        used = Amount(allocated=volume.used, files=volume.inodes - volume.free_inodes)
        outside = amount_on(volume, usage)
        if outside and search.weight(outside) >= search.weight(used) / 3:
            suspects = search.suspects(known, least=search.weight(outside) / 4)
            yield Outside(volume, outside, str(search.mount_point), suspects)


class _Search:
    def __init__(self, volume: Volume, roots: Sequence[str], control: Control) -> None:
        self._volume = volume
        self._roots = [Path(root) for root in roots]
        self._control = control
        self._mount_points = {Path("/"), *map(Path, fs.mount_points())}
        start = Path(volume.root).resolve()
        self.mount_point = self._mount_point_of(start)
        self._directories_above = [
            path for path in (start, *start.parents) if path.is_relative_to(self.mount_point)
        ]

    def weight(self, amount: Amount) -> int:
        return amount.files if self._volume.is_short_of_inodes else amount.allocated

    def suspects(self, known: Sequence[KnownPath], least: float) -> list[Suspect]:
        """Looks at HTCondor's own paths first, and then at whatever else is beside the spool."""
        own = self._measure({each.path: each for each in known}, least)
        # If one of HTCondor's paths lies inside another, the inner one says more.
        inner = [s for s in own if not any(Path(s.path) in Path(o.path).parents for o in own)]
        beside = [path for above in self._directories_above for path in _children(above)]
        found = inner or self._measure(dict.fromkeys(map(str, beside)), least)
        found += self._deleted(known, least)
        return sorted(found, key=lambda suspect: -self.weight(suspect.amount))

    def _deleted(self, known: Sequence[KnownPath], least: float) -> Iterator[Suspect]:
        for file in processes.deleted_on(self._volume.device, self._control):
            known_as = next((each for each in known if each.path == file.path), None)
            amount = Amount(allocated=file.allocated, files=1)
            if self.weight(amount) >= least:
                yield Suspect(file.path, known_as, amount, deleted=file)

    def _measure(self, paths: dict[str, KnownPath | None], least: float) -> list[Suspect]:
        """Counts a little of each path in turn, so that a huge one cannot use up all the time."""
        counted = dict.fromkeys(paths, Amount())
        unfinished = {
            p: self._amounts(self._parts_of(Path(p), known)) for p, known in paths.items()
        }
        deadline = time.monotonic() + SEARCH_SECONDS
        while unfinished and time.monotonic() < deadline:
            self._control.proceed()
            for path, amounts in list(unfinished.items()):
                if some := list(itertools.islice(amounts, 1000)):
                    counted[path] += Amount.sum(some)
                else:
                    del unfinished[path]
        return [
            Suspect(path, paths[path], amount, complete=path not in unfinished)
            for path, amount in counted.items()
            if self.weight(amount) >= least or path in unfinished
        ]

    def _parts_of(self, path: Path, known: KnownPath | None) -> list[Path]:
        if known and not os.path.isdir(path):
            return [other for other in _children(path.parent) if known.covers(str(other))]
        return [path]

    def _amounts(self, paths: Iterable[Path]) -> Iterator[Amount]:
        """Yields the amount of each file, but of none that is in the spool."""
        for path in paths:
            in_spool = any(path.is_relative_to(root) for root in self._roots)
            holds_spool = any(root.is_relative_to(path) for root in self._roots)
            if in_spool or holds_spool or self._mount_point_of(path) != self.mount_point:
                continue
            with (
                contextlib.suppress(OSError, LeaveAloneError),
                fs.Closing(fs.open_directory(None, str(path.parent))) as parent,
            ):
                for found in tree.walk(parent, path.name, on_error=lambda _: None):
                    if not found.done:
                        yield Amount(allocated=found.status.st_blocks * BLOCK, files=1)

    def _mount_point_of(self, path: Path) -> Path:
        """This looks at no file, because a look into a dead NFS mount would never return."""
        return next(each for each in (path, *path.parents) if each in self._mount_points)


def _children(directory: Path) -> list[Path]:
    try:
        return sorted(directory.iterdir())
    except OSError:
        return []
