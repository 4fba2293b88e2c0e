"""The output of `janitor audit --json`. Never rename or remove a key."""

from collections import Counter

from janitor.commands.audit import Report
from janitor.commands.audit.removals import Fate, Removal, State
from janitor.commands.audit.totals import COLUMNS, largest_first
from janitor.commands.shared.sweep_document import VERSION, Document
from janitor.core.units import iso_time


def audit(found: Report) -> Document:
    totals = found.totals
    return {
        "version": VERSION,
        "job": str(found.wanted.job) if found.wanted.job else None,
        "logs": list(map(str, found.files)),
        "log_begins": _time(found.begins),
        "totals": _bytes(totals.overall),
        "rules": [{"rule": rule} | _bytes(sums) for rule, sums in largest_first(totals.by_rule)],
        "owners": [{"owner": name} | _bytes(sums) for name, sums in largest_first(totals.by_owner)],
        "removals": map(_removal, found.removals),
        "damaged_lines": found.damaged_lines,
        "notices": found.notices,
        "errors": found.errors,
    }


def _time(seconds: float | None) -> str | None:
    return None if seconds is None else iso_time(seconds)


def _bytes(sums: Counter[str]) -> Document:
    return {f"{column}_bytes": sums[event] for event, column in COLUMNS.items()}


def _removal(removal: Removal) -> Document:
    return {
        "job": str(removal.job),
        "owner": removal.owner or None,
        "time": iso_time(removal.time),
        "action": removal.action,
        "rule": removal.rule or None,
        "why": removal.why,
        "bytes": removal.size,
        "entry": removal.entry or None,
        "names": [_name(removal.path_of(name), fate) for name, fate in removal.fates.items()],
    }


def _name(path: str, fate: Fate) -> Document:
    in_quarantine = fate.state is State.QUARANTINED
    return {
        "name": path,
        "state": fate.state,
        "restorable": None if fate.state in (State.UNKNOWN, State.UNFINISHED) else in_quarantine,
        "since": None if in_quarantine else _time(fate.time),
        "expires": _time(fate.time) if in_quarantine else None,
        "target": fate.target or None,
    }
