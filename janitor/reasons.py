"""The codes for why files stay or go, and for why a job is skipped.

Users' scripts depend on these codes, so none may be renamed or removed.
"""

from enum import StrEnum

from msgspec import Struct


class Reason(StrEnum):
    """Why a rule keeps or removes a generation, which is a group of files such as a checkpoint."""

    CURRENT = "current"
    RECENT = "recent"
    CONTENDER = "contender"
    INCOMPLETE = "incomplete"
    REFERENCED = "referenced"
    NAMED_IN_AD = "named-in-ad"
    IRREGULAR = "irregular-file"
    RESTORED = "restored"
    SENT_AGAIN = "sent-again"
    LEFT_ALONE = "job-left-alone"
    SUPERSEDED = "superseded"
    UNUSED = "unused"
    KEPT_BY_ANOTHER = "kept-by-another-rule"
    TOO_NEW = "too-new"
    CORE_DUMP = "core-dump"
    DEAD_TRANSFER = "dead-transfer"
    ORPHAN = "orphan"
    DELETED = "deleted-by-job"
    STILL_HAS = "job-still-has"
    CHERISHED = "cherished"
    EARLIER_COUNT = "earlier-count"
    HTCONDORS_OWN = "htcondors-own"


class Cause(StrEnum):
    """Why janitor skips a whole job. `remedy` tells the user what would change that."""

    remedy: str

    def __new__(cls, code: str, remedy: str) -> "Cause":
        member = str.__new__(cls, code)
        member._value_ = code
        member.remedy = remedy
        return member

    OPTED_OUT = "opted-out", "The owner can set JanitorSkip to false."
    CONSTRAINT = "constraint", "Widen policy.constraint."
    BAD_AD = "bad-ad", "Correct the attribute with condor_qedit."
    BAD_SERIES = "bad-series", "Correct JanitorSeries, JanitorKeep or JanitorPointers."
    FINISHED = "finished", "HTCondor removes the directory when the job leaves the queue."
    PARALLEL = "parallel-universe", "Nothing: the nodes of a parallel job share one directory."
    BLOCKED = "blocked", "Wait until the schedd lets it run."
    RUNS_LOCALLY = "runs-locally", "Wait until the run has ended: its files are in use."
    SPOOLED = "submitted-with-spool", "Nothing: its results and its checkpoints look alike."
    SPOOLING = "spooling-input", "Wait until the input has arrived."
    STARTING = "starting", "Wait until this run executes."
    VACATING = "vacating", "Wait until the run has ended."
    TRANSFERRING = "transferring", "Wait for the transfer to end, or to lie dead for an hour."
    COMMIT_PENDING = "commit-pending", "HTCondor finishes the commit, at the next start at latest."
    SETTLING = "settling", "Wait for policy.settle to pass."
    ORPHAN = "orphan", "condor_preen removes it, or the rule orphans once it is old enough."
    QUEUE_IN_DOUBT = (
        "queue-in-doubt",
        ("See whether the schedd has lost its queue. Delete by hand what nobody needs."),
    )
    NO_SCHEDD = "no-schedd", "Start the schedd."
    PREEN = "preen", "Add the output of `janitor fragment preen` to HTCondor's configuration."
    ELSEWHERE = "elsewhere", "Look into it by hand: HTCondor does not use this directory."
    UNSAFE_PATH = "unsafe-path", "Replace the link, mount or foreign directory with a plain one."
    LIMIT = "limit", "The owner can remove what is past the limit."
    FUTURE = "future-time", "Check the clocks of this machine and its file server."
    NO_COMPLETE = "no-complete-generation", "Wait for a complete checkpoint."
    CONFLICT = "conflicting-evidence", "Wait for the next checkpoint, or look into it by hand."
    OUT_OF_ORDER = "out-of-order", "The owner can remove by hand those that are obsolete."
    TIMESTAMPS_ONLY = "timestamps-only", 'Use action = "quarantine", which can be undone.'
    DEFERRED = "deferred", "Wait for the next sweep, or raise policy.max_jobs_per_sweep."
    CHANGED = "changed", "The next sweep plans again."
    ROLLED_BACK = "rolled-back", "Its files were put back; the next sweep plans again."
    STOPPED = "stopped", "Sweep again."
    NO_PERMISSION = "no-permission", "Run janitor as root, or as the owner of a personal pool."
    NO_SPACE = "no-space", "Make room on the volume. `janitor advise` shows the ways."
    ERROR = "error", "Mend the cause; the next sweep tries again."


# These causes mean that something failed. The others are normal reasons to skip a job.
ERRORS = frozenset({Cause.NO_PERMISSION, Cause.NO_SPACE, Cause.ERROR})


class Skip(Struct, frozen=True):
    cause: Cause
    detail: str
