"""Writes janitor's own attributes into job ads."""

import enum
from collections import defaultdict
from collections.abc import Iterable

from janitor.condor.messages import JOBS_PER_QUERY, AdminExpressions, Edit
from janitor.condor.worker import constraint
from janitor.condor.worker.schedd import Schedd
from janitor.core import JobId
from janitor.core.errors import ScheddError
from janitor.core.text import printable


def publish(admin: AdminExpressions, edits: list[Edit]) -> None:
    """Makes the edits, grouped by attribute and value.

    In one transaction, the bindings can set only one attribute to one value, but they can do so for
    any number of jobs.
    """
    schedd = Schedd(admin)
    groups: dict[tuple[str, str], set[JobId]] = defaultdict(set)
    for edit in edits:
        groups[edit.name, _literal(edit.value)].add(edit.job)
    # SetDirty makes the schedd pass the change on to a running job's shadow process. NonDurable
    # lets the schedd answer without waiting for its disk. If a crash then loses an edit, the next
    # sweep writes it again.
    flag = schedd.bindings.TransactionFlag
    # The bindings of HTCondor 24.0 accept only one flag, so their edits wait for the disk.
    flags = flag.SetDirty | flag.NonDurable if issubclass(flag, enum.Flag) else flag.SetDirty
    queued = _still_queued(schedd, {edit.job for edit in edits})
    for (name, literal), jobs in groups.items():
        while present := jobs & queued:
            try:
                schedd.handle.edit(list(map(str, sorted(present))), name, literal, flags)
                break
            except schedd.bindings.HTCondorException as error:
                # The whole transaction fails if any of its jobs has left the queue. In that case,
                # try again without the jobs that have left.
                queued = _still_queued(schedd, queued)
                if present <= queued:
                    raise ScheddError(
                        f"The schedd refused to set {name} ({str(error).strip('. ')}). Check that "
                        "`condor_qedit` works for this account."
                    ) from error


def _still_queued(schedd: Schedd, ids: Iterable[JobId]) -> set[JobId]:
    return {job for page in constraint.pages(ids, JOBS_PER_QUERY) for job in schedd.ids(page)}


def _literal(value: int | str | None) -> str:
    """Writes a value in the old ClassAd syntax, which the schedd expects.

    In that syntax, a backslash is an ordinary character unless a quote follows it.
    """
    if value is None:
        return "undefined"  # The schedd offers its clients no way to delete an attribute.
    if isinstance(value, int):
        return str(value)
    return '"' + printable(value).replace('"', '\\"') + '"'
