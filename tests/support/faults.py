"""Making things go wrong at a chosen moment."""

import contextlib
import functools
import os
import signal
import subprocess
from pathlib import Path

from janitor import sweep
from janitor.condor.queue import ScheddQueue
from janitor.config import Mode
from janitor.core.control import Control
from janitor.quarantine import disk
from tests.support.pool import IS_ROOT

# Root without its right to ignore modes meets the same refusals as any other account.
WITHOUT_PRIVILEGE = ("setpriv", "--bounding-set=-dac_override,-dac_read_search") if IS_ROOT else ()

CHANGES = {
    os: ("mkdir", "rename", "unlink", "rmdir", "symlink", "fsync", "write"),
    disk: ("rename_new", "create"),
}


@contextlib.contextmanager
def frozen(pool):
    """Stops the schedd. Yields a function that lets it go on before the block has ended."""
    pid = pool.schedd_pid()
    thaw = functools.partial(os.kill, pid, signal.SIGCONT)
    os.kill(pid, signal.SIGSTOP)
    try:
        yield thaw
    finally:
        thaw()


@contextlib.contextmanager
def mounted(point, *arguments):
    subprocess.run(["mount", *arguments, point], check=True)
    try:
        yield
    finally:
        subprocess.run(["umount", "--lazy", point], check=True)


def children(pid):
    tasks = Path(f"/proc/{pid}/task").iterdir()
    return [int(child) for task in tasks for child in (task / "children").read_text().split()]


def before_each_change(patch, hook):
    """Calls hook(name, arguments, options) ahead of every call that changes a file."""

    def wrap(name, real):
        def wrapper(*arguments, **options):
            # Of all writes, only the audit log's go to a file.
            if name != "write" or os.path.isfile(f"/proc/self/fd/{arguments[0]}"):
                hook(name, arguments, options)
            return real(*arguments, **options)

        return wrapper

    for module, names in CHANGES.items():
        for name in names:
            patch.setattr(module, name, wrap(name, getattr(module, name)))


@contextlib.contextmanager
def real_queue(janitor):
    """The real schedd, for sweeps inside the test's own process."""
    with contextlib.closing(_start_queue(janitor)) as queue:
        yield queue


def _start_queue(janitor):
    saved = dict(os.environ)
    os.environ.update(janitor.env)
    try:
        return ScheddQueue(janitor.config, Control())
    finally:
        os.environ.clear()
        os.environ.update(saved)


def commit(janitor, queue, control=None):
    return sweep.run(janitor.config, queue, control or Control(), Mode.COMMIT)
