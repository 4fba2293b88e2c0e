"""Keeps count, in each job's note, of what sweeps have taken from the job.

A sweep cannot always tell every owner at once, and a deletion leaves nothing in the quarantine.
With the note, a later sweep can still tell them.
"""

import contextlib
import time
from collections.abc import Iterable, Mapping

from msgspec.structs import replace

from janitor.core import Job, JobId, Plan
from janitor.core.errors import LeaveAloneError
from janitor.inventory.survey import Survey
from janitor.quarantine import store
from janitor.quarantine.record import Removed, escape
from janitor.quarantine.session import Session
from janitor.rules.policy import Action
from janitor.spool.roots import Place, Root


def record(
    session: Session, done: Iterable[Plan], places: Mapping[str, Place], action: Action
) -> dict[JobId, Removed]:
    """Returns the new counts, also of the jobs whose notes could not be written."""
    counts = {}
    for plan in done:
        if plan.job and plan.names_going:
            root = places[plan.path].root
            counts[plan.id] = _with_this_sweep(_in_note(root, plan.job), plan, action)
            # The files have gone and the audit log has them, so a failure here must stop nothing.
            with contextlib.suppress(OSError, LeaveAloneError):
                note = store.read_note(root, plan.id, plan.job.submitted)
                session.register(root)
                session.write_note(root, plan.id, replace(note, removed=counts[plan.id]))
    return counts


def so_far(job: Job, seen: Survey) -> Removed | None:
    root = seen.root_of(job)
    if isinstance(root, Root) and str(job.id) in seen.noted.get(root.path, ()):
        return _in_note(root, job)
    return None


def _in_note(root: Root, job: Job) -> Removed | None:
    with contextlib.suppress(OSError, LeaveAloneError):
        return store.read_note(root, job.id, job.submitted).removed
    return None


def _with_this_sweep(earlier: Removed | None, plan: Plan, action: Action) -> Removed:
    going = plan.assessment.going
    deleted = [claim for claim in going if action.applied_to(claim) is Action.DELETE]
    names = [name for claim in deleted or going for name in claim.files]
    return Removed(
        total_files=plan.amount_going.files + (earlier.total_files if earlier else 0),
        total_size=plan.amount_going.size + (earlier.total_size if earlier else 0),
        time=time.time(),
        first_name=escape(min(names)),
        names=len(names),
        size=sum(claim.amount.size for claim in deleted or going),
        deleted=bool(deleted),
    )
