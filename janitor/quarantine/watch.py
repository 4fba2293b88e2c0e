"""Noticing that a job starts while its files are being moved.

When a job starts, its shadow (the HTCondor process that sends the job its files) lists the job's
directory and then opens each file in turn. If a file has gone in between, the job is held.

Every listing begins by opening the directory, and inotify reports that before the listing can
return a name. So if the directory is still unopened after a file has moved, no shadow has listed
that file since the watch began. `commit.py` explains how an earlier start is noticed.

inotify also reports each file that is opened inside the directory, and drops events when its queue
is full. So an owner who opens files in a loop could hide the start of any job. Each directory
therefore has a second watch, in a queue of its own, which ends with its first event and so cannot
fill that queue. A directory is unopened if either watch proves it. After an overflow, only the
jobs in which something was opened have to wait.
"""

import contextlib
import errno

from inotify_simple import INotify, flags

from janitor.core.errors import LeaveAloneError
from janitor.core.reasons import Cause

# inotify reports its limits with error numbers that usually mean something else.
_LIMITS = {
    errno.ENOSPC: "fs.inotify.max_user_watches is used up",
    errno.EMFILE: "fs.inotify.max_user_instances, or the limit on open files, is used up",
}


class _EventQueue:
    """One inotify instance. Watches share it, because Linux allows few and is slow to close one."""

    def __init__(self, first_event_only: bool) -> None:
        self._first_event_only = first_event_only
        self._inotify: INotify | None = None
        self._unopened: set[int] = set()  # The watches that prove that nobody opened the directory.

    def close(self) -> None:
        if self._inotify is not None:
            self._inotify.close()

    def add(self, directory: int) -> int:
        """Begins to watch an open directory, and returns the number of the watch.

        janitor's own work through that descriptor does not count as opening the directory.
        """
        mask = flags.OPEN | flags.ONESHOT if self._first_event_only else flags.OPEN
        try:
            if self._inotify is None:
                self._inotify = INotify()
            # An earlier overflow of the event queue must not count against the new watch.
            self._read_events()
            watch: int = self._inotify.add_watch(f"/proc/self/fd/{directory}", mask)
        except OSError as error:
            why = _LIMITS.get(error.errno or 0, error.strerror)
            detail = f"janitor cannot watch its directory to see whether the job starts: {why}"
            raise LeaveAloneError(Cause.ERROR, detail) from error
        self._unopened.add(watch)
        return watch

    def remove(self, watch: int) -> None:
        assert self._inotify is not None
        self._unopened.discard(watch)
        with contextlib.suppress(OSError):  # The watch may have ended by itself.
            self._inotify.rm_watch(watch)

    def is_unopened(self, watch: int) -> bool:
        self._read_events()
        return watch in self._unopened

    def _read_events(self) -> None:
        assert self._inotify is not None
        for event in self._inotify.read(timeout=0):
            if event.mask & flags.Q_OVERFLOW:
                self._unopened.clear()  # Events were lost, and any of them may have been a start.
            # An event with a name is about something inside the directory.
            elif self._first_event_only or not event.name:
                self._unopened.discard(event.wd)


class Watcher:
    """The two event queues that all the watches of one commit share."""

    def __init__(self) -> None:
        self.queues = _EventQueue(first_event_only=True), _EventQueue(first_event_only=False)

    def close(self) -> None:
        for queue in self.queues:
            queue.close()


class Watch:
    """The watch on one job's directory. If the job has no directory, the watch reports nothing."""

    def __init__(self, watcher: Watcher, directory: int | None) -> None:
        self._numbers: dict[_EventQueue, int] = {}
        try:
            if directory is not None:
                for queue in watcher.queues:
                    self._numbers[queue] = queue.add(directory)
        except LeaveAloneError:
            self.close()
            raise

    def close(self) -> None:
        while self._numbers:
            queue, number = self._numbers.popitem()
            queue.remove(number)

    def require_unopened(self) -> None:
        """Raises if anything has opened the directory since the watch began, or may have."""
        proofs = (queue.is_unopened(number) for queue, number in self._numbers.items())
        if self._numbers and not any(proofs):
            raise LeaveAloneError(
                Cause.CHANGED, "another process opened its directory, so the job may be starting"
            )
