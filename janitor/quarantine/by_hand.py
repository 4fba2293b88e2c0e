"""The purge and the restore that an admin asks for."""

import contextlib
import os
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple, Self

from janitor.condor.queue import HostQueue, ScheddQueue
from janitor.config import Config
from janitor.core import Job, JobId, JobSelector, Origin
from janitor.core.control import Control
from janitor.core.errors import ConfigError, JanitorError
from janitor.core.text import first_few
from janitor.quarantine import back_in_queue, contents, home, store, upkeep
from janitor.quarantine import purge as purging
from janitor.quarantine import restore as restoring
from janitor.quarantine.session import Ledger
from janitor.quarantine.store import QuarantineEntry
from janitor.spool.roots import Root, Volume

_ORPHANS_STAY = (
    "The files of orphans stay. If the schedd has lost its queue, they are all that is left of "
    "those jobs. To purge them now, add --orphans."
)
_INTERRUPTED_STAY = (
    "The files of an interrupted move or restore stay, because no dry run could list them. The "
    "next purge can take them."
)
_OWNER_UNKNOWN = (
    "--owner leaves damaged entries, because janitor cannot tell whose they are. To purge one, "
    "name its job and add --damaged."
)


class Goal(NamedTuple):
    """The one volume on which a purge deletes, and how much it is to free there."""

    size: int | None
    volume: Volume
    is_one_of_several: bool  # janitor chose it, and not the admin.

    @classmethod
    def of(cls, roots: Sequence[Root], size: int | None, path: str | None) -> Self:
        """The volume is that of `path`, or else the fullest."""
        volumes = [root.volume() for root in roots if path is None or _is_named(root, path)]
        if not volumes:
            paths = ", ".join(root.path for root in roots)
            raise ConfigError(
                f"--volume must be one of these, or a directory above it on its volume: {paths}. "
                "Check that the volume is mounted."
            )
        fullest = max(volumes, key=lambda v: (max(v.percent_full, v.percent_of_inodes), -v.free))
        return cls(size, fullest, any(volume.device != fullest.device for volume in volumes))

    def first_of(self, entries: Sequence[QuarantineEntry]) -> list[QuarantineEntry]:
        """As many as it takes. A sparse file frees only its blocks."""
        freed = 0
        for count, entry in enumerate(entries):
            if self.size is not None and freed >= self.size:
                return list(entries[:count])
            freed += entry.amount.allocated
        return list(entries)


def _is_named(root: Root, path: str) -> bool:
    """After an unmount, a volume's path is an empty directory on another volume."""
    is_below = Path(root.path).is_relative_to(Path(path).resolve())
    return is_below and root.device == os.stat(path).st_dev and bool(os.listdir(root.path))


def purge(
    config: Config,
    main: Root,
    control: Control,
    *,
    job: JobSelector | None,
    everything: bool,
    damaged: bool,
    commit: bool,
    orphans: bool = False,
    owner: str | None = None,
    before: float | None = None,
    goal: Goal | None = None,
    queue: ScheddQueue | None = None,
    roots: Sequence[Root] = (),
) -> tuple[Ledger, list[QuarantineEntry]]:
    """Purges the entries of `job`, or else the due ones and those that the flags add.

    `everything` takes all entries but those of orphans, and `orphans` adds those. `owner`, `before`
    and `goal` only narrow that choice. If `queue` is given, an orphan whose job may be back in the
    queue is purged only if `job` names it.

    Returns a ledger of what was purged (or would be, without `commit`), and the damaged entries
    that were left.
    """
    ledger = Ledger()
    lock = upkeep.recovered(config, main, control, ledger, roots=roots)
    with lock if commit else contextlib.nullcontext() as session:
        entries = [
            entry
            for entry in contents.entries(roots or store.known_roots(main))
            if not entry.unfinished and (job is None or job.matches(entry.record.job))
            if before is None or entry.record.time < before
            if goal is None or entry.root.device == goal.volume.device
        ]
        if interrupted := [entry for entry in entries if entry.path in ledger.interrupted]:
            entries = contents.without(entries, interrupted)
            ledger.notices.append(_INTERRUPTED_STAY)
        if owner is not None:
            if any(entry.damage for entry in entries):
                ledger.notices.append(_OWNER_UNKNOWN)
            entries = [entry for entry in entries if entry.record.owner == owner]
        due_now = {entry.path for entry in contents.due(entries, config)}

        def is_chosen(entry: QuarantineEntry) -> bool:
            if entry.record.of_orphan and not (job or orphans):
                return entry.path in due_now and not everything
            if entry.damage:
                return damaged
            return bool(job) or everything or entry.record.of_orphan or entry.path in due_now

        chosen = list(filter(is_chosen, entries))
        left = contents.without(entries, chosen)
        broken = [entry for entry in left if entry.damage]
        if everything and not orphans and any(entry.record.of_orphan for entry in left):
            ledger.notices.append(_ORPHANS_STAY)
        ledger.notices += contents.notices_of_other_schedds(roots)
        if queue and not job:
            candidates = entries if everything else chosen
            spared, notices = queue.or_its_log(partial(back_in_queue.orphans_to_keep, candidates))
            chosen = contents.without(chosen, spared)
            ledger.notices += notices
        if goal:
            chosen = goal.first_of(chosen)
        if session:
            purging.purge(session, chosen)
        else:
            ledger.purged = chosen
    return ledger, broken


def restore(
    config: Config,
    main: Root,
    control: Control,
    job: JobId,
    names: Sequence[str] | None,
    to: Path | None,
    queue: ScheddQueue | None = None,
    roots: Sequence[Root] = (),
) -> restoring.Restored:
    """Restores a job's files to where they came from, or into the directory `to`.

    Without `names`, it restores them all.

    Without `queue`, only the files on the disk can show that the job is still the same job.

    If a root was copied, both roots have entries of the same names. The entry in the root that
    comes first in `roots` is used.
    """
    ledger = Ledger()
    with upkeep.recovered(config, main, control, ledger, roots=roots) as session:
        by_name: dict[str, QuarantineEntry] = {}
        for entry in contents.entries(roots or store.known_roots(main), job):
            if entry.items:
                by_name.setdefault(entry.name, entry)
        entries = list(reversed(by_name.values()))
        if not entries:
            done = (
                " janitor has just put back the files of a sweep that was interrupted."
                if ledger.recovered
                else ""
            )
            raise JanitorError(
                f"The quarantine has no files of job {job}.{done} See `janitor quarantine list`."
            )
        chosen = restoring.select(entries, _generations(entries, names) if names else None)
        result = restoring.restore(session, chosen, to, config, partial(_check_job, queue))
    result.errors += ledger.errors
    return result


def _generations(entries: Sequence[QuarantineEntry], names: Sequence[str]) -> set[str]:
    """Raises unless each name matches something, so that a typing mistake moves nothing."""
    found = {name: restoring.generations_named(entries, name) for name in names}
    if unmatched := [f"'{name}'" for name, generations in found.items() if not generations]:
        present = sorted({name for entry in entries for name in entry.generations})
        raise JanitorError(
            f"Nothing was restored, because the quarantine has no {' and no '.join(unmatched)} of "
            f"job {entries[0].record.job}. It has these: {first_few(present, 40)}."
        )
    return set().union(*found.values())


def _check_job(queue: ScheddQueue | None, entry: QuarantineEntry) -> bool:
    """Raises unless the entry's files may go back. Returns whether the job waits for a start.

    The schedd is asked first. If it does not answer, the job is looked up in job_queue.log. If that
    fails too, the check uses the files in the job's directory.
    """
    if queue is None:  # As in the demo, where no job runs.
        home.check_same_job_on_disk(entry)
        return True
    job, is_live = queue.or_its_log(lambda q: (_job_with_same_id(q, entry), bool(q.live)))
    # job_queue.log is a few seconds behind the schedd. So it is not used for a dead transfer, which
    # must not go back to a job that has just started.
    if is_live or (job and entry.record.origin is not Origin.TRANSFER):
        home.check_safe_to_restore(entry, job)
        return home.waits_for_a_start(job)
    home.check_same_job_on_disk(entry)
    return False


def _job_with_same_id(queue: HostQueue, entry: QuarantineEntry) -> Job | None:
    """The job that has an entry's id now. For a cluster's files, any job of that cluster."""
    job = entry.record.job
    if entry.record.origin is Origin.CLUSTER:
        return queue.live_clusters([job.cluster]).clusters.get(job.cluster)
    return queue.jobs([job]).get(job)
