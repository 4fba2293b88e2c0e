"""One job's files by kind, counted from the same listing as its plan."""

import os
import time
from collections.abc import Sequence

from msgspec.structs import replace

from janitor.core import Job, Kind, Origin, Plan, Status
from janitor.core.control import Control
from janitor.core.errors import only_advice
from janitor.inventory import kinds
from janitor.inventory.counting import Count, KindOf, Share, always
from janitor.inventory.item import Item
from janitor.rules.evidence import Evidence, seconds
from janitor.rules.hints import undeclared
from janitor.rules.hints.hint import Hint
from janitor.spool.directory import COMMIT_MARKER
from janitor.spool.roots import Place

TRANSFERS = ".tmp", ".swap"
OF_EVERY_JOB = 3  # The directories that a job has: its own, its .tmp, and the one around both.


def measure(
    place: Place, plan: Plan, evidence: Evidence | None, lists_transfer: bool, control: Control
) -> Item:
    """Call this while the job's directory is still open. Without evidence, it could not be listed.

    `lists_transfer` says that the evidence has all that is in .tmp, and that there is no .swap.
    """
    job, hint, directory = plan.job, None, (*place.levels, place.name)
    count, transfer = Count(place.root, control), Count(place.root, control)
    claimed, entries = kinds.claimed(plan), evidence.entries if evidence else ()
    if job and evidence:
        with only_advice(job.id):
            hint = undeclared.find(evidence, claimed)
    unclaimed = (
        kinds.Unclaimed(job, plan, hint is not None, entries).kind_of if job else always(plan.state)
    )

    if evidence is None:
        count.add_tree(directory, unclaimed)
    elif job:
        count.add_listing(directory, entries, lambda n: claimed.get(n) or unclaimed(n))
        count.add_directories(OF_EVERY_JOB if lists_transfer else OF_EVERY_JOB - 1, Kind.OTHER)
    elif left := evidence.orphan_files.get(Origin.LEVEL):
        count.add_listing(place.levels, left, unclaimed)
        count.add_directories(1, plan.state)

    if not lists_transfer:
        _count_transfers(transfer, place, unclaimed)
    elif evidence and evidence.transfer:
        transfer.add_listing((*place.levels, f"{place.name}.tmp"), evidence.transfer, unclaimed)
    # Even an empty directory that has just arrived shows that the transfer is alive.
    arrivals = [transfer.newest, *map(seconds, evidence.transfer if evidence else ())]
    shares = count.shares + _transfer_shares(transfer, max(arrivals), place, plan)
    newest = count.newest or transfer.newest
    return Item(
        place.id,
        plan.owner,
        plan.state,
        place.root.device,
        since=job.since if job and job.since else newest,
        counts_for=job.counts_for if job else "",
        shares=_with_going(shares, plan),
        problems=(*count.problems, *transfer.problems),
        largest=max(count.largest, transfer.largest),
        hint=_hint_to_show(hint, job),
    )


def _count_transfers(count: Count, place: Place, kind_of: KindOf) -> None:
    for suffix in TRANSFERS:
        count.add_tree((*place.levels, place.name + suffix), kind_of)


def _transfer_shares(transfer: Count, last_write: float, place: Place, plan: Plan) -> list[Share]:
    if not (shares := [replace(share, is_transfer=True) for share in transfer.shares]):
        return shares
    # Either of these means that the transfer is complete, and that HTCondor will still use it.
    is_complete = any(
        os.path.lexists(place.path + end) for end in (".swap", f".tmp/{COMMIT_MARKER}")
    )
    is_old = plan.job and kinds.is_dead_transfer(plan.job, last_write, time.time())
    if plan.takes_transfer or (is_old and not is_complete):
        return [replace(share, kind=Kind.DEAD_TRANSFER) for share in shares]
    return shares


def _with_going(shares: Sequence[Share], plan: Plan) -> tuple[Share, ...]:
    """The first share of each kind gets what goes. A cluster's files are counted by themselves."""
    going: dict[str, int] = {}
    for claim in plan.assessment.going:
        if claim.origin is not Origin.CLUSTER:
            going[claim.kind] = going.get(claim.kind, 0) + claim.size
    return tuple(
        replace(s, going=going.pop(s.kind)) if s.kind in going and not s.inode else s
        for s in shares
    )


def _hint_to_show(hint: Hint | None, job: Job | None) -> Hint | None:
    """Without the job's ad, nobody knows whether its owner has already followed the hint."""
    return hint if job and job.status is not Status.UNKNOWN else None
