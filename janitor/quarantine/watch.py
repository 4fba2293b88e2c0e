"""Noticing that a job starts while its files are being moved.

When a job starts, its shadow (the HTCondor process that sends the job its files) lists the job's
directory and then opens each file in turn. If a file has gone in between, the job is held.

Every listing begins by opening the directory, and inotify reports that before the listing can
return a name. So if the directory is still unopened after a file has moved, no shadow has listed
that file since the watch began. `commit.py` explains how an earlier start is noticed.
"""

import contextlib
import errno

from inotify_simple import INotify, flags

from janitor.errors import LeaveAloneError
from janitor.reasons import Cause

# inotify reports its limits with error numbers that usually mean something else.
_LIMITS = {
    errno.ENOSPC: "fs.inotify.max_user_watches is used up",
    errno.EMFILE: "fs.inotify.max_user_instances, or the limit on open files, is used up",
}


class Watcher:
    """All the watches of one commit. They share an inotify instance, because Linux allows few."""

    def __init__(self) -> None:
        self._inotify: INotify | None = None
        self._unopened: set[int] = set()  # The watches whose directory nobody has opened.

    def close(self) -> None:
        if self._inotify is not None:
            self._inotify.close()

    def add(self, directory: int) -> int:
        """Begins to watch an open directory, and returns the number of the watch.

        janitor's own work through that descriptor does not count as opening the directory.
        """
        try:
            if self._inotify is None:
                self._inotify = INotify()
            # An earlier overflow of the event queue must not count against the new watch.
            self._read_events()
            watch: int = self._inotify.add_watch(f"/proc/self/fd/{directory}", flags.OPEN)
        except OSError as error:
            why = _LIMITS.get(error.errno or 0, error.strerror)
            detail = f"janitor cannot watch its directory to see whether the job starts: {why}"
            raise LeaveAloneError(Cause.ERROR, detail) from error
        self._unopened.add(watch)
        return watch

    def remove(self, watch: int) -> None:
        assert self._inotify is not None
        self._unopened.discard(watch)
        with contextlib.suppress(OSError):  # A watch ends by itself when its directory is deleted.
            self._inotify.rm_watch(watch)

    def is_unopened(self, watch: int) -> bool:
        self._read_events()
        return watch in self._unopened

    def _read_events(self) -> None:
        assert self._inotify is not None
        for event in self._inotify.read(timeout=0):
            if event.mask & flags.Q_OVERFLOW:
                self._unopened.clear()  # Events were lost, and any of them may have been a start.
            elif not event.name:  # An event with a name is about something inside the directory.
                self._unopened.discard(event.wd)


class Watch:
    """The watch on one job's directory. If the job has no directory, the watch reports nothing."""

    def __init__(self, watcher: Watcher, directory: int | None) -> None:
        self._watcher = watcher
        self._number = None if directory is None else watcher.add(directory)

    def close(self) -> None:
        if self._number is not None:
            self._watcher.remove(self._number)
            self._number = None

    def require_unopened(self) -> None:
        """Raises if anything has opened the directory since the watch began, or may have."""
        if self._number is not None and not self._watcher.is_unopened(self._number):
            raise LeaveAloneError(
                Cause.CHANGED, "another process opened its directory, so the job may be starting"
            )
