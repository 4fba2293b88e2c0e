"""What the walk must be told about a job before it opens the job's directory."""

from collections.abc import Collection

from msgspec import Struct

from janitor.core import Job, Origin
from janitor.core.reasons import Cause, Skip
from janitor.spool.roots import Place

ORPHAN = Skip(Cause.ORPHAN, "it is not in the queue")


class Orphan(Struct, frozen=True, gc=False):
    """What the survey knows about a job that has files in the spool, but is not in the queue."""

    origins: Collection[Origin]  # The directories in which it has left something.
    doubt: Skip | None  # Set if there is a reason to think that the queue is wrong.
    queue_created: int


class Subject(Struct, frozen=True, gc=False):
    place: Place
    job: Job | Orphan
    has_note: bool  # The quarantine has a note on this job, such as a list of restored files.
    misplaced: Skip | None = None  # Set if HTCondor does not use this directory for the job.
    has_directory: bool = True  # If false, it has only a .tmp or .swap directory.
    is_swapping: bool = False  # It has a .swap directory, so HTCondor is replacing its files.
