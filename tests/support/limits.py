"""Submitting into the spool of a pool that enforces janitor's limits."""

import contextlib
import os
import re
import subprocess
import tempfile
import time
from pathlib import Path

from tests.support.faults import mounted
from tests.support.janitor import Janitor
from tests.support.pool import DAEMON, OWNER, Pool, new_second, wait_for
from tests.support.reports import ADMINISTERED
from tests.support.spools import write

MB = 10**6
# The fragment's own period would only make the tests wait longer.
READ_OFTEN = "SCHEDD_CRON_JanitorLimits_PERIOD = 1s\n"
EVALUATE_OFTEN = "PERIODIC_EXPR_INTERVAL = 1\nPERIODIC_EXPR_TIMESLICE = 1\n"
NEVER_RUNS = "executable = /bin/true\ntransfer_executable = false\nrequirements = false\n"
RUNS = "should_transfer_files = YES\nrequest_disk = 1024\nrequest_memory = 32\n"


def script(pool, name, text):
    """The submit lines for a job that runs this shell script."""
    write(pool.work / name, f"#!/bin/sh\n{text}\n").chmod(0o755)
    return f"executable = {name}\n{RUNS}"


def fragment(toml):
    """What `janitor fragment all` prints for this configuration."""
    with tempfile.TemporaryDirectory() as home:
        janitor = Janitor(None, Path(home))
        janitor.configure(toml)
        return janitor.run("fragment", "all").stdout


def limited_pool(more=""):
    return Pool(ADMINISTERED + fragment('limits.owner = "1MB"') + READ_OFTEN + more)


def input_of(pool, size):
    path = pool.work / f"input-{size}"
    if not path.exists():
        path.write_bytes(bytes(size))
        path.chmod(0o644)
    return path.name


def refusal(pool, size, extra="", count=1, account=OWNER, flags=("-spool",)):
    """Submits jobs with an input of this size. Returns the schedd's refusal, or ""."""
    inputs = f"transfer_input_files = {input_of(pool, size)}\n" if size else ""
    text = f"{NEVER_RUNS}{inputs}{extra}\nqueue {count}\n"
    try:
        pool.tool("submit", *flags, "-", as_owner=account, input=text)
    except RuntimeError as error:
        found = re.search(r"There is no room.*to count\.", " ".join(str(error).split()))
        if not found:
            raise
        return found[0]
    return ""


def submit_spooled(pool, text, count=1, account=OWNER):
    """Returns the first job's id."""
    flags = "-terse", "-spool", "-"
    return pool.tool("submit", *flags, as_owner=account, input=f"{text}\nqueue {count}\n").split()[
        0
    ]


def findings(janitor, name, code=0):
    """What `check` says under one name, as "status: detail"."""
    checks = janitor.json("check", code=code)["checks"]
    return [f"{each['status']}: {each['detail']}" for each in checks if each["name"] == name]


def written_in_schedd(pool, name="localhost"):
    """When the figures in a schedd's ad were written, as the collector knows it."""
    wanted = f'split(Name, "@")[0] == "{name}"'
    found = pool.tool("status", "-schedd", "-constraint", wanted, "-af", "JanitorLimits.Written")
    return int(found) if found.strip().isdigit() else 0


def wait_for_figures(pool, since, name="localhost"):
    wait_for(lambda: since <= written_in_schedd(pool, name) <= time.time(), "new figures")


def publish(pool, janitor, name="localhost"):
    """Sweeps by hand, and waits until the schedd has the new figures."""
    began = new_second()
    assert not [n for n in janitor.json("--commit")["notices"] if "Cannot" in n]
    wait_for_figures(pool, began, name)


@contextlib.contextmanager
def ext4(size):
    """A small volume that keeps 5% for root, as ext4 does by default."""
    with tempfile.TemporaryDirectory() as home:
        os.chmod(home, 0o755)
        image, point = Path(home, "image"), Path(home, "volume")
        point.mkdir()
        with image.open("wb") as stream:
            stream.truncate(size)
        subprocess.run(["mkfs.ext4", "-q", "-b", "4096", "-m", "5", image], check=True)
        with mounted(point, "-o", "loop", image):
            for name in ("spool", "neighbour"):
                (point / name).mkdir(0o755)
            os.chown(point / "spool", DAEMON.pw_uid, DAEMON.pw_gid)
            os.chown(point / "neighbour", OWNER.pw_uid, OWNER.pw_gid)
            yield point


def fill(path, account=OWNER):
    """Writes to a file until the volume has nothing left for this account."""
    for block in ("1M", "4k"):
        command = ["dd", "if=/dev/zero", f"of={path}", f"bs={block}", "oflag=append,sync"]
        done = subprocess.run(
            [*command, "conv=notrunc"],
            user=account.pw_uid,
            group=account.pw_gid,
            extra_groups=[],
            capture_output=True,
            check=False,
        )
        assert b"No space" in done.stderr, done.stderr


def free(path):
    status = os.statvfs(path)
    return status.f_bavail * status.f_frsize


def submit_dag(pool, name, node, graph):
    """Returns DAGMan's job id. Its nodes have the submit file NAME.sub."""
    write(pool.work / f"{name}.sub", node)
    write(pool.work / f"{name}.dag", graph)
    # A strict DAGMan refuses to work under /tmp.
    write(pool.work / "dag.conf", "DAGMAN_USE_STRICT = 0\nDAGMAN_USER_LOG_SCAN_INTERVAL = 1\n")
    flags = "-dagman", pool.release / "bin/condor_dagman", "-config", "dag.conf", "-no_submit"
    pool.tool("submit_dag", *flags, f"{name}.dag", as_owner=True)
    return pool.tool("submit", "-terse", f"{name}.dag.condor.sub", as_owner=True).split()[0]
