"""The unit in which the spool is measured: the bytes of one kind that belong to one holder."""

from collections.abc import Mapping
from typing import NamedTuple

from janitor.core import Amount, ClusterId, Job, JobId, Kind, Status
from janitor.spool.owners import owner_on_disk
from janitor.spool.roots import Place, Root

ByKind = dict[str, Amount]

_LABELS = {status: status.label for status in Status}


class Share(NamedTuple):
    """The order of the first seven fields is released. Use `amount` to calculate with the sizes."""

    job: str  # How reports name the holder: "12.0", "(cluster 12)" or, say, "(quarantine)".
    owner: str
    state: str
    kind: str
    size: int
    files: int
    reclaimable: int = 0  # The part of `size` that a sweep would take.
    allocated: int = 0
    since: int = 0
    id: JobId | ClusterId | None = None  # None for files that belong to no job and no cluster.
    directories: int = 0
    device: int = 0  # This tells the volumes apart.

    @property
    def amount(self) -> Amount:
        return Amount(
            size=self.size, allocated=self.allocated, files=self.files, directories=self.directories
        )


class Holder(NamedTuple):
    """The job or cluster that some files belong to. If they belong to neither, `id` is None."""

    id: JobId | ClusterId | None
    owner: str
    state: str
    device: int
    since: int = 0  # When the job entered its state. Without an ad, when it last wrote a file.

    @classmethod
    def of_job(
        cls, place: Place, job: Job | None, last_write: int, without_job: str = Kind.ORPHAN
    ) -> "Holder":
        """`without_job` is the state if the job is not in the queue: an orphan, or in doubt."""
        device = place.root.device
        if job is None:
            return cls(place.id, owner_on_disk(place), str(without_job), device, last_write)
        return cls(place.id, job.owner, _LABELS[job.status], device, job.since or last_write)

    @classmethod
    def nobody(cls, kind: str, root: Root) -> "Holder":
        """For files outside the jobs' directories. Reports show their kind in place of an owner."""
        state = str(Kind.HTCONDOR if kind in (Kind.QUEUE_LOG, Kind.HISTORY) else kind)
        return cls(None, f"({state})", state, root.device)

    def shares(self, by_kind: ByKind, reclaimable: Mapping[str, int] | None = None) -> list[Share]:
        name = self.owner if self.id is None else str(self.id)
        return [
            Share(
                name,
                self.owner,
                self.state,
                kind,
                amount.size,
                amount.files,
                reclaimable.get(kind, 0) if reclaimable else 0,
                amount.allocated,
                self.since,
                self.id,
                amount.directories,
                self.device,
            )
            for kind, amount in by_kind.items()
        ]
