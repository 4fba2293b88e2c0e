"""A Session, which every change to a spool needs. It holds the lock and the audit log."""

import contextlib
import fcntl
import hashlib
import os
import re
import secrets
import socket
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from janitor.core import QUARANTINE, Fact, Job, JobId
from janitor.core.control import Control
from janitor.core.errors import JanitorError, LockedError
from janitor.quarantine import disk, record, store
from janitor.quarantine.audit import Audit, lines_for
from janitor.quarantine.audit_log import Log
from janitor.quarantine.watch import Watcher
from janitor.spool import fs
from janitor.spool.roots import Root


class Ledger(Struct):
    """What a session has to report, apart from the outcome of each job's move."""

    purged: list[store.QuarantineEntry] = []
    recovered: int = 0
    interrupted: set[str] = set()  # The paths of the entries whose move or restore it has ended.
    rollbacks: int = 0
    errors: list[str] = []
    notices: list[str] = []


def new_id() -> str:
    return secrets.token_hex(4)


def _lock(fd: int, path: object) -> None:
    # There are two tries, because a service in dry-run mode takes the lock for an instant to see
    # whether it is free.
    for pause in (0, 0.2):
        time.sleep(pause)
        with contextlib.suppress(BlockingIOError):
            fcntl.flock(fd, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return
    raise LockedError(f"Another janitor holds the lock on {path}. Try again when it is done.")


@contextlib.contextmanager
def locked(state_dir: Path) -> Iterator[int]:
    """Takes janitor's lock, and yields the descriptor of `state_dir`.

    The lock is on the directory itself, so that taking it needs no free space.
    """
    with contextlib.ExitStack() as stack:
        try:
            state_dir.mkdir(0o700, parents=True, exist_ok=True)
            fd = stack.enter_context(fs.Closing(os.open(state_dir, os.O_RDONLY | os.O_DIRECTORY)))
            _lock(fd, state_dir)
        except OSError as error:
            raise _unusable(state_dir, error) from error
        yield fd


def _unusable(state_dir: Path, error: OSError) -> JanitorError:
    return JanitorError(
        f"Cannot use state_dir {state_dir}: {error.strerror}. "
        "Run janitor as the account that owns it, or set state_dir to a directory with room."
    )


class Session:
    def __init__(
        self, main: Root, audit: Audit, log: Log, control: Control, ledger: Ledger
    ) -> None:
        self.audit = audit
        self.log = log
        self.control = control
        self.ledger = ledger
        self.watcher = Watcher()
        self._main = main
        self._quarantines: dict[str, int] = {}
        self._lock_files: list[int] = []

    def close(self) -> None:
        self.watcher.close()
        for fd in (*self._quarantines.values(), *self._lock_files):
            os.close(fd)

    def existing_quarantine(self, root: Root) -> int | None:
        """Opens and locks a root's quarantine until the session ends. None if the root has none."""
        if root.path not in self._quarantines:
            if (fd := store.open_quarantine(root)) is None:
                return None
            try:
                self._lock_quarantine(fd, root.quarantine_path)
            except LockedError:
                os.close(fd)
                raise
            self._quarantines[root.path] = fd
        return self._quarantines[root.path]

    def _lock_quarantine(self, fd: int, path: str) -> None:
        """This lock keeps out a janitor that has another state_dir."""
        try:
            _lock(fd, path)
        except OSError:
            # NFS locks only a file that is open for writing. A volume with no room for that file
            # must still be purged.
            with contextlib.suppress(OSError):
                flags = os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW
                self._lock_files.append(os.open("lock", flags, 0o600, dir_fd=fd))
                _lock(self._lock_files[-1], path)

    def quarantine(self, root: Root) -> int:
        """Like `existing_quarantine`, but creates the quarantine if it is missing."""
        if root.path in self._quarantines:
            return self._quarantines[root.path]
        with fs.Closing(root.open()) as top:
            os.close(disk.ensure_directory(top, QUARANTINE))
        fd = self.existing_quarantine(root)
        assert fd is not None
        return fd

    def register(self, root: Root) -> None:
        """Stores a link to an alternate root in the quarantine of SPOOL.

        With the link, janitor finds that root's entries even when no job's ad names the root.
        """
        if root.path == self._main.path:
            return
        name = hashlib.sha256(os.fsencode(root.path)).hexdigest()[:16]
        with fs.Closing(disk.ensure_directory(self.quarantine(self._main), record.ROOTS)) as roots:
            if not fs.lstat(roots, name):
                os.symlink(root.path, name, dir_fd=roots)
                os.fsync(roots)

    def schedd_for(self, root: Root) -> str:
        """The name that marks a new entry as this schedd's. No other schedd looks into SPOOL."""
        if root.path == self._main.path:
            return ""
        if known := store.schedd_names(self._main):
            return known[0]
        host = re.sub(r"[^A-Za-z0-9-]", "", socket.gethostname().partition(".")[0])
        name = f"{host}-{new_id()}"
        with fs.Closing(disk.ensure_directory(self.quarantine(self._main), record.SCHEDD)) as names:
            disk.write_durably(names, name, b"")
            os.fsync(names)
        return name

    def audit_entry(
        self,
        event: str,
        entry: store.QuarantineEntry,
        items: Sequence[record.Item],
        **more: object,
    ) -> None:
        self.audit.add(lines_for(event, entry.name, entry.record, items, 0, **more))

    def write_note(self, root: Root, job: JobId, note: record.Note) -> None:
        with fs.Closing(disk.ensure_directory(self.quarantine(root), record.NOTES)) as notes:
            disk.replace_durably(notes, str(job), record.encode(note))

    def remember(self, root: Root, job: Job, memory: frozenset[Fact]) -> None:
        """Stores in the job's note what the rules have learnt about the job."""
        self.register(root)
        facts = frozenset(replace(fact, name=record.escape(fact.name)) for fact in memory)
        note = store.read_note(root, job.id, job.submitted)
        self.write_note(root, job.id, replace(note, memory=facts))

    def forget(self, root: Root, job: str) -> None:
        """Deletes the note on a job."""
        with fs.Closing(fs.open_directory(self.quarantine(root), record.NOTES)) as notes:
            disk.remove(notes, job)


@contextlib.contextmanager
def begin(
    state_dir: Path, main: Root, control: Control, ledger: Ledger, sweep_id: str
) -> Iterator[Session]:
    with locked(state_dir) as fd:
        try:
            audit = Audit(fd, sweep_id)
        except OSError as error:
            raise _unusable(state_dir, error) from error
        try:
            session = Session(main, audit, Log(state_dir, control), control, ledger)
            with contextlib.closing(session):
                session.existing_quarantine(main)
                yield session
        finally:
            if problem := audit.close():
                ledger.errors.append(
                    f"Cannot write the audit log in {state_dir}: {problem}. The quarantine keeps "
                    "what the log lacks, and a later commit adds it."
                )
