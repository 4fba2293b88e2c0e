"""A second opinion on every plan, in dry runs too. It shares no logic with the rules, on purpose.

For each rule, it knows which names may go at all and what must be left.
"""

from collections.abc import Callable, Sequence

from janitor.checkpoints.evidence import Evidence
from janitor.guard import deleted_by_job, rubbish, series, vmware
from janitor.guard.removal import Removal, require
from janitor.model import Entry, Form, Generation, Origin

# A rule that is not listed here may take nothing.
GUARDS: dict[str, Callable[[Removal], None]] = {
    "vmware": vmware.check,
    "series": series.check,
    "deleted-by-job": deleted_by_job.check,
    "core-dumps": rubbish.check_core_dumps,
    "dead-transfers": rubbish.check_dead_transfer,
    "orphans": rubbish.check_orphan,
}


def verify(going: Sequence[Generation], evidence: Evidence) -> None:
    """Raises LeaveAloneError unless all of these may go."""
    verify_names(going, evidence)
    for origin in {group.origin for group in going}:
        here = [group for group in going if group.origin is origin]
        present = {entry.name: entry for entry in evidence.listing.get(origin, ())}
        leaving = {name for group in here for name in group.files}
        staying = [entry for name, entry in present.items() if name not in leaving]
        for rule in {group.rule for group in here}:
            require(rule in GUARDS, f"the rule {rule} may take nothing")
            taken = [present[name] for group in here if group.rule == rule for name in group.files]
            GUARDS[rule](Removal(evidence, origin, taken, staying))


def verify_names(going: Sequence[Generation], evidence: Evidence) -> None:
    """The checks that are the same for every rule."""
    for origin in {group.origin for group in going}:
        present = {entry.name: entry for entry in evidence.listing.get(origin, ())}
        names = [name for group in going if group.origin is origin for name in group.files]
        require(
            len(set(names)) == len(names) and set(names) <= present.keys(),
            "it lists a file twice, or one that is not there",
        )
        for name in names:
            require(not _untouchable(present[name], origin, evidence), f"it would remove {name}")


def _untouchable(entry: Entry, origin: Origin, evidence: Evidence) -> bool:
    if entry.form is Form.IRREGULAR:
        return True
    return origin is Origin.DIRECTORY and (
        evidence.job.names(entry.name)
        or entry.name.startswith("_condor_")
        or entry.name in evidence.restored
        or entry.name in evidence.link_targets
    )
