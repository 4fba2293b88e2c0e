"""Reading one job's directory, and getting its plan and its sizes from that one listing."""

import time
from collections.abc import Callable, Sequence
from enum import Enum, auto
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from janitor import rules
from janitor.config import Config
from janitor.core import Entry, Job, Origin, Plan, Status
from janitor.core.control import Control
from janitor.core.errors import LeaveAloneError, only_advice, skip_for
from janitor.core.reasons import ERRORS, Cause, Skip
from janitor.inventory import sizes
from janitor.inventory.item import Item
from janitor.inventory.subject import ORPHAN, Orphan, Subject
from janitor.quarantine import store
from janitor.rules.checkpoints import uploads
from janitor.rules.checkpoints.uploads import Upload
from janitor.rules.deleted_by_job import file_list
from janitor.rules.deleted_by_job.file_list import FileList
from janitor.rules.evidence import EmptyContents, Evidence
from janitor.rules.planner import decide
from janitor.rules.planner.merge import results_of
from janitor.spool import listing
from janitor.spool.directory import JobDirectory
from janitor.spool.orphan_files import OrphanFiles
from janitor.spool.owners import owner_on_disk
from janitor.spool.roots import Place

_COULD_NOT_BE_READ = ERRORS | {Cause.LIMIT, Cause.UNSAFE_PATH}


class Keep(Enum):
    """What the walk keeps apart from the sizes. Every job is read in the same way regardless."""

    NOTHING = auto()
    PLANS = auto()  # Those of the jobs about which there is something to say.
    DETAILS = auto()  # Every job's plan, and its `Details`.


class Details(Struct):
    """What only a report on a single job or owner shows."""

    entries: Sequence[Entry]
    uploads: list[Upload]  # Newest first.
    why_not_judged: dict[str, str]  # By the name of the rule.
    file_list: FileList | None


class Result(Struct, frozen=True, gc=False):
    place: Place
    plan: Plan
    is_listed: bool  # A sweep's report has this job.
    details: Details | None = None


class Reading(Struct, frozen=True, gc=False):
    """It leaves out the job and its place, which take long to copy from a helper process."""

    item: Item
    plan: Plan | None = None  # None unless it is to be kept.
    is_listed: bool = False
    details: Details | None = None


class _Planned(NamedTuple):
    plan: Plan
    evidence: Evidence | None = None  # None if the directory could not be listed.
    lists_transfer: bool = False  # The evidence includes whatever is in .tmp and .swap.


def read_job(
    subject: Subject,
    config: Config,
    control: Control,
    keep: Keep = Keep.PLANS,
    observer: Callable[[Evidence], None] | None = None,
) -> Reading:
    """The observer is called with the evidence for the plan, if the directory could be listed."""
    opened: list[JobDirectory] = []
    try:
        plan, evidence, lists_transfer = _plan(subject, config, opened)
        item = sizes.measure(subject.place, plan, evidence, lists_transfer, control)
        if observer and evidence:
            observer(evidence)
        is_listed = _is_listed(subject, plan, config)
        is_notable = is_listed or plan.estimates or plan.is_skipped(Cause.ELSEWHERE)
        # An orphan's plan is needed to count the files of its cluster.
        if plan.job is None or keep is Keep.DETAILS or (keep is Keep.PLANS and is_notable):
            details = _details(evidence) if keep is Keep.DETAILS and evidence and plan.job else None
            return Reading(item, replace(plan, job=None), is_listed, details)
        return Reading(item)
    finally:
        for directory in opened:
            directory.close()


def _is_listed(subject: Subject, plan: Plan, config: Config) -> bool:
    """Most jobs have nothing that any rule recognises. A sweep's report leaves those out."""
    job, assessment = subject.job, plan.assessment
    if isinstance(job, Orphan):
        return Origin.LEVEL in job.origins or rules.orphans_are_taken(config.rules)
    if not subject.has_directory:
        return False
    if assessment.claims or job.concerns_sweep or job.instructions.misspelt:
        return True
    # A commit must also see the jobs about which a rule has learnt something.
    if assessment.cannot_judge or assessment.memory is not None:
        return True
    is_unreadable = plan.skip is not None and plan.skip.cause in _COULD_NOT_BE_READ
    return is_unreadable and rules.any_optional_is_on(job, config.rules)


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
    if not subject.has_directory:
        return _Planned(Plan(job.id, job.owner, subject.place.path, job))
    if subject.misplaced:
        raise LeaveAloneError(subject.misplaced.cause, subject.misplaced.detail)
    directory = JobDirectory(subject.place)
    opened.append(directory)
    now, transfer, entries = time.time(), directory.transfer(), directory.entries()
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
        transfer=transfer.entries,
    )
    plan = decide(subject.place.path, evidence, transfer.reason_to_wait(now), config.policy)
    if plan.names_going:
        names = plan.names_to_recheck
        to_recheck = {
            Origin.DIRECTORY: [entry for entry in entries if names is None or entry.name in names],
            Origin.TRANSFER: transfer.entries if plan.takes_transfer else (),
        }
        plan = replace(plan, fingerprint=listing.fingerprint_of(to_recheck))
    return _Planned(plan, evidence, lists_transfer=transfer.obstacle is None)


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
    return _Planned(plan, evidence, lists_transfer=True)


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
