"""Giving every byte of the spool, once, to a job, a cluster, HTCondor or the quarantine."""

import os
import stat
import time
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

from janitor.control import Control
from janitor.errors import JanitorError
from janitor.model import QUARANTINE, Job, JobPlan, Kind, Origin, Status
from janitor.quarantine import store
from janitor.quarantine.record import State
from janitor.quarantine.store import Holding
from janitor.spool.directory import COMMIT_MARKER
from janitor.spool.roots import Layout, Place, Root
from janitor.survey import Survey, owner_on_disk
from janitor.text import plural
from janitor.units import HOUR
from janitor.usage import counting, kinds
from janitor.usage.appraisal import Appraisal
from janitor.usage.counting import Count, Inode, Totals, always
from janitor.usage.shares import Share, Usage, cluster_key

_LABELS = {status: status.label for status in Status}


class _Whose(NamedTuple):
    job: str
    owner: str
    state: str
    since: int = 0
    cluster: int = 0


class Meter:
    def __init__(
        self, seen: Survey, control: Control, holdings: Sequence[Holding] | None = None
    ) -> None:
        self.usage = Usage(errors=list(seen.errors), notices=list(seen.notices), source=seen.source)
        self._seen = seen
        self._control = control
        self._holdings = holdings
        self._linked: set[Inode] = set()
        self._roots = {root.path for root in seen.roots}
        self._appraised: dict[Place, Appraisal] = {}

    def job(self, appraisal: Appraisal) -> None:
        place = appraisal.place
        job = self._seen.jobs.get(place.id)
        self._appraised[place] = appraisal
        shares = appraisal.shares or self._shares_of(appraisal, job)
        if job and appraisal.totals and not (appraisal.irregular or appraisal.incoming):
            appraisal.shares = shares
        if appraisal.hint and job and job.status:  # With no ad, it may be declared already.
            self.usage.hints[place.id] = appraisal.hint
        self._credit(shares, job)

    def _shares_of(self, appraisal: Appraisal, job: Job | None) -> list[Share]:
        place, plan = appraisal.place, appraisal.plan
        totals, written = appraisal.totals, appraisal.written
        if totals is None:
            unclaimed = kinds.Unclaimed(job).kind_of
            count = self._walk(
                place.root,
                (*place.levels, place.name),
                lambda name: (appraisal.kinds.get(name) or unclaimed(name)) if job else Kind.ORPHAN,
            )
            totals, written = self._settle(count, place), int(count.newest)
        if appraisal.irregular:
            totals = _sum(totals, self._settle(appraisal.irregular, place))
        gains = _gains(plan) if plan and plan.gain else {}
        whose = _whose(place, job, written)
        if job and (incoming := appraisal.incoming):
            if Kind.DEAD_TRANSFER in gains or _is_dead(job, incoming):
                totals = _sum(totals, _as_dead(incoming.totals))
            else:
                self._credit(_shares(whose, incoming.totals, {}))
        return _shares(whose, totals, gains)

    def transfer(self, place: Place, suffix: str) -> None:
        """A .tmp or .swap directory that no appraisal has counted."""
        job = self._seen.jobs.get(place.id)
        kind_of = kinds.Unclaimed(job).kind_of if job else always(Kind.ORPHAN)
        count = self._walk(place.root, (*place.levels, place.name + suffix), kind_of)
        totals = self._settle(count, place)
        signs_of_commit = (f"{place.path}.swap", f"{place.path}.tmp/{COMMIT_MARKER}")
        whose = _whose(place, job, int(count.newest))
        if job and _is_dead(job, count) and not any(map(os.path.lexists, signs_of_commit)):
            self._credit(_shares(whose, _as_dead(totals), {}), job)
        else:
            self._credit(_shares(whose, totals, {}))

    def around_jobs(self, layout: Layout) -> None:
        """After every call of `job`."""
        root, cluster_files = layout.root, layout.cluster_files
        self.transfers(layout.transfers)
        # These come first, since HTCondor's exe-* are further names of them.
        for parts, place in cluster_files.items():
            self.cluster_file(place, parts)
        for parts in sorted(set(layout.others).difference(cluster_files, [(QUARANTINE,)])):
            self._credit_loose(root, parts, self._name(root, parts, kinds.of_loose(parts[-1])))
        # Even if it was not listed: a commit may have made it since.
        self._credit_loose(root, (QUARANTINE,), self._quarantine(root))
        self.usage.volumes.append(root.volume())

    def transfers(self, transfers: Sequence[tuple[Place, str]]) -> None:
        """Those that no appraisal has counted."""
        swapping = {place for place, suffix in transfers if suffix == ".swap"}
        for place, suffix in transfers:
            appraisal = self._appraised.get(place)
            counted = appraisal is not None and appraisal.covers_transfers
            if appraisal and swapping and place in swapping and place.id in self._seen.jobs:
                counted = suffix == ".tmp" and appraisal.incoming is not None
            if not counted:
                self.transfer(place, suffix)

    def cluster_file(self, place: Place, parts: tuple[str, ...]) -> None:
        """`place` is that of the cluster's job 0."""
        cluster = place.id.cluster
        is_orphan = Origin.CLUSTER in self._seen.orphans.get(place, ())
        count = self._name(place.root, parts, Kind.ORPHAN if is_orphan else Kind.INPUT)
        totals, gains = self._settle(count), {}
        if job := self.clusters.get(cluster):
            owner, state, since = job.owner, _LABELS[job.status], job.since
        else:
            owner, since = owner_on_disk(place), int(count.newest)
            state = str(Kind.ORPHAN) if is_orphan else _LABELS[Status.UNKNOWN]
        appraisal = self._appraised.get(place) if is_orphan else None
        if appraisal and appraisal.plan and (Origin.CLUSTER, parts[-1]) in appraisal.plan.leaving:
            gains = {kind: total[counting.SIZE] for kind, total in totals.items()}
        whose = _Whose(cluster_key(cluster), owner, state, since, cluster)
        self._credit(_shares(whose, totals, gains))

    def finish(self) -> Usage:
        """With one sentence on all that this account may not read."""
        usage, hidden = self.usage, self._seen.hidden
        if others := {path.removesuffix(".tmp") for path in usage.unseen}.difference(hidden):
            sentence = (
                f"Not counted: {plural(len(others), 'directory', 'directories')} of other "
                f"accounts, such as {min(others)}. Only root sees them all."
            )
            sees_a_job = not usage.unmeasured or usage.job_bytes.keys() - usage.unmeasured
            (usage.notices if sees_a_job else usage.errors).append(sentence)
        if hidden:
            usage.notices.append(
                "Only root sees the quarantine. What it holds is not counted, and files that "
                "were restored from it stay, whatever this says of them."
            )
        return usage

    @cached_property
    def clusters(self) -> dict[int, Job]:
        """Each by one of its jobs."""
        return {job.id.cluster: job for job in self._seen.jobs.values()} | self._seen.clusters

    def _credit(self, shares: list[Share], job: Job | None = None) -> None:
        """With a job, they count towards its size."""
        self.usage.shares += shares
        if job:
            size = self.usage.job_bytes.get(job.id, 0)
            for share in shares:
                size += share.size
            self.usage.job_bytes[job.id] = size

    def _credit_loose(self, root: Root, parts: tuple[str, ...], count: Count) -> None:
        for kind, (size, files, allocated) in self._settle(count).items():
            state = str(Kind.HTCONDOR if kind in (Kind.QUEUE_LOG, Kind.HISTORY) else kind)
            share = Share(f"({state})", f"({state})", state, kind, size, files, 0, allocated)
            self.usage.shares.append(share)
            self.usage.loose["/".join((root.path, *parts))] = share

    def _settle(self, count: Count, of_job: Place | None = None) -> Totals:
        """Reports its trouble, and gives its totals with the hard links that are new."""
        self.usage.errors += count.errors
        self.usage.notices += count.notices
        self.usage.unseen += count.unseen
        if of_job and not count.whole:
            self.usage.unmeasured.add(of_job.id)
        links: Totals = {}
        for inode, (kind, size, allocated) in count.hard_links.items():
            if inode not in self._linked:
                self._linked.add(inode)
                counting.add(links, kind, size, 1, allocated)
        return _sum(count.totals, links) if links else count.totals

    def _walk(self, root: Root, parts: tuple[str, ...], kind_of: Callable[[str], Kind]) -> Count:
        count, path = Count(), "/".join((root.path, *parts))
        # A root within a root is measured by itself.
        if not any(other == path or other.startswith(path + "/") for other in self._roots):
            count.tree(root, parts, kind_of, self._control)
        return count

    def _name(self, root: Root, parts: tuple[str, ...], kind: Kind) -> Count:
        """A walk, but quick for a plain file."""
        count, path = Count(), "/".join((root.path, *parts))
        try:
            status = os.lstat(path)
        except OSError as error:
            count.missed(path, error)
            return count
        if stat.S_ISDIR(status.st_mode):
            return self._walk(root, parts, always(kind))
        count.file(status, kind)
        return count

    def _quarantine(self, root: Root) -> Count:
        """An entry whose record is sound is not walked."""
        count, kind = Count(), Kind.QUARANTINE
        try:
            holdings = store.holdings(root) if self._holdings is None else self._holdings
            names = set(os.listdir(root.quarantine_path)) if holdings else set()
        except (OSError, JanitorError):
            names = set()
        if not names:
            return self._name(root, (QUARANTINE,), kind)
        for holding in holdings:
            sound = holding.state is State.HELD and not holding.damage
            if sound and holding.root.path == root.path and holding.name in names:
                try:
                    count.file(os.lstat(f"{holding.path}/{State.HELD}"), kind)
                except OSError:
                    continue  # It is being restored or purged.
                names.remove(holding.name)
                counting.add(count.totals, kind, holding.size, holding.files, holding.allocated)
        for name in names:
            count.tree(root, (QUARANTINE, name), always(kind), self._control)
        return count


def _whose(place: Place, job: Job | None, written: int) -> _Whose:
    name, cluster = str(place.id), place.id.cluster
    if job:
        return _Whose(name, job.owner, _LABELS[job.status], job.since or written, cluster)
    return _Whose(name, owner_on_disk(place), str(Kind.ORPHAN), written, cluster)


def _shares(whose: _Whose, totals: Totals, gains: Mapping[Kind, int]) -> list[Share]:
    job, owner, state, since, cluster = whose
    return [
        Share(job, owner, state, kind, size, files, gains.get(kind, 0), allocated, since, cluster)
        for kind, (size, files, allocated) in totals.items()
    ]


def _gains(plan: JobPlan) -> dict[Kind, int]:
    gains: dict[Kind, int] = {}
    for claim in plan.assessment.going:
        if claim.origin is not Origin.CLUSTER:
            kind = kinds.of_claim(claim, plan)
            gains[kind] = gains.get(kind, 0) + claim.size
    return gains


def _is_dead(job: Job, transfer: Count) -> bool:
    return not (job.has_shadow or job.running) and time.time() - transfer.newest >= HOUR


def _as_dead(totals: Totals) -> Totals:
    return _sum(*({Kind.DEAD_TRANSFER: total} for total in totals.values()))


def _sum(*several: Totals) -> Totals:
    """A new one, since an appraisal's may be used again."""
    result: Totals = {}
    for totals in several:
        for kind, total in totals.items():
            counting.add(result, kind, *total)
    return result
