"""The files that an orphan has left in a root. An orphan is a job that has left the queue."""

import contextlib
from collections.abc import Collection
from typing import Self

from janitor.core import Entry, Origin
from janitor.spool import fs, listing
from janitor.spool.directory import refuse_mounts
from janitor.spool.roots import Place


def candidates(place: Place, origin: Origin) -> list[str]:
    """The names that a job's directories (for LEVEL), or its cluster's shared files, can have."""
    if origin is Origin.LEVEL:
        return [place.name + suffix for suffix in ("", ".tmp", ".swap")]
    cluster = place.id.cluster
    return [
        f"cluster{cluster}.ickpt.subproc0",
        f"condor_submit.{cluster}.digest",
        f"condor_submit.{cluster}.items",
    ]


class OrphanFiles(contextlib.ExitStack):
    """Holds open the numbered directories, such as SPOOL/12/3, that contain an orphan's files.

    The shared files of a cluster are treated as belonging to its job 0, such as 12.0.
    """

    def __init__(self, place: Place, origins: Collection[Origin]) -> None:
        super().__init__()
        self.place = place
        self._origins = origins
        self._fds: dict[Origin, int] = {}

    def __enter__(self) -> Self:
        refuse_mounts(self.place)
        with contextlib.ExitStack() as opened:
            for origin in self._origins:
                with contextlib.suppress(FileNotFoundError):
                    fd = self.place.root.open(self.place.levels_of(origin))
                    self._fds[origin] = opened.enter_context(fs.Closing(fd))
            self.push(opened.pop_all())
        return self

    def fd_of(self, origin: Origin) -> int:
        return self._fds[origin]

    def listing(self) -> dict[Origin, list[Entry]]:
        return {
            origin: listing.entries_of(fd, names)
            for origin, fd in self._fds.items()
            if (names := [name for name in candidates(self.place, origin) if fs.lstat(fd, name)])
        }
