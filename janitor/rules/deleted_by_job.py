"""The rule `deleted-by-job`: a file goes once a later checkpoint of the same run came without it.

`janitor.checkpoints.unsent` finds such files.
"""

from msgspec.structs import replace

from janitor.checkpoints import facts, unsent
from janitor.checkpoints.evidence import Evidence, seconds
from janitor.model import NO_CHECKPOINTS, Assessment, Entry, Fact, Generation, Job
from janitor.pattern import numbers_in, shape_of
from janitor.reasons import Reason
from janitor.rules.rule import JobSettings, OwnerSwitch, Rule, claim

NAME = "deleted-by-job"
_MAY_BE_THE_LAST_WHOLE_ONE = (
    Reason.CONTENDER,
    "the checkpoint after it is smaller or lacks a file, and may have been cut short",
)


def _judge(evidence: Evidence, _: JobSettings) -> list[Assessment]:
    job = evidence.job
    if why := unsent.why_never_known(job):
        if job.drop_deleted and why != unsent.HAS_FINISHED:
            remark = f"JanitorDropDeleted has no effect, since {why}"
            return [replace(NO_CHECKPOINTS, remarks=(remark,))]
        return []
    if _needs_owners_consent(job):
        return []
    deleted = unsent.files(evidence)
    learnt = facts.clock_set_back(evidence) | _facts_for_a_later_series(deleted, evidence)
    memory = None if learnt <= evidence.memory else facts.still_valid(evidence) | learnt
    needed = unsent.still_needed(deleted, evidence)
    claims = tuple(_claim(entry, entry in needed) for entry in deleted)
    return [Assessment(NAME, claims, memory=memory)] if claims or memory else []


def _needs_owners_consent(job: Job) -> bool:
    """A job that lists its files also stops sending a file when it moves it out of the list."""
    return job.lists_files and not job.drop_deleted


def _claim(entry: Entry, is_needed: bool) -> Generation:
    made = claim(
        entry.name,
        [entry],
        stays_because=_MAY_BE_THE_LAST_WHOLE_ONE if is_needed else None,
        goes_because=(Reason.DELETED, "a later checkpoint of the same run came without it"),
    )
    # HTCondor renames each uploaded file into place, which makes its ctime later than its mtime.
    # Any other file may have been put there by a person, so it is never deleted at once.
    return replace(made, always_quarantine=entry.ctime <= entry.mtime)


def _facts_for_a_later_series(deleted: list[Entry], evidence: Evidence) -> set[Fact]:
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
        for entry in set(unsent.in_latest_upload(evidence)).difference(deleted)
        if numbers_in(entry.name) < highest_deleted.get(shape_of(entry.name), [])
    ]
    return {facts.DELETES, *(Fact(facts.CHERISHED, name) for name in kept_on_purpose)}


def _why_not_judged(evidence: Evidence) -> str:
    job = evidence.job
    if why := unsent.why_never_known(job):
        return why
    if _needs_owners_consent(job):
        return (
            "it has a list of checkpoint or output files, so a file that it no longer sends may "
            "only have moved; if that never happens, its owner can set JanitorDropDeleted"
        )
    if job.reconnected and any(seconds(e) >= job.upload_finished + 1 for e in evidence.entries):
        return "its shadow reconnected, and HTCondor dates no more uploads until the next run"
    return unsent.why_unknown(evidence)


RULE = Rule(
    name=NAME,
    summary="checkpoints that their jobs have deleted and no longer send",
    judge=_judge,
    defaults=JobSettings(),
    # Only the owner can be sure that a file which the job no longer sends was really deleted.
    always_quarantines=True,
    owner_switch=OwnerSwitch("+JanitorDropDeleted = true", lambda job: job.drop_deleted),
    why_not_judged=_why_not_judged,
)
