"""Recovering from a full spool, on a real pool with a small volume."""

import contextlib
import re
import tempfile
import time
from pathlib import Path

import pytest

from tests.support import spools
from tests.support.faults import mounted
from tests.support.janitor import REPOSITORY, Janitor
from tests.support.pool import BACKED_OFF, DAEMON, Pool, wait_for
from tests.support.reports import ADMINISTERED, shell
from tests.support.spools import ago, write

pytestmark = [pytest.mark.by_version, pytest.mark.root]

MB = 10**6
PAGE = (REPOSITORY / "docs/spool-is-full.md").read_text()
ROTATING = "MAX_HISTORY_LOG = 100000\nMAX_HISTORY_ROTATIONS = 20\n"


@pytest.fixture
def pool():
    options = f"size=100m,mode=755,uid={DAEMON.pw_uid}"
    with (
        tempfile.TemporaryDirectory() as volume,
        mounted(volume, "-t", "tmpfs", "-o", options, "none"),
    ):
        pool = Pool(f"SPOOL = {volume}\n{ADMINISTERED}{BACKED_OFF}{ROTATING}")
        pool.spool = Path(volume)
        with pool:
            yield pool


def fill_until_the_schedd_dies(pool):
    """Returns the jobs, and their files."""
    job, directory = spools.vanilla_job(pool, "checkpoint_exit_code = 85")
    jobs, schedd = queued(pool), Path(f"/proc/{pool.schedd_pid()}")

    def is_dead():
        """Again and again, since the schedd frees a little now and then."""
        with pytest.raises(OSError, match="No space"), (directory / "state").open("ab") as state:
            state.write(bytes(110 * MB))
        with contextlib.suppress(RuntimeError):
            pool.edit(job, Remark=f'"{time.time()}{"x" * 9000}"')
        return not schedd.exists()

    wait_for(is_dead, "the schedd's death", 60)
    return jobs, spools.files_of_jobs(pool)


def queued(pool):
    return pool.tool("q", "-allusers", "-af:j", "JobStatus", "QDate")


def shape(text):
    """Each line's words, with any number for any other."""
    return [re.sub(r"[0-9][0-9.]*s?", "N", line).split() for line in text.splitlines()]


def test_following_the_manual_revives_the_schedd_of_a_full_spool_and_loses_no_job(pool, tmp_path):
    janitor = Janitor(pool, tmp_path)
    janitor.configure('reserve.size = "5MB"')
    _, directory = spools.vanilla_job(pool, '+JanitorSeries = "step-{n}.pt"')
    for step in range(1, 7):
        write(directory / f"step-{step}.pt", bytes(8 * MB), ago(9 - step))
        if step == 5:
            janitor.run("--commit")
    jobs, files = fill_until_the_schedd_dies(pool)
    blocks = "".join(re.findall(r"```console\n(.*?)```", PAGE, re.DOTALL))
    steps = re.findall(r"^# (.*)\n((?:[^#].*\n|\n)*)", blocks, re.MULTILINE)
    assert len(steps) >= 4

    for command, shown in steps:
        if command.startswith("condor_q"):
            pool.wait_for_schedd()
        output = shell(pool, janitor, command).replace(str(pool.spool), "/var/lib/condor/spool")
        unreal = [line for line in shape(shown) if line not in [*shape(output), ["..."], []]]
        assert unreal == [], f"{command}\n{output}"

    assert (queued(pool), spools.files_of_jobs(pool)) == (jobs, files)
    assert spools.vanilla_job(pool)


def test_moving_old_history_files_as_advised_revives_the_schedd_of_a_full_spool(pool, tmp_path):
    janitor = Janitor(pool, tmp_path)
    pool.submit("executable = /bin/true\nhold = true", count=100)
    pool.clear()
    wait_for(lambda: list(pool.spool.glob("history.2*")), "a rotation")
    jobs, files = fill_until_the_schedd_dies(pool)
    read_only = 'mount --bind "$0" "$0" && mount -o remount,bind,ro "$0" && exec "$@"'
    prefix = "unshare", "--mount", "sh", "-c", read_only, pool.spool

    shown = janitor.run("advise", prefix=prefix).stdout

    assert janitor.json("usage", prefix=prefix)["source"] == "queue-log"
    assert janitor.json("explain", jobs.split()[0], prefix=prefix)["state"] == "held"
    assert re.search("Never move.*job_queue.log.*janitor-quarantine", shown, re.DOTALL)
    (command,) = re.findall(r"^ +(mv .*) ELSEWHERE/$", shown, re.MULTILINE)
    (start,) = re.findall(r"^ +(.*condor_on .*)$", shown, re.MULTILINE)
    shell(pool, janitor, f"{command} {tmp_path} && {start}")
    pool.wait_for_schedd()
    assert (queued(pool), spools.files_of_jobs(pool)) == (jobs, files)
    assert (pool.spool / "history").exists()
