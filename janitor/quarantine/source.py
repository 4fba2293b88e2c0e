"""The directories that one move takes files from. They are held open and checked for changes.

`JobSource` and `OrphanSource` have the same interface. `planned_listing` is the listing that was
made when the source was opened. `require_as_planned` checks that it equals the listing that the
rules judged, and all later checks compare the disk with `planned_listing`. `job_directory` is the
open directory to watch for a start, or None if an orphan has no such directory.
"""

import contextlib
import os
import time
from collections.abc import Mapping, Sequence

from janitor.core import Entry, Origin, Plan
from janitor.core.errors import LeaveAloneError
from janitor.core.reasons import Cause
from janitor.spool import fs
from janitor.spool.directory import JobDirectory, Transfer
from janitor.spool.listing import fingerprint_of
from janitor.spool.orphan_files import OrphanFiles
from janitor.spool.roots import Place

Listing = Mapping[Origin, Sequence[Entry]]


class JobSource:
    """The directory of a job that is in the queue, and its .tmp directory, where uploads arrive."""

    def __init__(self, place: Place, plan: Plan, opened: contextlib.ExitStack) -> None:
        self._directory = opened.enter_context(JobDirectory(place))
        self._opened = opened
        self._names_to_recheck = plan.names_to_recheck
        self._status = os.fstat(self._directory.fd)
        self.planned_listing = self.listing()
        self.job_directory: int | None = self._directory.fd

    def require_as_planned(self, plan: Plan) -> None:
        """Raises if the files have changed since the plan was made, or if an upload is under way.

        The plan's fingerprint covers the files in .tmp only if the plan takes them. Otherwise it is
        enough that no file has arrived in .tmp in the last hour.
        """
        if plan.takes_transfer:
            _require_fingerprint(self.planned_listing, plan)
            return
        _require_fingerprint({Origin.DIRECTORY: self.planned_listing[Origin.DIRECTORY]}, plan)
        if transfer := Transfer(self.planned_listing[Origin.TRANSFER]).reason_to_wait(time.time()):
            raise LeaveAloneError(transfer.cause, transfer.detail)

    def fd_of(self, origin: Origin) -> int:
        if origin is Origin.DIRECTORY:
            return self._directory.fd
        return self._opened.enter_context(fs.Closing(self._directory.open_transfer()))

    def uid_of(self, _: Origin) -> int:
        return self._status.st_uid

    def listing(self) -> Listing:
        transfer = self._transfer()
        return {
            Origin.DIRECTORY: self._directory.entries(self._names_to_recheck),
            Origin.TRANSFER: transfer,
        }

    def _transfer(self) -> Sequence[Entry]:
        """Lists .tmp. Raises if the job's directory has moved, or if .tmp forbids any move.

        For example, HTCondor may be moving a checkpoint from .tmp into the job's directory.
        """
        if not self._directory.in_place():
            raise LeaveAloneError(Cause.CHANGED, "its directory was moved or removed")
        entries, obstacle = self._directory.transfer()
        if obstacle:
            raise LeaveAloneError(obstacle.cause, obstacle.detail)
        return entries

    def require_still_unchanged(self) -> None:
        """A quick check between the schedd's answer and the first rename.

        The files in .tmp must be unchanged. If the plan depends on all of the job's files, the
        ctime of the job's directory must be unchanged too.
        """
        if set(self._transfer()) != set(self.planned_listing[Origin.TRANSFER]):
            raise LeaveAloneError(Cause.TRANSFERRING, "a file arrived in its .tmp directory")
        changed = os.fstat(self._directory.fd).st_ctime_ns != self._status.st_ctime_ns
        if changed and self._names_to_recheck is None:
            raise LeaveAloneError(Cause.CHANGED, "its directory changed after janitor examined it")


class OrphanSource:
    """The numbered directories, such as SPOOL/12/3 and SPOOL/12, that hold an orphan's files."""

    def __init__(self, place: Place, plan: Plan, opened: contextlib.ExitStack) -> None:
        origins = {claim.origin for claim in plan.assessment.claims}
        self._files = opened.enter_context(OrphanFiles(place, origins))
        self.planned_listing = self.listing()
        self.job_directory: int | None = None
        if any(entry.name == place.name for entry in self.planned_listing.get(Origin.LEVEL, ())):
            directory = fs.open_directory(self.fd_of(Origin.LEVEL), place.name)
            self.job_directory = opened.enter_context(fs.Closing(directory))

    def require_as_planned(self, plan: Plan) -> None:
        _require_fingerprint(self.planned_listing, plan)

    def fd_of(self, origin: Origin) -> int:
        return self._files.fd_of(origin)

    def uid_of(self, origin: Origin) -> int:
        return os.lstat(self.planned_listing[origin][0].name, dir_fd=self.fd_of(origin)).st_uid

    def listing(self) -> Listing:
        return self._files.listing()

    def require_still_unchanged(self) -> None:
        """A quick check before the first rename: each top-level name must have the same ctime."""
        for origin, entries in self.planned_listing.items():
            for entry in entries:
                status = fs.lstat(self.fd_of(origin), entry.name)
                if status is None or status.st_ctime_ns != entry.ctime:
                    raise LeaveAloneError(
                        Cause.CHANGED, f"{entry.name} changed after janitor examined it"
                    )


def _require_fingerprint(judged: Listing, plan: Plan) -> None:
    if fingerprint_of(judged) != plan.fingerprint:
        raise LeaveAloneError(Cause.CHANGED, "its files changed after janitor examined them")
