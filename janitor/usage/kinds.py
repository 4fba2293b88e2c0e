"""What bytes are: by a rule's claim, else by the job's ad, else by their name."""

import re

from janitor.checkpoints import undeclared
from janitor.checkpoints.uploads import HTCONDORS_OWN
from janitor.model import VM_UNIVERSE, Generation, Job, JobPlan, Kind, Origin, Status, Verdict
from janitor.reasons import Reason

_LOOSE = {
    Kind.QUEUE_LOG: re.compile(r"job_queue\.log.*"),
    Kind.HISTORY: re.compile(r".*history.*"),
    Kind.HTCONDOR: re.compile(
        r"\.schedd_.*|\.pgpass|Accountant.*|spool_version|SCHEDD\.lock|local_univ_execute"
        r"|.*Offline(Log|Ads).*|checkpoint-cleanup|TokensDatabase.*|startd_disk\.img"
        r"|cluster[0-9]+\.ickpt\.subproc0|condor_submit\.[0-9]+\..*|exe-.*|.*\.ccb_reconnect"
        r"|library\.db.*|.*\.ganglia_metrics|_condor_creds\..*"
    ),
}
# HTCondor gives these names to a job's streams and its executable.
_RENAMED = {"_condor_stdout": Kind.LOG, "_condor_stderr": Kind.LOG, "condor_exec.exe": Kind.INPUT}
_LOG_ENDINGS = (".log", ".err", ".stdout", ".stderr", ".dagman.out", ".lib.out")


def of_loose(name: str) -> Kind:
    """Of what lies in a root, outside every job's directory."""
    return next((kind for kind, names in _LOOSE.items() if names.fullmatch(name)), Kind.OTHER)


def claimed(plan: JobPlan) -> dict[str, Kind]:
    """The names in the job's directory that some rule knows."""
    assessment = plan.assessment
    kinds = dict.fromkeys(assessment.support, Kind.CURRENT)
    # What goes comes last, so that it counts under the kind as which it goes.
    for claim in (*assessment.generations, *assessment.going):
        if claim.origin is Origin.DIRECTORY:
            kinds |= dict.fromkeys(claim.files, of_claim(claim, plan))
    return kinds


def of_claim(claim: Generation, plan: JobPlan) -> Kind:
    # A generation that only the job's state holds back is superseded all the same.
    held_back = claim.reason is Reason.LEFT_ALONE and not plan.assessment.doubt
    superseded = claim.verdict is Verdict.REMOVE or held_back
    return claim.kind or (Kind.SUPERSEDED if superseded else Kind.CURRENT)


def has_finished(job: Job) -> bool:
    return job.ended or job.status in (Status.COMPLETED, Status.FAILED)


def saves_checkpoints(job: Job) -> bool:
    return job.checkpoints_itself or job.uploads_at_eviction or job.universe == VM_UNIVERSE


class Unclaimed:
    """The kinds of one job's names that no rule claims."""

    def __init__(self, job: Job | None, hinted: bool = False) -> None:
        self._named = _named(job) if job else _RENAMED
        self.rest = _rest(job) if job else Kind.OTHER
        if hinted and self.rest is Kind.OTHER:  # Its names say that they are checkpoints.
            self.rest = Kind.UNCLAIMED

    def kind_of(self, name: str) -> Kind:
        lowered = name.lower()
        if kind := self._named.get(lowered):
            return kind
        if name.startswith(HTCONDORS_OWN):
            return Kind.HTCONDOR
        if undeclared.is_core_dump(name):
            return Kind.CORE_DUMP
        return Kind.LOG if lowered.endswith(_LOG_ENDINGS) else self.rest


def _named(job: Job) -> dict[str, Kind]:
    inputs = dict.fromkeys(job.inputs, Kind.INPUT)
    results = dict.fromkeys(job.results, Kind.RESULT)
    if has_finished(job):
        named = inputs | results
    elif saves_checkpoints(job):
        named = inputs  # Until it ends, what it sends under a result's name is a checkpoint.
    else:
        named = results | inputs
    return named | dict.fromkeys(job.logs, Kind.LOG) | _RENAMED


def _rest(job: Job) -> Kind:
    if job.in_spool and has_finished(job):
        return Kind.RESULT
    if job.in_spool and not (job.starts or job.started):
        return Kind.INPUT
    if saves_checkpoints(job) or job.series:
        return Kind.UNCLAIMED
    return Kind.RESULT if job.in_spool or has_finished(job) else Kind.OTHER
