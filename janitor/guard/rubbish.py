"""What the rules for core dumps, dead transfers and orphans may take."""

import re
from collections.abc import Iterable

from janitor.config import Duration
from janitor.guard.removal import Removal, require
from janitor.model import Entry, Form, Origin
from janitor.units import SECOND

_CORE_NAME = re.compile(r"core(\..*)?|.*\.core", re.DOTALL)
_CORE_HEADER = re.compile(rb"\x7fELF.(\x01.{10}\x04\x00|\x02.{10}\x00\x04)", re.DOTALL)


def _require_old(removal: Removal, entries: Iterable[Entry], age: Duration) -> None:
    for entry in entries:
        old = entry.mtime / SECOND + age.seconds <= removal.evidence.now
        require(old, f"{entry.name} is less than {age} old")


def check_core_dumps(removal: Removal) -> None:
    evidence = removal.evidence
    job, settings = evidence.job, evidence.settings.core_dumps

    def is_core(entry: Entry) -> bool:
        named = entry.form is Form.FILE and _CORE_NAME.fullmatch(entry.name)
        return bool(named and _CORE_HEADER.match(evidence.contents.read(entry.name, 18)))

    require(removal.origin is Origin.DIRECTORY, "it looks for core dumps in the wrong place")
    require(job.runs_locally or not (job.running and job.in_spool), "the job runs with -spool")
    for entry in removal.going:
        require(is_core(entry), f"{entry.name} is no core dump")
    _require_old(removal, removal.going, settings.age)
    newest = max(entry.mtime for entry in removal.going)
    newer = [entry for entry in evidence.entries if entry.mtime >= newest]
    left = set(newer).difference(removal.going)
    require(sum(map(is_core, left)) >= settings.keep, "the newest core dumps would not stay")


def check_dead_transfer(removal: Removal) -> None:
    evidence = removal.evidence
    require(removal.origin is Origin.TRANSFER, "it takes a transfer from the wrong place")
    require(not (evidence.job.has_shadow or evidence.job.running), "the job has a shadow")
    everything = [*removal.going, *removal.staying]
    require(all(e.name != ".ccommit.con" for e in everything), "the transfer awaits its commit")
    _require_old(removal, everything, evidence.settings.dead_transfers.age)


def check_orphan(removal: Removal) -> None:
    evidence = removal.evidence
    cluster, proc = evidence.job.id
    allowed = {
        Origin.LEVEL: rf"cluster{cluster}\.proc{proc}\.subproc0(\.tmp|\.swap)?",
        Origin.CLUSTER: rf"cluster{cluster}\.ickpt\.subproc0|condor_submit\.{cluster}\.\w+",
    }.get(removal.origin)
    require(not evidence.job.status and not evidence.doubt_of_queue, "the job may be in the queue")
    for entry in removal.going:
        require(allowed and re.fullmatch(allowed, entry.name), f"it would remove {entry.name}")
    written = [entry for entry in (*removal.going, *removal.staying) if entry.files]
    _require_old(removal, written, evidence.settings.orphans.age)
    for entry in written:
        in_this_queue = entry.oldest // SECOND >= evidence.queue_created
        require(in_this_queue, f"{entry.name} is older than the queue")
