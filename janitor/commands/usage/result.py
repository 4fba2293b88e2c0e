"""Finds the result of `janitor usage`."""

from typing import Annotated

from msgspec import Struct, field

from janitor.commands.shared import working
from janitor.commands.shared.causes import result as causes
from janitor.commands.shared.causes.result import Causes
from janitor.commands.shared.lines import pending
from janitor.commands.shared.lines.shell import Shell
from janitor.commands.shared.output.result import Result, Spread, TextOnly, converted, partial_if
from janitor.commands.shared.sections import hints, largest, sizes
from janitor.commands.shared.sections.hints import JobHint
from janitor.commands.shared.sections.measurement import Measurement
from janitor.commands.shared.sections.sizes import SizeRow, Sizes
from janitor.commands.usage import attributes, message, selection
from janitor.commands.usage.message import Message, Removal
from janitor.condor.queue import HostQueue
from janitor.config import Config
from janitor.core.control import Control
from janitor.inventory.rows import By, Key, Sort
from janitor.inventory.survey import Scope
from janitor.inventory.usage import Usage

FEW_ROWS = 20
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


class Limit(Struct, frozen=True):
    name: str
    used: int = field(name="used_bytes")
    limit: int = field(name="limit_bytes")
    room: int | None = field(name="room_bytes")


class Report(Result, frozen=True):
    by: Annotated[list[Key], converted(",".join)]
    sort: Sort
    rows: list[SizeRow]
    rest: TextOnly[list[SizeRow]]
    totals: Sizes
    hints: list[JobHint] = field(name="undeclared_series")
    limits: list[Limit]
    measurement: Spread[Measurement]
    message: Spread[Message | None]  # Only with --owner.
    causes: Spread[Causes | None]  # Only for the whole spool.
    flags: TextOnly[Flags]


def find(config: Config, queue: HostQueue, control: Control, flags: Flags, shell: Shell) -> Report:
    by, scope = flags.by, flags.scope
    usage = selection.measure(config, queue, control, scope)
    attributes.fetch(by, usage, queue)
    # Scripts were promised the largest rows first, whatever the state of the volume.
    sort = Sort(flags.sort) if flags.sort else Sort.SIZE if flags.as_json else usage.scarcest
    rows = [] if flags.overview else usage.inventory.rows(*by, sort=sort)
    most = flags.top or (len(rows) if flags.as_json else FEW_ROWS)
    return Report(
        by=by,
        sort=sort,
        rows=[SizeRow.of(row, by) for row in rows[:most]],
        rest=sizes.rest(rows[most:], by),
        totals=Sizes.of(usage.inventory.total()),
        hints=hints.find(usage),
        limits=[
            Limit(a.name, a.used, a.limit, a.room) for a in usage.allowances if a.limit is not None
        ],
        measurement=Measurement.of(usage),
        message=_message(usage, queue, sort, flags, shell, config, control),
        causes=causes.find(usage, queue, control, sort, shell) if scope.is_everything else None,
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
    if flags.scope.owner is None or flags.by != [By.JOB]:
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
