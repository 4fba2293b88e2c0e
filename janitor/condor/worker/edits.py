"""Writes janitor's own attributes into job ads."""

from collections import defaultdict
from collections.abc import Iterable

from janitor.condor.messages import JOBS_PER_QUERY, Publish
from janitor.condor.worker import constraint
from janitor.condor.worker.schedd import Schedd
from janitor.errors import ScheddError
from janitor.model import JobId
from janitor.text import printable


def publish(request: Publish) -> None:
    """In one transaction the bindings set one attribute to one value, for any number of jobs."""
    schedd = Schedd(request.rules)
    groups: dict[tuple[str, str], set[JobId]] = defaultdict(set)
    for edit in request.edits:
        groups[edit.name, _literal(edit.value)].add(edit.job)
    # What a crash loses, the next sweep writes again. So the schedd need not wait for its disk.
    flags = schedd.bindings.TransactionFlag.SetDirty | schedd.bindings.TransactionFlag.NonDurable
    queued = _queued(schedd, {edit.job for edit in request.edits})
    for (name, literal), jobs in groups.items():
        while present := jobs & queued:
            try:
                schedd.handle.edit(list(map(str, sorted(present))), name, literal, flags)
                break
            except schedd.bindings.HTCondorException as error:
                # One job that has left fails the whole transaction.
                queued = _queued(schedd, queued)
                if present <= queued:
                    raise ScheddError(
                        f"The schedd refused to set {name} ({str(error).strip('. ')}). "
                        "See whether `condor_qedit` works for this account."
                    ) from error


def _queued(schedd: Schedd, ids: Iterable[JobId]) -> set[JobId]:
    return {job for page in constraint.pages(ids, JOBS_PER_QUERY) for job in schedd.ids(page)}


def _literal(value: int | str | None) -> str:
    """In the schedd's old syntax, where a backslash escapes nothing but a quote."""
    if value is None:
        return "undefined"  # No client can delete an attribute.
    if isinstance(value, int):
        return str(value)
    return '"' + printable(value).replace('"', '\\"') + '"'
