"""janitor's side of the start gate.

While a job's files move, a sign stands in SPOOL: a link, named after the job, to its directory.
The job's start waits until the sign is gone. Only janitor can put one up, so no user can delay
a start. The directory is locked meanwhile, which tells a stalled janitor from a dead one.
"""

import contextlib
import fcntl
import os
import shlex
from collections.abc import Iterator

from janitor.condor.messages import Site
from janitor.errors import LeaveAloneError
from janitor.quarantine import disk
from janitor.reasons import Cause
from janitor.spool import fs
from janitor.spool.roots import Place, Root

DIRECTORY = "janitor-gate"
MODE = 0o755  # The hook runs as the job's user.


def gate_script(site: Site) -> str | None:
    """The script of the shadow's hook, if that hook is the gate of this spool."""
    try:
        flag, script, name, spool, _ = shlex.split(site.hook.arguments)
    except ValueError:
        return None
    return script if (flag, name, spool) == ("-c", DIRECTORY, site.spool) else None


def are_heeded(site: Site) -> bool:
    """HTCondor passes over a hook whose program is missing."""
    runs_gate = site.hook.calls_gate or gate_script(site) is not None
    return runs_gate and os.access(site.hook.program, os.X_OK)


def require_ours(main: Root, status: os.stat_result) -> None:
    if status.st_uid not in (os.geteuid(), *main.trusted) or status.st_mode & 0o022:
        raise LeaveAloneError(Cause.UNSAFE_PATH, f"others can write to {main.path}/{DIRECTORY}")


@contextlib.contextmanager
def posted(main: Root, place: Place) -> Iterator[None]:
    """No start of this job that begins from now on sends a file until the block ends."""
    with contextlib.ExitStack() as stack:
        with fs.Closing(place.root.open(place.levels)) as level:
            directory = stack.enter_context(fs.Closing(fs.open_directory(level, place.name)))
        # Whoever else has the lock must not stop the sweep, and the sign works without it.
        with contextlib.suppress(OSError):
            fcntl.flock(directory, fcntl.LOCK_EX | fcntl.LOCK_NB)
        with fs.Closing(_open(main)) as signs:
            disk.remove(signs, str(place.id))
            os.symlink(place.path, str(place.id), dir_fd=signs)
        stack.callback(_take_down, main, str(place.id))
        yield


def clear(main: Root) -> None:
    """Take down the signs of a janitor that was killed, once its files are back."""
    with contextlib.suppress(OSError):
        for name in os.listdir(f"{main.path}/{DIRECTORY}"):
            _take_down(main, name)


def _take_down(main: Root, name: str) -> None:
    # The hook passes a sign that is old and whose lock is free.
    with contextlib.suppress(OSError, LeaveAloneError), fs.Closing(_open(main)) as signs:
        disk.remove(signs, name)


def _open(main: Root) -> int:
    with fs.Closing(main.open()) as top:
        signs = disk.ensure_directory(top, DIRECTORY)
    with fs.Closing(signs):
        status = os.fstat(signs)
        require_ours(main, status)
        if status.st_mode & MODE != MODE:
            os.fchmod(signs, MODE)
        return os.dup(signs)
