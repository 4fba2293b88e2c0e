"""Listing, restoring and purging the entries in the quarantines of all spool roots."""

import contextlib
import os
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path

from janitor.condor.queue import HostQueue, ScheddQueue
from janitor.config import Config
from janitor.core import Job, JobId, JobSelector, Origin
from janitor.core.control import Control
from janitor.core.errors import (
    JanitorError,
    LeaveAloneError,
    LockedError,
    describe,
)
from janitor.core.text import plural
from janitor.quarantine import back_in_queue, home, recovery, store
from janitor.quarantine import purge as purging
from janitor.quarantine import restore as restoring
from janitor.quarantine.session import Ledger, Session, begin, new_id
from janitor.quarantine.store import QuarantineEntry
from janitor.spool.roots import Layout, Root

_ORPHANS_STAY = (
    "--all leaves the files of orphans. If the schedd has lost its queue, they are all "
    "that is left of those jobs. To purge them now, add --orphans."
)


@contextlib.contextmanager
def recovered(
    config: Config,
    main: Root,
    control: Control,
    ledger: Ledger,
    sweep_id: str = "",
    roots: Sequence[Root] = (),
) -> Iterator[Session]:
    """Takes the lock, cleans up after any earlier crash, and yields the session."""
    with begin(config.state_dir, main, control, ledger, sweep_id or new_id()) as session:
        known = store.known_roots(main)
        recover(session, known)
        adopt(session, [root for root in roots if root not in known])
        yield session


def recover(session: Session, roots: Iterable[Root]) -> None:
    for root in roots:
        try:
            recovery.recover(session, root)
        except (OSError, LeaveAloneError, JanitorError) as error:
            if isinstance(error, LockedError) or session.control.stopping:
                raise
            session.ledger.errors.append(
                f"Cannot use the spool directory {root.path}: {describe(error)}"
            )


def adopt(session: Session, roots: Sequence[Root]) -> None:
    """Recovers and registers roots that janitor does not know yet.

    Such a root can already have a quarantine, for example if it is a copy of another root.
    """
    recover(session, roots)
    for root in roots:
        # If the volume is full, a later command registers the root.
        with contextlib.suppress(OSError, LeaveAloneError):
            if os.path.lexists(root.quarantine_path):
                session.register(root)


def held(roots: Iterable[Root], job: JobId | None = None) -> list[QuarantineEntry]:
    """The entries in the quarantines of these roots, oldest first.

    An entry is left out if its purge has begun, or if it is unfinished and has no files.
    """
    found = [holding for root in roots for holding in store.holdings(root, job)]
    return sorted(
        (h for h in found if not h.is_being_deleted and (h.items or not h.unfinished)),
        key=lambda holding: holding.record.time,
    )


def notices_of_other_schedds(roots: Iterable[Root]) -> list[str]:
    return [
        f"{root.quarantine_path} also has {plural(count, 'entry', 'entries')} of the schedd {name}."
        " Only that schedd's janitor lists, restores or purges them."
        for root in roots
        for name, count in Counter(name for name, _ in store.entries_of_others(root)).most_common()
    ]


def without(
    holdings: Sequence[QuarantineEntry], others: Iterable[QuarantineEntry]
) -> list[QuarantineEntry]:
    paths = {holding.path for holding in others}
    return [holding for holding in holdings if holding.path not in paths]


def due(holdings: Sequence[QuarantineEntry], config: Config) -> list[QuarantineEntry]:
    """The entries that are to be purged now. Free space is judged for each volume separately."""
    volumes: dict[int, list[QuarantineEntry]] = {}
    for holding in holdings:
        volumes.setdefault(holding.root.device, []).append(holding)
    return [
        holding
        for on_volume in volumes.values()
        for holding in purging.due(
            on_volume, config, os.statvfs(on_volume[0].root.path), time.time()
        )
    ]


def delete_notes_of_departed_jobs(
    session: Session, layouts: Iterable[Layout], holdings: Sequence[QuarantineEntry]
) -> None:
    """Deletes the notes on jobs that no longer have files in their root.

    A note holds what later sweeps must know about a job. It stays while the quarantine has the
    job's files as an orphan's, because those files can still be restored.
    """
    for layout in layouts:
        if layout.errors or layout.notices:
            continue  # The scan of this root may have missed some jobs.
        if not (noted := store.noted_jobs(layout.root)):
            continue
        places = [*layout.places, *(p for p, _ in layout.transfers), *layout.cluster_files.values()]
        present = {place.id for place in places}
        present |= {holding.record.job for holding in holdings if holding.record.of_orphan}
        present |= {job for _, job in store.entries_of_others(layout.root)}
        for job in noted - set(map(str, present)):
            try:
                session.forget(layout.root, job)
            except OSError as error:
                session.ledger.errors.append(
                    f"Cannot delete janitor's note on job {job}: {error.strerror}."
                )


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
    before: float | None = None,
    queue: ScheddQueue | None = None,
    roots: Sequence[Root] = (),
) -> tuple[Ledger, list[QuarantineEntry]]:
    """Purges the entries of `job`, or else the due ones and those that the flags add.

    `everything` takes all entries but those of orphans, and `orphans` adds those. Returns a ledger
    of what was purged (or would be, without `commit`), and the damaged entries that were left. If
    `queue` is given, an orphan whose job may be back in the queue is purged only if `job` names it.
    """
    ledger = Ledger()
    lock = recovered(config, main, control, ledger, roots=roots)
    with lock if commit else contextlib.nullcontext() as session:
        holdings = [
            holding
            for holding in held(roots or store.known_roots(main))
            if not holding.unfinished and (job is None or job.matches(holding.record.job))
            if before is None or holding.record.time < before
        ]
        due_now = {holding.path for holding in due(holdings, config)}

        def is_chosen(holding: QuarantineEntry) -> bool:
            if holding.record.of_orphan and not (job or orphans):
                return holding.path in due_now and not everything
            if holding.damage:
                return damaged
            return bool(job) or everything or holding.record.of_orphan or holding.path in due_now

        chosen = list(filter(is_chosen, holdings))
        left = without(holdings, chosen)
        broken = [holding for holding in left if holding.damage]
        if everything and not orphans and any(holding.record.of_orphan for holding in left):
            ledger.notices.append(_ORPHANS_STAY)
        ledger.notices += notices_of_other_schedds(roots)
        if queue and not job:
            candidates = holdings if everything else chosen
            spared, notices = queue.or_its_log(partial(orphans_to_keep, candidates))
            chosen = without(chosen, spared)
            ledger.notices += notices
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
    generation: str | None,
    to: Path | None,
    queue: ScheddQueue | None = None,
    roots: Sequence[Root] = (),
) -> restoring.Restored:
    """Restores a job's files to where they came from, or into the directory `to`.

    Without `queue`, only the files on the disk can show that the job is still the same job.

    If a root was copied, both roots have entries of the same names. The entry in the root that
    comes first in `roots` is used.
    """
    ledger = Ledger()
    with recovered(config, main, control, ledger, roots=roots) as session:
        by_name: dict[str, QuarantineEntry] = {}
        for holding in held(roots or store.known_roots(main), job):
            if holding.items:
                by_name.setdefault(holding.name, holding)
        holdings = list(reversed(by_name.values()))
        if not holdings:
            done = (
                " janitor has just put back the files of a sweep that was interrupted."
                if ledger.recovered
                else ""
            )
            raise JanitorError(
                f"The quarantine has no files of job {job}.{done} See `janitor quarantine list`."
            )
        chosen = restoring.select(holdings, generation)
        if not chosen:
            names = sorted({name for holding in holdings for name in holding.generations})
            listed = ", ".join([*names[:40], "..."] if len(names) > 40 else names)
            raise JanitorError(
                f"The quarantine has no checkpoint {generation} of job {job}. It has these: "
                f"{listed}."
            )
        result = restoring.restore(session, chosen, to, config, partial(_check_job, queue))
    result.errors += ledger.errors
    return result


def _check_job(queue: ScheddQueue | None, holding: QuarantineEntry) -> bool:
    """Raises unless the entry's files may go back. Returns whether the job waits for a start.

    The schedd is asked first. If it does not answer, the job is looked up in job_queue.log. If that
    fails too, the check uses the files in the job's directory.
    """
    if queue is None:  # As in the demo, where no job runs.
        home.check_same_job_on_disk(holding)
        return True
    job, is_live = queue.or_its_log(lambda q: (_job_with_same_id(q, holding), bool(q.live)))
    # job_queue.log is a few seconds behind the schedd. So it is not used for a dead transfer, which
    # must not go back to a job that has just started.
    if is_live or (job and holding.record.origin is not Origin.TRANSFER):
        home.check_safe_to_restore(holding, job)
        return home.waits_for_a_start(job)
    home.check_same_job_on_disk(holding)
    return False


def _job_with_same_id(queue: HostQueue, holding: QuarantineEntry) -> Job | None:
    """The job that has an entry's id now. For a cluster's files, any job of that cluster."""
    job = holding.record.job
    if holding.record.origin is Origin.CLUSTER:
        return queue.live_clusters([job.cluster]).clusters.get(job.cluster)
    return queue.jobs([job]).get(job)


def orphans_to_keep(
    holdings: Sequence[QuarantineEntry], queue: HostQueue, janitor: str = "janitor"
) -> tuple[list[QuarantineEntry], list[str]]:
    """The orphans' entries that `janitor quarantine purge` keeps, and notices that say why.

    An entry is kept if its job is back in the queue, or if the queue's contents are unknown.
    """
    orphans = [holding for holding in holdings if holding.record.of_orphan]
    back = back_in_queue.entries(orphans, queue)
    if queue.is_whole or not orphans:
        return back, back_in_queue.notices(back, janitor)
    return orphans, [
        "janitor cannot ask the schedd or read the job queue log, so it cannot tell whether an "
        "orphan's job is back in the queue. The files of orphans therefore stay in the "
        f"quarantine. To purge those of one job, name it: {janitor} quarantine purge JOB --commit"
    ]
