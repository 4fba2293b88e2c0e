"""Telling what kind of file each name in a job's directory is."""

from collections.abc import Iterable

from janitor.core import NO_CHECKPOINTS, Claim, Entry, Job, Kind, Origin, Plan
from janitor.core.held_output import is_held_with_its_output
from janitor.core.units import HOUR
from janitor.rules.evidence import HTCONDORS_OWN

# In the spool, HTCondor stores a job's output, errors and executable under these names.
_RENAMED = {"_condor_stdout": Kind.LOG, "_condor_stderr": Kind.LOG, "condor_exec.exe": Kind.INPUT}
_LOG_ENDINGS = (".log", ".err", ".stdout", ".stderr", ".dagman.out", ".lib.out")


def claimed(plan: Plan) -> dict[str, str]:
    """The kinds of the names that the rules which are on have recognised."""
    assessment = plan.assessment
    if assessment is NO_CHECKPOINTS:
        return {}
    shared: dict[str, str] = dict.fromkeys(assessment.support, Kind.CURRENT)
    # If two rules recognise a file, the one that takes it decides the kind, so it comes last.
    return shared | _kinds_in([*assessment.claims, *assessment.going])


def _kinds_in(claims: Iterable[Claim]) -> dict[str, str]:
    kinds: dict[str, str] = {}
    for claim in claims:
        if claim.origin is Origin.DIRECTORY:
            kinds |= dict.fromkeys(claim.files, claim.kind)
    return kinds


def is_dead_transfer(job: Job, last_write: float, now: float) -> bool:
    """Whether the files in a job's .tmp directory are left over, and not an upload in progress."""
    return not (job.run.has_shadow or job.running) and now - last_write >= HOUR


class Unclaimed:
    """The kinds of the names that no rule which is on has recognised.

    A rule that is off is asked first, so that turning it on changes no file's kind.
    """

    def __init__(
        self,
        job: Job,
        plan: Plan | None = None,
        has_hint: bool = False,
        entries: Iterable[Entry] = (),
    ) -> None:
        has_ended = job.has_finished or is_held_with_its_output(job, entries)
        self._by_ad = _kinds_by_ad(job, has_ended)
        self._by_inactive_rules = _kinds_in(plan.inactive_claims if plan else ())
        self._current = set(plan.assessment.current if plan else ())
        self._default = _default_kind(job, has_ended)
        if has_hint and self._default is Kind.OTHER:
            # The ad does not say that the job saves checkpoints, but its file names do.
            self._default = Kind.UNCLAIMED

    def kind_of(self, name: str) -> str:
        lowered = name.lower()
        if kind := self._by_inactive_rules.get(name) or self._by_ad.get(lowered):
            return kind
        if name.startswith(HTCONDORS_OWN):
            return Kind.HTCONDOR
        if lowered.endswith(_LOG_ENDINGS):
            return Kind.LOG
        return Kind.CURRENT if name in self._current else self._default


def _kinds_by_ad(job: Job, has_ended: bool) -> dict[str, Kind]:
    inputs = dict.fromkeys(job.names.inputs, Kind.INPUT)
    results = dict.fromkeys(job.names.results, Kind.RESULT)
    if has_ended:
        named = inputs | results
    elif job.saves_checkpoints:
        # Until such a job ends, a file that it sends under a result's name is a checkpoint.
        named = inputs
    else:
        named = results | inputs
    return named | dict.fromkeys(job.names.logs, Kind.LOG) | _RENAMED


def _default_kind(job: Job, has_ended: bool) -> Kind:
    if job.in_spool and has_ended:
        return Kind.RESULT
    if job.in_spool and not (job.run.starts or job.run.started):
        return Kind.INPUT
    if job.saves_checkpoints or job.instructions.series:
        return Kind.UNCLAIMED
    return Kind.RESULT if job.in_spool or has_ended else Kind.OTHER
