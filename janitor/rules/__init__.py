"""The one list of rules, which feeds sweeps, reports and metrics alike."""

from collections.abc import Callable, Iterable, Sequence
from operator import attrgetter

from janitor.checkpoints import deleted, libvirt, series, vmware
from janitor.checkpoints.evidence import Evidence
from janitor.config import OptInRules
from janitor.model import Assessment, Job
from janitor.reasons import Cause
from janitor.rules import core_dumps, dead_transfers, orphans
from janitor.rules.rule import Rule, Standing


def _single(
    assess: Callable[[Evidence], Assessment | None],
) -> Callable[[Evidence], Sequence[Assessment]]:
    return lambda evidence: [found] if (found := assess(evidence)) else []


# Where two rules would take one name, it counts for the first.
RULES = (
    Rule("vmware", _single(vmware.assess)),
    Rule("libvirt", _single(libvirt.assess)),
    Rule("series", series.claims),
    Rule(deleted.NAME, deleted.claims, attrgetter("deleted_by_job"), attrgetter("drop_deleted")),
    Rule(
        core_dumps.NAME,
        core_dumps.claims,
        attrgetter("core_dumps"),
        of_checkpoints=False,
        excused_from=frozenset({Cause.SPOOLED, Cause.RUNS_LOCALLY}),
    ),
    Rule(
        dead_transfers.NAME,
        dead_transfers.claims,
        attrgetter("dead_transfers"),
        of_checkpoints=False,
        excused_from=frozenset({Cause.SPOOLED}),
    ),
    Rule(orphans.NAME, orphans.claims, attrgetter("orphans"), of_checkpoints=False),
)


def opted_in(job: Job, settings: OptInRules) -> bool:
    """Whether an opt-in rule is on for this job of the queue."""
    return any(
        rule.standing(job, settings) is Standing.ON
        for rule in RULES
        if rule.switch and rule.name != orphans.NAME
    )


def is_keystone(name: str) -> bool:
    """HTCondor resumes from such a name, so it must never be there without the rest."""
    return vmware.is_vmx(name)


def in_leaving_order(names: Iterable[str]) -> list[str]:
    """Keystones first. Names come back in the opposite order."""
    return sorted(names, key=lambda name: not is_keystone(name))
