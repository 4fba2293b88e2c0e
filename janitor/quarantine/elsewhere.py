"""Handing files over in a directory that the admin names with --to.

A job's directory lets only its owner in, so the files in it often have open modes. Outside it, they
must not become readable for anybody else.
"""

import errno
import os
import stat
from pathlib import Path

from janitor.core.errors import JanitorError
from janitor.quarantine import copying
from janitor.quarantine.stage import EntryStage
from janitor.spool import fs

_MAX_LINKS = 40


def open_target(to: Path, uid: int) -> int:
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
                _make_directory(parent, part, uid)
            fd = os.open(part, os.O_PATH | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=parent)
    with fs.Closing(fd):
        return fs.open_directory(fd, ".")


def _make_directory(parent: int, name: str, uid: int) -> None:
    """Inside a directory of the files' owner, it is theirs. Elsewhere, other owners can follow."""
    os.mkdir(name, 0o700, dir_fd=parent)
    with fs.Closing(fs.open_directory(parent, name)) as made:
        if os.listdir(made):
            return  # Somebody has put another directory in its place.
        if os.fstat(parent).st_uid != uid:
            os.fchmod(made, 0o755)
        elif os.geteuid() == 0:
            os.fchown(made, uid, -1)


def hand_over(entry: EntryStage, name: str, target: int, uid: int) -> bool:
    """Moves a file or tree to `target`. Returns True if it had to be copied instead."""
    directory, status = os.fstat(target), os.lstat(name, dir_fd=entry.fd)
    is_private = directory.st_uid in (uid, os.geteuid()) and not directory.st_mode & 0o011
    mode = stat.S_IMODE(status.st_mode)
    must_close = not is_private and not stat.S_ISLNK(status.st_mode)
    if must_close:
        os.chmod(name, mode & ~0o077, dir_fd=entry.fd)
    try:
        entry.give(target, name)
    except OSError as error:
        if error.errno != errno.EXDEV:
            raise
        with copying.private_directory_in(target) as private:
            copying.copy_out(entry.fd, name, private, target)
        return True
    finally:
        if must_close and fs.lstat(entry.fd, name):
            os.chmod(name, mode, dir_fd=entry.fd)
    return False
