"""What a sweep keeps and removes of one job, and why."""

from collections.abc import Sequence
from typing import Self

from msgspec import Struct

from janitor.commands.shared.output.result import FilesAndSpace, Space, Time
from janitor.commands.shared.output.terminal import Cell, Page
from janitor.core import Claim, Estimate, JobId, Origin, Plan, Verdict
from janitor.core.reasons import Cause
from janitor.core.units import human_size, local_time


class Generation(Struct, frozen=True):
    name: str
    verdict: Verdict
    reason: str
    detail: str
    arrived: Time[float]
    bytes: int
    files: Sequence[str]
    rule: str
    origin: Origin

    @classmethod
    def of(cls, claim: Claim) -> Self:
        return cls(
            claim.name,
            claim.verdict,
            claim.reason,
            claim.detail,
            claim.arrival,
            claim.size,
            claim.files,
            claim.rule,
            claim.origin,
        )


class RuleOff(Struct, frozen=True):
    """What a rule would free if it were on."""

    rule: str
    amount: FilesAndSpace

    @classmethod
    def of(cls, estimate: Estimate) -> Self:
        return cls(estimate.rule, estimate.beyond_sweep)


class JobPlan(Struct, frozen=True):
    id: JobId
    owner: str
    state: str
    spool: str
    skipped: Cause | None
    detail: str | None
    rule: str | None
    timestamps_only: bool
    going: Space
    remove: Sequence[str]
    generations: list[Generation]
    leftovers: Generation | None
    remarks: Sequence[str]
    rules_off: list[RuleOff]

    @classmethod
    def of(cls, plan: Plan) -> Self:
        assessment = plan.assessment
        return cls(
            id=plan.id,
            owner=plan.owner,
            state=plan.state,
            spool=plan.path,
            skipped=plan.skip.cause if plan.skip else None,
            detail=plan.skip.detail if plan.skip else None,
            rule=assessment.rule,
            timestamps_only=assessment.timestamps_only,
            going=plan.amount_going,
            remove=plan.paths_going,
            generations=[Generation.of(claim) for claim in assessment.claims],
            leftovers=Generation.of(assessment.leftovers) if assessment.leftovers else None,
            remarks=assessment.remarks,
            rules_off=[RuleOff.of(estimate) for estimate in plan.estimates],
        )


def generations(page: Page, job: JobPlan, most: int | None = None) -> None:
    """Adds a table with a row for each generation, and explains each reason below the table."""
    every = [*job.generations, *filter(None, [job.leftovers])]
    page.table(["decision", "name", "arrived", ">size", "reason"], map(_row, every[:most]))
    page.more(len(every), most, "--verbose")
    for why in dict.fromkeys(map(_why, every[:most])):
        page.line(("  - " + why, "dim"))


def _why(of: Generation) -> str:
    return of.detail if of.detail.startswith(of.reason) else f"{of.reason}: {of.detail}"


def _row(of: Generation) -> list[Cell]:
    verdict = (of.verdict, "yellow" if of.verdict is Verdict.REMOVE else "green")
    return [verdict, of.name, local_time(of.arrived), human_size(of.bytes), of.reason]
