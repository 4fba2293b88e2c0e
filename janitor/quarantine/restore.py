"""Putting quarantined files back, without overwriting anything.

A generation, which is a group of files such as one checkpoint, is restored only if none of its
names is in use at the target.
"""

import errno
import os
from collections.abc import Callable, Sequence
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from janitor.config import Config
from janitor.core import LEFTOVERS, Amount, Origin
from janitor.core.errors import JanitorError, LeaveAloneError, describe
from janitor.core.reasons import Cause
from janitor.core.text import printable
from janitor.core.units import human_size
from janitor.core.wildcard import wildcard
from janitor.quarantine import copying, elsewhere, home, store
from janitor.quarantine.record import (
    Item,
    State,
    amount_of,
    escape,
    names_of,
    unescape,
)
from janitor.quarantine.session import Session
from janitor.quarantine.stage import EntryStage, deliver
from janitor.quarantine.store import QuarantineEntry
from janitor.spool import fs

# It raises if an entry's files may not go back to their job. Otherwise it returns whether the job
# will get them at a start, so that the quarantine need not keep them.
CheckJob = Callable[[QuarantineEntry], bool]


class Restored(Struct):
    target: str = ""
    items: list[Item] = []
    copied: bool = False  # Files were copied, so the quarantine still has them.
    errors: list[str] = []
    origins: set[Origin] = set()  # Where the restored items had been taken from.

    @property
    def amount(self) -> Amount:
        return amount_of(self.items)


def select(
    entries: Sequence[QuarantineEntry], wanted: set[str] | None
) -> list[tuple[QuarantineEntry, list[Item]]]:
    """The items to restore from each entry.

    `wanted` has the generations, and None selects everything. The result includes the files of
    other generations that the wanted ones may need.
    """
    if wanted is None:
        wanted = {item.generation for entry in entries for item in entry.items}
    # "Leftovers" are files that were assigned to no checkpoint. A VMware checkpoint may still need
    # an ISO image among them, if the image was judged by its time alone or was taken by a later
    # sweep.
    generations = wanted | {LEFTOVERS}
    chosen = [
        (e, [item for item in e.items if _generations_using(item) & generations]) for e in entries
    ]
    return [(entry, items) for entry, items in chosen if items]


def generations_named(entries: Sequence[QuarantineEntry], wanted: str) -> set[str]:
    """The generations that have this name or a file of this name, in any form that janitor prints.

    Case and the percent-encoding of the audit log count only if nothing matches without them.
    After that, `wanted` is taken as a pattern. So a file with * in its name can be named alone.
    """
    names = [
        (unescape(name), item.generation)
        for entry in entries
        for item in entry.items
        for name in (item.generation, item.name, entry.noted_as(item))
    ]
    for fold in (printable, lambda name: printable(name).lower()):
        if found := {generation for name, generation in names if fold(name) == fold(wanted)}:
            return found
    if found := {generation for name, generation in names if escape(name) == wanted}:
        return found
    pattern = wildcard(wanted)
    return {
        generation
        for name, generation in names
        # Otherwise *.tmp* or *0* would match the directory in the path of each file of a transfer.
        if ("/" in wanted or "/" not in name) and pattern.match(printable(name))
    }


def _generations_using(item: Item) -> set[str]:
    """The item's own generation, and the other generations that need the item."""
    return {item.generation, *item.needed_by}


def restore(
    session: Session,
    chosen: Sequence[tuple[QuarantineEntry, list[Item]]],
    to: Path | None,
    config: Config,
    check_job: CheckJob,
) -> Restored:
    """Restores the items into the directory `to`, or if that is None, to where they came from.

    The caller must list the newest entry first. If two entries have a file of the same name, only
    the first is restored.
    """
    result = Restored()
    for entry, items in chosen:
        session.control.proceed()
        try:
            with EntryStage(session.quarantine(entry.root), entry.name, entry.state) as stage:
                if to is None:
                    _restore_home(session, entry, stage, items, config, check_job, result)
                else:
                    _restore_to(session, entry, stage, items, to, result)
        except (OSError, LeaveAloneError) as error:
            hint = "" if to else " Use --to DIR to get the files elsewhere."
            result.errors.append(f"Cannot restore job {entry.record.job}: {describe(error)}.{hint}")
    return result


def _without_name_conflicts(items: list[Item], target: int, result: Restored) -> list[Item]:
    """The items to restore, without the generations for which a name already exists in `target`.

    Each generation that is left out adds an error to `result`.
    """
    present = [item for item in items if fs.lstat(target, unescape(item.name))]
    blocked = {
        generation: unescape(item.name)
        for item in present
        for generation in _generations_using(item)
    }
    for generation, name in sorted(blocked.items()):
        result.errors.append(
            f"{unescape(generation)} stays in the quarantine: {result.target}/{name} exists. "
            "Use --to with an empty directory."
        )
    coming = {item.generation for item in items} - blocked.keys()
    return [item for item in items if _generations_using(item) & coming]


def _restore_home(
    session: Session,
    entry: QuarantineEntry,
    stage: EntryStage,
    items: list[Item],
    config: Config,
    check_job: CheckJob,
    result: Restored,
) -> None:
    """Restores items to their "home", which is the directory that they came from."""
    must_copy = not check_job(entry) and entry.record.origin is Origin.DIRECTORY
    with home.opened(entry) as (target, path):
        result.target = path
        items = _without_name_conflicts(items, target, result)
        # The report names one target for the whole restore: the job's directory, and not its .tmp.
        result.target = path if entry.record.of_orphan else path.removesuffix(".tmp")
        if not items:
            return
        if must_copy:
            _require_room(target, amount_of(items), config)
        # The job's note keeps later sweeps from taking these files again.
        job = entry.record.job
        note = store.read_note(entry.root, job, entry.record.submitted)
        restored = note.restored | set(map(entry.noted_as, items))
        session.write_note(entry.root, job, replace(note, restored=restored))
        names, copied = names_of(items), []
        stage.become(State.UNLOGGED if must_copy else State.RESTORING)
        if must_copy:
            stuck, copied = _copy(session, stage, stage.fd, target, names), names
        elif entry.record.origin is Origin.TRANSFER:
            stuck = _give_back_transfer(session, stage, target, names, lambda: check_job(entry))
        else:
            stuck = stage.give_back(target, names)
            back = [name for name in names if name not in stuck]
            if entry.record.origin is Origin.DIRECTORY and _has_started(entry, check_job):
                failed = _copy(session, stage, target, stage.fd, back)
                copied = [name for name in back if name not in failed]
                result.errors += [
                    f"The job has just started, and the quarantine could not keep a copy of {name}"
                    f" ({describe(error)}). Copy it out of {path} before the job ends."
                    for name, error in failed.items()
                ]
        _finish_restore(session, entry, stage, target, items, stuck, copied, result)


def _has_started(entry: QuarantineEntry, check_job: CheckJob) -> bool:
    """A job that started during the restore may not have got the files."""
    try:
        return not check_job(entry)
    except (LeaveAloneError, JanitorError):
        return True


def _require_room(target: int, copies: Amount, config: Config) -> None:
    """The copies must not leave so little that a sweep would purge the entry early."""
    volume = os.fstatvfs(target)
    needed = copies.allocated + config.wanted_free(volume.f_blocks * volume.f_frsize)
    if (free := volume.f_bavail * volume.f_frsize) < needed:
        raise LeaveAloneError(
            Cause.NO_SPACE,
            "the job may end before it starts again, so it can only get copies. They need "
            f"{human_size(needed)} of free space, and the volume has {human_size(free)}",
        )


def _copy(
    session: Session, stage: EntryStage, source: int, target: int, names: list[str]
) -> dict[str, OSError]:
    """Copies between an entry and its home. Returns the names that failed, with their errors."""
    with fs.Closing(stage.open_for_copies()) as private:

        def copy(name: str) -> None:
            session.control.beat()
            copying.copy_out(source, name, private, target)

        return deliver(names, copy)


def _give_back_transfer(
    session: Session,
    stage: EntryStage,
    target: int,
    names: list[str],
    check_job: Callable[[], bool],
) -> dict[str, OSError]:
    """Puts a dead transfer back into .tmp, and then checks again that the job has not started.

    After a start, these files would become part of the job's next checkpoint. So if the check
    fails, they return to the quarantine, except for any file that the job has written since.
    """
    statuses = {name: os.lstat(name, dir_fd=stage.fd) for name in names}
    stuck = stage.give_back(target, names)
    try:
        check_job()
    except (LeaveAloneError, JanitorError):
        for name in statuses.keys() - stuck.keys():
            now, before = fs.lstat(target, name), statuses[name]
            if now and (now.st_ino, now.st_mtime_ns) == (before.st_ino, before.st_mtime_ns):
                stage.take(target, name)
        stage.settle(session.audit)
        raise
    return stuck


def _restore_to(
    session: Session,
    entry: QuarantineEntry,
    stage: EntryStage,
    items: list[Item],
    to: Path,
    result: Restored,
) -> None:
    result.target, uid = str(to.absolute()), entry.record.uid
    with fs.Closing(elsewhere.open_target(to, uid)) as target:
        items, copied = _without_name_conflicts(items, target, result), []

        def hand_over(name: str) -> None:
            session.control.proceed()
            if elsewhere.hand_over(stage, name, target, uid):
                copied.append(name)

        stage.become(State.UNLOGGED)
        stuck = deliver(names_of(items), hand_over)
        _finish_restore(session, entry, stage, target, items, stuck, copied, result)


def _finish_restore(
    session: Session,
    entry: QuarantineEntry,
    stage: EntryStage,
    target: int,
    items: list[Item],
    stuck: dict[str, OSError],
    copied: list[str],
    result: Restored,
) -> None:
    """Reports which items were restored, and removes the entry if it is now empty."""
    back = [item for item in items if unescape(item.name) not in stuck]
    result.items += back
    result.errors += [f"{name} stays in the quarantine: {e.strerror}." for name, e in stuck.items()]
    if any(error.errno == errno.EDQUOT for error in stuck.values()):
        result.errors.append(
            "The job's directory needs more space for the file names, and the owner's quota does "
            "not allow that. Raise the quota, and restore again."
        )
    if back:
        result.origins.add(entry.record.origin)
        result.copied |= bool(copied)
    os.fsync(target)
    os.fsync(stage.fd)
    more = {"copied": True} if copied else {}
    session.audit_entry("restore", entry, back, target=result.target, **more)
    stage.settle(session.audit)
