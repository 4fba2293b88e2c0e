"""Core dumps in a job's directory, known by their name and their ELF header together."""

from janitor.checkpoints.evidence import Evidence, Why, seconds
from janitor.model import Assessment, Entry, Form, Generation, Kind, Verdict
from janitor.reasons import Reason

NAME = "core-dumps"
_HEADER = 64  # bytes; no ELF file is shorter than its header
_ELF = b"\x7fELF"
# e_type is ET_CORE, by the byte order that the header declares.
_CORE_TYPES = {b"\x01": b"\x04\x00", b"\x02": b"\x00\x04"}


def claims(evidence: Evidence) -> list[Assessment]:
    cores = [entry for entry in evidence.entries if "core" in entry.name]
    if not (cores := [entry for entry in cores if _is_core_dump(entry, evidence)]):
        return []
    cores.sort(key=lambda entry: (entry.mtime, entry.name), reverse=True)
    return [Assessment(NAME, tuple(_claim(*ranked, evidence) for ranked in enumerate(cores)))]


def _is_core_dump(entry: Entry, evidence: Evidence) -> bool:
    name = entry.name
    if not (name == "core" or name.startswith("core.") or name.endswith(".core")):
        return False
    if entry.form is not Form.FILE or entry.size < _HEADER or name.startswith("_condor_"):
        return False
    header = evidence.contents.read(name, _HEADER)
    return header.startswith(_ELF) and _CORE_TYPES.get(header[5:6]) == header[16:18]


def _claim(rank: int, core: Entry, evidence: Evidence) -> Generation:
    kept = _why_it_stays(rank, core, evidence)
    old = Reason.CORE_DUMP, f"older than {evidence.settings.core_dumps.age}"
    return Generation(
        core.name,
        Verdict.KEEP if kept else Verdict.REMOVE,
        *(kept or old),
        seconds(core),
        core.size,
        (core.name,),
        kind=Kind.CORE_DUMP,
    )


def _why_it_stays(rank: int, core: Entry, evidence: Evidence) -> Why | None:
    settings, job = evidence.settings.core_dumps, evidence.job
    if rank < settings.keep:
        return Reason.RECENT, f"among the {settings.keep} newest core dumps"
    if evidence.now - seconds(core) < settings.age.seconds:
        return Reason.TOO_NEW, f"less than {settings.age} old"
    if job.running and job.in_spool and not job.runs_locally:
        return Reason.LEFT_ALONE, "it runs with -spool, and may list it among its results"
    return evidence.pin([core])
