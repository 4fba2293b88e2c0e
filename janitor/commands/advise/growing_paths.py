"""Names the paths that are filling a volume and belong to no job, and says what to do."""

from janitor.commands.shared.causes import known_paths, outside_spool
from janitor.commands.shared.causes import text as causes_text
from janitor.commands.shared.causes.result import Causes
from janitor.commands.shared.causes.text import Explanation
from janitor.condor.queue import HostQueue
from janitor.core import Amount
from janitor.core.control import Control
from janitor.inventory.history.outlook import OUTSIDE, Forecast
from janitor.inventory.usage import Usage


def explain(
    forecast: Forecast, usage: Usage, causes: Causes, queue: HostQueue, control: Control
) -> list[Explanation]:
    found: list[Explanation] = []
    for cause in forecast.causes:
        if cause.kind == OUTSIDE:
            # The history knows no path there. What is largest may be old, so only new files count.
            grown = Amount(allocated=int(cause.bytes_per_second * forecast.seconds))
            known, since = known_paths.find(queue.schedd_queue), forecast.time - forecast.seconds
            volume = forecast.volume._replace(inodes=0)  # The forecast is about bytes.
            outside = outside_spool.search(volume, grown, usage, known, control, since)
            explained = causes_text.of_outside(outside, causes)
            found += [(f"Growing: {h}" if outside.cause else h, steps) for h, steps in explained]
        found += [
            (f"Growing: {cause.path}", paths.steps)
            for paths in causes.paths
            if any(row.key == cause.path for row in paths.members)
        ]
    return found
