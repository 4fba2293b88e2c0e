"""The rows that a query of the inventory returns, and the keys by which it can group them."""

from collections.abc import Iterable
from enum import StrEnum

from msgspec import Struct

from janitor.core import Amount, ClusterId, JobId


class By(StrEnum):
    JOB = "job"
    OWNER = "owner"
    STATE = "state"
    KIND = "kind"
    CLUSTER = "cluster"
    AGE = "age"
    VOLUME = "volume"  # The key is the path of the volume's first root.


Key = By | str  # Any other text is the name of a job attribute.


class Sort(StrEnum):
    SIZE = "size"
    FILES = "files"  # By inodes, so directories count too.

    def of(self, amount: Amount) -> int:
        return amount.on_disk if self is Sort.SIZE else amount.inodes


class Row(Struct, frozen=True, gc=False):
    key: str
    amount: Amount = Amount()
    going: int = 0  # The bytes of `amount` that a sweep would take.
    keys: tuple[str, ...] = ()  # The values that `key` joins with commas.
    # These describe the row's first files. They are true of all only if it is one job or path.
    id: JobId | ClusterId | None = None
    owner: str = ""
    state: str = ""
    since: int = 0
    kind: str = ""
    jobs: int = 0
    clusters: int = 0  # Those that the jobs are in, if the query counted them.

    @classmethod
    def sum(cls, key: str, rows: Iterable["Row"]) -> "Row":
        every = list(rows)
        return cls(key, Amount.sum(r.amount for r in every), sum(r.going for r in every))


def largest_first(rows: Iterable[Row], sort: Sort) -> list[Row]:
    return sorted(rows, key=lambda row: (-sort.of(row.amount), -row.amount.size, row.key))
