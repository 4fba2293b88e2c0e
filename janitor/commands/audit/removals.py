"""What was taken from a job, and what has become of each name since."""

import itertools
from collections import OrderedDict
from collections.abc import Sequence
from enum import StrEnum

from msgspec import Struct

from janitor import rules
from janitor.config import Retention
from janitor.core import JobId, Origin, relative_path
from janitor.quarantine import record
from janitor.quarantine.audit_log import Line
from janitor.quarantine.purge import expiry
from janitor.quarantine.store import QuarantineEntry

MOST_NAMES = 100_000  # This bounds the memory. Beyond it, the oldest removals are left out.


class State(StrEnum):
    QUARANTINED = "quarantined"  # It is in the quarantine now, and can be restored.
    UNFINISHED = "unfinished"  # It is in the quarantine, but a move or a restore was interrupted.
    DELETED = "deleted"
    PURGED = "purged"
    RESTORED = "restored"
    MISSING = "missing"  # It has left the quarantine, but the log does not say how.
    UNKNOWN = "unknown"  # It went to the quarantine, which cannot be read now.


class Fate(Struct, frozen=True):
    state: State
    time: float | None = None  # When it came to that state. In the quarantine, when it expires.
    target: str = ""  # Where it was restored to.


class Removal(Struct, kw_only=True):
    """What one rule took from one job in one sweep."""

    job: JobId
    owner: str
    time: float
    action: str  # "quarantine" or "delete".
    rule: str
    size: int
    entry: str
    origin: str
    fates: dict[str, Fate]  # By the escaped name. This is empty if the log has no names.

    @property
    def why(self) -> str:
        if rule := rules.named(self.rule):
            return f"The rule {rule.name} removes {rule.summary}."
        if self.rule:
            return f"The rule {self.rule} removed these files."
        return "The log does not name the rule that removed these files."

    def path_of(self, name: str) -> str:
        """The path from the job's own directory."""
        origin = Origin(self.origin) if self.origin in list(Origin) else Origin.DIRECTORY
        return relative_path(self.job, origin, record.unescape(name))


class History:
    def __init__(self) -> None:
        self.left_out = 0  # How many removals did not fit.
        self._names = 0
        # The oldest comes first. A removal that made no entry gets a number for its key.
        self._by_entry: OrderedDict[str | int, list[Removal]] = OrderedDict()
        self._numbers = itertools.count()

    def add(self, line: Line) -> None:
        if line.event in ("quarantine", "delete"):
            self._add_removal(line)
        elif line.event in ("purge", "restore", "recover") and line.entry:
            self._follow(line)

    @property
    def removals(self) -> list[Removal]:
        every = (removal for removals in self._by_entry.values() for removal in removals)
        return sorted(every, key=lambda removal: removal.time)

    def _add_removal(self, line: Line) -> None:
        time = line.time.timestamp()
        fate = Fate(State.DELETED, time) if line.event == "delete" else Fate(State.UNKNOWN)
        action = "delete" if line.event == "delete" else "quarantine"
        if line.event != action:  # This is a later line, but the entry's name has the sweep's time.
            time = record.time_in(line.entry) or time
        fates = dict.fromkeys(line.names, fate)
        removal = Removal(
            job=line.job_id,
            owner=line.owner,
            time=time,
            action=action,
            rule=line.rule,
            size=line.size,
            entry=line.entry,
            origin=line.origin,
            fates=fates,
        )
        self._by_entry.setdefault(line.entry or next(self._numbers), []).append(removal)
        self._names += len(fates) or 1
        while self._names > MOST_NAMES and len(self._by_entry) > 1:
            _, oldest = self._by_entry.popitem(last=False)
            self._names -= sum(len(each.fates) or 1 for each in oldest)
            self.left_out += len(oldest)

    def _follow(self, line: Line) -> None:
        removals = self._by_entry.get(line.entry, [])
        is_known = any(n in removal.fates for removal in removals for n in line.names[:1])
        # The line of the sweep may be in a log that has been rotated away. But a recovery alone
        # only undid a move that was never finished, and so nothing was taken.
        if line.names and not is_known and line.event != "recover":
            self._add_removal(line)
        state = State.PURGED if line.event == "purge" else State.RESTORED
        fate = Fate(state, line.time.timestamp(), line.target)
        for removal in self._by_entry.get(line.entry, []):
            if removal.action == "quarantine":
                removal.fates |= {name: fate for name in line.names if name in removal.fates}

    def has_entry(self, name: str) -> bool:
        return name in self._by_entry

    def compare_with(self, entries: Sequence[QuarantineEntry], policy: Retention) -> None:
        """Only the quarantine can say what is still there. It may also fill gaps in the log."""
        for removal in self.removals:
            for name, fate in removal.fates.items():
                if fate.state is State.UNKNOWN:
                    removal.fates[name] = Fate(State.MISSING)
        for entry in entries:
            fate = Fate(State.QUARANTINED, None if entry.damage else expiry(entry, policy))
            if entry.unfinished:
                fate = Fate(State.UNFINISHED)
            removals = self._by_entry.setdefault(entry.name, [])
            logged = {name: removal for removal in removals for name in removal.fates}
            not_logged: dict[str, list[record.Item]] = {}
            for item in entry.items:
                if item.name in logged:
                    logged[item.name].fates[item.name] = fate
                else:
                    not_logged.setdefault(item.rule, []).append(item)
            if not_logged:
                removals[:] = [removal for removal in removals if removal.fates]
            removals += [_from_entry(entry, items, fate) for items in not_logged.values()]


def _from_entry(entry: QuarantineEntry, items: list[record.Item], fate: Fate) -> Removal:
    return Removal(
        job=entry.record.job,
        owner=entry.record.owner,
        time=entry.record.time,
        action="quarantine",
        rule=items[0].rule,
        size=record.size_of(items),
        entry=entry.name,
        origin=entry.record.origin,
        fates={item.name: fate for item in items},
    )
