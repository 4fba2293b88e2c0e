"""Writes a history as if the service had swept in the past."""

import time
from pathlib import Path

from janitor.core import Amount, JobId, Kind
from janitor.inventory.counting import Share
from janitor.inventory.database import Inventory
from janitor.inventory.history import recording
from janitor.inventory.item import Item
from janitor.inventory.outside_jobs import kind_of
from janitor.spool.roots import Volume


def inventory_of(volume, sizes):
    """`sizes` has bytes by (owner, "12.0"), or by the name of a file of no job in the spool."""
    inventory = Inventory()
    inventory.name_volume(volume.device, volume.root)
    for whose, size in sizes.items():
        amount = Amount(size=size, allocated=size, on_disk=size, files=1)
        if isinstance(whose, tuple):
            job, shares = JobId(*map(int, str(whose[1]).split("."))), [Share(Kind.OTHER, amount)]
            inventory.add(Item(job, whose[0], "held", volume.device, shares=shares))
        else:
            kind = Kind.QUARANTINE if whose == "janitor-quarantine" else kind_of(whose)
            state = Kind.HTCONDOR if kind in (Kind.QUEUE_LOG, Kind.HISTORY) else kind
            path, shares = f"{volume.root}/{whose}", [Share(kind, amount)]
            inventory.add(Item(None, f"({state})", state, volume.device, path=path, shares=shares))
    inventory.settle(())
    return inventory


def swept(state_dir, spool, seconds_ago, sizes=None, less_used=0):
    """At that time the spool held only `sizes`, and its volume had `less_used` bytes less in use.

    Call this for the oldest sweep first.
    """
    volume = Volume.of(str(spool))
    volume = volume._replace(used=volume.used - int(less_used))
    inventory = inventory_of(volume, sizes or {})
    recording.record(Path(state_dir), inventory, [volume], time.time() - seconds_ago)
