"""The rule `dead-transfers`: what an interrupted upload left in a job's .tmp directory.

HTCondor discards these files when the job next starts, but a held job may never start again.
"""

from typing import Annotated

from msgspec import Meta

from janitor.core import Assessment, Kind, Origin
from janitor.core.reasons import Cause, Reason
from janitor.core.units import Duration
from janitor.rules.evidence import Evidence, Why, seconds
from janitor.rules.rule import JobSettings, Rule, claim

NAME = "dead-transfers"


class Settings(JobSettings, frozen=True):
    age: Annotated[
        Duration,
        Meta(
            description=(
                "An unfinished upload stays until nothing has been written to it for this long"
            )
        ),
    ] = Duration("1d")


def _judge(evidence: Evidence, settings: Settings) -> list[Assessment]:
    if not evidence.transfer:
        return []
    transfer = claim(
        "transfer",
        evidence.transfer,
        stays_because=_why_it_stays(evidence, settings.age),
        goes_because=(
            Reason.DEAD_TRANSFER,
            f"the upload is unfinished, and nothing has arrived for {settings.age}",
        ),
        origin=Origin.TRANSFER,
    )
    return [Assessment(NAME, (transfer,))]


def _why_it_stays(evidence: Evidence, age: Duration) -> Why | None:
    if evidence.job.run.has_shadow or evidence.job.running:
        return Reason.LEFT_ALONE, "the job may still be uploading it"
    if evidence.now - max(map(seconds, evidence.transfer)) < age.seconds:
        return Reason.TOO_NEW, f"it was written less than {age} ago"
    return evidence.pin_outside(Origin.TRANSFER, evidence.transfer)


RULE = Rule(
    name=NAME,
    summary="uploads that never finished, which HTCondor would discard",
    judge=_judge,
    may_apply=lambda evidence: bool(evidence.transfer),
    defaults=Settings(),
    kind=Kind.DEAD_TRANSFER,
    depends_on_all_files=False,
    exempt_from=frozenset({Cause.SPOOLED}),
)
