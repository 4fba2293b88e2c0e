"""Putting quarantined files back, without overwriting anything.

A generation, which is a group of files such as one checkpoint, is restored only if none of its
names is in use at the target.
"""

import errno
import os
import stat
from collections.abc import Callable, Sequence
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace
from typing_extensions import deprecated

from janitor.errors import JanitorError, LeaveAloneError, describe
from janitor.model import LEFTOVERS, Amount, Origin
from janitor.quarantine import copying, home, store
from janitor.quarantine.record import (
    Item,
    State,
    amount_of,
    files_in,
    names_of,
    size_of,
    unescape,
)
from janitor.quarantine.session import Session
from janitor.quarantine.stage import EntryStage, deliver
from janitor.quarantine.store import Holding
from janitor.spool import fs
from janitor.spool.directory import JobDirectory

_MAX_LINKS = 40


class Restored(Struct):
    target: str = ""
    items: list[Item] = []
    # Files were copied to another file system, so the quarantine still has them.
    copied: bool = False
    errors: list[str] = []
    origins: set[Origin] = set()  # Where the restored items had been taken from.

    @property
    def size(self) -> int:
        return size_of(self.items)

    @property
    def amount(self) -> Amount:
        return amount_of(self.items)

    @property
    def files(self) -> int:
        return files_in(self.items)


def select(holdings: Sequence[Holding], wanted: str | None) -> list[tuple[Holding, list[Item]]]:
    """The items to restore from each entry.

    `wanted` is the name of a generation or of one of its files, and None selects everything. The
    result includes the files of other generations that the wanted generation may need.
    """
    items = [item for holding in holdings for item in holding.items]
    generations = (
        {item.generation for item in items} if wanted is None else _generations_named(items, wanted)
    )
    if generations:
        # "Leftovers" are files that were assigned to no checkpoint. A VMware checkpoint may still
        # need an ISO image among them, if the image was judged by its time alone or was taken by a
        # later sweep.
        generations.add(LEFTOVERS)
    chosen = [
        (h, [item for item in h.items if _generations_using(item) & generations]) for h in holdings
    ]
    return [(holding, items) for holding, items in chosen if items]


def _generations_named(items: Sequence[Item], wanted: str) -> set[str]:
    """The generations that have this name, or a file of this name.

    Case is ignored only if nothing matches exactly.
    """
    for fold in (str, str.lower):
        if found := {
            item.generation
            for item in items
            if fold(wanted) in (fold(unescape(item.generation)), fold(unescape(item.name)))
        }:
            return found
    return set()


def _generations_using(item: Item) -> set[str]:
    """The item's own generation, and the other generations that need the item."""
    return {item.generation, *item.needed_by}


@deprecated("Kept only for release 1.0.0. Use home.home_of.", category=None)
def home_of(holding: Holding) -> JobDirectory:
    return home.home_of(holding)


def restore(
    session: Session,
    chosen: Sequence[tuple[Holding, list[Item]]],
    to: Path | None,
    check_safe_to_restore: Callable[[Holding], None] = lambda _: None,
) -> Restored:
    """Restores the items into the directory `to`, or if that is None, to where they came from.

    The caller must list the newest entry first. If two entries have a file of the same name, only
    the first is restored.
    """
    result = Restored()
    for holding, items in chosen:
        session.control.proceed()
        try:
            if to is None:
                check_safe_to_restore(holding)
            with EntryStage(session.quarantine(holding.root), holding.name, holding.state) as stage:
                if to is None:
                    _restore_home(session, holding, stage, items, check_safe_to_restore, result)
                else:
                    _restore_to(session, holding, stage, items, to, result)
        except (OSError, LeaveAloneError) as error:
            hint = "" if to else " Use --to DIR to get the files elsewhere."
            result.errors.append(
                f"Cannot restore job {holding.record.job}: {describe(error)}.{hint}"
            )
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
    holding: Holding,
    stage: EntryStage,
    items: list[Item],
    check_safe_to_restore: Callable[[Holding], None],
    result: Restored,
) -> None:
    """Restores items to their "home", which is the directory that they came from."""
    with home.opened(holding) as (target, path):
        result.target = path
        items = _without_name_conflicts(items, target, result)
        # The report names one target for the whole restore: the job's directory, and not its .tmp.
        result.target = path if holding.record.of_orphan else path.removesuffix(".tmp")
        if not items:
            return
        # The job's note keeps later sweeps from taking these files again. After a crash, it also
        # tells recovery which files were being restored.
        job = holding.record.job
        note = store.read_note(holding.root, job, holding.record.submitted)
        restored = note.restored | set(map(holding.noted_as, items))
        session.write_note(holding.root, job, replace(note, restored=restored))
        stage.become(State.RESTORING)
        if holding.record.origin is Origin.TRANSFER:
            stuck = _give_back_transfer(
                stage, target, items, lambda: check_safe_to_restore(holding)
            )
        else:
            stuck = stage.give_back(target, names_of(items))
        _finish_restore(session, holding, stage, target, items, stuck, result)


def _give_back_transfer(
    stage: EntryStage, target: int, items: list[Item], check_safe_to_restore: Callable[[], None]
) -> dict[str, OSError]:
    """Puts a dead transfer back into .tmp, and then checks again that the job has not started.

    After a start, these files would become part of the job's next checkpoint. So if the check
    fails, they return to the quarantine, except for any file that the job has written since.
    """
    statuses = {name: os.lstat(name, dir_fd=stage.fd) for name in names_of(items)}
    stuck = stage.give_back(target, list(statuses))
    try:
        check_safe_to_restore()
    except (LeaveAloneError, JanitorError):
        for name in statuses.keys() - stuck.keys():
            now, before = fs.lstat(target, name), statuses[name]
            if now and (now.st_ino, now.st_mtime_ns) == (before.st_ino, before.st_mtime_ns):
                stage.take(target, name)
        stage.settle()
        raise
    return stuck


def _restore_to(
    session: Session,
    holding: Holding,
    stage: EntryStage,
    items: list[Item],
    to: Path,
    result: Restored,
) -> None:
    result.target = str(to.absolute())
    with fs.Closing(_open_target(to, holding.record.uid)) as target:
        items = _without_name_conflicts(items, target, result)
        stuck = stage.give_back(target, names_of(items))
        to_copy = [name for name, error in stuck.items() if error.errno == errno.EXDEV]

        def copy(name: str) -> None:
            copying.copy_out(stage.fd, name, target)
            del stuck[name]
            result.copied = True

        stuck.update(deliver(session.control.track(to_copy, "Copying"), copy))
        _finish_restore(session, holding, stage, target, items, stuck, result)


def _open_target(to: Path, uid: int) -> int:
    """Opens the directory `to`, and creates it and its parents if they are missing.

    The path may lead through a user's directory, where the user could have placed a link. So a link
    is followed only if it belongs to root or to the account that janitor runs as.
    """
    pending, links = list(reversed(to.absolute().parts)), 0
    fd = fs.open_directory(None, "/")
    while pending:
        with fs.Closing(fd) as parent:
            part = pending.pop()
            status = fs.lstat(parent, part)
            if status and stat.S_ISLNK(status.st_mode):
                if status.st_uid not in (0, os.geteuid()) or (links := links + 1) > _MAX_LINKS:
                    raise JanitorError(
                        f"{to} leads through another user's link, {part}. Choose another."
                    )
                pending += reversed(Path(os.readlink(part, dir_fd=parent)).parts)
                fd = os.dup(parent)
                continue
            if status is None:
                os.mkdir(part, 0o755 if pending else 0o700, dir_fd=parent)
            fd = os.open(part, os.O_PATH | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=parent)
    with fs.Closing(fd):
        target = fs.open_directory(fd, ".")
    # A new directory has mode 0700 and belongs to the files' owner, as the job's directory did.
    if status is None and os.geteuid() == 0 and not os.listdir(target):
        os.fchown(target, uid, -1)
    return target


def _finish_restore(
    session: Session,
    holding: Holding,
    stage: EntryStage,
    target: int,
    items: list[Item],
    stuck: dict[str, OSError],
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
        result.origins.add(holding.record.origin)
        session.audit_entry("restore", holding, back, target=result.target)
    os.fsync(target)
    stage.settle()
