"""A measurement of the spool, and its totals by job, owner, kind and so on."""

import time
from collections.abc import Callable, Iterable, Sequence
from enum import StrEnum
from operator import attrgetter

from msgspec import Struct

from janitor.core import Amount, ClusterId, JobId, Kind, Source
from janitor.core.limits import Allowance
from janitor.core.units import DAY
from janitor.inventory.shares import Share
from janitor.inventory.survey.lost_log import LostLog
from janitor.rules.checkpoints.hint import Hint
from janitor.spool.queue_log import QueueLogFile, with_its_volume
from janitor.spool.reserve import Reserve
from janitor.spool.roots import Volume

# The rows of `--by age`, each with its upper bound in days.
AGES = {"0-1d": 1, "1-7d": 7, "7-14d": 14, "14-30d": 30, "30-90d": 90, "90d+": float("inf")}


class By(StrEnum):
    JOB = "job"
    OWNER = "owner"
    STATE = "state"
    KIND = "kind"
    CLUSTER = "cluster"
    AGE = "age"


Key = By | str  # Any other text is the name of a job attribute.


class Sort(StrEnum):
    SIZE = "size"
    FILES = "files"  # By inodes, so directories count too.

    def of(self, amount: "Amount | Row") -> int:
        return amount.size if self is Sort.SIZE else amount.files + amount.directories


class Row(Struct):
    """The order of the first four fields is released. Use `amount` to calculate with the sizes."""

    key: str
    size: int = 0
    files: int = 0
    reclaimable: int = 0
    allocated: int = 0
    keys: tuple[str, ...] = ()  # The values that `key` joins with commas.
    directories: int = 0
    # The remaining fields are set only if the rows are grouped by job.
    id: JobId | ClusterId | None = None
    owner: str = ""
    state: str = ""
    since: int = 0

    @property
    def amount(self) -> Amount:
        return Amount(
            size=self.size, allocated=self.allocated, files=self.files, directories=self.directories
        )

    @classmethod
    def sum(cls, key: str, rows: Iterable["Row | Share"]) -> "Row":
        size = files = reclaimable = allocated = directories = 0
        for row in rows:
            size += row.size
            files += row.files
            reclaimable += row.reclaimable
            allocated += row.allocated
            directories += row.directories
        return cls(key, size, files, reclaimable, allocated, (), directories)


class Usage(Struct):
    shares: list[Share] = []
    hints: dict[JobId, Hint] = {}
    volumes: list[Volume] = []
    errors: list[str] = []
    notices: list[str] = []
    source: Source = Source.SCHEDD
    # The size of each job in the queue. It leaves out the files of the job's cluster. It also
    # leaves out an upload in progress, which would double the job's size for a moment.
    job_bytes: dict[JobId, int] = {}
    unmeasured: set[JobId] = set()  # The jobs of which some or all files could not be counted.
    unseen: list[str] = []  # Paths that belong to another account, and that this one cannot read.
    loose: dict[str, Share] = {}  # The files of no job and no cluster, by their path.
    cluster_files: dict[str, Share] = {}  # The files that a queued cluster's jobs share, by path.
    allowances: list[Allowance] = []  # Use against the limits, least room first.
    reserves: list[Reserve] = []  # Only those in use. A sweep leaves this empty.
    # Shares without any file, such as that of a job with an empty directory. They use only inodes.
    only_directories: list[Share] = []
    # For each job attribute that the rows can be grouped by, its value for each job and cluster.
    attributes: dict[str, dict[JobId | ClusterId, str]] = {}
    queue_log: QueueLogFile | None = None  # A sweep leaves this empty.
    lost_log: LostLog | None = None

    @property
    def all_shares(self) -> list[Share]:
        return self.shares + self.only_directories

    @property
    def all_volumes(self) -> list[Volume]:
        """The volumes of the spool and of the queue's log, each only once."""
        by_device: dict[int, Volume] = {}
        for volume in with_its_volume(self.volumes, self.queue_log):
            by_device.setdefault(volume.device, volume)
        return list(by_device.values())

    @property
    def scarcest(self) -> Sort:
        """What the fullest of the spool's volumes will run out of first."""
        fullest = max(
            self.volumes, key=lambda v: max(v.percent_full, v.percent_of_inodes), default=None
        )
        return Sort.FILES if fullest and fullest.is_short_of_inodes else Sort.SIZE

    def largest_hints(self) -> list[tuple[JobId, Hint]]:
        return sorted(self.hints.items(), key=lambda item: -item[1].size)

    def rows(self, by: Key | Sequence[Key], sort: Sort = Sort.SIZE) -> list[Row]:
        """One row for each combination of the keys' values, largest first.

        A row that has only directories is left out, unless the rows are sorted by inodes.
        """
        keys, every = keys_of(by), self.all_shares
        columns = [map(self._value_getter(key), every) for key in keys]
        groups: dict[tuple[str, ...], list[Share]] = {}
        for values, share in zip(zip(*columns, strict=True), every, strict=True):
            groups.setdefault(values, []).append(share)
        rows = []
        for values, shares in groups.items():
            row, first = Row.sum(",".join(values), shares), shares[0]
            row.keys = values
            if By.JOB in keys:
                row.id, row.since = first.id, first.since
                row.owner, row.state = first.owner, first.state
            if row.files or sort is Sort.FILES:
                rows.append(row)
        return largest_first(rows, sort)

    def _value_getter(self, key: Key) -> Callable[[Share], str]:
        match key:
            case By.JOB | By.OWNER | By.STATE:
                return attrgetter(key)
            case By.KIND:
                return lambda share: str(share.kind)
            case By.CLUSTER:
                return lambda share: share.job if share.id is None else str(share.id.cluster)
            case By.AGE:
                now = time.time()
                return lambda share: _age(share, now)
            case _:
                return lambda share: _attribute(share, self.attributes[key])


def keys_of(by: Key | Sequence[Key]) -> list[Key]:
    return [by] if isinstance(by, str) else list(by)


def largest_first(rows: Iterable[Row], sort: Sort) -> list[Row]:
    return sorted(rows, key=lambda row: (-sort.of(row), row.key))


def _attribute(share: Share, values: dict[JobId | ClusterId, str]) -> str:
    if share.id is None:
        return share.job
    if share.id not in values:
        return "(orphan)" if share.state == Kind.ORPHAN else "(unknown)"
    return values[share.id] or "(none)"


def _age(share: Share, now: float) -> str:
    if not share.since:
        return share.job if share.id is None else "(unknown)"
    return next(age for age, days in AGES.items() if now - share.since < days * DAY)
