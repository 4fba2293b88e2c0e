"""What a series may take."""

import math

from janitor.guard.removal import Removal, require
from janitor.model import VM_UNIVERSE, Entry, Form, Origin
from janitor.pattern import Pattern


def check(removal: Removal) -> None:
    job = removal.evidence.job
    require(
        removal.origin is Origin.DIRECTORY
        and job.universe != VM_UNIVERSE
        and not (job.in_spool or job.runs_locally),
        "no series may take from this job",
    )
    solid = [entry for entry in removal.staying if entry.size and entry.form is not Form.IRREGULAR]
    unproven = set(removal.going)
    for pattern in (Pattern(text) for series in job.series for text in series.patterns):
        heirs = [(max(n), entry) for entry in solid if (n := pattern.numbers(entry.name))]
        heirs.sort(key=lambda heir: -heir[0])
        for entry in list(unproven):
            numbers = pattern.numbers(entry.name)
            if numbers and any(_supersedes(*heir, max(numbers), entry) for heir in heirs):
                unproven.remove(entry)
    first = min((entry.name for entry in unproven), default="")
    require(not unproven, f"no complete generation would stay that supersedes {first}")


def _supersedes(number: int, heir: Entry, old_number: int, old: Entry) -> bool:
    """By a later upload, or else by a higher number."""
    if _committed(old) < heir.mtime:
        return True
    return number > old_number and _committed(heir) >= old.mtime


def _committed(entry: Entry) -> float:
    return entry.ctime or math.inf
