"""What the guard's check of a rule is given, and how it refuses a plan."""

from collections.abc import Iterable, Sequence
from typing import Any

from msgspec import Struct

from janitor.core import Entry, Origin
from janitor.core.errors import LeaveAloneError
from janitor.core.reasons import Cause
from janitor.core.units import SECOND, Duration
from janitor.rules.evidence import Evidence


class Removal(Struct, frozen=True):
    """What one rule would take from one directory."""

    evidence: Evidence
    # The rule's table in janitor.toml. Its class is in the rule's file, which the guard may not
    # import, so the type cannot be named here.
    settings: Any
    origin: Origin
    going: Sequence[Entry]
    staying: Sequence[Entry]  # What is left in that directory after all rules have taken theirs.

    def require_older_than(self, age: Duration, entries: Iterable[Entry]) -> None:
        for entry in entries:
            is_old = entry.mtime / SECOND + age.seconds <= self.evidence.now
            require(is_old, f"{entry.name} is less than {age} old")


def require(condition: object, otherwise: str) -> None:
    """If the condition is false, nothing is taken from the job, and the sweep reports an error."""
    if not condition:
        detail = f"the plan is unsafe, which is a bug in janitor: {otherwise}"
        raise LeaveAloneError(Cause.ERROR, detail)
