"""The rule `core-dumps`. A file is a core dump only if both its name and its header say so."""

from typing import Annotated

from msgspec import Meta

from janitor.core import Assessment, Entry, Form, Kind
from janitor.core.reasons import Cause, Reason
from janitor.core.units import Duration
from janitor.rules.evidence import Evidence, Why, seconds
from janitor.rules.rule import JobSettings, Rule, claim

NAME = "core-dumps"
_ELF_HEADER_BYTES = 64
_ELF_MAGIC = b"\x7fELF"
# Byte 5 of an ELF header gives the byte order. In a core dump, bytes 16 and 17 hold the number 4.
_CORE_TYPE_BY_BYTE_ORDER = {b"\x01": b"\x04\x00", b"\x02": b"\x00\x04"}


class Settings(JobSettings, frozen=True):
    age: Annotated[Duration, Meta(description="Core dumps that are newer than this stay")] = (
        Duration("1d")
    )
    keep: Annotated[
        int, Meta(ge=0, description="How many of each job's newest core dumps stay")
    ] = 1


def _judge(evidence: Evidence, settings: Settings) -> list[Assessment]:
    cores = [e for e in evidence.entries if "core" in e.name and _is_core_dump(e, evidence)]
    cores.sort(key=lambda entry: (entry.mtime, entry.name), reverse=True)
    claims = [
        claim(
            core.name,
            [core],
            stays_because=_why_it_stays(core, newer_cores, evidence, settings),
            goes_because=(Reason.CORE_DUMP, f"older than {settings.age}"),
        )
        for newer_cores, core in enumerate(cores)
    ]
    return [Assessment(NAME, tuple(claims))] if claims else []


def _is_core_dump(entry: Entry, evidence: Evidence) -> bool:
    name = entry.name
    if not (name == "core" or name.startswith("core.") or name.endswith(".core")):
        return False
    if entry.form is not Form.FILE or entry.size < _ELF_HEADER_BYTES or name.startswith("_condor_"):
        return False
    header = evidence.contents.read(name, _ELF_HEADER_BYTES)
    core_type = _CORE_TYPE_BY_BYTE_ORDER.get(header[5:6])
    return header.startswith(_ELF_MAGIC) and header[16:18] == core_type


def _why_it_stays(
    core: Entry, newer_cores: int, evidence: Evidence, settings: Settings
) -> Why | None:
    job = evidence.job
    if newer_cores < settings.keep:
        if settings.keep == 1:
            return Reason.RECENT, "the newest core dump"
        return Reason.RECENT, f"one of the {settings.keep} newest core dumps"
    if evidence.now - seconds(core) < settings.age.seconds:
        return Reason.TOO_NEW, f"less than {settings.age} old"
    if job.running and job.in_spool and not job.runs_locally:
        return Reason.LEFT_ALONE, (
            "it was submitted with -spool, so HTCondor may count the file among its results"
        )
    return evidence.pin([core])


RULE = Rule(
    name=NAME,
    summary="old core dumps, except the newest of each job",
    judge=_judge,
    may_apply=lambda evidence: any("core" in entry.name for entry in evidence.entries),
    defaults=Settings(),
    kind=Kind.CORE_DUMP,
    depends_on_all_files=False,
    exempt_from=frozenset({Cause.SPOOLED, Cause.RUNS_LOCALLY}),
)
