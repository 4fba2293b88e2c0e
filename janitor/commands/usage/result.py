"""Finds the result of `janitor usage`."""

from typing import Annotated

from msgspec import Struct, field

from janitor.commands.shared import working
from janitor.commands.shared.causes import result as causes
from janitor.commands.shared.causes.result import Causes
from janitor.commands.shared.lines import pending
from janitor.commands.shared.lines.shell import Shell
from janitor.commands.shared.output.result import Result, Spread, TextOnly, converted, partial_if
from janitor.commands.shared.sections import hints, largest
from janitor.commands.shared.sections.hints import JobHint
from janitor.commands.shared.sections.measurement import Measurement
from janitor.commands.shared.sections.sizes import Sizes
from janitor.commands.usage import message, overview, quarantined, selection, tables
from janitor.commands.usage.message import Message, Removal
from janitor.commands.usage.overview import Overview
from janitor.commands.usage.quarantined import Quarantined
from janitor.commands.usage.tables import Table
from janitor.condor.messages import Waiting
from janitor.condor.queue import HostQueue
from janitor.config import Config
from janitor.core.control import Control
from janitor.inventory.history import outlook
from janitor.inventory.history.outlook import Outlook
from janitor.inventory.rows import By, Key, Sort
from janitor.inventory.survey import Scope
from janitor.inventory.usage import Usage

FEW_ITEMS = 10


class Flags(Struct, frozen=True):
    by: list[Key]
    sort: str | None
    top: int | None
    scope: Scope
    constraint: str | None
    removal_date: float | None
    overview: bool  # No flag asks for one table, so there are several short ones.
    as_json: bool
    since: float | None = None
    fresh: bool = False


class Limit(Struct, frozen=True):
    name: str
    used: int = field(name="used_bytes")
    limit: int = field(name="limit_bytes")
    room: int | None = field(name="room_bytes")


def _with_count(_: str, waiting: Waiting | None) -> dict[str, int]:
    return {"waiting_jobs": len(waiting.jobs)} if waiting else {}


class Report(Result, frozen=True):
    by: Annotated[list[Key], converted(",".join)]
    sort: Sort
    table: Spread[Table]
    overview: TextOnly[Overview | None]
    totals: Sizes
    quarantine: list[Quarantined]
    hints: list[JobHint] = field(name="undeclared_series")
    limits: list[Limit]
    waiting: Annotated[Waiting | None, _with_count]  # Only for a whole owner or group.
    measurement: Spread[Measurement]
    message: Spread[Message | None]  # Only with --owner.
    causes: Spread[Causes | None]  # Only for the whole spool.
    flags: TextOnly[Flags]


def find(config: Config, queue: HostQueue, control: Control, flags: Flags, shell: Shell) -> Report:
    by, scope = flags.by, flags.scope
    usage = selection.measure(config, queue, control, scope, flags.fresh)
    future = outlook.find(usage, config.state_dir, scope.is_everything)
    if flags.since is not None or not scope.is_everything:
        future = Outlook(future.forecasts)  # --since says itself if there is no history.
    # Scripts were promised the largest rows first, whatever the state of the volume.
    scarcest = Sort.FILES if future.is_about_inodes and flags.since is None else usage.scarcest
    sort = Sort(flags.sort) if flags.sort else Sort.SIZE if flags.as_json else scarcest
    most = flags.top or (None if flags.as_json else tables.FEW_ROWS)
    found = causes.find(usage, queue, control, sort, shell) if scope.is_everything else None
    if flags.overview:
        table = Table([])
    elif flags.since is not None:
        table = tables.of_growth(usage, config.state_dir, flags.since, by, scope, most)
    elif by == [tables.FILE]:
        table = tables.of_files(usage, control, bool(scope.jobs), most or tables.FEW_ROWS)
    else:
        table = tables.of_keys(usage, queue, by, sort, most)
    return Report(
        by=by,
        sort=sort,
        table=table,
        overview=overview.find(usage, found, sort, control) if flags.overview and found else None,
        totals=Sizes.of(usage.inventory.total()),
        quarantine=quarantined.by_owner(usage),
        hints=hints.find(usage),
        limits=[
            Limit(a.name, a.used, a.limit, a.room) for a in usage.allowances if a.limit is not None
        ],
        waiting=selection.waiting(config, queue, scope),
        measurement=Measurement.of(usage.with_notices(*table.notices), future),
        message=_message(usage, queue, sort, flags, shell, config, control),
        causes=found,
        flags=flags,
        exit_code=partial_if(usage.errors),
    )


def _message(
    usage: Usage,
    queue: HostQueue,
    sort: Sort,
    flags: Flags,
    shell: Shell,
    config: Config,
    control: Control,
) -> Message | None:
    if flags.scope.owner is None or flags.by != [By.JOB] or flags.since is not None:
        return None
    notices = pending.find(queue, flags.scope, shell)
    if flags.as_json:
        groups = [largest.alone(row) for row in usage.inventory.rows(By.JOB, sort=sort)]
    else:
        groups = largest.clusters_and_jobs(usage, sort)
    most = flags.top or (len(groups) if flags.as_json else FEW_ITEMS)
    items = message.items(usage, groups[:most], shell, queue, control, sort)
    listing = shell.condor("q", "-constraint", working.expression(flags.constraint))
    removal = Removal(flags.removal_date, listing) if flags.removal_date else None
    quarantined = message.quarantined(usage, flags.scope, config)
    return Message(flags.scope.owner, items or None, groups[most:], notices, removal, quarantined)
