"""The parts of --json that are about the limits and the reserve. Never rename or remove a key."""

from collections.abc import Sequence

from janitor.commands.shared.sweep_document import VERSION, Document
from janitor.core.limits import Allowance
from janitor.limits.reserve import Released
from janitor.spool.reserve import Reserve


def allowances(found: Sequence[Allowance]) -> list[Document]:
    return [
        {
            "name": each.name,
            "used_bytes": each.used,
            "limit_bytes": each.limit,
            "room_bytes": each.room,
        }
        for each in found
        if each.limit is not None
    ]


def reserve(found: Reserve) -> Document:
    return {
        "path": found.path,
        "wanted_bytes": found.wanted,
        "bytes": found.amount.size,
        "allocated_bytes": found.amount.allocated,
    }


def room_to_start(volumes: Sequence[Reserve]) -> list[Document]:
    return [
        {
            "path": each.directory,
            "room_bytes": each.room,
            "needed_bytes": each.needed,
            "missing_bytes": each.missing,
        }
        for each in volumes
    ]


def released(done: Released) -> Document:
    return {
        "version": VERSION,
        "released": [
            {"path": path, "bytes": amount.size, "allocated_bytes": amount.allocated}
            for path, amount in done.freed.items()
        ],
        "freed_bytes": sum(amount.allocated for amount in done.freed.values()),
        "room_to_start": room_to_start(done.volumes),
        "errors": done.errors,
    }
