"""One owner tries each way to fill a small volume, and HTCondor has its default intervals."""

import re
import time

import pytest

from tests.support.full_volumes import is_running
from tests.support.janitor import Janitor
from tests.support.limits import (
    MB,
    ext4,
    findings,
    fragment,
    free,
    refusal,
    script,
    submit_spooled,
    written_in_schedd,
)
from tests.support.pool import EXECUTE_NODE, OTHER_OWNER, OWNER, Pool, wait_for
from tests.support.reports import ADMINISTERED

pytestmark = [pytest.mark.root, pytest.mark.long]

LIMITS = '[limits]\nowner = "10MB"\nkeep_free = "8MB"\njob = "5MB"\nwait = "2d"'
NO_SIZE = "".join(
    f"MY.{name} = undefined\n" for name in ("DiskUsage", "ExecutableSize", "TransferInputSizeMB")
)
# Without limits, either kind of job would fill the volume.
RESULTS = "sleep 4; head -c 2000000 /dev/zero > result"
CHECKPOINTS = """\
n=$(($(cat count 2>/dev/null || echo 0) + 1)); echo $n > count
sleep 3; rm -f step-*; head -c 250000 /dev/zero > step-$n
[ $n = 300 ] || exit 85"""
IDLE, RUNNING, COMPLETED, HELD = "1", "2", "4", "5"
MINUTES = 300  # The negotiator and the shadows act once a minute.


def inputs(pool, extra=""):
    deadline = time.monotonic() + MINUTES
    while not refusal(pool, MB, extra):
        assert time.monotonic() < deadline
        time.sleep(1.5)


def ads_without_a_size(pool):
    inputs(pool, NO_SIZE)


def results(pool):
    submit_spooled(pool, script(pool, "results.sh", RESULTS), count=60)


def checkpoints(pool):
    pool.submit(script(pool, "steps.sh", CHECKPOINTS) + "checkpoint_exit_code = 85", count=60)


def states(pool, owner=OWNER):
    asked = "-allusers", "-constraint", f'Owner == "{owner.pw_name}"', "-af", "JobStatus"
    return pool.tool("q", *asked).split()


@pytest.mark.parametrize("way", [checkpoints, results, inputs, ads_without_a_size])
def test_one_owner_cannot_fill_the_volume(tmp_path, way):
    """Only janitor's own interval is shortened, as the jobs grow by a limit in seconds."""
    with ext4(100 * MB) as volume:
        settings = f"SPOOL = {volume}/spool\n{ADMINISTERED}{EXECUTE_NODE}NUM_CPUS = 3\n"
        pool = Pool(settings + fragment(LIMITS))
        pool.spool = volume / "spool"
        pool.config.write_text(
            re.sub(r"(?m)^\w+(INTERVAL|DELAY) = .*\n", "", pool.config.read_text())
        )
        with pool:
            assert "_INTERVAL =" not in pool.config.read_text() + settings
            janitor, schedd = Janitor(pool, tmp_path), pool.schedd_pid()
            janitor.configure(LIMITS, interval="10s")
            with janitor.serve() as daemon:
                wait_for(lambda: written_in_schedd(pool), "the limits")

                way(pool)

                queued = len(states(pool))
                if way in (results, checkpoints):
                    wait_for(lambda: daemon.metrics()["waiting_jobs"], "jobs to wait", MINUTES)
                    wait_for(lambda: RUNNING not in states(pool), "the others to stop", MINUTES)
                started = len(states(pool)) - states(pool).count(IDLE)
                submit_spooled(pool, script(pool, "other.sh", "echo > out"), account=OTHER_OWNER)
                wait_for(lambda: states(pool, OTHER_OWNER) == [COMPLETED], "another's job", MINUTES)

                ends = states(pool)
                used = daemon.metrics()[f"limit_used_bytes{{{OWNER.pw_name}}}"]
                print(
                    f"{way.__name__}: {used / MB:.0f} MB used, {started} of {queued} jobs started"
                )
                assert (len(ends), ends.count(IDLE)) == (queued, queued - started)
                assert set(ends) - {IDLE} <= {HELD if way is checkpoints else COMPLETED}
                assert refusal(pool, MB, NO_SIZE)
                assert (is_running(schedd), free(volume) > 8 * MB) == (True, True)
                if used > 10 * MB:
                    assert f"warning: {OWNER.pw_name} is" in findings(janitor, "room")[0]
                if way is checkpoints:
                    assert len(list(pool.spool.glob("*/*/cluster*/count"))) == started
