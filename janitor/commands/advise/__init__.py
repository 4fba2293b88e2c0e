"""`janitor advise`: lists the ways to free space in the spool, least harmful first.

Each way is called a lever. This command changes nothing.
"""

import time
from collections.abc import Sequence

from msgspec import Struct

from janitor.commands.advise import by_hand, history, levers, notice_rule, removals, sweeps
from janitor.commands.advise.levers import Lever, Options
from janitor.commands.advise.old_jobs import LeftOut
from janitor.commands.shared import causes, outside_spool, pending
from janitor.commands.shared.causes import Causes
from janitor.commands.shared.commands import Commands, Step
from janitor.commands.shared.pending import Pending
from janitor.commands.usage import selection
from janitor.condor.queue import HostQueue
from janitor.config import Config
from janitor.core import Amount, ClusterId, Job, JobId
from janitor.core.control import Control
from janitor.core.errors import ConfigError
from janitor.core.reasons import Cause
from janitor.inventory import survey
from janitor.inventory.database import Of
from janitor.inventory.reading import Result
from janitor.inventory.rows import By, Row, Sort
from janitor.inventory.survey import Scope, Survey
from janitor.inventory.usage import Usage
from janitor.inventory.walk import Walk
from janitor.limits.reserve import find as find_reserves
from janitor.quarantine import back_in_queue, contents
from janitor.spool.reserve import Reserve


class Advice(Struct):
    usage: Usage
    levers: list[Lever]
    wanted: int | None  # The bytes that the user asked for with --free.
    # The files that an admin can safely move off the volume, by their paths.
    movable: dict[str, Row]
    # The bytes that files outside the spool use on the volume of SPOOL, or None if unknown.
    outside: int | None
    volumes: list[Reserve]  # The volumes on which the schedd needs room to start.
    held_by_ceiling: list[tuple[Job, int]]  # Each job with its size, largest first.
    causes: Causes
    repair: list[Step]  # The way out if the queue's log is damaged.
    commands: Commands
    pending: list[Pending]
    missing_rule: str  # The lines that HTCondor's configuration lacks to carry out those notices.
    left_out: list[tuple[Job, LeftOut, int]]  # Old jobs that no lever takes, with their sizes.

    @property
    def total(self) -> Amount:
        return Amount.sum(lever.added for lever in self.levers)

    @property
    def is_enough(self) -> bool:
        return self.total.allocated >= (self.wanted or 0)


def advise(
    config: Config,
    queue: HostQueue,
    control: Control,
    options: Options,
    wanted: int | None = None,
) -> Advice:
    began = time.time()
    seen = survey.take(queue, survey.main_root(queue), config.rules, for_report=True)
    entries = contents.entries(
        root for root in seen.roots if root.quarantine_path not in seen.hidden
    )
    measured, site = Walk(seen, Scope(), config).refresh(control, entries), queue.site()
    results = measured.results
    spared, notices = back_in_queue.orphans_to_keep(entries, queue, options.commands.janitor())
    entries = contents.without(entries, spared)  # A purge would skip the spared entries.
    volumes = find_reserves(config, site)

    # A schedd that is down needs more room to start than the quarantine needs for a sweep.
    is_full = bool(queue.live) and sweeps.is_too_full_to_quarantine(results, measured.volumes)
    if is_full:
        ids = {result.plan.id for result in results}
        results = Walk(seen, Scope(), config.deleting()).refresh(control, entries, ids).results
    found = [
        *([levers.reserve_lever(volumes, options)] if measured.reserves else []),
        levers.purge_lever(entries, options),
        *sweeps.find(
            results,
            entries,
            config,
            options,
            is_full=is_full,
            preen_ok=site.preen_spares_quarantine,
        ),
    ]
    histories = history.own_paths(queue.schedd_queue, options.commands)
    freed = 0 if options.only else sum(lever.added.allocated for lever in found)
    devices = {volume.device for volume in measured.volumes}
    found.append(history.lever(histories, devices, None if wanted is None else wanted - freed))
    old_jobs = removals.Removals(seen, queue, options, began)
    found += old_jobs.levers(_files_of_jobs(measured, results, found))
    if options.only:
        found = [_only(found, options.only)]
    notices += notice_rule.earlier_policies(queue.schedd_queue) + old_jobs.remarks()
    measured = measured.with_notices(*notices, *selection.unknown_attributes(queue))
    job_sizes = measured.inventory.job_sizes()

    outside = outside_spool.amount_on(measured.volumes[0], measured)
    other_causes = causes.find(measured, queue, control, measured.scarcest, options.commands)
    return Advice(
        measured,
        found if wanted is None else first_levers_that_free(found, wanted),
        wanted,
        by_hand.movable(measured, seen.main, histories.values()),
        outside.allocated if outside else None,
        volumes,
        _held_by_ceiling(seen, job_sizes),
        other_causes,
        by_hand.repair(other_causes.log_damage, options.commands),
        options.commands,
        pending.find(queue, options.scope, options.commands),
        old_jobs.missing_rule,
        [(j, why, job_sizes.get(j.id, 0)) for j, why in old_jobs.left_out.values()],
    )


def _only(found: Sequence[Lever], key: str) -> Lever:
    for lever in found:
        if lever.key == key:
            lever.added = lever.alone
            return lever
    keys = ", ".join(lever.key for lever in found)
    raise ConfigError(f"--option must be one of {keys}, and not {key!r}.")


def _files_of_jobs(
    measured: Usage, results: Sequence[Result], earlier: Sequence[Lever]
) -> removals.Files:
    # Removing a job does not free a directory that HTCondor does not use for it.
    misplaced = {r.plan.id for r in results if r.plan.is_skipped(Cause.ELSEWHERE)}
    rows = measured.inventory.rows(By.JOB, sort=Sort.FILES, of=Of.OWNERS)
    amounts = {row.id: row.amount for row in rows if row.id not in misplaced}
    taken: dict[JobId | ClusterId, Amount] = {}
    for lever in earlier:
        for job, amount in lever.jobs.items() if lever.key != levers.QUARANTINE else ():
            taken[job] = taken.get(job, Amount()) + amount
    return removals.Files(amounts, taken)


def _held_by_ceiling(seen: Survey, job_sizes: dict[JobId, int]) -> list[tuple[Job, int]]:
    held = [job for job in seen.jobs.values() if job.is_held_by_ceiling]
    sizes = [(job, job_sizes.get(job.id, 0)) for job in held]
    return sorted(sizes, key=lambda pair: (-pair[1], pair[0].id))


def first_levers_that_free(found: Sequence[Lever], wanted: int) -> list[Lever]:
    """The first levers that together free `wanted` bytes on the disk, or all if they free less."""
    chosen = []
    for lever in found:
        if wanted <= 0:
            break
        chosen.append(lever)
        wanted -= lever.added.allocated
    return chosen
