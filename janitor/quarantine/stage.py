"""A "stage" is the place that files are renamed to when they leave a job's directory.

From a stage, the files can be put back, kept in the quarantine or deleted. There are two kinds:

- An `EntryStage` is an "entry" of the quarantine: a directory with the moved files in files/, and a
  JSON "record" that describes them. The record's file name is the entry's state.
- A `BareStage` has no directory or record of its own, so it works on a full volume. It is used only
  for deleting. A prefix on each file's name gives the job and the state.

The classes here do not check whether a file may go. Their callers do.
"""

import os
import re
import time
from collections.abc import Callable, Iterable, Sequence
from typing import Self

from janitor.model import JobId, Origin
from janitor.quarantine import disk, record, store
from janitor.quarantine.record import Record, State
from janitor.quarantine.session import new_id
from janitor.spool import fs

# The name of a file in a bare stage, such as "janitor-staged.12.3.model.pt" for job 12.3.
BARE_NAME = re.compile(r"janitor-(staged|doomed)\.([0-9]{1,10})\.([0-9]{1,10})\.(.+)", re.DOTALL)
# The prefix for a purged entry in which NFS keeps files that some process still has open.
STILL_OPEN = "still-open."


def first_fault(stuck: dict[str, OSError]) -> OSError | None:
    """The first error among files that could not be put back, ignoring FileExistsError.

    That error only means that the target already has a file of that name.
    """
    return next((e for e in stuck.values() if not isinstance(e, FileExistsError)), None)


def deliver(vmx_last: Iterable[str], send: Callable[[str], None]) -> dict[str, OSError]:
    """Calls `send` for each name, and returns the names for which that failed, with the errors.

    A VMware job resumes from any .vmx file that it finds, even if the rest of that checkpoint is
    missing. So the caller lists .vmx files last, and none is sent after an earlier name has failed.
    """
    stuck: dict[str, OSError] = {}
    for name in vmx_last:
        if store.is_vmx(name) and (fault := first_fault(stuck)):
            stuck[name] = fault
            continue
        try:
            send(name)
        except OSError as error:
            stuck[name] = error
    return stuck


class Stage:
    """An open directory for moved files. `prefix` is put before the name of each file in it."""

    def __init__(self, fd: int, prefix: str = "") -> None:
        self.fd = fd
        self.prefix = prefix

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        os.close(self.fd)

    def take(self, source: int, name: str) -> None:
        disk.rename_new(source, name, self.fd, self.prefix + name)

    def give_back(self, target: int, names: Sequence[str]) -> dict[str, OSError]:
        """Renames files into the open directory `target`, without overwriting anything.

        Returns the names that could not be moved, each with its error.
        """
        return deliver(
            reversed(store.vmx_first(list(names))),
            lambda name: disk.rename_new(self.fd, self.prefix + name, target, name),
        )


class EntryStage(Stage):
    """An entry of the quarantine, open for changes."""

    def __init__(self, quarantine: int, name: str, state: State | None) -> None:
        self.name = name
        self._quarantine = quarantine
        self._state = state
        super().__init__(fs.descend(quarantine, (name, record.FILES)))

    @classmethod
    def create(cls, quarantine: int, described: Record) -> Self:
        """Makes a new entry in the state MOVING. Its record is synced before any file can move."""
        stamp = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime(described.time))
        name = f"{described.job}-{stamp}-{new_id()}"
        if described.origin is not Origin.DIRECTORY:
            name += f"-{described.origin}"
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

    def become(self, state: State) -> None:
        """Changes the entry's state by renaming its record. A missing record is created empty."""
        if state is self._state:
            return
        with fs.Closing(fs.open_directory(self._quarantine, self.name)) as entry:
            if self._state is not None:
                disk.rename_record(entry, self._state, state)
            else:
                os.close(disk.create(entry, state))
            # A change to HELD is not synced. If a power failure loses that change, recovery only
            # undoes the move or finishes the restore, and no file is lost.
            if state is not State.HELD:
                os.fsync(entry)
        self._state = state

    def settle(self) -> None:
        """Marks the entry as complete (HELD) if it has files, and removes it if it has none."""
        if os.listdir(self.fd):
            self.become(State.HELD)
        else:
            discard(self._quarantine, self.name)

    def destroy(self, proceed: Callable[[], None]) -> None:
        """Deletes the entry with all its files. `proceed` can raise to interrupt the work.

        The state is PURGING before the first file is deleted, so a half-deleted entry is never
        restored.
        """
        self.become(State.PURGING)
        for name in os.listdir(self.fd):
            disk.remove(self.fd, name, proceed)
        left = os.listdir(self.fd)
        if left and all(disk.has_only_open_files(self.fd, name) for name in left):
            # The purge is done, so this must no longer look like an entry that a crash has left.
            disk.rename_new(self._quarantine, self.name, self._quarantine, STILL_OPEN + self.name)
        else:
            discard(self._quarantine, self.name)


def discard(quarantine: int, name: str) -> None:
    """Removes an entry that has no files. If it has any, rmdir fails and nothing is lost."""
    with fs.Closing(fs.open_directory(quarantine, name)) as entry:
        present = os.listdir(entry)
        if record.FILES in present:
            disk.remove_empty(entry, record.FILES)
        for state in State:
            if state in present:
                disk.remove(entry, state)
    disk.remove_empty(quarantine, name)


class BareStage(Stage):
    """A stage without an entry or a record, for deleting on a volume that is too full for them.

    The files are renamed directly into the quarantine's directory or the spool root. A file's name
    tells recovery what to do after a crash:

    - janitor-staged.JOB.NAME has moved, but the move is not confirmed. The file goes back.
    - janitor-doomed.JOB.NAME is marked for deletion. The file is deleted.
    """

    def __init__(self, holder: int, job: JobId, *, never_goes_back: bool = False) -> None:
        """`holder` is the open directory that receives the files.

        `never_goes_back` is for a dead transfer, which recovery must not put into the job's
        directory. Its files are doomed as soon as they move. A random id in their prefix keeps them
        apart from other doomed files of the job that have the same names.
        """
        self._doomed_prefix = f"janitor-doomed.{job}."
        if never_goes_back:
            self._doomed_prefix += f"{new_id()}."
        super().__init__(
            os.dup(holder), self._doomed_prefix if never_goes_back else f"janitor-staged.{job}."
        )

    def doom(self, names: Sequence[str]) -> None:
        """Renames the files from staged to doomed, which marks them for deletion.

        This comes before any deletion, so that recovery never puts back a half-deleted directory.
        """
        if self.prefix != self._doomed_prefix:
            for name in names:
                disk.rename_new(self.fd, self.prefix + name, self.fd, self._doomed_prefix + name)
            self.prefix = self._doomed_prefix

    def destroy(self, names: Sequence[str], proceed: Callable[[], None]) -> None:
        self.doom(names)
        for name in names:
            disk.remove(self.fd, self._doomed_prefix + name, proceed)
