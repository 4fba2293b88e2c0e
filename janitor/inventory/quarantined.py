"""Whose files are in the quarantine."""

from janitor.core import Amount
from janitor.inventory.usage import Usage


def by_owner(usage: Usage) -> dict[str, Amount]:
    """Largest first. A damaged entry may not say whose it is."""
    amounts: dict[str, list[Amount]] = {}
    for entry in usage.entries:
        if entry.items:
            amounts.setdefault(entry.record.owner or "(unknown)", []).append(entry.amount)
    found = ((owner, Amount.sum(each)) for owner, each in amounts.items())
    return dict(sorted(found, key=lambda pair: (-pair[1].on_disk, pair[0])))
