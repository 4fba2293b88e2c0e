"""The lines that the audit log lacks, after a crash or while its volume is full. It only reads.

An entry keeps its record, and a bare stage keeps its files' names, until the log has their lines.
Comparing them with the log shows what is missing, so no line is lost and none is written twice.
"""

import os
from collections import defaultdict
from collections.abc import Iterator, Mapping

from janitor.core import Origin
from janitor.quarantine import bare, record, store
from janitor.quarantine.audit import NewLine, lines_for
from janitor.quarantine.audit_log import Log
from janitor.quarantine.record import Item, Record, State, escape, unescape
from janitor.quarantine.store import QuarantineEntry
from janitor.spool import fs
from janitor.spool.owners import account_name
from janitor.spool.roots import Root

_REASON = "this line was written later"

Logged = Mapping[str, set[str]]  # The names that the log has for one entry, by event.


def lines(root: Root, log: Log) -> list[NewLine]:
    entries = [e for e in store.entries(root, skip_complete=True) if e.may_lack_lines]
    deletions = list(_bare_deletions(root))
    names = {*(entry.name for entry in entries), *(name for name, _ in deletions)}
    if not names:
        return []
    logged: dict[str, dict[str, set[str]]] = {name: defaultdict(set) for name in names}
    for line in log.lines():
        if line.entry in names and not line.copied:
            logged[line.entry][line.event].update(line.names)
    found = [line for entry in entries for line in _of_entry(entry, logged[entry.name])]
    for entry_name, stored in deletions:
        known = {bare.shortened(unescape(name)) for name in logged[entry_name]["delete"]}
        items = [i for i in stored.items if bare.shortened(unescape(i.name)) not in known]
        found += lines_for("delete", entry_name, stored, items, stored.time, reason=_REASON)
    return found


def _of_entry(entry: QuarantineEntry, logged: Logged) -> Iterator[NewLine]:
    stored = entry.record

    def missing(event: str, names: set[str], when: float = 0) -> list[NewLine]:
        names = names - logged[event]
        items = [item for item in stored.items if item.name in names]
        return lines_for(event, entry.name, stored, items, when, reason=_REASON)

    listed, present = ({item.name for item in items} for items in (stored.items, entry.items))
    was_undone = os.path.lexists(f"{entry.path}/{record.UNDONE}")
    if entry.state is State.PURGING:
        # Only a release before 1.3.0 began to delete before the log had the line.
        yield from missing("purge", present - logged["delete"])
    elif entry.state is State.DOOMED and stored.to_delete and not was_undone:
        yield from missing("delete", present, stored.time)
    else:
        taken = present | (logged["quarantine"] or (set() if was_undone else listed))
        yield from missing("quarantine", taken, stored.time)
        yield from missing("restore", taken - present - logged["recover"] - logged["purge"])
        yield from missing("purge", present if entry.is_being_deleted else set())


def _bare_deletions(root: Root) -> Iterator[tuple[str, Record]]:
    """For each deletion from a bare stage, its name in the log and a record made from its files."""
    for holder in bare.holders(root):
        by_entry: dict[str, list[bare.BareFile]] = defaultdict(list)
        for each in bare.files_in(root, holder):
            if each.entry:
                by_entry[each.entry].append(each)
        for entry, files in by_entry.items():
            if status := fs.lstat(holder, files[0].stored_as):
                items = (Item(escape(f.name), "", f.size, 0, rule=f.rule) for f in files)
                yield entry, _record(files[0], status, tuple(items))


def _record(first: bare.BareFile, status: os.stat_result, items: tuple[Item, ...]) -> Record:
    uid, when = status.st_uid, status.st_ctime
    owner = account_name(uid)
    return Record(record.VERSION, first.job, owner, uid, 0, False, when, items, Origin.DIRECTORY)
