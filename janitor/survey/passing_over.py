"""Finding out cheaply in which jobs no rule can find anything, so that a dry run can skip them.

Each rule describes its signs, such as a job attribute or a part of a file name. A job that shows no
rule's signs is passed over: its ad is not fetched, and only the names of its files are read.
"""

from collections.abc import Sequence

from janitor.condor.queue import ScheddQueue
from janitor.control import Control
from janitor.errors import LeaveAloneError
from janitor.model import JobId
from janitor.parallel import map_in_order
from janitor.rules.rule import Signs
from janitor.spool import fs, listing
from janitor.spool.directory import refuse_mounts
from janitor.spool.roots import Place

WORTH_A_QUERY = 5000  # With fewer directories than this, the extra query saves little or no time.


def find(places: Sequence[Place], signs: Signs, queue: ScheddQueue, control: Control) -> set[JobId]:
    """The jobs that are in the queue, and show none of the signs in their ad or their files."""
    if len(places) < WORTH_A_QUERY:
        return set()
    ordinary = queue.without_signs({place.id for place in places}, signs)
    candidates = [place for place in places if place.id in ordinary]
    found = map_in_order(lambda place: may_show(signs, place), candidates, control, "Looking")
    return ordinary - {place.id for place, shows in zip(candidates, found, strict=True) if shows}


def may_show(signs: Signs, place: Place) -> bool:
    """Whether the job's file names show a sign, or cannot be read. The walk then reports why."""
    path = place.path
    try:
        refuse_mounts(place)
        if signs.files_in_tmp and _names_in(f"{path}.tmp"):
            return True
        names = _names_in(path)
    except (OSError, LeaveAloneError):
        return True
    return any(part in name for part in signs.name_parts for name in names)


def _names_in(path: str) -> list[str]:
    # This does not check the directories above, as the walk does. It need not, because the names
    # only decide whether the walk looks at the job.
    try:
        fd = fs.open_directory(None, path)
    except FileNotFoundError:
        return []
    with fs.Closing(fd):
        return listing.names_in(fd)
