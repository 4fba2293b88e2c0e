"""Adding up the spool, so that every byte counts once: for a job, a cluster, or nobody."""

import os
import time
from collections.abc import Iterable, Sequence
from errno import EACCES

from janitor.core import QUARANTINE, Amount, ClusterId, JobId, Kind, Origin, Status
from janitor.core.control import Control
from janitor.core.reasons import Cause
from janitor.core.text import plural
from janitor.inventory import counting, kinds, outside_jobs
from janitor.inventory.counting import Count, Inode
from janitor.inventory.shares import ByKind, Holder, Share
from janitor.inventory.sizes import Sizes
from janitor.inventory.survey import Scope, Survey
from janitor.inventory.totals import Usage
from janitor.inventory.walk import Result
from janitor.quarantine.store import QuarantineEntry
from janitor.spool.directory import COMMIT_MARKER
from janitor.spool.owners import owner_on_disk
from janitor.spool.roots import Layout, Place, Root


class Meter:
    """Call `add` with each result of the walk, and then `finish`. No result is kept."""

    def __init__(self, seen: Survey, control: Control) -> None:
        self.usage = Usage(errors=list(seen.errors), notices=list(seen.notices), source=seen.source)
        self.usage.lost_log = seen.lost_log
        self._seen = seen
        self._control = control
        self._counter = outside_jobs.Counter(seen.roots, control)
        self._hard_links_seen: set[Inode] = set()
        self._transfers_counted: set[Place] = set()
        self._in_doubt: set[Place] = set()
        self._cluster_files_that_go: set[tuple[Place, str]] = set()

    def add(self, result: Result) -> None:
        assert result.sizes
        self.add_sizes(result.place, result.sizes)
        if result.plan.job is None:
            leaving = [name for origin, name in result.plan.names_going if origin is Origin.CLUSTER]
            self._cluster_files_that_go.update((result.place, name) for name in leaving)

    def add_sizes(self, place: Place, sizes: Sizes) -> None:
        job = self._seen.jobs.get(place.id)
        if sizes.holder.state == Kind.IN_DOUBT:
            self._in_doubt.add(place)
        # Without the job's ad, nobody knows whether its owner has already followed the hint.
        if sizes.hint and job and job.status:
            self.usage.hints[place.id] = sizes.hint
        if sizes.covers_transfers:
            self._transfers_counted.add(place)
        self._keep(sizes.uploading)
        self._add_to_job(place.id, sizes.shares)
        if sizes.counted:
            self._add_to_job(place.id, sizes.holder.shares(self._accept(sizes.counted, place.id)))

    def finish(self, scope: Scope, holdings: Sequence[QuarantineEntry] | None = None) -> Usage:
        """Counts what lies outside the jobs' directories.

        A caller that has just read the quarantine passes its `holdings`, to save a second reading.
        """
        for layout in self._seen.layouts:
            if scope.is_everything:
                self.around_jobs(layout, holdings)
            else:
                self._around_some_jobs(layout, scope)
        self._explain_what_is_hidden()
        return self.usage

    def around_jobs(
        self, layout: Layout, holdings: Sequence[QuarantineEntry] | None = None
    ) -> None:
        root, cluster_files = layout.root, layout.cluster_files
        self._add_transfers(layout.transfers)
        # HTCondor's exe-* files are hard links to clusters' executables. The clusters come first,
        # so that those bytes count for their owners.
        for parts, place in cluster_files.items():
            self.add_cluster_file(place, parts)
        for parts in sorted(set(layout.others).difference(cluster_files, [(QUARANTINE,)])):
            count = self._counter.file_or_tree(root, parts, outside_jobs.kind_of(parts[-1]))
            self._add_to_nobody(root, parts, count)
        # The quarantine may be missing from the layout, because a commit can have just created it.
        self._add_to_nobody(root, (QUARANTINE,), self._counter.quarantine(root, holdings))
        self.usage.volumes.append(root.volume())

    def _around_some_jobs(self, layout: Layout, scope: Scope) -> None:
        jobs, clusters = self._seen.jobs, self._seen.clusters
        self._add_transfers(
            (place, suffix)
            for place, suffix in layout.transfers
            if scope.includes_place(place, jobs.get(place.id))
        )
        for parts, place in layout.cluster_files.items():
            if scope.includes_cluster(place, clusters.get(place.id.cluster)):
                self.add_cluster_file(place, parts)
        self.usage.volumes.append(layout.root.volume())

    def _add_transfers(self, transfers: Iterable[tuple[Place, str]]) -> None:
        for place, suffix in transfers:
            if place not in self._transfers_counted:
                self.transfer(place, suffix)

    def transfer(self, place: Place, suffix: str) -> None:
        """Counts a .tmp or .swap directory that the walk could not list together with its job."""
        job = self._seen.jobs.get(place.id)
        kind_of = kinds.Unclaimed(job).kind_of if job else counting.always(self._unqueued(place))
        count = self._counter.tree(place.root, (*place.levels, place.name + suffix), kind_of)
        by_kind = self._accept(count, place.id)
        holder = Holder.of_job(place, job, int(count.newest), self._unqueued(place))
        # Either of these means that the upload is complete, and that HTCondor will still use it.
        signs_of_commit = (f"{place.path}.swap", f"{place.path}.tmp/{COMMIT_MARKER}")
        is_dead = job and kinds.is_dead_transfer(job, count.newest, time.time())
        if is_dead and not any(map(os.path.lexists, signs_of_commit)):
            dead: ByKind = {Kind.DEAD_TRANSFER: Amount.sum(by_kind.values())} if by_kind else {}
            self._add_to_job(place.id, holder.shares(dead))
        else:
            self._keep(holder.shares(by_kind))

    def add_cluster_file(self, place: Place, parts: tuple[str, ...]) -> None:
        """`place` is where the directory of the cluster's job 0 is, or would be."""
        cluster = ClusterId(place.id.cluster)
        is_orphan = Origin.CLUSTER in self._seen.orphans.get(place, ())
        kind = self._unqueued(place) if is_orphan else Kind.INPUT
        count = self._counter.file_or_tree(place.root, parts, kind)
        if job := self._seen.clusters.get(cluster.cluster):
            holder = Holder(cluster, job.owner, job.status.label, place.root.device, job.since)
        else:
            state = str(kind) if is_orphan else Status.UNKNOWN.label
            holder = Holder(
                cluster, owner_on_disk(place), state, place.root.device, int(count.newest)
            )
        by_kind = self._accept(count)
        goes = (place, parts[-1]) in self._cluster_files_that_go
        reclaimable = {kind: amount.size for kind, amount in by_kind.items()} if goes else {}
        shares = holder.shares(by_kind, reclaimable)
        self._keep(shares)
        if job and shares:
            self.usage.cluster_files["/".join((place.root.path, *parts))] = shares[0]

    def _unqueued(self, place: Place) -> Kind:
        """The kind and the state of files whose job is not in the queue."""
        return Kind.IN_DOUBT if place in self._in_doubt else Kind.ORPHAN

    def _keep(self, shares: Iterable[Share]) -> None:
        for share in shares:
            (self.usage.shares if share.files else self.usage.only_directories).append(share)

    def _add_to_job(self, job: JobId, shares: Sequence[Share]) -> None:
        self._keep(shares)
        if job in self._seen.jobs:
            so_far = self.usage.job_bytes.get(job, 0)
            self.usage.job_bytes[job] = so_far + sum([share.size for share in shares])

    def _add_to_nobody(self, root: Root, parts: tuple[str, ...], count: Count) -> None:
        for kind, amount in self._accept(count).items():
            (share,) = Holder.nobody(kind, root).shares({kind: amount})
            self._keep([share])
            self.usage.loose["/".join((root.path, *parts))] = share

    def _accept(self, count: Count, job: JobId | None = None) -> ByKind:
        """Records the count's problems. Returns its amounts, without hard links seen before."""
        self.usage.errors += count.errors
        self.usage.notices += count.notices
        self.usage.unseen += count.unseen
        if job and not count.is_complete:
            self.usage.unmeasured.add(job)
        by_kind = dict(count.by_kind)  # A copy, because the service uses the count again.
        for inode, (kind, amount) in count.hard_links.items():
            if inode not in self._hard_links_seen:
                self._hard_links_seen.add(inode)
                counting.add(by_kind, kind, amount)
        return by_kind

    def _explain_what_is_hidden(self) -> None:
        """A user who is not root gets one sentence about all that they may not read."""
        usage, hidden = self.usage, self._seen.hidden
        if others := {path.removesuffix(".tmp") for path in usage.unseen}.difference(hidden):
            sentence = (
                f"Not counted: {plural(len(others), 'directory', 'directories')} of other "
                f"accounts, such as {min(others)}. Only root sees them all, so ask your "
                "administrator about those."
            )
            sees_a_job = not usage.unmeasured or usage.job_bytes.keys() - usage.unmeasured
            (usage.notices if sees_a_job else usage.errors).append(sentence)
        if os.geteuid() == 0 and (hidden or any(os.strerror(EACCES) in e for e in usage.errors)):
            usage.errors.append(f"Some files cannot be read. {Cause.NO_PERMISSION.remedy}")
        elif hidden:
            usage.notices.append(
                "Only root can see the quarantine, so its files are not counted here. Files that "
                "were restored from it always stay, even if this report calls them removable. To "
                "learn what janitor has removed from a job, or to get it back, ask your "
                "administrator."
            )
