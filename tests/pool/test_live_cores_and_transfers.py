"""Core dumps from real crashes, and a real transfer that is interrupted."""

import os
import re
import signal

import pytest

from tests.support import spools
from tests.support.faults import children
from tests.support.janitor import Janitor
from tests.support.pool import EXECUTE_NODE, Pool, wait_for
from tests.support.spools import beside, names

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("live-rubbish")]

RULES = f'{spools.ALL_RULES}rules.core-dumps.age = "0s"\nrules.dead-transfers.age = "1s"\n'
# Needs a kernel that writes cores to the working directory, as is the default.
CRASHING = """\
#!/bin/sh
for pid in 1 2 3; do
    mkdir crash && (cd crash && ulimit -c $(ulimit -Hc) && exec sh -c 'kill -SEGV $$')
    mv crash/* core.$pid && rmdir crash
done
cp /bin/sh core.program
touch ready
while [ ! -e "$1" ]; do date >> progress; sleep 0.02; done
"""
# Its second checkpoint is too large to arrive before the test holds the job.
CHECKPOINTING = """\
#!/bin/sh
[ -e state ] || { echo first > state; exit 85; }
[ "$(stat -c %s state)" -lt 100 ] || exec sleep 60  # the run that has lost its shadow
[ -e "$1" ] || { truncate -s 20G state; exit 85; }
{ ls; cat state; } > "$1"
"""


@pytest.fixture(scope="module")
def pool():
    with Pool(EXECUTE_NODE) as pool:
        yield pool


def test_core_dumps_are_taken_from_a_running_scheduler_job_while_its_log_grows(pool, tmp_path):
    spools.write(pool.work / "crashing", CRASHING).chmod(0o755)
    stop = pool.work / "stop"
    text = f"universe = scheduler\nexecutable = crashing\narguments = {stop}\n"
    text += "coresize = 1000000000\nqueue"
    job = pool.tool("submit", "-spool", "-terse", "-", as_owner=True, input=text).split()[0]
    directory = pool.job_dir(job)
    wait_for((directory / "ready").exists, "three crashes")
    janitor = Janitor(pool, tmp_path)
    janitor.configure(RULES, settle="1m")

    found = janitor.job(job, "--commit")

    assert (found["state"], sorted(found["remove"])) == ("running", ["core.1", "core.2"])
    assert {"core.3", "core.program", "progress"} <= names(directory)
    stop.touch()
    wait_for(lambda: pool.ad(job)["JobStatus"] == 4, "the job's end")
    assert pool.ad(job)["ExitCode"] == 0


def shadow_of(pool, job):
    log = (pool.home / "log/ShadowLog").read_text()
    return int(re.findall(rf"\({job}\) \((\d+)\)", log)[-1])


def test_a_job_restarts_after_its_dead_transfer_was_deleted(pool, tmp_path):
    spools.write(pool.work / "checkpointing", CHECKPOINTING).chmod(0o755)
    result = pool.work / "result"
    job = pool.submit(
        f"executable = checkpointing\narguments = {result}\ncheckpoint_exit_code = 85\n"
        'should_transfer_files = YES\ntransfer_output_files = ""\n'
        "transfer_checkpoint_files = state\nrequest_disk = 1024\nrequest_memory = 32"
    )
    directory = pool.job_dir(job)
    half = beside(directory, ".tmp") / "state"
    wait_for(lambda: (directory / "state").exists() and half.exists(), "the second checkpoint")
    pool.tool("hold", job)  # By itself, a hold lets the transfer go on.
    shadow = shadow_of(pool, job)
    for pid in (shadow, *children(shadow)):  # Its child would go on writing without it.
        os.kill(pid, signal.SIGKILL)
    janitor = Janitor(pool, tmp_path)
    janitor.configure(RULES, action="delete")

    wait_for(lambda: janitor.json("--commit")["totals"]["jobs"], "the transfer to lie dead")

    assert names(half.parent) == set()
    assert [line["rule"] for line in janitor.audit()] == ["dead-transfers"]
    spools.write(result, "")
    pool.tool("release", job)
    wait_for(lambda: not pool.ad(job), "the job's end")
    assert result.read_text().endswith("first\n")
