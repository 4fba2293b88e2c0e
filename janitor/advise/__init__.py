"""`janitor advise`: lists the ways to free space in the spool, least harmful first.

Each way is called a lever. This command changes nothing.
"""

import os
import time
from collections.abc import Sequence

from msgspec import Struct

from janitor import custody, survey
from janitor.advise import by_hand, levers
from janitor.advise.levers import Lever, Options
from janitor.condor.queue import ScheddQueue
from janitor.config import Config
from janitor.control import Control
from janitor.model import Amount, Job, JobPlan, Source
from janitor.reasons import Cause
from janitor.spool import reserve
from janitor.spool.reserve import Reserve
from janitor.survey import Scope
from janitor.usage import Meter, Share, Usage
from janitor.walk import Depth, walk


class Advice(Struct):
    usage: Usage
    levers: list[Lever]
    wanted: int | None  # The bytes that the user asked for with --free.
    # The files that an admin can safely move off the volume, by their paths.
    movable: dict[str, Share]
    # The bytes that files outside the spool use on the volume of SPOOL, or None if unknown.
    outside: int | None
    start: str  # The command that starts the schedd, or "" if janitor does not know it.
    volumes: list[Reserve]  # The volumes on which the schedd needs room to start.
    held_by_ceiling: list[tuple[Job, int]]  # Each job with its size, largest first.

    @property
    def total(self) -> Amount:
        return Amount.sum(lever.added for lever in self.levers)

    @property
    def is_enough(self) -> bool:
        return self.total.allocated >= (self.wanted or 0)


def advise(
    config: Config,
    queue: ScheddQueue,
    control: Control,
    options: Options,
    wanted: int | None = None,
) -> Advice:
    seen = survey.take_for_report(queue, survey.main_root(queue), config.rules)
    holdings = custody.held(root for root in seen.roots if root.quarantine_path not in seen.hidden)
    meter, plans = Meter(seen, control), []
    for result in walk(Scope().subjects(seen), config, control, Depth.SIZES):
        meter.add(result)
        if _affects_a_lever(result.plan):
            plans.append(result.plan)
    measured = meter.finish(Scope(), holdings)
    site = queue.site()
    spared, notices = custody.orphans_to_keep(
        holdings, queue, options.commands.janitor(), ask_schedd=seen.source is Source.SCHEDD
    )
    measured.notices += notices
    holdings = custody.without(holdings, spared)  # `purge --all` would skip the spared entries.
    removals = levers.job_removal_levers(seen, plans, measured, options, time.time())
    if site.shares_host and not config.schedd.local_name:
        for lever in removals:
            lever.caveats.append(
                "The other schedds of this host would obey those lines too, "
                "and their jobs are not counted or listed here."
            )
    volumes = reserve.find(site.spool, site.queue_log, config.reserve.bytes)
    measured.reserves = reserve.in_use(volumes)
    found = [
        *([levers.reserve_lever(volumes, options)] if measured.reserves else []),
        levers.purge_lever(holdings, options),
        *levers.rule_levers(
            plans, config, options, preen_would_delete=not site.preen_spares_quarantine
        ),
        *removals,
    ]
    levers.warn_of_orphans(found, holdings, config, options)
    return Advice(
        measured,
        found if wanted is None else first_levers_that_free(found, wanted),
        wanted,
        by_hand.movable(measured, seen.main),
        _bytes_outside_spool(measured, seen),
        options.commands.start_schedd(),
        volumes,
        _held_by_ceiling(seen, measured),
    )


def _held_by_ceiling(seen: survey.Survey, measured: Usage) -> list[tuple[Job, int]]:
    held = [job for job in seen.jobs.values() if job.is_held_by_ceiling]
    sizes = [(job, measured.job_bytes.get(job.id, 0)) for job in held]
    return sorted(sizes, key=lambda pair: (-pair[1], pair[0].id))


def _affects_a_lever(plan: JobPlan) -> bool:
    return bool(plan.assessment.going or plan.estimates) or plan.is_skipped(Cause.ELSEWHERE)


def first_levers_that_free(found: Sequence[Lever], wanted: int) -> list[Lever]:
    """The first levers that together free `wanted` bytes on the disk, or all if they free less."""
    chosen = []
    for lever in found:
        if wanted <= 0:
            break
        chosen.append(lever)
        wanted -= lever.added.allocated
    return chosen


def _bytes_outside_spool(measured: Usage, seen: survey.Survey) -> int | None:
    one_volume = all(root.identity[0] == seen.main.identity[0] for root in seen.roots)
    if measured.unseen or measured.errors or not one_volume:
        return None
    volume = os.statvfs(seen.main.path)
    used = (volume.f_blocks - volume.f_bfree) * volume.f_frsize
    return max(0, used - sum(share.allocated for share in measured.shares))
