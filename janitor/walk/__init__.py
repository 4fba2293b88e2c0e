"""The one walk over the jobs' directories, which every command and the service use.

`read_job` takes one job's directory to its plan and its bytes by kind. `walk` does that for many
jobs, and yields one result at a time, so that a report needs to keep only what it will print.
Nothing here writes.
"""

from collections.abc import Iterator, Sequence

from janitor.config import Config
from janitor.control import Control
from janitor.parallel import map_in_order
from janitor.walk.reading import Depth, Details, Result, read_job
from janitor.walk.subject import Orphan, Subject

__all__ = ["Depth", "Details", "Orphan", "Result", "Subject", "read_job", "walk"]


def walk(
    subjects: Sequence[Subject], config: Config, control: Control, depth: Depth
) -> Iterator[Result]:
    def read(subject: Subject) -> Result:
        return read_job(subject, config, control, depth)

    label = "Planning" if depth is Depth.PLAN else "Measuring"
    return map_in_order(read, subjects, control, label)
