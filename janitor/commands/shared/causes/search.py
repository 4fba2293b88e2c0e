"""Measuring all that lies on a volume outside the spool, like `du -x` with a deadline."""

import contextlib
import itertools
import os
import stat
import time
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from janitor.commands.shared.causes.known_paths import KnownPath
from janitor.core import BLOCK, Amount
from janitor.core.control import Control
from janitor.spool import fs
from janitor.spool.roots import Volume

SEARCH_SECONDS = 3.0  # The search covers other people's directories, of any size.
_MOST = 2 / 3  # A path inside a cause is named in its place if it has this part of it.


class Cause(NamedTuple):
    path: str
    known: KnownPath | None  # The path of HTCondor's that it is, or that it lies in.
    amount: Amount
    complete: bool


class _Tree:
    """One of HTCondor's paths, or one path beside the spool. Its figures are kept by path."""

    def __init__(self, top: str, known: KnownPath | None, parts: Iterable[str]) -> None:
        self.top, self.known, self.parts = top, known, list(parts)
        self.blocks: Counter[str] = Counter()
        self.inodes: Counter[str] = Counter()

    def add_up(self) -> None:
        """A path is counted after the directory that it lies in, so this goes backwards."""
        for path in reversed(list(self.inodes)):
            if path != self.top:
                self.blocks[os.path.dirname(path)] += self.blocks[path]
                self.inodes[os.path.dirname(path)] += self.inodes[path]


class Search:
    def __init__(
        self,
        volume: Volume,
        roots: Sequence[str],
        known: Sequence[KnownPath],
        least: float,
        written_since: float,
    ) -> None:
        self._by_inodes, self._least, self._since = volume.is_short_of_inodes, least, written_since
        self._mount_points = {"/", *fs.mount_points()}
        self.mount_point = self._mount_point_of(os.path.realpath(volume.root))
        self.is_complete = True
        self._roots = [os.path.realpath(root) for root in roots]
        above = {str(path) for root in self._roots for path in Path(root).parents}
        above = set(filter(self._is_outside, {self.mount_point, *above}))
        own = {each.path: each for each in known if self._is_outside(each.path)}
        self._trees = [_Tree(path, each, _parts_of(each)) for path, each in own.items()]
        # No walk enters these, because they are the spool, another volume, or another walk's.
        self._taken = {*self._roots, *self._mount_points, *above}
        self._taken.update(part for tree in self._trees for part in tree.parts)
        beside = (path for each in sorted(above - own.keys()) for path in _children(each))
        self._trees += [_Tree(path, None, [path]) for path in beside if path not in self._taken]
        self._linked: set[int] = set()

    def causes(self, control: Control) -> Iterator[Cause]:
        """Counts a little of each tree in turn, so that a huge one cannot use up all the time."""
        unfinished = {tree: self._count(tree) for tree in self._trees}
        deadline = time.monotonic() + SEARCH_SECONDS
        turns = deque(unfinished)
        while turns and time.monotonic() < deadline:
            control.proceed()
            if list(itertools.islice(unfinished[tree := turns.popleft()], 1000)):
                turns.append(tree)
            else:
                del unfinished[tree]
        self.is_complete = not unfinished
        for tree in self._trees:
            tree.add_up()
        trees = sorted(self._trees, key=lambda tree: -self._weight(tree, tree.top))
        totals = [self._weight(tree, tree.top) for tree in trees]
        for tree, total, next_total in zip(trees, totals, [*totals[1:], 0], strict=False):
            if total and total >= self._least:
                # The part that is named must still be larger than the next cause.
                least = max(total * _MOST, next_total)
                inside = (path for path in tree.inodes if self._weight(tree, path) > least)
                path = max(inside, key=len, default=tree.top)
                amount = Amount(allocated=tree.blocks[path] * BLOCK, files=tree.inodes[path])
                yield Cause(path, tree.known, amount, tree not in unfinished)

    def _weight(self, tree: _Tree, path: str) -> int:
        return tree.inodes[path] if self._by_inodes else tree.blocks[path] * BLOCK

    def _count(self, tree: _Tree) -> Iterator[str]:
        """Yields after each file. It only looks at sizes, so a swapped path does no harm."""
        directories: deque[str] = deque()
        for path in itertools.chain(tree.parts, self._contents(directories)):
            with contextlib.suppress(OSError):
                status = os.lstat(path)
                if tree.known and tree.known.facts.copies:
                    key = tree.top
                elif stat.S_ISDIR(status.st_mode):
                    directories.append(key := path)
                else:
                    is_large = status.st_blocks * BLOCK >= self._least * _MOST
                    key = path if is_large or path == tree.top else os.path.dirname(path)
                counts = self._counts(status)
                tree.blocks[key] += status.st_blocks if counts else 0
                tree.inodes[key] += counts
            yield path

    def _contents(self, directories: deque[str]) -> Iterator[str]:
        while directories:
            with contextlib.suppress(OSError), os.scandir(directories.popleft()) as items:
                yield from (item.path for item in items if item.path not in self._taken)

    def _counts(self, status: os.stat_result) -> bool:
        # A copy can keep the original's mtime.
        if status.st_ctime < self._since or status.st_ino in self._linked:
            return False
        if status.st_nlink > 1 and not stat.S_ISDIR(status.st_mode):
            self._linked.add(status.st_ino)
        return True

    def _is_outside(self, path: str) -> bool:
        in_spool = any(Path(path).is_relative_to(root) for root in self._roots)
        return not in_spool and self._mount_point_of(path) == self.mount_point

    def _mount_point_of(self, path: str) -> str:
        """This looks at no file, because a look into a dead NFS mount would never return."""
        upwards = map(str, (path, *Path(path).parents))
        return next(each for each in upwards if each in self._mount_points)


def _parts_of(known: KnownPath) -> Iterable[str]:
    if known.facts.copies:
        return filter(known.covers, _children(os.path.dirname(known.path)))
    return [known.path]


def _children(directory: str) -> list[str]:
    try:
        return [os.path.join(directory, name) for name in sorted(os.listdir(directory))]
    except OSError:
        return []
