"""What one job has in the spool, taken from the listing that its plan rests on."""

import contextlib
import os
from collections.abc import Callable, Iterable

from msgspec import Struct

from janitor.checkpoints import undeclared
from janitor.checkpoints.evidence import Evidence
from janitor.config import Policy
from janitor.control import Control
from janitor.errors import LeaveAloneError
from janitor.model import BLOCK, Entry, Form, JobPlan, Kind, Origin
from janitor.rules import core_dumps
from janitor.spool.directory import COMMIT_MARKER
from janitor.spool.roots import Place
from janitor.survey import Survey
from janitor.units import SECOND
from janitor.usage import counting, kinds
from janitor.usage.counting import ALLOCATED, FILES, SIZE, Count, Totals
from janitor.usage.shares import Share


class Appraisal(Struct):
    """The service keeps these between sweeps, so nothing in one depends on the clock."""

    place: Place
    totals: Totals | None = None  # None if the directory must be walked
    kinds: dict[str, Kind] = {}  # by name, for that walk
    gain: int = 0
    hint: undeclared.Hint | None = None
    plan: JobPlan | None = None
    irregular: Count | None = None  # what is, or holds, a link; it is not in `totals`
    written: int = 0  # the time of the newest file, if no ad tells the job's age
    incoming: Count | None = None  # in its .tmp directory, by the kinds that it will have
    covers_transfers: bool = False  # Otherwise its .tmp and .swap must be walked.
    shares: list[Share] | None = None  # kept by the first tally, if they depend on nothing else


def appraise(seen: Survey, place: Place, policy: Policy) -> tuple[Appraisal, JobPlan]:
    with seen.examined(place, policy) as (plan, evidence):
        return appraisal_of(place, plan, evidence), plan


def appraisal_of(place: Place, plan: JobPlan, evidence: Evidence | None) -> Appraisal:
    """While the evidence is open, so that one walk serves sweeps and reports."""
    appraisal = Appraisal(place, gain=plan.gain, plan=plan)
    if evidence is None:
        return appraisal
    if plan.job is None:
        entries = evidence.remains.get(Origin.LEVEL, ())
        _count(appraisal, place.levels, entries, {}, counting.always(Kind.ORPHAN))
        appraisal.covers_transfers = True
    else:
        entries = evidence.entries
        _count_job(appraisal, plan, evidence)
    if not (plan.job and plan.job.since):
        appraisal.written = max([e.mtime for e in entries if e.files], default=0) // SECOND
    return appraisal


def _count_job(appraisal: Appraisal, plan: JobPlan, evidence: Evidence) -> None:
    place, known = appraisal.place, kinds.claimed(plan)
    with contextlib.suppress(OSError, LeaveAloneError):  # Neither is worth an error.
        appraisal.hint = undeclared.find(evidence, known)
        if any(price.rule == core_dumps.NAME for price in plan.prices):
            cores = [core.name for a in core_dumps.claims(evidence) for core in a.generations]
            known = dict.fromkeys(cores, Kind.CORE_DUMP) | known
    others = kinds.Unclaimed(evidence.job, hinted=appraisal.hint is not None)
    unclaimed = others.kind_of
    for name in [e.name for e in evidence.entries if e.form is Form.DIRECTORY and "core" in e.name]:
        if unclaimed(name) is Kind.CORE_DUMP:  # No directory is one, whatever its name.
            known.setdefault(name, others.rest)
    directory = (*place.levels, place.name)
    _count(appraisal, directory, evidence.entries, known, unclaimed)
    if evidence.incoming:
        appraisal.incoming = Count(newest=max(e.mtime for e in evidence.incoming) / SECOND)
        for e in evidence.incoming:
            kind = unclaimed(e.name)
            counting.add(appraisal.incoming.totals, kind, e.size, e.files, e.blocks * BLOCK)
    appraisal.covers_transfers = bool(evidence.incoming) or not _may_be_committing(place)


def _count(
    appraisal: Appraisal,
    parent: tuple[str, ...],
    entries: Iterable[Entry],
    known: dict[str, Kind],
    unclaimed: Callable[[str], Kind],
) -> None:
    totals: Totals = {}
    for entry in entries:
        kind = known.get(entry.name) or unclaimed(entry.name)
        if entry.form is Form.IRREGULAR:
            # A listing does not tell which files share their bytes with other names.
            appraisal.irregular = appraisal.irregular or Count()
            parts = (*parent, entry.name)
            appraisal.irregular.tree(appraisal.place.root, parts, counting.always(kind), Control())
        elif entry.files:
            # Spelled out, since this runs for every name in the spool.
            total = totals.get(kind) or totals.setdefault(kind, [0, 0, 0])
            total[SIZE] += entry.size
            total[FILES] += entry.files
            total[ALLOCATED] += entry.blocks * BLOCK
    appraisal.totals = totals


def _may_be_committing(place: Place) -> bool:
    """Then the evidence does not list the job's .tmp directory."""
    try:
        os.lstat(f"{place.path}.tmp/{COMMIT_MARKER}")
    except OSError as error:
        return not isinstance(error, FileNotFoundError)
    return True
