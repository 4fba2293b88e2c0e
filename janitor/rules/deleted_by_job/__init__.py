"""The rule `deleted-by-job`: a file goes from the spool once its job has deleted it.

There are two kinds of evidence. If the job writes a list of its files, `file_list`
reads that. Otherwise `unsent` finds the files that a later checkpoint came without.
`dead` says when such a file may go.
"""

from collections.abc import Iterable

from msgspec.structs import replace

from janitor.core import NO_CHECKPOINTS, Assessment, Claim, Entry, Fact, Job, Kind
from janitor.core.pattern import numbers_in, shape_of
from janitor.core.reasons import Reason
from janitor.rules.checkpoints import facts
from janitor.rules.checkpoints.names import is_numbered_checkpoint
from janitor.rules.deleted_by_job import dead, file_list, unsent
from janitor.rules.evidence import Evidence, Why
from janitor.rules.rule import JobSettings, OwnerSwitch, Rule, claim

NAME = "deleted-by-job"
_NOT_DUE = (
    Reason.CONTENDER,
    "the job deleted it, but it stays until two later checkpoints have each brought at least half "
    "its size",
)
_NOT_UPLOADED = (
    Reason.NOT_UPLOADED,
    "its times do not show that HTCondor delivered it, so somebody may have put it there",
)
_RENAMED = (Reason.STILL_HAS, "the job's list has a path with a similar name, so it may be renamed")
_GIVEN_BACK = "the job deleted it, and only a restart can have given it back"


def _may_apply(evidence: Evidence) -> bool:
    job = evidence.job
    return job.checkpointing.has_exit_code or bool(
        job.instructions.file_list or job.instructions.drop_deleted
    )


def _judge(evidence: Evidence, _: JobSettings) -> list[Assessment]:
    job = evidence.job
    # A name that was taken before and is dead again is a new file, which may go too.
    evidence = replace(evidence, swept_this_run=frozenset())
    if why := unsent.why_never_known(job):
        if not _owners_choice(job) or why == unsent.HAS_FINISHED:
            return []
        attribute = "+JanitorFileList" if job.instructions.file_list else "+JanitorDropDeleted"
        found = _unable(why, remark=f"{attribute} has no effect, since {why}")
    elif job.instructions.file_list:
        found = _by_file_list(evidence)
    elif _needs_owners_consent(job):
        return []
    else:
        found = _by_upload_times(evidence)
    if job.barred or not job.running:
        found = replace(found, cannot_judge="")
    return [] if replace(found, rule=NO_CHECKPOINTS.rule) == NO_CHECKPOINTS else [found]


def _unable(why: str, remark: str = "") -> Assessment:
    return replace(NO_CHECKPOINTS, cannot_judge=why, remarks=(remark,) if remark else ())


def _by_file_list(evidence: Evidence) -> Assessment:
    found = file_list.read(evidence)
    if found.problem:
        problem = f"its file list {found.name} {found.problem}"
        if found.owner_must_act:
            return _unable(problem, remark=problem)
        return _unable(problem) if found.arrived else NO_CHECKPOINTS
    why = f"it is not in {found.name}, the job's own list of its files"
    # A file that may have been renamed is not dead, whatever an earlier list showed.
    renamed = sorted(found.renamed, key=_newest_first)
    memory = evidence.memory - {dead.fact(entry, evidence.job) for entry in renamed}
    deleted = set(found.unlisted) - found.renamed
    assessment = _assessed(
        deleted, why, found.upload, found.listed, replace(evidence, memory=memory)
    )
    return replace(
        assessment,
        memory=assessment.memory or (memory if memory != evidence.memory else None),
        claims=(*assessment.claims, *(_kept(entry, _RENAMED) for entry in renamed)),
        current=(found.name, *(entry.name for entry in found.listed)),
    )


def _by_upload_times(evidence: Evidence) -> Assessment:
    latest = unsent.in_latest_upload(evidence)
    why = "the job no longer had it at a later checkpoint of the same run"
    found = _assessed(set(unsent.files(evidence)), why, latest, latest, evidence)
    return replace(found, cannot_judge=unsent.why_not_recorded(evidence))


def _assessed(
    deleted: set[Entry],
    why: str,
    latest_upload: Iterable[Entry],
    still_has: Iterable[Entry],
    evidence: Evidence,
) -> Assessment:
    """`deleted` has the files that the present evidence shows to be dead, and `why` says how."""
    job, clock_set_back = evidence.job, facts.clock_set_back(evidence)
    remembered = dead.remembered(evidence) if evidence.memory and not clock_set_back else []
    all_dead = [entry for entry in deleted.union(remembered) if not evidence.pin([entry])]
    alive = set(latest_upload).difference(all_dead)
    uploaded = dead.delivered(evidence, alive)
    due = dead.due(all_dead, uploaded, evidence) if all_dead else set()
    # Only the owner can know that a file with any other name is not a result that the job moved.
    ours = [e for e in all_dead if _owners_choice(job) or is_numbered_checkpoint(e.name)]

    def judged(entry: Entry) -> Claim:
        if entry not in uploaded:
            return replace(_kept(entry, _NOT_UPLOADED), rule_kind=Kind.OTHER)
        if entry not in due:
            return replace(_kept(entry, _NOT_DUE), rule_kind=Kind.SUPERSEDED)
        because = Reason.DELETED, why if entry in deleted else _GIVEN_BACK
        made = claim(entry.name, [entry], stays_because=None, goes_because=because)
        is_certain = entry in deleted and entry.ctime > entry.mtime
        return replace(made, always_quarantine=not is_certain)

    learnt = _facts_for_a_later_series(all_dead, still_has, evidence) | clock_set_back
    learnt.update(dead.fact(entry, job) for entry in ours)
    learnt |= dead.written_by_hand(evidence, alive)
    if since := min((entry.ctime for entry in uploaded.intersection(ours)), default=0):
        later = [entry for entry in uploaded.difference(all_dead) if entry.mtime > since]
        learnt |= dead.sightings(later, evidence)
    memory = None
    if not learnt <= evidence.memory:
        memory = frozenset(learnt).union(
            f for f in facts.still_valid(evidence) if f.what != facts.FIRST_SEEN
        )
    return Assessment(NAME, tuple(map(judged, sorted(ours, key=_newest_first))), memory=memory)


def _kept(entry: Entry, why: Why) -> Claim:
    return claim(entry.name, [entry], stays_because=why, goes_because=why)


def _newest_first(entry: Entry) -> tuple[int, str]:
    return -entry.mtime, entry.name


def _owners_choice(job: Job) -> bool | None:
    return (
        True
        if job.instructions.file_list and job.instructions.drop_deleted is None
        else job.instructions.drop_deleted
    )


def _needs_owners_consent(job: Job) -> bool:
    """A job that lists its files also stops sending a file when it moves it out of the list."""
    return job.checkpointing.lists_files and not job.instructions.drop_deleted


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
    if evidence.job.instructions.series:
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
    if job.instructions.file_list:
        problem = file_list.read(evidence).problem
        return problem and f"its file list {problem.partition('. ')[0]}"
    if _needs_owners_consent(job):
        return (
            "it has a list of checkpoint or output files, so a file that it no longer sends may "
            "only have moved; its owner can set +JanitorFileList, which tells the two apart"
        )
    return unsent.why_not_recorded(evidence) or unsent.why_unknown(evidence)


RULE = Rule(
    name=NAME,
    summary="checkpoints that their jobs have deleted and no longer send",
    judge=_judge,
    may_apply=_may_apply,
    defaults=JobSettings(),
    # Only the owner can be sure that a file which the job no longer sends was really deleted.
    always_quarantines=True,
    owner_switch=OwnerSwitch("+JanitorDropDeleted = true", _owners_choice),
    why_not_judged=_why_not_judged,
)
