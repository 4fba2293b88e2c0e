"""Putting files back. A generation comes back whole or not at all, and overwrites nothing."""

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
    copied: bool = False  # to another file system, so the quarantine still holds them
    errors: list[str] = []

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
    """The generation with this name, or with a file of this name, and all that it may need."""
    items = [item for holding in holdings for item in holding.items]
    generations = {item.generation for item in items} if wanted is None else _named(items, wanted)
    if generations:
        # ISOs that went by their time alone, or in a later sweep, may be this generation's.
        generations.add(LEFTOVERS)
    chosen = [(h, [item for item in h.items if _users(item) & generations]) for h in holdings]
    return [(holding, items) for holding, items in chosen if items]


def _named(items: Sequence[Item], wanted: str) -> set[str]:
    for fold in (str, str.lower):
        if found := {
            item.generation
            for item in items
            if fold(wanted) in (fold(unescape(item.generation)), fold(unescape(item.name)))
        }:
            return found
    return set()


def _users(item: Item) -> set[str]:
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
    """Give the newest entry first: of two copies of a name, the first wins."""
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


def _unobstructed(items: list[Item], target: int, result: Restored) -> list[Item]:
    present = [item for item in items if fs.lstat(target, unescape(item.name))]
    blocked = {generation: unescape(item.name) for item in present for generation in _users(item)}
    for generation, name in sorted(blocked.items()):
        result.errors.append(
            f"{unescape(generation)} stays in the quarantine: {result.target}/{name} exists. "
            "Use --to with an empty directory."
        )
    coming = {item.generation for item in items} - blocked.keys()
    return [item for item in items if _users(item) & coming]


def _restore_home(
    session: Session,
    holding: Holding,
    stage: EntryStage,
    items: list[Item],
    check_safe_to_restore: Callable[[Holding], None],
    result: Restored,
) -> None:
    with home.opened(holding) as (target, path):
        result.target = path
        items = _unobstructed(items, target, result)
        # The job's own directory speaks for the whole restore.
        result.target = path if holding.record.of_orphan else path.removesuffix(".tmp")
        if not items:
            return
        # The note keeps later sweeps off these names, and tells recovery what to finish.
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
        _conclude(session, holding, stage, target, items, stuck, result)


def _give_back_transfer(
    stage: EntryStage, target: int, items: list[Item], check_safe_to_restore: Callable[[], None]
) -> dict[str, OSError]:
    """Ask, move, ask again: after a start, these files would join the job's next checkpoint."""
    ours = {name: os.lstat(name, dir_fd=stage.fd) for name in names_of(items)}
    stuck = stage.give_back(target, list(ours))
    try:
        check_safe_to_restore()
    except (LeaveAloneError, JanitorError):
        for name in ours.keys() - stuck.keys():
            now, then = fs.lstat(target, name), ours[name]
            if now and (now.st_ino, now.st_mtime_ns) == (then.st_ino, then.st_mtime_ns):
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
        items = _unobstructed(items, target, result)
        stuck = stage.give_back(target, names_of(items))
        abroad = [name for name, error in stuck.items() if error.errno == errno.EXDEV]

        def copy(name: str) -> None:
            copying.copy_out(stage.fd, name, target)
            del stuck[name]
            result.copied = True

        stuck.update(deliver(session.control.track(abroad, "Copying"), copy))
        _conclude(session, holding, stage, target, items, stuck, result)


def _open_target(to: Path, uid: int) -> int:
    """The path may lead through a user's directory, so only root's and our own links count."""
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
    # A new directory is private to the files' owner, as their old one was.
    if status is None and os.geteuid() == 0 and not os.listdir(target):
        os.fchown(target, uid, -1)
    return target


def _conclude(
    session: Session,
    holding: Holding,
    stage: EntryStage,
    target: int,
    items: list[Item],
    stuck: dict[str, OSError],
    result: Restored,
) -> None:
    back = [item for item in items if unescape(item.name) not in stuck]
    result.items += back
    result.errors += [f"{name} stays in the quarantine: {e.strerror}." for name, e in stuck.items()]
    if back:
        session.audit_entry("restore", holding, back, target=result.target)
    os.fsync(target)
    stage.settle()
