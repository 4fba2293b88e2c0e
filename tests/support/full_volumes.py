"""Real pools on small volumes that a test can fill."""

import contextlib
import os
import tempfile
import time
from pathlib import Path

from tests.support.faults import mounted
from tests.support.limits import EVALUATE_OFTEN
from tests.support.pool import BACKED_OFF, DAEMON, Pool, make_dir, wait_for
from tests.support.reports import ADMINISTERED


@contextlib.contextmanager
def small_volume(options):
    with (
        tempfile.TemporaryDirectory() as volume,
        mounted(volume, "-t", "tmpfs", "-o", f"{options},mode=755,uid={DAEMON.pw_uid}", "none"),
    ):
        yield Path(volume)


@contextlib.contextmanager
def pool_on(options, settings="", directories=()):
    """Its spool is the directory `spool` on a new tmpfs. @VOLUME@ stands for the volume's path."""
    with small_volume(options) as volume:
        for name in ("spool", *directories):
            make_dir(volume / name, DAEMON)
        settings = f"SPOOL = @VOLUME@/spool\n{ADMINISTERED}{BACKED_OFF}{EVALUATE_OFTEN}{settings}"
        pool = Pool(settings.replace("@VOLUME@", str(volume)))
        pool.spool, pool.volume = volume / "spool", volume
        with pool:
            yield pool


def used(volume):
    status = os.statvfs(volume)
    return (status.f_blocks - status.f_bfree) * status.f_frsize


def fill_up(path):
    with contextlib.suppress(OSError), open(path, "ab", buffering=0) as stream:
        while True:
            stream.write(bytes(2**16))


def is_running(pid):
    return Path(f"/proc/{pid}").exists()


def stop_schedd(pool):
    pid = pool.schedd_pid()
    pool.tool("off", "-schedd", "-fast")
    wait_for(lambda: not is_running(pid), "the schedd to stop")


def start_schedd(pool):
    """Returns whether the schedd stayed up."""
    log = pool.home / "log/MasterLog"
    wait_for(lambda: "The SCHEDD (pid" in log.read_text(), "the master to see that it has stopped")
    before = pool.schedd_pid()
    pool.tool("on", "-schedd")
    wait_for(lambda: pool.schedd_pid() != before, "the master to start the schedd")

    def outcome():
        if not is_running(pool.schedd_pid()):
            return "died"
        with contextlib.suppress(RuntimeError):
            return pool.tool("q", "-totals") and "answers"

    return wait_for(outcome, "the schedd to answer or to die") == "answers"


def edit_until_the_schedd_dies(pool, job):
    pid = pool.schedd_pid()

    def is_dead():
        with contextlib.suppress(RuntimeError):
            pool.edit(job, Remark=f'"{time.time()}{"x" * 60_000}"')
        return not is_running(pid)

    wait_for(is_dead, "the schedd's death")
