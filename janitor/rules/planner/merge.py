"""Combining the claims of several rules. A file stays if any rule keeps it."""

from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from janitor.core import NO_CHECKPOINTS, Amount, Assessment, Claim, Fact, Origin, Verdict
from janitor.core.reasons import Reason
from janitor.rules.evidence import Evidence
from janitor.rules.rule import Rule

Name = tuple[Origin, str]


class RuleResult(NamedTuple):
    rule: Rule
    assessment: Assessment


def results_of(rule: Rule, evidence: Evidence) -> list[RuleResult]:
    """Runs a rule, and records in each claim which rule made it and what that rule said."""
    assessments = rule.judge(evidence, rule.settings_in(evidence.settings))
    if not assessments:
        return []
    quarantines = rule.always_quarantines and not rule.owners_choice(evidence.job)

    def labelled(claim: Claim) -> Claim:
        return replace(
            claim,
            rule=rule.name,
            rule_kind=claim.rule_kind or rule.kind,
            rule_verdict=claim.verdict,
            always_quarantine=claim.always_quarantine or quarantines,
        )

    results = []
    for assessment in assessments:
        claims = tuple(map(labelled, assessment.claims))
        leftovers = labelled(assessment.leftovers) if assessment.leftovers else None
        labelled_assessment = replace(assessment, claims=claims, leftovers=leftovers)
        results.append(RuleResult(rule, labelled_assessment))
    return results


def merge(results: Sequence[RuleResult], evidence: Evidence) -> Assessment:
    """One assessment with every rule's claims. A file that goes is listed in only one claim."""
    if not results:
        return NO_CHECKPOINTS
    assessments = [assessment for _, assessment in results]
    all_leftovers = [a.leftovers for a in assessments if a.leftovers]
    claims = [claim for a in assessments for claim in a.claims] + all_leftovers
    support = tuple(name for assessment in assessments for name in assessment.support)
    if any(claim.verdict is Verdict.REMOVE for claim in claims):
        claims = _measured(_keeps_win(claims, support), evidence)
    leftovers = None
    if all_leftovers and claims[-1].name == all_leftovers[-1].name:
        leftovers = claims.pop() if claims[-1].verdict is Verdict.REMOVE else None
    memory = _memory(assessments, evidence.memory)
    first_with_claims = next((a for a in assessments if a.claims), assessments[0])
    return Assessment(
        first_with_claims.rule,
        tuple(claims),
        leftovers,
        support,
        timestamps_only=any(a.timestamps_only for a in assessments),
        doubt=next((a.doubt for a in assessments if a.doubt), None),
        pattern=next((a.pattern for a in assessments if a.pattern), ""),
        remarks=tuple(remark for a in assessments for remark in a.remarks),
        memory=None if memory == evidence.memory else memory,
        hidden=tuple(pattern for a in assessments for pattern in a.hidden),
        held_back_leftovers=next(filter(None, (a.held_back_leftovers for a in assessments)), None),
        current=tuple(name for a in assessments for name in a.current),
        cannot_judge=next(filter(None, (a.cannot_judge for a in assessments)), ""),
    )


def _memory(assessments: Sequence[Assessment], stored: frozenset[Fact]) -> frozenset[Fact]:
    """Every fact that some rule wants to store.

    A fact with an identity can let a file go, so it is dropped if any rule has dropped it.
    """
    memories = [a.memory for a in assessments if a.memory is not None]
    if not memories:
        return stored
    dropped = {fact for memory in memories for fact in stored - memory if fact.identity}
    return frozenset[Fact]().union(*memories) - dropped


def _keeps_win(claims: list[Claim], support: Sequence[str]) -> list[Claim]:
    """Overrules each claim that would remove a file that another claim keeps.

    The files of a claim stay together. So an overruled claim now keeps its other files too, and
    that can overrule further claims.
    """
    kept_by: dict[Name, str] = {(Origin.DIRECTORY, name): claims[0].rule for name in support}
    claims = list(claims)
    newly_kept = [claim for claim in claims if claim.verdict is Verdict.KEEP]
    while True:
        for claim in newly_kept:
            for name in (*claim.files, *claim.needs):
                kept_by.setdefault((claim.origin, name), claim.rule)
        newly_kept = []
        for index, claim in enumerate(claims):
            if claim.verdict is Verdict.KEEP:
                continue
            if contested := [name for name in claim.files if (claim.origin, name) in kept_by]:
                because = f"the rule {kept_by[claim.origin, contested[0]]} keeps {contested[0]}"
                claims[index] = claim.overruled(Reason.KEPT_BY_ANOTHER, because)
                newly_kept.append(claims[index])
        if not newly_kept:
            return claims


def _measured(claims: list[Claim], evidence: Evidence) -> list[Claim]:
    """Gives each claim that goes its real size. A file in two claims counts for the first."""
    present = {(origin, e.name): e for origin, here in evidence.listing.items() for e in here}
    taken: set[Name] = set()
    measured = []
    for claim in claims:
        if claim.verdict is Verdict.KEEP:
            measured.append(claim)
        elif names := [(claim.origin, n) for n in claim.files if (claim.origin, n) not in taken]:
            taken.update(names)
            # If a faulty rule lists a file that does not exist, the guard refuses the plan later.
            amount = Amount.of(present[name] for name in names if name in present)
            files = tuple(name for _, name in names)
            measured.append(replace(claim, files=files, size=amount.size, amount=amount))
    return measured
