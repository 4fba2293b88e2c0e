"""Where a job's files wait between leaving its directory and their fate."""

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

BARE_NAME = re.compile(r"janitor-(staged|doomed)\.([0-9]{1,10})\.([0-9]{1,10})\.(.+)", re.DOTALL)


def first_fault(stuck: dict[str, OSError]) -> OSError | None:
    """A name that is there already is no fault."""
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
        """Nothing is overwritten. Returns what is still here, and why."""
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
        """The record is on the disk before any file moves."""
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
        if state is self._state:
            return
        with fs.Closing(fs.open_directory(self._quarantine, self.name)) as entry:
            if self._state is not None:
                disk.rename_record(entry, self._state, state)
            else:
                os.close(disk.create(entry, state))
            # Losing a step to HELD is harmless: the next run would undo or finish the work.
            if state is not State.HELD:
                os.fsync(entry)
        self._state = state

    def settle(self) -> None:
        """Hold whatever is here, or vanish if nothing is."""
        if os.listdir(self.fd):
            self.become(State.HELD)
        else:
            discard(self._quarantine, self.name)

    def destroy(self, proceed: Callable[[], None]) -> None:
        self.become(State.PURGING)
        for name in os.listdir(self.fd):
            disk.remove(self.fd, name, proceed)
        discard(self._quarantine, self.name)


def discard(quarantine: int, name: str) -> None:
    """An entry without files. With any, rmdir fails and nothing is lost."""
    with fs.Closing(fs.open_directory(quarantine, name)) as entry:
        present = os.listdir(entry)
        if record.FILES in present:
            disk.remove_empty(entry, record.FILES)
        for state in State:
            if state in present:
                disk.remove(entry, state)
    disk.remove_empty(quarantine, name)


class BareStage(Stage):
    """For deleting on a volume too full for a record: each name says where it came from."""

    def __init__(self, holder: int, job: JobId, *, one_way: bool = False) -> None:
        """After a crash, staged names go back to the job's directory, and doomed ones do not."""
        self._doomed = f"janitor-doomed.{job}."
        if one_way:
            self._doomed += f"{new_id()}."
        super().__init__(os.dup(holder), self._doomed if one_way else f"janitor-staged.{job}.")

    def doom(self, names: Sequence[str]) -> None:
        """Before any deletion, so that a half-deleted directory is never put back."""
        if self.prefix != self._doomed:
            for name in names:
                disk.rename_new(self.fd, self.prefix + name, self.fd, self._doomed + name)
            self.prefix = self._doomed

    def destroy(self, names: Sequence[str], proceed: Callable[[], None]) -> None:
        self.doom(names)
        for name in names:
            disk.remove(self.fd, self._doomed + name, proceed)
