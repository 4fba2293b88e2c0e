"""How the rules' claims combine: any keep beats any remove."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from janitor.checkpoints.evidence import Evidence
from janitor.model import NO_CHECKPOINTS, Amount, Assessment, Generation, Origin, Verdict
from janitor.reasons import Reason, Skip
from janitor.rules.rule import Rule

Name = tuple[Origin, str]


class Opinion(NamedTuple):
    rule: Rule
    assessment: Assessment


def _kept(group: Generation, reason: Reason, but: str) -> Generation:
    return replace(group, verdict=Verdict.KEEP, reason=reason, detail=f"{group.detail}, but {but}")


def held_back(
    assessment: Assessment, skip: Skip, only: Collection[Generation] | None = None
) -> Assessment:
    """The same claims, with each remove, or only the given ones, turned into a keep."""

    def is_held_back(group: Generation) -> bool:
        return group.verdict is Verdict.REMOVE and (only is None or group in only)

    generations = tuple(
        _kept(group, Reason.LEFT_ALONE, skip.detail) if is_held_back(group) else group
        for group in assessment.generations
    )
    leftovers = assessment.leftovers
    if only is None or leftovers in only:
        leftovers = None
    return replace(assessment, generations=generations, leftovers=leftovers)


def merge(opinions: Sequence[Opinion], evidence: Evidence) -> Assessment:
    """Every claim under its rule's name. What goes is kept by no rule, and listed once."""
    if not opinions:
        return NO_CHECKPOINTS
    assessments = [assessment for _, assessment in opinions]
    claims = [replace(g, rule=rule.name) for rule, a in opinions for g in a.generations]
    loose = [replace(a.leftovers, rule=rule.name) for rule, a in opinions if a.leftovers]
    support = tuple(name for assessment in assessments for name in assessment.support)
    claims += loose
    if any(claim.verdict is Verdict.REMOVE for claim in claims):
        claims = _weighed(_keeps_win(claims, support), evidence)
    leftovers = None
    if loose and claims[-1].name == loose[-1].name and claims[-1].verdict is Verdict.REMOVE:
        leftovers = claims.pop()
    memories = [a.memory for a in assessments if a.memory is not None]
    memory = frozenset().union(*memories) if memories else evidence.memory
    return Assessment(
        assessments[0].kind,
        tuple(claims),
        leftovers,
        support,
        any(a.timestamps_only for a in assessments),
        next((a.doubt for a in assessments if a.doubt), None),
        next((a.pattern for a in assessments if a.pattern), ""),
        tuple(remark for a in assessments for remark in a.remarks),
        None if memory == evidence.memory else memory,
        tuple(pattern for a in assessments for pattern in a.hidden),
    )


def _keeps_win(claims: list[Generation], support: Sequence[str]) -> list[Generation]:
    """A generation stays whole, so one keep can spread from it to others."""
    keepers: dict[Name, str] = {(Origin.DIRECTORY, name): claims[0].rule for name in support}
    claims = list(claims)
    newly_kept = [claim for claim in claims if claim.verdict is Verdict.KEEP]
    while True:
        for claim in newly_kept:
            for name in (*claim.files, *claim.needs):
                keepers.setdefault((claim.origin, name), claim.rule)
        newly_kept = []
        for index, claim in enumerate(claims):
            if claim.verdict is Verdict.KEEP:
                continue
            if contested := [name for name in claim.files if (claim.origin, name) in keepers]:
                but = f"the rule {keepers[claim.origin, contested[0]]} keeps {contested[0]}"
                claims[index] = _kept(claim, Reason.KEPT_BY_ANOTHER, but)
                newly_kept.append(claims[index])
        if not newly_kept:
            return claims


def _weighed(claims: list[Generation], evidence: Evidence) -> list[Generation]:
    """Each name that goes counts for the first claim on it, at its size in the listing."""
    present = {(origin, e.name): e for origin, here in evidence.listing.items() for e in here}
    taken: set[Name] = set()
    weighed = []
    for claim in claims:
        if claim.verdict is Verdict.KEEP:
            weighed.append(claim)
        elif names := [(claim.origin, n) for n in claim.files if (claim.origin, n) not in taken]:
            taken.update(names)
            # A name that is not there is the guard's to refuse.
            amount = Amount.of(present[name] for name in names if name in present)
            files = tuple(name for _, name in names)
            weighed.append(replace(claim, files=files, size=amount.size, amount=amount))
    return weighed
