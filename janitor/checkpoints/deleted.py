"""The rule `deleted-by-job`: a name goes once a later checkpoint of its run came without it."""

from collections import Counter

from msgspec.structs import replace

from janitor.checkpoints import facts, torn, uploads
from janitor.checkpoints.evidence import Evidence, seconds
from janitor.checkpoints.uploads import HTCONDORS_OWN, MARGIN
from janitor.model import (
    NO_CHECKPOINTS,
    VM_UNIVERSE,
    Assessment,
    Entry,
    Fact,
    Generation,
    Job,
    Status,
    Verdict,
)
from janitor.pattern import numbers_in, shape_of
from janitor.reasons import Reason
from janitor.units import SECOND

NAME = "deleted-by-job"
_FINISHED = "it has finished"


def claims(evidence: Evidence) -> list[Assessment]:
    job = evidence.job
    if why := _unfit(job):
        remark = f"JanitorDropDeleted has no effect, since {why}"
        asked = job.drop_deleted and why != _FINISHED
        return [replace(NO_CHECKPOINTS, remarks=(remark,))] if asked else []
    if _needs_the_owners_word(job):
        return []
    gone = left_out(evidence)
    learnt = facts.clock_set_back(evidence) | _for_a_later_series(gone, evidence)
    memory = None if learnt <= evidence.memory else facts.standing(evidence) | learnt
    spared = _last_whole(gone, evidence)
    generations = tuple(_keep(entry) if entry in spared else _claim(entry, job) for entry in gone)
    return [Assessment(NAME, generations, memory=memory)] if gone or memory else []


def _needs_the_owners_word(job: Job) -> bool:
    """With a list, a file is also no longer sent when the job moves it out of what is listed."""
    return job.lists_files and not job.drop_deleted


def _last_whole(gone: list[Entry], evidence: Evidence) -> set[Entry]:
    if not gone:
        return set()
    latest = [
        entry
        for entry in set(_dated_by_the_ad(evidence)).difference(gone)
        if not entry.name.startswith(HTCONDORS_OWN) and entry.name.lower() not in evidence.job.logs
    ]
    return torn.last_whole(gone, latest, uploads.of(evidence), evidence.job)


def _keep(entry: Entry) -> Generation:
    detail = "the checkpoint after it is smaller or lacks a file, and may have been cut short"
    return Generation(
        entry.name,
        Verdict.KEEP,
        Reason.CONTENDER,
        detail,
        seconds(entry),
        entry.size,
        (entry.name,),
    )


def _for_a_later_series(gone: list[Entry], evidence: Evidence) -> set[Fact]:
    """What a series would learn from the names that go, were it declared only afterwards."""
    highest: dict[str, list[int]] = {}
    for entry in gone:
        if numbers := numbers_in(entry.name):
            highest[shape_of(entry.name)] = max(numbers, highest.get(shape_of(entry.name), []))
    if not highest:
        return set()
    staying = () if evidence.job.series else set(_dated_by_the_ad(evidence)).difference(gone)
    below = [e.name for e in staying if numbers_in(e.name) < highest.get(shape_of(e.name), [])]
    return {facts.DELETES, *(Fact(facts.CHERISHED, name) for name in below)}


def _claim(entry: Entry, job: Job) -> Generation:
    return Generation(
        entry.name,
        Verdict.REMOVE,
        Reason.DELETED,
        "a later checkpoint of the same run came without it",
        seconds(entry),
        entry.size,
        (entry.name,),
        # Only the owner can know that "no longer sent" means "deleted" for this job.
        # A name that was not renamed into place may be a person's, and never the job's.
        always_quarantine=not job.drop_deleted or entry.ctime <= entry.mtime,
    )


def names(evidence: Evidence) -> list[Entry]:
    """What the rule would take if the job's owner asked for it, newest first."""
    gone = left_out(evidence)
    spared = _last_whole(gone, evidence)
    return [entry for entry in gone if entry not in spared]


def left_out(evidence: Evidence) -> list[Entry]:
    """What this run sent and no longer sends, newest first. The disk and the ad must agree."""
    if _doubt(evidence):
        return []
    job, dated = evidence.job, set(_dated_by_the_ad(evidence))
    witness = max(entry.mtime for entry in dated)
    # If the ad is late, one of these can be live, and no person's file must tell on it. On a
    # coarse clock a commit can leave the ctime alone, so a name like an earlier one counts too.
    shapes = Counter(shape_of(entry.name) for entry in dated)
    sent = [e.mtime for e in dated if e.ctime > e.mtime or shapes[shape_of(e.name)] > 1]
    surest = max(sent, default=0)
    gone = [
        entry
        for entry in evidence.entries
        if uploads.came_before([entry], surest if entry in dated else witness)
        and entry.ctime < job.upload_started * SECOND
        and uploads.came_in_latest_run(entry, job)
        and not entry.name.startswith(HTCONDORS_OWN)
        and not evidence.pin([entry])
    ]
    return sorted(gone, key=lambda entry: (entry.mtime, entry.name), reverse=True)


def abstention(evidence: Evidence) -> str:
    """Why the rule does not judge what this job deletes now. Empty if it does."""
    job = evidence.job
    undated = any(seconds(entry) >= job.upload_finished + 1 for entry in evidence.entries)
    if _needs_the_owners_word(job) and not _unfit(job):
        return (
            "it has a list of checkpoint or output files, so a file that it no longer sends may "
            "only have moved; if that never happens, its owner can set JanitorDropDeleted"
        )
    if job.reconnected and undated and not _unfit(job):
        return "its shadow reconnected, and HTCondor dates no more uploads until the next run"
    return _doubt(evidence)


def _doubt(evidence: Evidence) -> str:
    job = evidence.job
    if why := _unfit(job):
        return why
    if job.upload_finished < max(job.started, 1) or not job.upload_started:
        return "its ad dates no checkpoint in its latest run"
    if job.upload_finished < job.upload_started:
        return "its latest upload has not finished"
    if facts.clock_set_back(evidence):
        return "the clock was set back, so its runs cannot be told apart"
    if not _dated_by_the_ad(evidence):
        return "nothing in the spool is dated when its ad says that the latest upload came"
    return ""


def _unfit(job: Job) -> str:
    if job.universe == VM_UNIVERSE:
        return "it is a VM job"
    if not job.checkpoints_itself:
        return "it has no checkpoint_exit_code"
    if job.uploads_at_eviction:
        return "it uploads at an eviction too (ON_EXIT_OR_EVICT), maybe between two checkpoints"
    if job.checkpoints_elsewhere:
        return "it has a checkpoint_destination"
    if job.in_spool:
        return "it was submitted with -spool, so its results and its checkpoints look alike"
    if job.ended or job.status in (Status.COMPLETED, Status.REMOVED, Status.FAILED):
        return _FINISHED
    return ""


def _dated_by_the_ad(evidence: Evidence) -> list[Entry]:
    """What arrived when the ad says that the latest upload did. People write in the spool too."""
    job = evidence.job
    began, ended = (job.upload_started - MARGIN) * SECOND, (job.upload_finished + 1) * SECOND
    return [entry for entry in evidence.entries if began <= entry.mtime < ended]
