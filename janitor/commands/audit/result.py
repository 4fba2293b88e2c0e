"""Finds the result of `janitor audit`."""

import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from typing import Annotated, Self

import msgspec
from msgspec import Struct, field
from msgspec.structs import replace

from janitor.commands.audit.removals import MOST_NAMES, Fate, History, Removal, State
from janitor.commands.audit.totals import COLUMNS, UNKNOWN, Totals, largest_first
from janitor.commands.shared.output.result import NullIfEmpty, Result, TextOnly, Time, partial_if
from janitor.commands.shared.sections.entries import Wanted
from janitor.condor.queue import ScheddQueue
from janitor.config import Config
from janitor.core import JobId
from janitor.core.control import Control
from janitor.core.errors import JanitorError, LeaveAloneError, describe
from janitor.core.text import plural, printable
from janitor.core.wildcard import wildcard
from janitor.inventory import survey
from janitor.quarantine import contents, store, unlogged
from janitor.quarantine.audit import NewLine
from janitor.quarantine.audit_log import Line, Log
from janitor.quarantine.record import unescape
from janitor.quarantine.store import QuarantineEntry


def _key_for_each_event(_: str, sums: Counter[str]) -> dict[str, int]:
    return {f"{column}_bytes": sums[event] for event, column in COLUMNS.items()}


class Sums(Struct, frozen=True):
    by_event: Annotated[Counter[str], _key_for_each_event]


class OfRule(Sums, frozen=True):
    name: str = field(name="rule")


class OfOwner(Sums, frozen=True):
    name: str = field(name="owner")


class Name(Struct, frozen=True):
    name: str
    state: State
    restorable: bool | None
    since: Time[float | None]
    expires: Time[float | None]
    target: NullIfEmpty[str]

    @classmethod
    def of(cls, path: str, fate: Fate) -> Self:
        if fate.state is State.QUARANTINED:
            return cls(path, fate.state, True, None, fate.time, fate.target)
        restorable = None if fate.state in (State.UNKNOWN, State.UNFINISHED) else False
        return cls(path, fate.state, restorable, fate.time, None, fate.target)


class Removed(Struct, frozen=True):
    job: JobId
    owner: NullIfEmpty[str]
    time: Time[float]
    action: str
    rule: NullIfEmpty[str]
    why: str
    size: int = field(name="bytes")
    entry: NullIfEmpty[str]
    names: list[Name]

    @classmethod
    def of(cls, one: Removal) -> Self:
        names = [Name.of(one.path_of(name), fate) for name, fate in one.fates.items()]
        return cls(
            one.job, one.owner, one.time, one.action, one.rule, one.why, one.size, one.entry, names
        )


class Report(Result, frozen=True):
    job: str | None
    logs: list[str]
    log_begins: Time[float | None]
    totals: Sums
    rules: list[OfRule]
    owners: list[OfOwner]
    removals: list[Removed]  # Oldest first. It is empty unless a job or a name was asked about.
    damaged_lines: int
    notices: list[str]
    errors: list[str]
    wanted: TextOnly[Wanted]


def find(config: Config, control: Control, wanted: Wanted) -> Report:
    log, history = Log(config.state_dir, control), History()
    start = 0 if wanted.since is None else time.time() - wanted.since
    sums, is_named = Totals(), _name_test(wanted.name)

    def add(lines: Iterable[Line]) -> None:
        for line in lines:
            if line.time.timestamp() < start or not wanted.includes(line.job_id, line.owner):
                continue
            if wanted.name is not None:
                sums.lines_without_names += line.event in COLUMNS and not line.names
                line.names = list(filter(is_named, line.names))
                if not line.names:
                    continue
            sums.add(line)
            if wanted.lists_files:
                history.add(line)

    # In this order, a line that a sweep writes in the meantime cannot count twice.
    add(log.lines())
    entries, unlogged_lines, problem = _look_into_quarantine(config, control, log, wanted)
    add(msgspec.convert(unlogged_lines, list[Line]))
    notices = list(log.notices)
    if not log.files:
        notices.append(
            f"There is no audit log in {config.state_dir}. janitor creates it at the first sweep "
            "with --commit."
        )
    if wanted.lists_files and problem:
        notices.append(f"janitor cannot tell what can still be restored. {problem}")
    elif wanted.lists_files:
        # A damaged entry does not say whose it is, but the log may.
        own = [
            replace(entry, items=tuple(item for item in entry.items if is_named(item.name)))
            for entry in entries
            if wanted.includes(entry.record.job, entry.record.owner)
            or history.has_entry(entry.name)
        ]
        history.compare_with(own, config.quarantine)
    notices += _what_is_missing(history, sums, wanted)
    return Report(
        job=str(wanted.job) if wanted.job else None,
        logs=list(map(str, log.files)),
        log_begins=log.begins,
        totals=Sums(sums.overall),
        rules=[OfRule(by_event, name) for name, by_event in largest_first(sums.by_rule)],
        owners=[OfOwner(by_event, name) for name, by_event in largest_first(sums.by_owner)],
        removals=[Removed.of(removal) for removal in history.removals if removal.time >= start],
        damaged_lines=log.damaged_lines,
        notices=notices,
        errors=log.errors,
        wanted=wanted,
        exit_code=partial_if(log.errors),
    )


def _what_is_missing(history: History, sums: Totals, wanted: Wanted) -> Iterator[str]:
    if history.left_out:
        yield (
            f"Only the latest {MOST_NAMES:,} names are listed, which leaves out "
            f"{plural(history.left_out, 'earlier removal')}. The totals include them."
        )
    if sums.lines_without_names:
        count = plural(sums.lines_without_names, "record has", "records have")
        yield f"{count} no file names, so janitor cannot say which files were removed then."
    if UNKNOWN in sums.by_rule and not wanted.lists_files:
        yield (
            "Some older records do not name the rule, so it is shown as unknown. Release 1.0.0 "
            "never recorded it, and release 1.1.0 did not record it for a purge or a restore."
        )


def _name_test(pattern: str | None) -> Callable[[str], bool]:
    """The test takes a name as the log and the records have it, which is percent-encoded."""
    if pattern is None:
        return lambda _: True
    matches = wildcard(pattern, ignore_case=True).match
    return lambda name: name == pattern or bool(matches(printable(unescape(name))))


def _look_into_quarantine(
    config: Config, control: Control, log: Log, wanted: Wanted
) -> tuple[list[QuarantineEntry], list[NewLine], str]:
    """The entries, the lines that the log still lacks, and why neither can be read, if so."""
    try:
        with closing(ScheddQueue(config, control)) as queue:
            main = survey.main_root(queue)
            roots = survey.all_roots(queue, main) if wanted.lists_files else store.known_roots(main)
        lines = [line for root in roots for line in unlogged.lines(root, log)]
        return contents.entries(roots) if wanted.lists_files else [], lines, ""
    except (JanitorError, OSError, LeaveAloneError) as error:
        control.proceed()
        return [], [], describe(error)
