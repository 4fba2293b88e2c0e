"""The guard: a second, independent check of every plan, in dry runs too.

For each rule, the guard knows which files the rule may take at all, and what must be left. It
repeats some of the rules' logic on purpose and imports none of it, so that one bug cannot be in
both places.
"""

from collections.abc import Callable, Sequence

from janitor.core import Claim, Entry, Form, Origin
from janitor.rules.evidence import HTCONDORS_OWN, Evidence
from janitor.rules.guard import core_dumps, dead_transfers, deleted_by_job, orphans, series, vmware
from janitor.rules.guard.removal import Removal, require

# A rule that is not listed here may take nothing.
GUARDS: dict[str, Callable[[Removal], None]] = {
    "vmware": vmware.check,
    "series": series.check,
    "deleted-by-job": deleted_by_job.check,
    "core-dumps": core_dumps.check,
    "dead-transfers": dead_transfers.check,
    "orphans": orphans.check,
}


def verify(going: Sequence[Claim], evidence: Evidence) -> None:
    """Raises LeaveAloneError unless all of these claims may go."""
    _verify_names(going, evidence)
    for origin in {claim.origin for claim in going}:
        here = [claim for claim in going if claim.origin is origin]
        present = {entry.name: entry for entry in evidence.listing.get(origin, ())}
        going_names = {name for claim in here for name in claim.files}
        staying = [entry for name, entry in present.items() if name not in going_names]
        for rule in {claim.rule for claim in here}:
            require(rule in GUARDS, f"the rule {rule} is not allowed to remove anything")
            taken = [present[name] for claim in here if claim.rule == rule for name in claim.files]
            GUARDS[rule](Removal(evidence, evidence.settings.get(rule), origin, taken, staying))


def _verify_names(going: Sequence[Claim], evidence: Evidence) -> None:
    """The checks that are the same for every rule."""
    for origin in {claim.origin for claim in going}:
        present = {entry.name: entry for entry in evidence.listing.get(origin, ())}
        names = [name for claim in going if claim.origin is origin for name in claim.files]
        require(
            len(set(names)) == len(names) and set(names) <= present.keys(),
            "it lists a file twice, or one that is not there",
        )
        for name in names:
            require(not _is_protected(present[name], origin, evidence), f"it would remove {name}")


def _is_protected(entry: Entry, origin: Origin, evidence: Evidence) -> bool:
    if entry.form is Form.IRREGULAR:
        return True
    return origin is Origin.DIRECTORY and (
        evidence.job.mentions(entry.name)
        or entry.name.startswith(HTCONDORS_OWN)
        or entry.name in evidence.restored
        or entry.name in evidence.link_targets
    )
