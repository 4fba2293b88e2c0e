"""What the walk puts into the inventory."""

from collections.abc import Sequence

from msgspec import Struct

from janitor.core import ClusterId, JobId
from janitor.inventory.counting import Problem, Share
from janitor.rules.hints.hint import Hint


class Item(Struct, frozen=True, gc=False):
    """A job's directories in one root, a file of a cluster, or a path that belongs to no job."""

    id: JobId | ClusterId | None
    owner: str  # For a path of no job, its state in brackets.
    state: str
    device: int
    since: int = 0  # When the job entered its state. Without an ad, when it last wrote a file.
    counts_for: str = ""  # Against whose limit it counts, if that is not `owner`.
    path: str = ""  # Empty for a job's directories.
    shares: Sequence[Share] = ()
    problems: Sequence[Problem] = ()
    hint: Hint | None = None
    largest: int = 0  # No file has more on the disk than this.
