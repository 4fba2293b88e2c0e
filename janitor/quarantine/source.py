"""The directories that one move takes from, held open and checked for any change."""

import contextlib
import os
import time
from collections.abc import Mapping, Sequence

from janitor.errors import LeaveAloneError
from janitor.model import Entry, JobPlan, Origin
from janitor.reasons import Cause
from janitor.spool import fs
from janitor.spool.directory import Incoming, JobDirectory
from janitor.spool.listing import fingerprint_of
from janitor.spool.orphan_files import OrphanFiles
from janitor.spool.roots import Place

Listing = Mapping[Origin, Sequence[Entry]]


class JobSource:
    """A queued job's directory and its .tmp."""

    def __init__(self, place: Place, plan: JobPlan, opened: contextlib.ExitStack) -> None:
        self._directory = opened.enter_context(JobDirectory(place))
        self._opened = opened
        self._names_to_recheck = plan.names_to_recheck
        self._status = os.fstat(self._directory.fd)
        self.judged = self.listing()
        self.job_directory: int | None = self._directory.fd

    def require_as_planned(self, plan: JobPlan) -> None:
        """A plan rests on the files in .tmp only if it takes them. Otherwise they must be dead."""
        if plan.takes_transfer:
            _require_fingerprint(self.judged, plan)
            return
        _require_fingerprint({Origin.DIRECTORY: self.judged[Origin.DIRECTORY]}, plan)
        if transfer := Incoming(self.judged[Origin.TRANSFER]).transfer(time.time()):
            raise LeaveAloneError(transfer.cause, transfer.detail)

    def fd_of(self, origin: Origin) -> int:
        if origin is Origin.DIRECTORY:
            return self._directory.fd
        return self._opened.enter_context(fs.Closing(self._directory.open_incoming()))

    def uid_of(self, _: Origin) -> int:
        return self._status.st_uid

    def listing(self) -> Listing:
        incoming = self._incoming()
        return {
            Origin.DIRECTORY: self._directory.entries(self._names_to_recheck),
            Origin.TRANSFER: incoming,
        }

    def _incoming(self) -> Sequence[Entry]:
        if not self._directory.in_place():
            raise LeaveAloneError(Cause.CHANGED, "its directory was moved or removed")
        entries, obstacle = self._directory.incoming()
        if obstacle:
            raise LeaveAloneError(obstacle.cause, obstacle.detail)
        return entries

    def require_quiet(self) -> None:
        """The quick check between the schedd's answer and the move."""
        if set(self._incoming()) != set(self.judged[Origin.TRANSFER]):
            raise LeaveAloneError(Cause.TRANSFERRING, "a file arrived in its .tmp directory")
        changed = os.fstat(self._directory.fd).st_ctime_ns != self._status.st_ctime_ns
        if changed and self._names_to_recheck is None:
            raise LeaveAloneError(Cause.CHANGED, "its directory changed after the plan was made")


class OrphanSource:
    """The levels that hold an orphan."""

    def __init__(self, place: Place, plan: JobPlan, opened: contextlib.ExitStack) -> None:
        origins = {claim.origin for claim in plan.assessment.generations}
        self._files = opened.enter_context(OrphanFiles(place, origins))
        self.judged = self.listing()
        self.job_directory: int | None = None
        if any(entry.name == place.name for entry in self.judged.get(Origin.LEVEL, ())):
            directory = fs.open_directory(self.fd_of(Origin.LEVEL), place.name)
            self.job_directory = opened.enter_context(fs.Closing(directory))

    def require_as_planned(self, plan: JobPlan) -> None:
        _require_fingerprint(self.judged, plan)

    def fd_of(self, origin: Origin) -> int:
        return self._files.fd_of(origin)

    def uid_of(self, origin: Origin) -> int:
        return os.lstat(self.judged[origin][0].name, dir_fd=self.fd_of(origin)).st_uid

    def listing(self) -> Listing:
        return self._files.listing()

    def require_quiet(self) -> None:
        for origin, entries in self.judged.items():
            for entry in entries:
                status = fs.lstat(self.fd_of(origin), entry.name)
                if status is None or status.st_ctime_ns != entry.ctime:
                    raise LeaveAloneError(Cause.CHANGED, f"{entry.name} changed after the plan")


def _require_fingerprint(judged: Listing, plan: JobPlan) -> None:
    if fingerprint_of(judged) != plan.fingerprint:
        raise LeaveAloneError(Cause.CHANGED, "its files changed after the plan was made")
