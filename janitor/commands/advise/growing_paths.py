"""Names the paths that are filling a volume. For those of no job, it says what to do."""

from janitor.commands.shared.causes import known_paths, outside_spool
from janitor.commands.shared.causes import text as causes_text
from janitor.commands.shared.causes.result import Causes
from janitor.commands.shared.causes.text import Explanation
from janitor.commands.shared.lines.shell import Step
from janitor.condor import log_follower
from janitor.condor.queue import HostQueue
from janitor.core import Amount, Kind
from janitor.core.control import Control
from janitor.core.text import plural
from janitor.core.units import human_duration, human_size
from janitor.inventory import largest_files
from janitor.inventory.history.outlook import OUTSIDE, Forecast, Grower
from janitor.inventory.query import Of
from janitor.inventory.rows import By, Sort
from janitor.inventory.usage import Usage


def explain(
    forecast: Forecast, usage: Usage, causes: Causes, queue: HostQueue, control: Control
) -> list[Explanation]:
    found = _of_one_cluster(forecast, usage, control)
    for cause in forecast.causes:
        if cause.kind == OUTSIDE:
            # The history knows no path there. What is largest may be old, so only new files count.
            grown = int(cause.per_second * forecast.seconds)
            known, since = known_paths.find(queue.schedd_queue), forecast.time - forecast.seconds
            # The search goes by what the volume is short of.
            inodes = forecast.volume.inodes if forecast.sort is Sort.FILES else 0
            volume = forecast.volume._replace(inodes=inodes, free_inodes=0)
            sought = Amount(allocated=grown, files=grown)
            outside = outside_spool.search(volume, sought, usage, known, control, since)
            explained = causes_text.of_outside(outside, causes)
            lately = f"Changed in the last {human_duration(forecast.seconds)}: "
            found += [(lately + h if outside.cause else h, steps) for h, steps in explained]
        found += [
            (f"Growing: {cause.path}", [*_writer(cause, queue), *paths.steps])
            for paths in causes.paths
            if any(row.key == cause.path for row in paths.members)
        ]
    return found


def _of_one_cluster(forecast: Forecast, usage: Usage, control: Control) -> list[Explanation]:
    """The largest job and file of the cluster that causes most of the growth, if one does."""
    clusters = [each.cluster for each in forecast.clusters if each.cluster and each.share > 0.5]
    if not clusters or forecast.sort is not Sort.SIZE:
        return []
    jobs = usage.inventory.rows(By.JOB, of=Of.JOBS, clusters=clusters, most=1)
    return [
        (
            f"The largest job in cluster {clusters[0]} is {job.key}, with "
            f"{human_size(job.amount.on_disk)} in {plural(job.amount.files, 'file')}",
            [Step(f"Its largest file has {human_size(file.amount.on_disk)}: {file.key}")],
        )
        for job in jobs
        for file in largest_files.files(usage, 1, control, jobs=jobs)
    ]


def _writer(cause: Grower, queue: HostQueue) -> list[Step]:
    """A program that edits a job in a loop can fill the queue's log."""
    if cause.kind != Kind.QUEUE_LOG or not (found := log_follower.most_edited(cause.path)):
        return []
    job, attribute = found
    whose = "".join(f" ({each.owner})" for each in queue.jobs([job]).values())
    return [
        Step(
            f"Most of its latest lines change the attribute {attribute} in cluster {job.cluster}"
            f"{whose}. Ask the owner to stop the program that does so."
        )
    ]
