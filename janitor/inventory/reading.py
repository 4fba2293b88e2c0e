"""Reading one job's directory, and getting its plan and its sizes from that one listing."""

import time
from collections.abc import Callable, Sequence
from enum import IntEnum
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from janitor import rules
from janitor.config import Config
from janitor.core import Entry, Job, Origin, Plan, Status
from janitor.core.control import Control
from janitor.core.errors import LeaveAloneError, only_advice, skip_for
from janitor.core.reasons import Cause, Skip
from janitor.inventory import sizes
from janitor.inventory.sizes import Sizes
from janitor.inventory.subject import ORPHAN, Orphan, Subject
from janitor.quarantine import store
from janitor.rules.checkpoints import file_list, uploads
from janitor.rules.checkpoints.file_list import FileList
from janitor.rules.checkpoints.uploads import Upload
from janitor.rules.evidence import EmptyContents, Evidence
from janitor.rules.planner import decide
from janitor.rules.planner.merge import results_of
from janitor.spool import listing
from janitor.spool.directory import JobDirectory
from janitor.spool.orphan_files import OrphanFiles
from janitor.spool.owners import owner_on_disk
from janitor.spool.roots import Place

Observer = Callable[[Evidence, Plan], None]


class Depth(IntEnum):
    """How much a report needs to know about each job. Each level includes those before it."""

    PLAN = 1
    SIZES = 2
    DETAILS = 3


class Details(Struct):
    """What only a report on a single job or owner shows."""

    entries: Sequence[Entry]
    uploads: list[Upload]  # Newest first.
    why_not_judged: dict[str, str]  # By the name of the rule.
    file_list: FileList | None


class Result(Struct, gc=False):
    place: Place
    plan: Plan
    sizes: Sizes | None = None  # From Depth.SIZES on.
    details: Details | None = None  # At Depth.DETAILS, for a queued job that could be listed.


class _Planned(NamedTuple):
    plan: Plan
    evidence: Evidence | None = None  # None if the directory could not be listed.
    covers_transfers: bool = False  # The evidence includes whatever is in .tmp and .swap.


def read_job(
    subject: Subject,
    config: Config,
    control: Control,
    depth: Depth,
    observer: Observer | None = None,
) -> Result:
    """The observer is called with the evidence for the plan, if the directory could be listed."""
    opened: list[JobDirectory] = []
    try:
        plan, evidence, covers_transfers = _plan(subject, config, opened)
        result = Result(subject.place, plan)
        if depth >= Depth.SIZES:
            result.sizes = sizes.measure(subject.place, plan, evidence, covers_transfers, control)
        if depth >= Depth.DETAILS and evidence and plan.job:
            result.details = _details(evidence)
        if observer and evidence:
            observer(evidence, plan)
        return result
    finally:
        for directory in opened:
            directory.close()


def _plan(subject: Subject, config: Config, opened: list[JobDirectory]) -> _Planned:
    place, job = subject.place, subject.job
    try:
        if isinstance(job, Orphan):
            return _plan_orphan(subject, job, config)
        return _plan_queued_job(subject, job, config, opened)
    # Whatever goes wrong with one job, even a bug, must not stop the sweep of the others.
    except Exception as error:
        if isinstance(job, Job):
            return _Planned(Plan(place.id, job.owner, place.path, job, skip=skip_for(error)))
        # It is no error that an orphan cannot be read, unless a rule was meant to take it.
        skip = skip_for(error) if rules.orphans_are_taken(config.rules) else job.doubt or ORPHAN
        return _Planned(Plan(place.id, owner_on_disk(place), place.path, None, skip=skip))


def _plan_queued_job(
    subject: Subject, job: Job, config: Config, opened: list[JobDirectory]
) -> _Planned:
    if subject.misplaced:
        raise LeaveAloneError(subject.misplaced.cause, subject.misplaced.detail)
    directory = JobDirectory(subject.place)
    opened.append(directory)
    now, incoming, entries = time.time(), directory.incoming(), directory.entries()
    note = _note_on(subject, job)
    evidence = Evidence(
        job,
        entries,
        directory,
        now,
        restored=note.restored,
        swept_this_run=note.swept_this_run,
        link_targets=directory.link_targets(entries),
        memory=note.memory,
        settings=config.rules,
        incoming=incoming.entries,
    )
    plan = decide(subject.place.path, evidence, incoming.transfer(now), config.policy)
    if plan.names_going:
        names = plan.names_to_recheck
        to_recheck = {
            Origin.DIRECTORY: [entry for entry in entries if names is None or entry.name in names],
            Origin.TRANSFER: incoming.entries if plan.takes_transfer else (),
        }
        plan = replace(plan, fingerprint=listing.fingerprint_of(to_recheck))
    return _Planned(plan, evidence, covers_transfers=incoming.obstacle is None)


def _plan_orphan(subject: Subject, orphan: Orphan, config: Config) -> _Planned:
    place = subject.place
    # The rules need a Job, so they get one that says only whose files these are.
    unknown = Job(place.id, Status.UNKNOWN, owner_on_disk(place))
    with OrphanFiles(place, orphan.origins) as files:
        found = files.listing()
    evidence = Evidence(
        unknown,
        (),
        EmptyContents(),
        time.time(),
        restored=_note_on(subject, unknown).restored,
        settings=config.rules,
        orphan_files=found,
        queue_doubt=orphan.doubt,
        queue_created=orphan.queue_created,
    )
    plan = decide(place.path, evidence, None, config.policy)
    skip = plan.skip
    if not plan.names_going:
        skip = _doubt_about(evidence) or skip or _why_orphan_stays(plan)
    plan = replace(plan, job=None, skip=skip, fingerprint=listing.fingerprint_of(found))
    return _Planned(plan, evidence, covers_transfers=True)


def _doubt_about(orphan: Evidence) -> Skip | None:
    """A rule's doubt holds for every report, even if the rule is off."""
    results = [each for r in rules.RULES if r.takes_orphans for each in results_of(r, orphan)]
    return next(filter(None, [orphan.queue_doubt, *(r.assessment.doubt for r in results)]), None)


def _why_orphan_stays(plan: Plan) -> Skip:
    claims = plan.assessment.claims
    return Skip(Cause.ORPHAN, f"{ORPHAN.detail}, but {claims[0].detail}") if claims else ORPHAN


def _note_on(subject: Subject, job: Job) -> store.Noted:
    return store.noted(subject.place.root, job) if subject.has_note else store.Noted()


def _details(evidence: Evidence) -> Details:
    reasons, own_list, evidence = {}, None, evidence.with_stored_ctimes()
    with only_advice(evidence.job.id):
        reasons = {r.name: r.why_not_judged(evidence) for r in rules.RULES if r.why_not_judged}
        own_list = file_list.read(evidence) if evidence.job.instructions.file_list else None
    return Details(evidence.entries, uploads.of(evidence), reasons, own_list)
