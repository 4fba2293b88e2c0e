"""Every system call in janitor that moves or removes a file is in this module.

`make lint` refuses such a call anywhere else. Each function takes the descriptor of an open
directory and a name in that directory, and never a whole path.
"""

import contextlib
import ctypes
import errno
import os
import re
import stat
from collections.abc import Callable, Iterator

from janitor.core.errors import LeaveAloneError
from janitor.core.reasons import Cause
from janitor.spool import fs, tree

_RENAME_NOREPLACE = 1
_FALLOC_FL_KEEP_SIZE = 1
_KEPT_BY_NFS = re.compile(r"\.nfs[0-9a-f]{24}")
_libc = ctypes.CDLL(None, use_errno=True)


def rename_new(
    source: int, name: str, target: int, new_name: str, source_is_private: bool = False
) -> None:
    """Renames a file or directory. Raises FileExistsError where os.rename would overwrite.

    `source_is_private` says that no other program can replace the file in the meantime.
    """
    old, new = os.fsencode(name), os.fsencode(new_name)
    code = errno.ENOSYS
    if hasattr(_libc, "renameat2"):
        if _libc.renameat2(source, old, target, new, _RENAME_NOREPLACE) == 0:
            return
        code = ctypes.get_errno()
    if code not in (errno.EINVAL, errno.ENOSYS):
        raise OSError(code, os.strerror(code), new_name)
    # RENAME_NOREPLACE is not available, as on NFS. But a new link never overwrites either.
    if source_is_private and stat.S_ISREG(os.lstat(name, dir_fd=source).st_mode):
        with contextlib.suppress(PermissionError):  # Some file systems have no hard links.
            os.link(name, new_name, src_dir_fd=source, dst_dir_fd=target, follow_symlinks=False)
            os.unlink(name, dir_fd=source)
            return
    # What is left is a new name of janitor's own, or a directory, which cannot replace any data.
    if fs.lstat(target, new_name):
        raise FileExistsError(errno.EEXIST, os.strerror(errno.EEXIST), new_name)
    os.rename(name, new_name, src_dir_fd=source, dst_dir_fd=target)


def rename_record(entry: int, old: str, new: str) -> None:
    """Changes the state of a quarantine entry, which is stored as the name of its record file."""
    os.rename(old, new, src_dir_fd=entry, dst_dir_fd=entry)


def remove_empty(parent: int, name: str) -> None:
    """Fails unless the directory is empty."""
    os.rmdir(name, dir_fd=parent)


def ensure_directory(parent: int, name: str) -> int:
    """Opens a directory, and first makes it with mode 0700 if it is missing."""
    with contextlib.suppress(FileExistsError):
        os.mkdir(name, 0o700, dir_fd=parent)
        os.fsync(parent)
    return fs.open_directory(parent, name)


def create(parent: int, name: str) -> int:
    return os.open(name, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600, dir_fd=parent)


def write_durably(parent: int, name: str, data: bytes, mode: int = 0o600) -> None:
    with open(create(parent, name), "wb") as stream:
        os.fchmod(stream.fileno(), mode)  # This sets the exact mode, whatever the umask is.
        stream.write(data)
        stream.flush()
        os.fsync(stream.fileno())


def replace_durably(parent: int, name: str, data: bytes, mode: int = 0o600) -> None:
    """Replaces one of janitor's own files in a single step: a note, the metrics or the limits."""
    with replacing(parent, name) as draft:
        write_durably(parent, draft, data, mode)
    os.fsync(parent)


@contextlib.contextmanager
def replacing(parent: int, name: str) -> Iterator[str]:
    """Yields the name of a draft, which then takes the place of one of janitor's own files."""
    draft = f"{name}.new"
    remove_file(parent, draft)
    try:
        yield draft
        os.rename(draft, name, src_dir_fd=parent, dst_dir_fd=parent)
    except Exception:
        remove_file(parent, draft)
        raise


def overwrite(parent: int, name: str, data: bytes) -> None:
    """Writes into the blocks of one of janitor's own files, which works on a full volume."""
    with fs.Closing(
        os.open(name, os.O_WRONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=parent)
    ) as fd:
        status = os.fstat(fd)
        if not stat.S_ISREG(status.st_mode) or status.st_nlink > 1:
            raise LeaveAloneError(Cause.UNSAFE_PATH, f"{name} is not a file of janitor's own")
        if os.pwrite(fd, data, 0) < len(data):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        os.fsync(fd)


def shorten(fd: int, size: int) -> None:
    """Frees a file's blocks beyond `size` at once, even if another process has the file open."""
    os.ftruncate(fd, size)
    os.fsync(fd)


def allocate_beyond_end(fd: int, length: int) -> None:
    """Gives a file blocks for later writes, as far as the file system can. Its size stays."""
    size = ctypes.c_int64(os.fstat(fd).st_size)
    _libc.fallocate64(fd, _FALLOC_FL_KEEP_SIZE, size, ctypes.c_int64(length))


def remove_file(parent: int, name: str) -> None:
    """Deletes a file if it exists. It fails on a directory."""
    with contextlib.suppress(FileNotFoundError):
        os.unlink(name, dir_fd=parent)


def remove(parent: int, name: str, proceed: Callable[[], None] = lambda: None) -> None:
    """Deletes a file or a whole tree, if it exists.

    A link is deleted and never followed. At a mount point, this raises LeaveAloneError. `proceed`
    is called before each step, and can raise to stop the work.

    On NFS, a deleted file that a process still has open stays under a name that begins with .nfs,
    until it is closed. That is no error. The file and the directories above it are left.
    """
    for found in tree.walk(parent, name):
        proceed()
        if found.done:
            with _unless_still_open(found):
                os.rmdir(found.name, dir_fd=found.parent)
        elif not stat.S_ISDIR(found.status.st_mode):
            with _unless_still_open(found):
                os.unlink(found.name, dir_fd=found.parent)
        elif found.status.st_uid == os.geteuid() != 0 and ~found.status.st_mode & 0o700:
            # Unless janitor runs as root, it cannot empty a read-only directory that it owns.
            os.chmod(found.name, 0o700, dir_fd=found.parent, follow_symlinks=False)


def empty(parent: int, name: str, proceed: Callable[[], None]) -> None:
    """Frees the space of a file or a tree that is to be deleted, but leaves its name."""
    mode = os.lstat(name, dir_fd=parent).st_mode
    if not (stat.S_ISDIR(mode) or stat.S_ISREG(mode)):
        return
    flags = os.O_DIRECTORY if stat.S_ISDIR(mode) else os.O_WRONLY
    with fs.Closing(os.open(name, flags | os.O_NOFOLLOW, dir_fd=parent)) as fd:
        if fs.mount_id(fd) != fs.mount_id(parent):
            raise LeaveAloneError(Cause.UNSAFE_PATH, f"{name} is a mount point")
        if stat.S_ISDIR(mode):
            for child in os.listdir(fd):
                remove(fd, child, proceed)
        elif os.fstat(fd).st_nlink == 1:  # The data may be another name's too.
            shorten(fd, 0)


@contextlib.contextmanager
def _unless_still_open(found: tree.Found) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        is_in_use = error.errno in (errno.EBUSY, errno.ENOTEMPTY)
        if not (is_in_use and has_only_open_files(found.parent, found.name)):
            raise


def has_only_open_files(parent: int, name: str) -> bool:
    """Whether every file of a tree is one that NFS keeps because it is open."""
    files = (found for found in tree.walk(parent, name) if not stat.S_ISDIR(found.status.st_mode))
    return all(_KEPT_BY_NFS.fullmatch(found.name) for found in files)
