"""Counting what lies in a root outside the jobs' directories."""

import os
import re
import stat
from collections.abc import Collection, Sequence

from janitor.core import QUARANTINE, Amount, Kind
from janitor.core.control import Control
from janitor.core.errors import JanitorError
from janitor.core.limits import LIMITS_FILE, RESERVE_FILE
from janitor.inventory import counting
from janitor.inventory.counting import Count, KindOf
from janitor.quarantine import store
from janitor.quarantine.record import State
from janitor.quarantine.store import QuarantineEntry
from janitor.spool.roots import Root

_ENTRY_DIRECTORIES = Amount(directories=2)
_NAMES = {
    Kind.RESERVE: re.compile(rf"{RESERVE_FILE}(-for-.*)?"),
    Kind.QUEUE_LOG: re.compile(r"job_queue\.(log|bak\.).*"),
    Kind.HISTORY: re.compile(r".*history.*"),
    Kind.HTCONDOR: re.compile(
        r"\.schedd_.*|\.pgpass|Accountant.*|spool_version|SCHEDD\.lock|local_univ_execute"
        r"|.*Offline(Log|Ads).*|checkpoint-cleanup|TokensDatabase.*|startd_disk\.img"
        r"|cluster[0-9]+\.ickpt\.subproc0|condor_submit\.[0-9]+\..*|exe-.*|.*\.ccb_reconnect"
        r"|library\.db.*|.*\.ganglia_metrics|_condor_creds\..*"
        rf"|{LIMITS_FILE}"  # janitor writes this file, and the schedd needs it.
    ),
}


def kind_of(name: str) -> Kind:
    return next((kind for kind, names in _NAMES.items() if names.fullmatch(name)), Kind.OTHER)


class Counter:
    """Paths are given as the names that lead to them from their root."""

    def __init__(self, roots: Collection[Root], control: Control) -> None:
        self._root_paths = {root.path for root in roots}
        self._control = control

    def tree(self, root: Root, parts: tuple[str, ...], kind_of_name: KindOf) -> Count:
        count, path = Count(), "/".join((root.path, *parts))
        # One root can lie inside another. It is measured by itself, and must not count twice.
        if not any(other == path or other.startswith(path + "/") for other in self._root_paths):
            count.add_tree(root, parts, kind_of_name, self._control)
        return count

    def file_or_tree(self, root: Root, parts: tuple[str, ...], kind: Kind) -> Count:
        count, path = Count(), "/".join((root.path, *parts))
        try:
            status = os.lstat(path)
        except OSError as error:
            count.add_failure(path, error)
            return count
        if stat.S_ISDIR(status.st_mode):
            return self.tree(root, parts, counting.always(kind))
        count.add_file(status, kind)
        return count

    def quarantine(self, root: Root, holdings: Sequence[QuarantineEntry] | None) -> Count:
        """An entry's record gives its size, so only unfinished or damaged entries are walked."""
        count, kind = Count(), Kind.QUARANTINE
        try:
            holdings = store.holdings(root) if holdings is None else holdings
            uncounted = set(os.listdir(root.quarantine_path)) if holdings else set()
        except (OSError, JanitorError):
            uncounted = set()
        if not (holdings and uncounted):
            return self.file_or_tree(root, (QUARANTINE,), kind)
        for holding in holdings:
            has_good_record = holding.state is State.HELD and not holding.damage
            if has_good_record and holding.root.path == root.path and holding.name in uncounted:
                try:
                    count.add_file(os.lstat(f"{holding.path}/{State.HELD}"), kind)
                except OSError:
                    continue  # Another janitor is restoring or purging this entry.
                uncounted.remove(holding.name)
                counting.add(count.by_kind, kind, holding.amount + _ENTRY_DIRECTORIES)
        for name in uncounted:
            count.add_tree(root, (QUARANTINE, name), counting.always(kind), self._control)
        return count
