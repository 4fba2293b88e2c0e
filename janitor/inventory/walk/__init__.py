"""The one walk over the jobs' directories, which every command and the service use.

`read_job` takes one job's directory to its plan and its bytes by kind. `walk` does that for many
jobs, and yields one result at a time, so that a report needs to keep only what it will print.
Nothing here writes.
"""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from janitor.config import Config
from janitor.core import Job, Plan
from janitor.core.control import Control
from janitor.core.parallel import map_in_order
from janitor.inventory.reading import Depth, Details, Result, read_job
from janitor.inventory.sizes import Sizes
from janitor.inventory.subject import Orphan, Subject

__all__ = ["Depth", "Details", "Orphan", "Result", "Subject", "read_job", "walk"]


def walk(
    subjects: Sequence[Subject], config: Config, control: Control, depth: Depth
) -> Iterator[Result]:
    # Half of the results are copied from a helper process. They leave out the job and its place,
    # which this process has already, and which would take longer to copy than all the rest.
    def read(subject: Subject) -> tuple[Plan, Sizes | None, Details | None]:
        result = read_job(subject, config, control, depth)
        return replace(result.plan, job=None), result.sizes, result.details

    label = "Planning" if depth is Depth.PLAN else "Measuring"
    results = map_in_order(read, subjects, control, label)
    for (plan, sizes, details), subject in zip(results, subjects, strict=True):
        job = subject.job if isinstance(subject.job, Job) else None
        yield Result(subject.place, replace(plan, job=job), sizes, details)
