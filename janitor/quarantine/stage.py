"""A "stage" is the place that files are renamed to when they leave a job's directory.

From a stage, the files can be put back, kept in the quarantine or deleted. An `EntryStage` is an
"entry" of the quarantine: a directory with the moved files in files/, and a JSON "record" that
describes them. The record's file name is the entry's state. `bare.py` has the other kind of stage.

The classes here do not check whether a file may go. Their callers do.
"""

import os
import time
from collections.abc import Callable, Sequence
from typing import Self

from janitor.core import Origin
from janitor.quarantine import disk, record, store
from janitor.quarantine.audit import Audit
from janitor.quarantine.record import Record, State
from janitor.quarantine.session import new_id
from janitor.spool import fs

# The prefix for a purged entry in which NFS keeps files that some process still has open.
STILL_OPEN = "still-open."


def first_fault(stuck: dict[str, OSError]) -> OSError | None:
    """The first error among files that could not be put back, ignoring FileExistsError.

    That error only means that the target already has a file of that name.
    """
    return next((e for e in stuck.values() if not isinstance(e, FileExistsError)), None)


def deliver(names: Sequence[str], send: Callable[[str], None]) -> dict[str, OSError]:
    """Calls `send` for each name, and returns the names for which that failed, with the errors.

    A VMware job resumes from any .vmx file that it finds, even if the rest of that checkpoint is
    missing. So .vmx files are sent last, and none is sent after an earlier name has failed.
    """
    stuck: dict[str, OSError] = {}
    for name in reversed(store.vmx_first(list(names))):
        if store.is_vmx(name) and (fault := first_fault(stuck)):
            stuck[name] = fault
            continue
        try:
            send(name)
        except OSError as error:
            stuck[name] = error
    return stuck


def make_room_for_lines(
    holder: int, doomed: Sequence[str], audit: Audit, proceed: Callable[[], None]
) -> bool:
    """Empties doomed files until the audit log has its lines. Returns whether it has.

    The names stay, since the lines could otherwise be lost if another program takes the space.
    """
    for name in doomed:
        if audit.sync():
            break
        (disk.remove if audit.needs_an_inode_of(holder) else disk.empty)(holder, name, proceed)
    return audit.sync()


class Stage:
    """An open directory for moved files. The audit log knows it by `name`."""

    def __init__(self, fd: int, name: str) -> None:
        self.fd = fd
        self.name = name

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        os.close(self.fd)

    def stored_as(self, name: str) -> str:
        return name

    def take(self, source: int, name: str) -> None:
        disk.rename_new(source, name, self.fd, self.stored_as(name))

    def give(self, target: int, name: str) -> None:
        disk.rename_new(self.fd, self.stored_as(name), target, name, True)

    def give_back(self, target: int, names: Sequence[str]) -> dict[str, OSError]:
        """Renames files into the open directory `target`, without overwriting anything.

        Returns the names that could not be moved, each with its error.
        """
        return deliver(names, lambda name: self.give(target, name))


class EntryStage(Stage):
    """An entry of the quarantine, open for changes."""

    def __init__(self, quarantine: int, name: str, state: State | None) -> None:
        self._quarantine = quarantine
        self._state = state
        super().__init__(fs.descend(quarantine, (name, record.FILES)), name)

    @classmethod
    def create(cls, quarantine: int, described: Record, schedd: str) -> Self:
        """Makes a new entry in the state MOVING. Its record is synced before any file can move."""
        stamp = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime(described.time))
        name = f"{described.job}-{stamp}-{new_id()}"
        if described.origin is not Origin.DIRECTORY:
            name += f"-{described.origin}"
        if schedd:
            name += f"@{schedd}"
        os.mkdir(name, 0o700, dir_fd=quarantine)
        try:
            with fs.Closing(fs.open_directory(quarantine, name)) as entry:
                os.mkdir(record.FILES, 0o700, dir_fd=entry)
                disk.write_durably(entry, State.MOVING, record.encode(described))
                os.fsync(entry)
            os.fsync(quarantine)
            return cls(quarantine, name, State.MOVING)
        except OSError:
            discard(quarantine, name)
            raise

    def _opened(self) -> fs.Closing:
        """Opens the entry's own directory, which holds the record. `fd` is its files/."""
        return fs.Closing(fs.open_directory(self._quarantine, self.name))

    def become(self, state: State) -> None:
        """Changes the entry's state by renaming its record. A missing record is created empty."""
        if state is self._state:
            return
        with self._opened() as entry:
            if self._state is not None:
                disk.rename_record(entry, self._state, state)
            else:
                os.close(disk.create(entry, state))
            # Only this change must survive a power failure. If another is lost, recovery undoes the
            # move or repeats a step, and no file is lost.
            if state is State.DOOMED:
                os.fsync(entry)
        self._state = state

    def give_up_move(self) -> None:
        """Makes an ordinary entry of what an undone move could not put back."""
        with self._opened() as entry:
            if not fs.lstat(entry, record.UNDONE):
                os.close(disk.create(entry, record.UNDONE))
        self.become(State.UNLOGGED)

    def open_for_copies(self) -> int:
        """Opens a private directory on the entry's file system. `settle` removes it."""
        with self._opened() as entry:
            return disk.ensure_directory(entry, record.COPYING)

    def settle(self, audit: Audit) -> None:
        """Marks the entry as complete if it has files, and removes it if it has none.

        While the audit log lacks lines, the entry stays UNLOGGED.
        """
        with self._opened() as entry:
            if fs.lstat(entry, record.COPYING):
                disk.remove(entry, record.COPYING)
        if not audit.sync():
            self.become(State.UNLOGGED)
        elif os.listdir(self.fd):
            self.become(State.COMPLETE)
        else:
            self.discard()

    def discard(self) -> None:
        discard(self._quarantine, self.name)

    def destroy(self, audit: Audit, proceed: Callable[[], None]) -> None:
        """Deletes the entry with all its files. `proceed` can raise to interrupt the work.

        The state is DOOMED or PURGING before the first byte is lost, so a half-deleted entry is
        never restored. It stays DOOMED for as long as the audit log lacks lines.
        """
        assert self._state in (State.DOOMED, State.PURGING)
        if not make_room_for_lines(self.fd, os.listdir(self.fd), audit, proceed):
            return
        self.become(State.PURGING)
        for name in os.listdir(self.fd):
            disk.remove(self.fd, name, proceed)
        left = os.listdir(self.fd)
        if left and all(disk.has_only_open_files(self.fd, name) for name in left):
            # The purge is done, so this must no longer look like an entry that a crash has left.
            disk.rename_new(self._quarantine, self.name, self._quarantine, STILL_OPEN + self.name)
        else:
            self.discard()


def discard(quarantine: int, name: str) -> None:
    """Removes an entry that has no files. If it has any, rmdir fails and nothing is lost."""
    with fs.Closing(fs.open_directory(quarantine, name)) as entry:
        present = os.listdir(entry)
        if record.FILES in present:
            disk.remove_empty(entry, record.FILES)
        for own in (record.COPYING, *State, record.UNDONE):
            if own in present:
                disk.remove(entry, own)
    disk.remove_empty(quarantine, name)
