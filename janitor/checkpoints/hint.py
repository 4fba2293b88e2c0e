"""A hint: how the owner of a job could have its piled-up checkpoints removed."""

from enum import StrEnum

from msgspec import Struct

LIST_COMMAND = "find . -depth > janitor-files.txt"
SENDS_ALL_AGAIN = (
    "the job has deleted none of its checkpoints and sends them all again each time, so nothing "
    "can be freed while it runs. If the newest alone is enough to restart, and the others are no "
    "results, have it delete the old ones"
)


class Remedy(StrEnum):
    SERIES = "series"  # Declare a series.
    DROP_DELETED = "deleted-by-job"  # Set JanitorDropDeleted.
    FILE_LIST = "file-list"  # Set JanitorFileList, and have the job write that list.
    OWNER = "owner"  # No rule can help, so the owner must change the job.


class Hint(Struct, frozen=True):
    pattern: str  # This is empty if the remedy is DROP_DELETED and no pattern fits the names.
    generations: int
    size: int  # The bytes that the remedy would free, with the default value of `keep`.
    remedy: Remedy = Remedy.SERIES
    after_this_run: bool = False  # The running job would only send the removed files again.

    @property
    def submit_line(self) -> str:
        match self.remedy:
            case Remedy.SERIES:
                return f'+JanitorSeries = "{self.pattern}"'
            case Remedy.DROP_DELETED:
                return "+JanitorDropDeleted = true"
            case Remedy.FILE_LIST:
                return '+JanitorFileList = "janitor-files.txt"'
            case Remedy.OWNER:
                return ""

    @property
    def advice(self) -> str:
        match self.remedy:
            case Remedy.SERIES:
                running = f"{SENDS_ALL_AGAIN}. After an eviction, " if self.after_this_run else ""
                return (
                    f"{running}a series removes the older ones, so they are lost as results too. "
                    "If you need none of them, and each alone is enough to restart, "
                    f"add {self.submit_line}"
                )
            case Remedy.DROP_DELETED:
                return (
                    "the spool holds files that the job no longer sends. JanitorFileList removes "
                    "them most safely, but the job must then write that list. If the job deleted "
                    f"them, and did not only move them, add {self.submit_line}"
                )
            case Remedy.FILE_LIST:
                return (
                    "the job may have deleted some of these, but its restarts hide which. If it "
                    f"deletes old checkpoints, have it run `{LIST_COMMAND}` just before each "
                    f"checkpoint, and add {self.submit_line}"
                )
            case Remedy.OWNER:
                return f"the job itself keeps {self.pattern}, so only its owner can help"
