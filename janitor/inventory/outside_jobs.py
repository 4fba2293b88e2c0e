"""Counting what lies in a root outside the jobs' directories."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence

from msgspec.structs import replace

from janitor.core import QUARANTINE, Amount, ClusterId, Kind, Origin, Status
from janitor.core.control import Control
from janitor.core.errors import LeaveAloneError
from janitor.core.limits import LIMITS_FILE, RESERVE_FILE
from janitor.inventory import local_scratch
from janitor.inventory.counting import Count, Parts, always
from janitor.inventory.item import Item
from janitor.inventory.layout import present
from janitor.inventory.reading import Result
from janitor.inventory.sizes import TRANSFERS
from janitor.inventory.survey import Scope, Survey
from janitor.quarantine.record import State
from janitor.quarantine.store import QuarantineEntry
from janitor.spool import fs
from janitor.spool.owners import owner_on_disk
from janitor.spool.roots import Place, Root

_ENTRY_DIRECTORIES = Amount(directories=2)
_NAMES = {
    Kind.RESERVE: re.compile(rf"{RESERVE_FILE}(-for-.*)?"),
    Kind.QUEUE_LOG: re.compile(r"job_queue\.(log|bak\.).*"),
    Kind.HISTORY: re.compile(r".*history.*"),
    Kind.HTCONDOR: re.compile(
        r"\.schedd_.*|\.pgpass|Accountant.*|spool_version|SCHEDD\.lock|local_univ_execute"
        r"|.*Offline(Log|Ads).*|checkpoint-cleanup|TokensDatabase.*|startd_disk\.img"
        r"|cluster[0-9]+\.ickpt\.subproc0|condor_submit\.[0-9]+\..*|exe-.*|.*\.ccb_reconnect"
        r"|library\.db.*|.*\.ganglia_metrics|_condor_creds\..*"
        rf"|{LIMITS_FILE}"  # janitor writes this file, and the schedd needs it.
    ),
}


def kind_of(name: str) -> Kind:
    return next((kind for kind, names in _NAMES.items() if names.fullmatch(name)), Kind.OTHER)


def items(
    seen: Survey,
    scope: Scope,
    results: Mapping[Place, Result],
    entries: Sequence[QuarantineEntry],
    control: Control,
) -> Iterator[Item]:
    """The scope's cluster files and scratch, and for the whole spool also the paths of no job."""
    for layout in seen.layouts:
        root, cluster_files = layout.root, layout.cluster_files
        for parts, place in cluster_files.items():
            if scope.includes_cluster(place, seen):
                yield _cluster_file(place, parts, seen, results.get(place), control)
        counted: list[Parts] = [(QUARANTINE,)]
        if (local_scratch.DIRECTORY,) in layout.others:
            scratch = local_scratch.Scratch(root, seen.queue)
            yield from _scratch(root, scratch, scope, control)
            counted += [(local_scratch.DIRECTORY,)] if scratch.names else []
        if not scope.is_everything:
            continue
        for other in sorted(set(layout.others).difference(cluster_files, counted)):
            for parts in _beside_other_roots(root, other, seen):
                count, kind = Count(root, control), kind_of(other[-1])
                count.add_tree(parts, always(kind))
                yield _of_no_job(root, parts, kind, count)
        # The quarantine may be missing from the layout, because a commit can have just created it.
        yield _of_no_job(root, (QUARANTINE,), Kind.QUARANTINE, _quarantine(root, entries, control))


def hard_links(seen: Survey, scope: Scope, control: Control) -> Iterator[Item]:
    """The files with several names that the jobs and clusters outside the scope have."""
    inside = {subject.place for subject in scope.subjects(seen)}
    for layout in seen.layouts:
        root = layout.root
        for place in {each.place for each in present(seen.inventory, [layout])} - inside:
            count = Count(root, control)
            for suffix in ("", *TRANSFERS):
                count.add_tree((*place.levels, place.name + suffix), always(Kind.OTHER))
            yield Item(place.id, "", "", root.device, shares=[s for s in count.shares if s.inode])
        for parts, place in layout.cluster_files.items():
            if not scope.includes_cluster(place, seen):
                yield replace(_cluster_file(place, parts, seen, None, control), problems=())


def _cluster_file(
    place: Place, parts: Parts, seen: Survey, result: Result | None, control: Control
) -> Item:
    """`place` is that of the cluster's job 0, in whose plan an orphaned cluster's files are."""
    orphan = result.plan if result and Origin.CLUSTER in seen.orphans.get(place, ()) else None
    count, job = Count(place.root, control), seen.clusters.get(place.id.cluster)
    count.add_tree(parts, always(orphan.state if orphan else Kind.INPUT))
    goes = orphan is not None and (Origin.CLUSTER, parts[-1]) in orphan.names_going
    return Item(
        ClusterId(place.id.cluster),
        job.owner if job else owner_on_disk(place),
        orphan.state if orphan else (job.status if job else Status.UNKNOWN).label,
        place.root.device,
        since=job.since if job else count.newest,
        counts_for=job.counts_for if job else "",
        path="/".join((place.root.path, *parts)),
        shares=[replace(s, going=s.amount.size) if goes else s for s in count.shares],
        problems=count.problems,
        largest=count.largest,
    )


def _scratch(
    root: Root, scratch: local_scratch.Scratch, scope: Scope, control: Control
) -> Iterator[Item]:
    for name in scratch.names:
        parts, count = (local_scratch.DIRECTORY, name), Count(root, control)
        job = scratch.jobs.get(name)
        if job and scope.includes_place(Place(root, job.id, False), job):
            count.add_tree(parts, always(Kind.OTHER))
            yield replace(
                _of_no_job(root, parts, Kind.OTHER, count),
                id=job.id,
                owner=job.owner,
                state=job.status.label,
                since=job.since,
                counts_for=job.counts_for,
            )
        elif scope.is_everything:
            kind = Kind.UNUSED_SCRATCH if name in scratch.unused else Kind.HTCONDOR
            count.add_tree(parts, always(kind))
            yield _of_no_job(root, parts, Kind.HTCONDOR, count)


def _of_no_job(root: Root, parts: Parts, kind: Kind, count: Count) -> Item:
    state = str(Kind.HTCONDOR if kind in (Kind.QUEUE_LOG, Kind.HISTORY) else kind)
    path = "/".join((root.path, *parts))
    return Item(
        None,
        f"({state})",
        state,
        root.device,
        path=path,
        shares=count.shares,
        problems=count.problems,
        largest=count.largest,
    )


def _beside_other_roots(root: Root, parts: Parts, seen: Survey) -> Iterator[Parts]:
    """The path itself, or, if another root lies inside it, the paths beside that root."""
    path = "/".join((root.path, *parts))
    inside = [other.path for other in seen.roots if f"{other.path}/".startswith(f"{path}/")]
    if not inside:
        yield parts
    elif path not in inside:
        try:
            with fs.Closing(root.open(parts, trusting=True)) as fd:
                names = sorted(os.listdir(fd))
        except (OSError, LeaveAloneError):
            yield parts  # Counting it then says what is wrong.
            return
        for name in names:
            yield from _beside_other_roots(root, (*parts, name), seen)


def _quarantine(root: Root, entries: Sequence[QuarantineEntry], control: Control) -> Count:
    """An entry's record gives its size, so only unfinished or damaged entries are walked."""
    count, kind = Count(root, control), Kind.QUARANTINE
    try:
        uncounted = set(os.listdir(root.quarantine_path)) if entries else set()
    except OSError:
        uncounted = set()
    if not (entries and uncounted):
        count.add_tree((QUARANTINE,), always(kind))
        return count
    for entry in entries:
        has_good_record = entry.state is State.COMPLETE and not entry.damage
        if has_good_record and entry.root.path == root.path and entry.name in uncounted:
            try:
                count.add_file(os.lstat(f"{entry.path}/{State.COMPLETE}"), kind)
            except OSError:
                continue  # Another janitor is restoring or purging this entry.
            uncounted.remove(entry.name)
            count.add(kind, entry.amount + _ENTRY_DIRECTORIES)
            count.largest = max(count.largest, entry.amount.on_disk)
    for name in uncounted:
        count.add_tree((QUARANTINE, name), always(kind))
    return count
