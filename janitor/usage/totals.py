"""A measurement of the spool, and its totals by job, owner, kind and so on."""

import time
from collections.abc import Callable, Iterable, Sequence
from enum import StrEnum
from operator import attrgetter

from msgspec import Struct

from janitor.checkpoints.hint import Hint
from janitor.model import Amount, ClusterId, JobId, Source
from janitor.model.limits import Allowance
from janitor.spool.reserve import Reserve
from janitor.spool.roots import Volume
from janitor.units import DAY
from janitor.walk.shares import Share

# The rows of `--by age`, each with its upper bound in days.
AGES = {"0-1d": 1, "1-7d": 7, "7-14d": 14, "14-30d": 30, "30-90d": 90, "90d+": float("inf")}


class By(StrEnum):
    JOB = "job"
    OWNER = "owner"
    STATE = "state"
    KIND = "kind"
    CLUSTER = "cluster"
    AGE = "age"


class Row(Struct):
    """The order of the first four fields is released. Use `amount` to calculate with the sizes."""

    key: str
    size: int = 0
    files: int = 0
    reclaimable: int = 0
    allocated: int = 0
    keys: tuple[str, ...] = ()  # The values that `key` joins with commas.
    # The remaining fields are set only if the rows are grouped by job.
    id: JobId | ClusterId | None = None
    owner: str = ""
    state: str = ""
    since: int = 0

    @property
    def amount(self) -> Amount:
        return Amount(size=self.size, allocated=self.allocated, files=self.files)

    @classmethod
    def sum(cls, key: str, rows: Iterable["Row | Share"]) -> "Row":
        rows = list(rows)
        total = Amount.sum([row.amount for row in rows])
        reclaimable = sum([row.reclaimable for row in rows])
        return cls(key, total.size, total.files, reclaimable, total.allocated)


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
    allowances: list[Allowance] = []  # Use against the limits, least room first.
    reserves: list[Reserve] = []  # Only those in use. A sweep leaves this empty.

    def largest_hints(self) -> list[tuple[JobId, Hint]]:
        return sorted(self.hints.items(), key=lambda item: -item[1].size)

    def rows(self, by: By | Sequence[By]) -> list[Row]:
        """One row for each combination of the keys' values, largest first."""
        keys = [By(by)] if isinstance(by, str) else by
        columns = [map(_value_getter(key), self.shares) for key in keys]
        groups: dict[tuple[str, ...], list[Share]] = {}
        for values, share in zip(zip(*columns, strict=True), self.shares, strict=True):
            groups.setdefault(values, []).append(share)
        rows = []
        for values, shares in groups.items():
            row, first = Row.sum(",".join(values), shares), shares[0]
            row.keys = values
            if By.JOB in keys:
                row.id, row.since = first.id, first.since
                row.owner, row.state = first.owner, first.state
            rows.append(row)
        return sorted(rows, key=lambda row: (-row.size, row.key))


def _value_getter(key: By) -> Callable[[Share], str]:
    match key:
        case By.KIND:
            return lambda share: str(share.kind)
        case By.CLUSTER:
            return lambda share: share.job if share.id is None else str(share.id.cluster)
        case By.AGE:
            now = time.time()
            return lambda share: _age(share, now)
        case _:
            return attrgetter(key)


def _age(share: Share, now: float) -> str:
    if not share.since:
        return share.job if share.id is None else "(unknown)"
    return next(age for age, days in AGES.items() if now - share.since < days * DAY)
