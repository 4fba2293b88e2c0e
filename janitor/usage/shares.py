"""What was measured, and its sums by any keys."""

import time
from collections.abc import Callable, Iterable, Sequence
from enum import StrEnum
from operator import attrgetter
from typing import NamedTuple

from msgspec import Struct

from janitor.checkpoints.undeclared import Hint
from janitor.model import Amount, JobId, Kind, Source
from janitor.spool.roots import Volume
from janitor.units import DAY

# Each age with its upper bound in days.
AGES = {"0-1d": 1, "1-7d": 7, "7-14d": 14, "14-30d": 30, "30-90d": 90, "90d+": float("inf")}


class By(StrEnum):
    JOB = "job"
    OWNER = "owner"
    STATE = "state"
    KIND = "kind"
    CLUSTER = "cluster"
    AGE = "age"


class Share(NamedTuple):
    """Bytes of no job have a name in brackets for a job, and if they are nobody's, for an owner."""

    job: str
    owner: str
    state: str
    kind: Kind
    size: int
    files: int
    reclaimable: int = 0
    allocated: int = 0
    since: int = 0  # when the job entered its state; with no ad, when it last wrote
    cluster: int = 0

    @property
    def amount(self) -> Amount:
        return Amount(self.size, self.allocated, self.files)


def cluster_key(cluster: int) -> str:
    """Stands for the job in the share of a cluster's own files."""
    return f"(cluster {cluster})"


class Row(Struct):
    key: str
    size: int = 0
    files: int = 0
    reclaimable: int = 0
    allocated: int = 0
    keys: tuple[str, ...] = ()  # the parts of `key`
    # Only where one of the keys is the job.
    owner: str = ""
    state: str = ""
    since: int = 0

    @classmethod
    def sum(cls, key: str, rows: Iterable["Row | Share"]) -> "Row":
        total = cls(key)
        for row in rows:
            total.size += row.size
            total.files += row.files
            total.reclaimable += row.reclaimable
            total.allocated += row.allocated
        return total


class Usage(Struct):
    shares: list[Share] = []
    hints: dict[JobId, Hint] = {}
    volumes: list[Volume] = []
    errors: list[str] = []
    notices: list[str] = []
    source: Source = Source.SCHEDD
    # Of queued jobs. Without their clusters' files, and without an upload in flight, which
    # would double a job's size for a moment.
    job_bytes: dict[JobId, int] = {}
    unmeasured: set[JobId] = set()  # Their bytes are missing from all figures, or some are.
    unseen: list[str] = []  # the paths that belong to others, and that this account cannot read
    loose: dict[str, Share] = {}  # by path: the shares of no job and no cluster

    def largest_hints(self) -> list[tuple[JobId, Hint]]:
        return sorted(self.hints.items(), key=lambda item: -item[1].size)

    def rows(self, by: By | Sequence[By]) -> list[Row]:
        """Largest first."""
        keys = [By(by)] if isinstance(by, str) else by
        columns = [map(_reader(key), self.shares) for key in keys]
        groups: dict[tuple[str, ...], list[Share]] = {}
        for parts, share in zip(zip(*columns, strict=True), self.shares, strict=True):
            groups.setdefault(parts, []).append(share)
        rows = []
        for parts, shares in groups.items():
            row = Row.sum(",".join(parts), shares)
            row.keys = parts
            if By.JOB in keys:
                row.owner, row.state, row.since = shares[0].owner, shares[0].state, shares[0].since
            rows.append(row)
        return sorted(rows, key=lambda row: (-row.size, row.key))


def _reader(key: By) -> Callable[[Share], str]:
    match key:
        case By.KIND:
            return lambda share: str(share.kind)
        case By.CLUSTER:
            return lambda share: str(share.cluster or share.job)
        case By.AGE:
            now = time.time()
            return lambda share: _age(share, now)
        case _:
            return attrgetter(key)


def _age(share: Share, now: float) -> str:
    if not share.since:
        return "(unknown)" if share.cluster else share.job
    return next(age for age, days in AGES.items() if now - share.since < days * DAY)
