"""What the quarantines of all roots contain, and which entries are due."""

import os
import time
from collections import Counter
from collections.abc import Iterable, Sequence

from janitor.config import Config
from janitor.core import JobId
from janitor.core.text import plural
from janitor.quarantine import purge as purging
from janitor.quarantine import store
from janitor.quarantine.store import QuarantineEntry
from janitor.spool.roots import Root


def entries(roots: Iterable[Root], job: JobId | None = None) -> list[QuarantineEntry]:
    """The entries in the quarantines of these roots, oldest first.

    An entry is left out if its purge has begun, or if it is unfinished and has no files.
    """
    found = [entry for root in roots for entry in store.entries(root, job)]
    return sorted(
        (e for e in found if not e.is_being_deleted and (e.items or not e.unfinished)),
        key=lambda entry: entry.record.time,
    )


def notices_of_other_schedds(roots: Iterable[Root]) -> list[str]:
    return [
        f"{root.quarantine_path} also has {plural(count, 'entry', 'entries')} of the schedd {name}."
        " Only that schedd's janitor lists, restores or purges them."
        for root in roots
        for name, count in Counter(name for name, _ in store.entries_of_others(root)).most_common()
    ]


def without(
    entries: Sequence[QuarantineEntry], others: Iterable[QuarantineEntry]
) -> list[QuarantineEntry]:
    paths = {entry.path for entry in others}
    return [entry for entry in entries if entry.path not in paths]


def due(entries: Sequence[QuarantineEntry], config: Config) -> list[QuarantineEntry]:
    """The entries that are to be purged now. Free space is judged for each volume separately."""
    volumes: dict[int, list[QuarantineEntry]] = {}
    for entry in entries:
        volumes.setdefault(entry.root.device, []).append(entry)
    return [
        entry
        for on_volume in volumes.values()
        for entry in purging.due(on_volume, config, os.statvfs(on_volume[0].root.path), time.time())
    ]
