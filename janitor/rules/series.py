"""The rule `series`. Its logic is in `janitor.rules.checkpoints.series`."""

from janitor.rules.checkpoints import series
from janitor.rules.rule import Rule

RULE = Rule(
    name=series.NAME,
    summary="the older checkpoints of a numbered series that the owner or the admin has declared",
    judge=lambda evidence, _: series.assess_all(evidence),
    may_apply=lambda evidence: bool(evidence.job.instructions.series),
)
