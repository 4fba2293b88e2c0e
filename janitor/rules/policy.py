"""The table [policy] of janitor.toml, which applies to every rule."""

from enum import StrEnum
from typing import Annotated

from msgspec import Meta, Struct

from janitor.core import Claim
from janitor.core.units import Duration


class Action(StrEnum):
    QUARANTINE = "quarantine"
    DELETE = "delete"

    def applied_to(self, claim: Claim) -> "Action":
        """What happens to a claim's files if policy.action has this value.

        Some claims, such as those on orphans, are quarantined even if the action is "delete".
        """
        return Action.QUARANTINE if claim.always_quarantine else self


class Policy(Struct, frozen=True):
    action: Action = Action.QUARANTINE
    settle: Duration = Duration("1m")
    constraint: str = "true"
    max_jobs_per_sweep: Annotated[int, Meta(ge=1)] = 1000
