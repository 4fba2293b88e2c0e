"""What a rule is, and whether it is on for a job."""

from collections.abc import Callable, Sequence
from enum import Enum, auto

from msgspec import Struct

from janitor.checkpoints.evidence import Evidence
from janitor.config import OptIn, OptInRules
from janitor.model import Assessment, Job
from janitor.reasons import Cause


class Standing(Enum):
    ON = auto()
    OFF = auto()  # Its claims are priced, and never merged.
    EXCLUDED = auto()  # by its constraint or by the job's owner, so there is nothing to price


class Rule(Struct, frozen=True):
    name: str
    claims: Callable[[Evidence], Sequence[Assessment]]
    switch: Callable[[OptInRules], OptIn] | None = None  # None if it is always on
    owners_wish: Callable[[Job], bool | None] | None = None  # outranks the switch
    # A checkpoint rule rests on the whole listing, and waits for it to settle.
    of_checkpoints: bool = True
    excused_from: frozenset[Cause] = frozenset()  # objections that do not bind it

    def standing(self, job: Job, settings: OptInRules) -> Standing:
        if self.switch is None:
            return Standing.ON
        if self.owners_wish and (wish := self.owners_wish(job)) is not None:
            return Standing.ON if wish else Standing.EXCLUDED
        if self.name in job.excluded_from:
            return Standing.EXCLUDED
        return Standing.ON if self.switch(settings).enabled else Standing.OFF
