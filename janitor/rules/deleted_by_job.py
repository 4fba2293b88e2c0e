"""The rule `deleted-by-job`: a file goes from the spool once its job has deleted it.

There are two kinds of evidence. If the job writes a list of its files, `checkpoints.file_list`
reads that. Otherwise `checkpoints.unsent` finds the files that a later checkpoint came without.
"""

from collections.abc import Iterable

from msgspec.structs import replace

from janitor.checkpoints import facts, file_list, unsent, uploads
from janitor.checkpoints.evidence import Evidence
from janitor.model import NO_CHECKPOINTS, Assessment, Entry, Fact, Generation, Job
from janitor.pattern import numbers_in, shape_of
from janitor.reasons import Reason
from janitor.rules.rule import JobSettings, OwnerSwitch, Rule, Signs, claim

NAME = "deleted-by-job"
_MAY_BE_THE_LAST_WHOLE_ONE = (
    Reason.CONTENDER,
    "the next checkpoint is smaller or lacks a file, so it may be incomplete",
)


def _may_apply(evidence: Evidence) -> bool:
    job = evidence.job
    return job.checkpoints_itself or bool(job.file_list or job.drop_deleted)


def _judge(evidence: Evidence, _: JobSettings) -> list[Assessment]:
    job = evidence.job
    if why := unsent.why_never_known(job):
        if _owners_choice(job) and why != unsent.HAS_FINISHED:
            attribute = "JanitorFileList" if job.file_list else "JanitorDropDeleted"
            return _remark(f"{attribute} has no effect, since {why}")
        return []
    if job.file_list:
        return _by_file_list(evidence)
    if _needs_owners_consent(job):
        return []
    latest = unsent.in_latest_upload(evidence)
    why = "the job no longer had it at a later checkpoint of the same run"
    return _assessed(unsent.files(evidence), why, latest, latest, evidence)


def _by_file_list(evidence: Evidence) -> list[Assessment]:
    found = file_list.read(evidence)
    if found.owner_must_act:
        return _remark(f"its file list {found.name} {found.problem}")
    deleted = [entry for entry in found.dead if not evidence.pin([entry])]
    why = f"it is not in {found.name}, the job's own list of its files"
    return _assessed(deleted, why, found.with_it, found.listed, evidence)


def _remark(text: str) -> list[Assessment]:
    return [replace(NO_CHECKPOINTS, remarks=(text,))]


def _assessed(
    deleted: list[Entry],
    why: str,
    latest_upload: Iterable[Entry],
    still_has: Iterable[Entry],
    evidence: Evidence,
) -> list[Assessment]:
    learnt = _facts_for_a_later_series(deleted, still_has, evidence)
    learnt |= facts.clock_set_back(evidence)
    memory = None if learnt <= evidence.memory else facts.still_valid(evidence) | learnt
    needed = unsent.still_needed(deleted, latest_upload, evidence)
    claims = tuple(_claim(entry, why, entry in needed) for entry in deleted)
    return [Assessment(NAME, claims, memory=memory)] if claims or memory else []


def _owners_choice(job: Job) -> bool | None:
    return True if job.file_list and job.drop_deleted is None else job.drop_deleted


def _needs_owners_consent(job: Job) -> bool:
    """A job that lists its files also stops sending a file when it moves it out of the list."""
    return job.lists_files and not job.drop_deleted


def _claim(entry: Entry, why: str, is_needed: bool) -> Generation:
    made = claim(
        entry.name,
        [entry],
        stays_because=_MAY_BE_THE_LAST_WHOLE_ONE if is_needed else None,
        goes_because=(Reason.DELETED, why),
    )
    # HTCondor renames each uploaded file into place, which makes its ctime later than its mtime.
    # Any other file may have been put there by a person, so it is never deleted at once.
    return replace(made, always_quarantine=entry.ctime <= entry.mtime)


def _facts_for_a_later_series(
    deleted: list[Entry], still_has: Iterable[Entry], evidence: Evidence
) -> set[Fact]:
    """What the rule `series` must know if the owner declares a series after these files have gone.

    A job that deleted step-7 and kept step-5 wants step-5, perhaps as its best model. Once
    step-7 has been removed, only the stored fact still shows that.
    """
    highest_deleted: dict[str, list[int]] = {}
    for entry in deleted:
        if numbers := numbers_in(entry.name):
            shape = shape_of(entry.name)
            highest_deleted[shape] = max(numbers, highest_deleted.get(shape, []))
    if not highest_deleted:
        return set()
    if evidence.job.series:
        return {facts.DELETES}
    kept_on_purpose = [
        entry.name
        for entry in set(still_has).difference(deleted)
        if numbers_in(entry.name) < highest_deleted.get(shape_of(entry.name), [])
    ]
    return {facts.DELETES, *(Fact(facts.CHERISHED, name) for name in kept_on_purpose)}


def _why_not_judged(evidence: Evidence) -> str:
    job = evidence.job
    if why := unsent.why_never_known(job):
        return why
    if job.file_list:
        problem = file_list.read(evidence).problem
        return problem and f"its file list {problem.partition('. ')[0]}"
    if _needs_owners_consent(job):
        return (
            "it has a list of checkpoint or output files, so a file that it no longer sends may "
            "only have moved; its owner can set JanitorFileList, which tells the two apart"
        )
    if job.reconnected and any(uploads.came_after_latest_upload(e, job) for e in evidence.entries):
        return (
            "HTCondor reconnected to the job, and does not record the times of its uploads until "
            "its next run"
        )
    return unsent.why_unknown(evidence)


RULE = Rule(
    name=NAME,
    summary="checkpoints that their jobs have deleted and no longer send",
    judge=_judge,
    may_apply=_may_apply,
    signs=Signs(attributes=("SuccessCheckpointExitCode", "JanitorFileList", "JanitorDropDeleted")),
    defaults=JobSettings(),
    # Only the owner can be sure that a file which the job no longer sends was really deleted.
    always_quarantines=True,
    owner_switch=OwnerSwitch("+JanitorDropDeleted = true", _owners_choice),
    why_not_judged=_why_not_judged,
)
