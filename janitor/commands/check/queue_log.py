"""Checks that the schedd could start again: its log is in place and whole, and has room."""

import contextlib
from collections.abc import Iterator, Sequence

from janitor.commands.check import volumes
from janitor.commands.check.finding import Finding, failed, warning
from janitor.condor.queue import ScheddQueue
from janitor.core.errors import JanitorError, describe
from janitor.core.units import human_size
from janitor.inventory.survey import lost_log
from janitor.spool import queue_log, reserve
from janitor.spool.roots import Root

_NAME = "queue-log"


def examine(queue: ScheddQueue, roots: Sequence[Root], schedd_is_down: bool) -> Iterator[Finding]:
    site = queue.site()
    if lost := lost_log.find(queue.from_log("") if schedd_is_down else queue):
        yield failed(_NAME, lost.notice)
    try:
        log = queue_log.find(site.queue_log, [root.volume() for root in roots])
        reserves = reserve.find(site.spool, site.queue_log, 0)
    except OSError as error:
        yield warning(_NAME, f"Cannot look at {site.queue_log}: {describe(error)}.")
        return
    if log.own_volume:
        yield from volumes.room(_NAME, log.own_volume)
    for each in reserves:
        if each.queue_log and each.missing:
            yield warning(
                _NAME,
                f"The schedd may be unable to start again. It first writes a second copy of "
                f"{log.path}, which has {human_size(log.size)}, and there is room for only "
                f"{human_size(each.room)}. Run `janitor advise`.",
            )
    if schedd_is_down and not lost:
        with contextlib.suppress(JanitorError):  # The finding about the schedd has failed already.
            if damage := queue.log_damage():
                yield failed(_NAME, f"{damage.summary} `janitor advise` shows how to repair it.")
