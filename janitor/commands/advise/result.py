"""Finds the result of `janitor advise`. This changes nothing."""

import time
from collections import defaultdict
from collections.abc import Sequence
from typing import Annotated

from msgspec import Struct, field
from msgspec.structs import replace

from janitor.commands.advise import (
    by_hand,
    growing_paths,
    growth,
    history,
    job_files,
    notice_rule,
    options,
    removals,
    sweeps,
    volume,
)
from janitor.commands.advise.old_jobs import LeftOut, OldJobs
from janitor.commands.advise.options import Flags, Option
from janitor.commands.shared.causes import outside_spool
from janitor.commands.shared.causes import result as causes
from janitor.commands.shared.causes.result import Causes
from janitor.commands.shared.causes.text import Explanation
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
    figures,
    partial_if,
)
from janitor.commands.shared.sections import hints
from janitor.commands.shared.sections.hints import JobHint
from janitor.commands.shared.sections.measurement import Measurement, unknown_attributes
from janitor.commands.shared.sections.room import Room
from janitor.condor.queue import HostQueue
from janitor.config import Config
from janitor.core import Amount, JobId
from janitor.core.control import Control
from janitor.core.errors import ConfigError
from janitor.core.units import DAY
from janitor.inventory import reading, walk
from janitor.inventory.history import outlook
from janitor.inventory.rows import Row, Sort
from janitor.inventory.survey import Scope
from janitor.inventory.usage import Usage
from janitor.limits.reserve import find as find_reserves
from janitor.quarantine import back_in_queue, contents
from janitor.spool.roots import Volume


class SizedJob(Struct, frozen=True):
    job: JobId
    owner: str
    amount: Annotated[Amount, figures("bytes")]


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
    # Only the space on this volume counts. None if the options are about the whole spool.
    volume: Annotated[Volume | None, converted(lambda volume: volume.root)]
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
    growing: TextOnly[list[Explanation]]  # What fills the volume quickly.
    sizes: TextOnly[dict[job_files.Whose, Amount]]  # Of the old jobs.
    sort: TextOnly[Sort]
    # The lines that HTCondor's configuration lacks to carry out the pending notices.
    missing_rule: TextOnly[str]
    flags: TextOnly[Flags]


def find(config: Config, queue: HostQueue, control: Control, flags: Flags) -> Advice:
    began = time.time()
    measured, results, is_full = _measure(config, queue, control)
    future = outlook.find(measured, config.state_dir)
    reserves = find_reserves(config, queue.site())
    chosen = volume.choose(measured, reserves, future, flags)
    if chosen:
        spool_root = chosen.root if chosen in measured.volumes else None
        flags = replace(flags, device=chosen.device, spool_root=spool_root)
    about = chosen or measured.volumes[0]
    forecast = future.of(about)
    forecast = forecast if forecast and forecast.is_full_within(outlook.WEEK) else None

    spared, notices = back_in_queue.orphans_to_keep(measured.entries, queue, flags.shell.janitor())
    entries = contents.without(measured.entries, spared)  # A purge would skip the spared entries.
    preen_ok = queue.site().preen_spares_quarantine
    reserve = [options.of_reserve(reserves, flags)] if measured.reserves else []
    needed, spare = (reserve, []) if any(each.is_needed for each in reserves) else ([], reserve)
    found = [
        *needed,
        options.of_quarantine(entries, flags),
        *sweeps.find(results, entries, config, flags, is_full=is_full, preen_ok=preen_ok),
    ]
    histories = history.own_paths(queue.schedd_queue, flags.shell)
    found.append(_of_history(histories, measured, found, flags))
    old = OldJobs(measured.survey, queue, flags, began)
    files = job_files.find(measured, old.jobs, flags.device, found)
    if forecast:
        # No job can be held before the schedd is back, for which it may need the reserve.
        first = 0 if queue.live else len(needed)
        place = first if forecast.is_full_within(DAY) else len(found)
        found.insert(place, growth.option(forecast, queue.live, flags))
    old_jobs = removals.Removals(old, queue, flags, began)
    found = _asked_for([*found, *old_jobs.options(files), *spare], flags)

    notices += notice_rule.earlier_policies(queue.schedd_queue) + unknown_attributes(queue)
    if not (
        flags.scope.is_everything or any(pending.is_selected(j, flags.scope) for j in old.jobs)
    ):
        notices.append("No old job matches --owner and --constraint.")
    measured = measured.with_notices(*notices)
    sort = (
        measured.scarcest if not chosen else Sort.FILES if chosen.is_short_of_inodes else Sort.SIZE
    )
    sort = Sort.FILES if forecast and forecast.sort is Sort.FILES else sort
    other_causes = causes.find(measured, queue, control, sort, flags.shell)
    outside = outside_spool.amount_on(measured.volumes[0], measured)
    total = Amount.sum(option.going.added for option in found)
    sizes = defaultdict(Amount, files.amounts)
    by_ceiling = [SizedJob(j.id, j.owner, sizes[j.id]) for j in old.jobs if j.is_held_by_ceiling]
    return Advice(
        options=found,
        volume=chosen,
        total=total,
        wanted=flags.wanted,
        enough=None if flags.wanted is None else total.allocated >= flags.wanted,
        held_by_ceiling=sorted(by_ceiling, key=lambda job: -job.amount.on_disk),
        pending=pending.among(old.jobs, flags.scope, flags.shell),
        left_out=[
            LeftOutJob(j.id, j.owner, sizes[j.id], why) for j, why in old_jobs.left_out.values()
        ],
        room_to_start=[Room.of(each) for each in reserves],
        start=flags.shell.start_schedd(),
        by_hand=ByHand(
            by_hand.movable(measured, histories.values(), flags),
            by_hand.NEVER,
            outside.allocated if outside else None,
            by_hand.repair(other_causes.log_damage, flags.shell),
        ),
        causes=other_causes,
        measurement=Measurement.of(measured, future),
        hints=hints.find(measured),
        growing=growing_paths.explain(forecast, measured, other_causes, queue, control)
        if forecast
        else [],
        sizes=files.amounts,
        missing_rule=old_jobs.missing_rule,
        sort=sort,
        flags=flags,
        exit_code=partial_if(measured.errors),
    )


def _measure(
    config: Config, queue: HostQueue, control: Control
) -> tuple[Usage, list[reading.Result], bool]:
    """Also a sweep's plans, and whether those delete because the quarantine has no room."""
    measured = walk.for_report(config, queue, control, Scope(), reading.Keep.PLANS)
    # A schedd that is down needs more room to start than the quarantine needs for a sweep.
    if not (queue.live and sweeps.is_too_full_to_quarantine(measured.results, measured.volumes)):
        return measured, measured.results, False
    return measured, walk.plans(measured, config.deleting(), control), True


def _of_history(
    paths: dict[str, str], measured: Usage, earlier: Sequence[Option], flags: Flags
) -> Option:
    devices = {v.device for v in measured.volumes} if flags.device is None else {flags.device}
    freed = 0 if flags.only else sum(option.going.added.allocated for option in earlier)
    return history.option(paths, devices, None if flags.wanted is None else flags.wanted - freed)


def _asked_for(found: list[Option], flags: Flags) -> list[Option]:
    if flags.only:
        found = [_only(found, flags.only)]
    return found if flags.wanted is None else _first_options_that_free(found, flags.wanted)


def _only(found: Sequence[Option], key: str) -> Option:
    for option in found:
        if option.key == key:
            return replace(option, going=replace(option.going, added=option.going.alone))
    if key == options.GROWTH:
        return growth.no_hold("janitor does not expect the volume to be full within a week.")
    keys = ", ".join(option.key for option in found)
    raise ConfigError(f"--option must be one of {keys}, and not {key!r}.")


def _first_options_that_free(found: Sequence[Option], wanted: int) -> list[Option]:
    """The first options that together free `wanted` bytes on the disk, or all if they free less."""
    chosen = []
    for option in found:
        if wanted <= 0:
            break
        chosen.append(option)
        wanted -= option.going.added.allocated
    return chosen
