"""The guard's check of the rule `series`.

A file may go only if a newer file of the same pattern stays, and that file is not empty or a link.
"""

import math

from janitor.core import VM_UNIVERSE, Entry, Form, Origin
from janitor.core.pattern import Pattern
from janitor.rules.guard.removal import Removal, require


def check(removal: Removal) -> None:
    job = removal.evidence.job
    require(
        removal.origin is Origin.DIRECTORY
        and job.universe != VM_UNIVERSE
        and not (job.in_spool or job.runs_locally),
        "a series is not allowed to remove files from this job",
    )
    usable = [entry for entry in removal.staying if entry.size and entry.form is not Form.IRREGULAR]
    without_successor = set(removal.going)
    for pattern in (
        Pattern(text) for series in job.instructions.series for text in series.patterns
    ):
        successors = [(max(n), entry) for entry in usable if (n := pattern.numbers(entry.name))]
        successors.sort(key=lambda successor: -successor[0])
        for entry in list(without_successor):
            numbers = pattern.numbers(entry.name)
            if numbers and any(
                _supersedes(*successor, max(numbers), entry) for successor in successors
            ):
                without_successor.remove(entry)
    first = min((entry.name for entry in without_successor), default="")
    require(not without_successor, f"no complete checkpoint newer than {first} would stay")


def _supersedes(number: int, staying: Entry, old_number: int, old: Entry) -> bool:
    """Whether `staying` is a newer checkpoint than `old`.

    It is newer if it came in a later upload. It is also newer if it has a higher number, unless it
    came in an earlier upload.
    """
    if _upload_ended(old) < staying.mtime:
        return True
    return number > old_number and _upload_ended(staying) >= old.mtime


def _upload_ended(entry: Entry) -> float:
    """When HTCondor renamed the file into place, which happens once its whole upload has arrived.

    An unknown time counts as infinitely late, so the file never seems to be from an earlier upload.
    """
    return entry.ctime or math.inf
