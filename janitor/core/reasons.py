"""The codes for why files stay or go, and for why a job is skipped.

Users' scripts depend on these codes, so none may be renamed or removed.
"""

import os
from enum import StrEnum

from msgspec import Struct

_RUN_AS_ROOT = "Run janitor as root, or as the owner of a personal pool."
_ROOT_IS_REFUSED = (
    "janitor runs as root, but access was still denied. On NFS, the usual cause is root_squash. "
    "Export the spool with no_root_squash, which HTCondor needs too."
)


class Reason(StrEnum):
    """Why the files of a claim stay or go. A rule can add codes of its own."""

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
    NOT_UPLOADED = "not-uploaded"


class Cause(StrEnum):
    """Why janitor skips a whole job. `remedy` tells the user what would change that."""

    remedy: str

    def __new__(cls, code: str, remedy: str) -> "Cause":
        member = str.__new__(cls, code)
        member._value_ = code
        member.remedy = remedy
        return member

    OPTED_OUT = "opted-out", "The owner can set +JanitorSkip = false."
    CONSTRAINT = "constraint", "To include such jobs, change policy.constraint."
    BAD_AD = "bad-ad", "Correct the attribute with condor_qedit."
    BAD_SERIES = "bad-series", "Correct +JanitorSeries, +JanitorKeep or +JanitorPointers."
    FINISHED = "finished", "HTCondor removes the directory when the job leaves the queue."
    PARALLEL = (
        "parallel-universe",
        "janitor never cleans these jobs, because the nodes of a parallel job share one directory.",
    )
    BLOCKED = "blocked", "Wait until the schedd lets the job run."
    RUNS_LOCALLY = "runs-locally", "The job is using its files. Wait until it stops running."
    SPOOLED = (
        "submitted-with-spool",
        "janitor cannot tell such a job's checkpoints from its results. The owner can delete old "
        "files by hand.",
    )
    SPOOLING = "spooling-input", "Wait until the input has arrived."
    STARTING = "starting", "Wait until the job has finished starting."
    VACATING = "vacating", "Wait until the job has stopped running."
    TRANSFERRING = (
        "transferring",
        "Wait until the transfer ends, or until it has written nothing for an hour.",
    )
    COMMIT_PENDING = (
        "commit-pending",
        "Wait until HTCondor has put the new checkpoint in place. It does so at the job's next "
        "start at the latest.",
    )
    SETTLING = (
        "settling",
        "Wait until the job's files have not changed for the time in policy.settle.",
    )
    ORPHAN = (
        "orphan",
        "condor_preen removes such files. So does the rule orphans, if it is on and the files are "
        "old enough.",
    )
    QUEUE_IN_DOUBT = (
        "queue-in-doubt",
        (
            "Check whether the schedd has lost the job, or another schedd has it. If nobody needs "
            "the files, delete them by hand."
        ),
    )
    NO_SCHEDD = "no-schedd", "Start the schedd."
    PREEN = "preen", "Add the output of `janitor fragment preen` to HTCondor's configuration."
    ELSEWHERE = (
        "elsewhere",
        "HTCondor does not use this directory. Check by hand whether anyone needs its files.",
    )
    UNSAFE_PATH = (
        "unsafe-path",
        "The path has a link, a mount point or a directory with the wrong owner. Replace it with "
        "an ordinary directory.",
    )
    LIMIT = (
        "limit",
        "The job has more files or data than janitor will examine. The owner can delete some.",
    )
    FUTURE = "future-time", "Check the clocks of this machine and its file server."
    NO_COMPLETE = "no-complete-generation", "Wait for a complete checkpoint."
    CONFLICT = "conflicting-evidence", "Wait for the next checkpoint, or check the files by hand."
    OUT_OF_ORDER = "out-of-order", "The owner can delete the old checkpoints by hand."
    TIMESTAMPS_ONLY = (
        "timestamps-only",
        'Set policy.action to "quarantine", so that a mistake can be undone.',
    )
    DEFERRED = "deferred", "Wait for the next sweep, or raise policy.max_jobs_per_sweep."
    CHANGED = "changed", "janitor tries again at the next sweep."
    ROLLED_BACK = (
        "rolled-back",
        "The job's files were put back. janitor tries again at the next sweep.",
    )
    STOPPED = "stopped", "Run janitor again."
    NO_PERMISSION = "no-permission", _RUN_AS_ROOT if os.geteuid() else _ROOT_IS_REFUSED
    NO_SPACE = "no-space", "Free some space on the volume. `janitor advise` shows how."
    ERROR = "error", "Fix the cause. janitor tries again at the next sweep."


# These causes mean that something failed. The others are normal reasons to skip a job.
ERRORS = frozenset({Cause.NO_PERMISSION, Cause.NO_SPACE, Cause.ERROR})


class Skip(Struct, frozen=True):
    cause: Cause
    detail: str
