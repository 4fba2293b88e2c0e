"""Who and what fills the spool. Read-only."""

from collections.abc import Iterable, Sequence

from janitor.config import Policy
from janitor.control import Control
from janitor.model import Kind
from janitor.parallel import map_items
from janitor.quarantine.store import Holding
from janitor.survey import Survey
from janitor.usage.appraisal import Appraisal, appraisal_of, appraise
from janitor.usage.meter import Meter
from janitor.usage.shares import By, Row, Share, Usage

__all__ = [
    "Appraisal",
    "By",
    "Kind",
    "Meter",
    "Row",
    "Share",
    "Usage",
    "appraisal_of",
    "appraise",
    "appraise_all",
    "measure",
    "tally",
]


def measure(seen: Survey, policy: Policy | None, control: Control) -> Usage:
    """Without a policy nothing is planned: sizes are exact, but no rule tells their kinds."""
    if policy is None:
        return tally(seen, map(Appraisal, seen.subjects), control)
    return tally(seen, appraise_all(seen, policy, control), control)


def appraise_all(seen: Survey, policy: Policy, control: Control) -> list[Appraisal]:
    return map_items(lambda at: appraise(seen, at, policy)[0], seen.subjects, control, "Measuring")


def tally(
    seen: Survey,
    appraisals: Iterable[Appraisal],
    control: Control,
    holdings: Sequence[Holding] | None = None,
) -> Usage:
    """The jobs as appraised, and all that lies around them.

    A caller that has read the quarantine gives its `holdings`, which saves reading it again.
    """
    meter = Meter(seen, control, holdings)
    for appraisal in appraisals:
        meter.job(appraisal)
    for layout in seen.layouts:
        meter.around_jobs(layout)
    return meter.finish()
