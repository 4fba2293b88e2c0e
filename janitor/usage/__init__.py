"""Who and what fills the spool. Nothing here writes.

The walk gives each job's bytes. A `Meter` adds them up, together with the rest of the spool.
"""

from typing_extensions import deprecated

from janitor.config import Config, Policy
from janitor.control import Control
from janitor.model import JobPlan, Kind
from janitor.spool.roots import Place
from janitor.survey import Scope, Survey
from janitor.usage.meter import Appraisal, Meter  # type: ignore[deprecated]
from janitor.usage.totals import By, Row, Usage
from janitor.walk import Depth, kinds, read_job, sizes, walk
from janitor.walk.shares import Share

__all__ = ["Appraisal", "By", "Kind", "Meter", "Row", "Share", "Usage", "appraise", "measure"]


@deprecated("Kept only for release 1.0.0. Use usage.selection.measure.", category=None)
def measure(seen: Survey, policy: Policy | None, control: Control) -> Usage:
    """Without a policy, no rule is run. The sizes are exact, but checkpoints are not recognised."""
    meter = Meter(seen, control)
    if policy is None:
        for place in seen.places_to_plan:
            meter.add_sizes(place, sizes.without_listing(place, seen.jobs.get(place.id), control))
    else:
        for result in walk(Scope().subjects(seen), Config(policy=policy), control, Depth.SIZES):
            meter.add(result)
    return meter.finish(Scope())


@deprecated("Kept only for release 1.0.0. Use walk.read_job.", category=None)
def appraise(seen: Survey, place: Place, policy: Policy) -> tuple[Appraisal, JobPlan]:
    result = read_job(seen.subject(place), Config(policy=policy), Control(), Depth.SIZES)
    plan, found = result.plan, result.sizes
    assert found
    appraisal = Appraisal(place, None, kinds.claimed(plan), plan.gain, found.hint)
    if plan.job and not found.counted:
        in_directory = [
            share for share in found.shares if share.files and share.kind != Kind.DEAD_TRANSFER
        ]
        appraisal.totals = {share.kind: [share.size, share.files] for share in in_directory}
    return appraisal, plan
