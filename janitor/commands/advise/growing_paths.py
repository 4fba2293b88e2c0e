"""Names the paths that are filling a volume and belong to no job, and says what to do."""

from janitor.commands.shared.causes import known_paths, outside_spool
from janitor.commands.shared.causes import text as causes_text
from janitor.commands.shared.causes.result import Causes
from janitor.commands.shared.causes.text import Explanation
from janitor.commands.shared.lines.shell import Step
from janitor.condor import log_follower
from janitor.condor.queue import HostQueue
from janitor.core import Amount, Kind
from janitor.core.control import Control
from janitor.inventory.history.outlook import OUTSIDE, Forecast, Grower
from janitor.inventory.rows import Sort
from janitor.inventory.usage import Usage


def explain(
    forecast: Forecast, usage: Usage, causes: Causes, queue: HostQueue, control: Control
) -> list[Explanation]:
    found: list[Explanation] = []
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
            found += [(f"Growing: {h}" if outside.cause else h, steps) for h, steps in explained]
        found += [
            (f"Growing: {cause.path}", [*_writer(cause, queue), *paths.steps])
            for paths in causes.paths
            if any(row.key == cause.path for row in paths.members)
        ]
    return found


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
