"""Working out how much each rule that is off would free."""

from collections.abc import Iterable, Mapping

from janitor import rules
from janitor.core import Amount, Estimate, Origin, Plan
from janitor.rules.evidence import Evidence


def of_job(plan: Plan, trials: Mapping[str, Plan], evidence: Evidence) -> tuple[Estimate, ...]:
    """`trials` has, for each rule that is off, the job's plan as it would be with that rule on."""

    def amount_of(names: set[tuple[Origin, str]]) -> Amount:
        listing = evidence.listing.items()
        return Amount.of(e for origin, here in listing for e in here if (origin, e.name) in names)

    estimates = []
    taken_by_sweep = set(plan.names_going)
    taken_so_far = set(taken_by_sweep)
    for rule, trial in trials.items():
        claims = [claim for claim in trial.assessment.going if claim.rule == rule]
        if names := {(claim.origin, name) for claim in claims for name in claim.files}:
            estimate = Estimate(
                rule,
                total=amount_of(names),
                beyond_sweep=amount_of(names - taken_by_sweep),
                beyond_earlier_rules=amount_of(names - taken_so_far),
            )
            estimates.append(estimate)
            taken_so_far |= names
    return tuple(estimates)


def totals(plans: Iterable[Plan]) -> list[Estimate]:
    """Each rule's estimates, added up over these jobs."""
    by_rule: dict[str, Estimate] = {}
    for plan in plans:
        for estimate in plan.estimates:
            by_rule[estimate.rule] = by_rule.get(estimate.rule, Estimate(estimate.rule)) + estimate
    return [by_rule[rule.name] for rule in rules.RULES if rule.name in by_rule]
