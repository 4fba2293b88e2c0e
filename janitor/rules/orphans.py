"""The rule `orphans`: the directories of a job, or the files of a cluster, that left the queue."""

from collections.abc import Sequence
from typing import Annotated

from msgspec import Meta
from msgspec.structs import replace

from janitor.core import Assessment, Claim, Entry, Form, Kind, Origin
from janitor.core.reasons import Cause, Reason, Skip
from janitor.core.units import SECOND, Duration
from janitor.rules import rule
from janitor.rules.evidence import Evidence, Why, seconds

NAME = "orphans"
_CLAIM_NAMES = {Origin.LEVEL: "directory", Origin.CLUSTER: "cluster-files"}
_EXPECTED_FORMS = {Origin.LEVEL: Form.DIRECTORY, Origin.CLUSTER: Form.FILE}


class Settings(rule.Settings, frozen=True):
    age: Annotated[
        Duration,
        Meta(description=("An orphan's files stay until none of them has changed for this long")),
    ] = Duration("2d")


def _judge(evidence: Evidence, settings: Settings) -> list[Assessment]:
    if not evidence.orphan_files:
        return []
    everything = [entry for entries in evidence.orphan_files.values() for entry in entries]
    # Nearly every .tmp directory is empty, and its own time says little about the job. So empty
    # directories count towards the orphan's age only if there are no files at all.
    dated = [entry for entry in everything if entry.files] or everything
    last_write = max(map(seconds, dated))
    claims = [_claim(origin, last_write, evidence, settings) for origin in evidence.orphan_files]
    doubt = evidence.queue_doubt or _from_an_earlier_queue(dated, evidence)
    return [Assessment(NAME, tuple(claims), doubt=doubt)]


def _from_an_earlier_queue(entries: Sequence[Entry], evidence: Evidence) -> Skip | None:
    """This uses the mtime, because copying the spool with `cp -a` keeps it and resets the ctime."""
    if min(entry.oldest for entry in entries) >= evidence.queue_created * SECOND:
        return None
    detail = (
        "its files are older than the queue, so the schedd may have lost this job with an "
        "earlier queue"
    )
    return Skip(Cause.QUEUE_IN_DOUBT, detail)


def _claim(origin: Origin, last_write: float, evidence: Evidence, settings: Settings) -> Claim:
    claim = rule.claim(
        _CLAIM_NAMES[origin],
        evidence.orphan_files[origin],
        stays_because=_why_it_stays(origin, last_write, evidence, settings.age),
        goes_because=(Reason.ORPHAN, f"not in the queue, and unchanged for {settings.age}"),
        origin=origin,
    )
    return replace(claim, arrival=last_write)


def _why_it_stays(
    origin: Origin, last_write: float, evidence: Evidence, age: Duration
) -> Why | None:
    entries, expected = evidence.orphan_files[origin], _EXPECTED_FORMS[origin]
    if evidence.now - last_write < age.seconds:
        return Reason.TOO_NEW, f"it was written less than {age} ago"
    if protection := evidence.pin_outside(origin, entries):
        return protection
    if unexpected := [entry.name for entry in entries if entry.form is not expected]:
        return Reason.IRREGULAR, (
            f"{unexpected[0]} is not a {expected}, so HTCondor did not create it"
        )
    return None


RULE = rule.Rule(
    name=NAME,
    summary="the files of jobs that are no longer in the queue",
    judge=_judge,
    may_apply=lambda evidence: bool(evidence.orphan_files),
    defaults=Settings(),
    kind=Kind.ORPHAN,
    always_quarantines=True,
    depends_on_all_files=False,
)
