"""Finds the result of `janitor advise`. This changes nothing."""

import time
from collections.abc import Sequence
from typing import Annotated

from msgspec import Struct, field
from msgspec.structs import replace

from janitor.commands.advise import by_hand, history, notice_rule, options, removals, sweeps
from janitor.commands.advise.old_jobs import LeftOut
from janitor.commands.advise.options import Flags, Option
from janitor.commands.shared.causes import outside_spool
from janitor.commands.shared.causes import result as causes
from janitor.commands.shared.causes.result import Causes
from janitor.commands.shared.lines import pending
from janitor.commands.shared.lines.pending import Pending
from janitor.commands.shared.lines.shell import Step
from janitor.commands.shared.output.result import (
    NullIfEmpty,
    Result,
    Space,
    Spread,
    TextOnly,
    converted,
    each,
    partial_if,
)
from janitor.commands.shared.sections import hints
from janitor.commands.shared.sections.hints import JobHint
from janitor.commands.shared.sections.measurement import Measurement, unknown_attributes
from janitor.commands.shared.sections.room import Room
from janitor.condor.queue import HostQueue
from janitor.config import Config
from janitor.core import Amount, ClusterId, JobId
from janitor.core.control import Control
from janitor.core.errors import ConfigError
from janitor.core.reasons import Cause
from janitor.inventory import reading, walk
from janitor.inventory.database import Of
from janitor.inventory.rows import By, Row, Sort
from janitor.inventory.survey import Scope, Survey
from janitor.inventory.usage import Usage
from janitor.limits.reserve import find as find_reserves
from janitor.quarantine import back_in_queue, contents


class SizedJob(Struct, frozen=True):
    job: JobId
    owner: str
    size: int = field(name="bytes")


class LeftOutJob(SizedJob, frozen=True):
    why: LeftOut


class Movable(Struct, frozen=True):
    path: str
    amount: Space


class ByHand(Struct, frozen=True):
    # The files that an admin can safely move off the volume.
    movable: Annotated[list[Row], each(lambda row: Movable(row.key, row.amount))]
    never: Annotated[dict[str, str], converted(list)]  # What must stay, and why.
    # What files outside the spool use on the volume of SPOOL, or None if that is unknown.
    outside_bytes: int | None
    repair: list[Step]  # The way out if the queue's log is damaged.


class Total(Struct, frozen=True):
    amount: Space


class Advice(Result, frozen=True):
    options: list[Option] = field(name="levers")
    total: Annotated[Amount, converted(Total)] = field(name="totals")
    wanted: int | None = field(name="wanted_bytes")
    enough: bool | None
    held_by_ceiling: list[SizedJob]  # Largest first.
    pending: list[Pending]
    left_out: list[LeftOutJob]  # Old jobs that no option takes.
    room_to_start: list[Room]
    start: NullIfEmpty[str]  # The command that starts the schedd.
    by_hand: ByHand
    causes: Spread[Causes]
    measurement: Spread[Measurement]
    hints: TextOnly[list[JobHint]]
    # The lines that HTCondor's configuration lacks to carry out the pending notices.
    missing_rule: TextOnly[str]
    flags: TextOnly[Flags]


def find(config: Config, queue: HostQueue, control: Control, flags: Flags) -> Advice:
    wanted = flags.wanted
    began = time.time()
    measured = walk.for_report(config, queue, control, Scope(), reading.Keep.PLANS, fresh=True)
    seen, entries, site = measured.survey, measured.entries, queue.site()
    results = measured.results
    spared, notices = back_in_queue.orphans_to_keep(entries, queue, flags.shell.janitor())
    entries = contents.without(entries, spared)  # A purge would skip the spared entries.
    volumes = find_reserves(config, site)

    # A schedd that is down needs more room to start than the quarantine needs for a sweep.
    is_full = bool(queue.live) and sweeps.is_too_full_to_quarantine(results, measured.volumes)
    if is_full:
        results = walk.plans(measured, config.deleting(), control)
    found = [
        *([options.of_reserve(volumes, flags)] if measured.reserves else []),
        options.of_quarantine(entries, flags),
        *sweeps.find(
            results,
            entries,
            config,
            flags,
            is_full=is_full,
            preen_ok=site.preen_spares_quarantine,
        ),
    ]
    histories = history.own_paths(queue.schedd_queue, flags.shell)
    freed = 0 if flags.only else sum(option.going.added.allocated for option in found)
    devices = {volume.device for volume in measured.volumes}
    found.append(history.option(histories, devices, None if wanted is None else wanted - freed))
    old_jobs = removals.Removals(seen, queue, flags, began)
    found += old_jobs.options(_files_of_jobs(measured, results, found))
    if flags.only:
        found = [_only(found, flags.only)]
    notices += notice_rule.earlier_policies(queue.schedd_queue) + old_jobs.remarks()
    measured = measured.with_notices(*notices, *unknown_attributes(queue))
    job_sizes = measured.inventory.job_sizes()

    outside = outside_spool.amount_on(measured.volumes[0], measured)
    other_causes = causes.find(measured, queue, control, measured.scarcest, flags.shell)
    if wanted is not None:
        found = _first_options_that_free(found, wanted)
    total = Amount.sum(option.going.added for option in found)
    return Advice(
        options=found,
        total=total,
        wanted=wanted,
        enough=None if wanted is None else total.allocated >= wanted,
        held_by_ceiling=_held_by_ceiling(seen, job_sizes),
        pending=pending.find(queue, flags.scope, flags.shell),
        left_out=[
            LeftOutJob(job.id, job.owner, job_sizes.get(job.id, 0), why)
            for job, why in old_jobs.left_out.values()
        ],
        room_to_start=[Room.of(volume) for volume in volumes],
        start=flags.shell.start_schedd(),
        by_hand=ByHand(
            by_hand.movable(measured, seen.main, histories.values()),
            by_hand.NEVER,
            outside.allocated if outside else None,
            by_hand.repair(other_causes.log_damage, flags.shell),
        ),
        causes=other_causes,
        measurement=Measurement.of(measured),
        hints=hints.find(measured),
        missing_rule=old_jobs.missing_rule,
        flags=flags,
        exit_code=partial_if(measured.errors),
    )


def _only(found: Sequence[Option], key: str) -> Option:
    for option in found:
        if option.key == key:
            return replace(option, going=replace(option.going, added=option.going.alone))
    keys = ", ".join(option.key for option in found)
    raise ConfigError(f"--option must be one of {keys}, and not {key!r}.")


def _files_of_jobs(
    measured: Usage, results: Sequence[reading.Result], earlier: Sequence[Option]
) -> removals.Files:
    # Removing a job does not free a directory that HTCondor does not use for it.
    misplaced = {r.plan.id for r in results if r.plan.is_skipped(Cause.ELSEWHERE)}
    rows = measured.inventory.rows(By.JOB, sort=Sort.FILES, of=Of.OWNERS)
    amounts = {row.id: row.amount for row in rows if row.id not in misplaced}
    taken: dict[JobId | ClusterId, Amount] = {}
    for option in earlier:
        for job, amount in option.going.jobs.items() if option.key != options.QUARANTINE else ():
            taken[job] = taken.get(job, Amount()) + amount
    return removals.Files(amounts, taken)


def _held_by_ceiling(seen: Survey, job_sizes: dict[JobId, int]) -> list[SizedJob]:
    held = [job for job in seen.jobs.values() if job.is_held_by_ceiling]
    sizes = [SizedJob(job.id, job.owner, job_sizes.get(job.id, 0)) for job in held]
    return sorted(sizes, key=lambda job: (-job.size, job.job))


def _first_options_that_free(found: Sequence[Option], wanted: int) -> list[Option]:
    """The first options that together free `wanted` bytes on the disk, or all if they free less."""
    chosen = []
    for option in found:
        if wanted <= 0:
            break
        chosen.append(option)
        wanted -= option.going.added.allocated
    return chosen
