"""The guard as release 1.0.0 offered it. Every plan now passes `janitor.guard`."""

from collections.abc import Sequence

from msgspec.structs import replace

from janitor import guard
from janitor.checkpoints.evidence import Evidence, Unread
from janitor.model import Entry, JobPlan


def verify(plan: JobPlan, entries: Sequence[Entry]) -> None:
    """Raises unless a whole checkpoint stays and nothing untouchable goes."""
    assert plan.job
    going = [replace(g, rule=g.rule or plan.assessment.kind) for g in plan.assessment.going]
    guard.verify(going, Evidence(plan.job, entries, Unread(), 0))
