"""What the guards have in common."""

from collections.abc import Sequence

from msgspec import Struct

from janitor.checkpoints.evidence import Evidence
from janitor.errors import LeaveAloneError
from janitor.model import Entry, Origin
from janitor.reasons import Cause


class Removal(Struct, frozen=True):
    """What one rule would take from one directory."""

    evidence: Evidence
    origin: Origin
    going: Sequence[Entry]
    staying: Sequence[Entry]  # in that directory, once every rule has taken its share


def require(condition: object, otherwise: str) -> None:
    if not condition:
        detail = f"the plan is unsafe, which is a bug in janitor: {otherwise}"
        raise LeaveAloneError(Cause.ERROR, detail)
