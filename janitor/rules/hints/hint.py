"""A hint: how the owner of a job could have its piled-up checkpoints removed."""

from enum import StrEnum

from msgspec import Struct

LIST_COMMAND = "find . -depth > janitor-files.txt"
SENDS_ALL_AGAIN = (
    "the job never deletes its checkpoints, and sends them all again each time. So janitor can "
    "free nothing while the job runs. If the job needs only its newest checkpoint to restart, and "
    "you do not need the others as results, have it delete the old ones"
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
    def condition(self) -> str:
        """What must be true of the job before anybody follows the hint."""
        if self.remedy is Remedy.SERIES:
            return (
                "the job can restart from any one of its checkpoints, and the older ones may be "
                "lost as results too"
            )
        return "the job deleted the files that it no longer sends, and did not move them"

    @property
    def qedit_arguments(self) -> list[str]:
        """The attribute and its value. This is empty if the job's program must change too."""
        if self.remedy not in (Remedy.SERIES, Remedy.DROP_DELETED):
            return []
        return self.submit_line.removeprefix("+").split(" = ", 1)

    @property
    def advice(self) -> str:
        match self.remedy:
            case Remedy.SERIES:
                running = f"{SENDS_ALL_AGAIN}. After an eviction, " if self.after_this_run else ""
                return (
                    f"{running}+JanitorSeries lets janitor remove the older checkpoints. They are "
                    "then lost as results too. If you do not need them, and the job can restart "
                    f"from any one checkpoint, add {self.submit_line}"
                )
            case Remedy.DROP_DELETED:
                return (
                    "the spool holds files that the job no longer sends. The safest way to remove "
                    "them is +JanitorFileList, for which the job must write a list of its files. "
                    "Or, if you are sure that the job deleted them and did not only move them, add "
                    f"{self.submit_line}"
                )
            case Remedy.FILE_LIST:
                return (
                    "the job may have deleted some of these files, but janitor cannot tell which, "
                    "because the job has restarted. If it deletes old checkpoints, have it run "
                    f"`{LIST_COMMAND}` just before each checkpoint, and add {self.submit_line}"
                )
            case Remedy.OWNER:
                return f"the job itself keeps {self.pattern}, so only its owner can free that space"
