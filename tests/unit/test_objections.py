"""Which states of a job forbid touching its directory."""

import pytest

from tests.support import spools
from tests.support.janitor import Janitor
from tests.support.pool import DAEMON, job_dir, make_dir
from tests.support.spools import write

RUNNING = "JobStatus = 2\nJobCurrentStartDate = 100\nJobCurrentStartExecutingDate = 100"
RUNNING += "\nShadowBday = 100"


@pytest.mark.parametrize(
    ("state", "reason"),
    [
        ("JobStatus = 1", None),
        ("JobStatus = 5\nHoldReasonCode = undefined", None),
        ("JobStatus = 5\nHoldReasonCode = 16", "spooling-input"),
        (RUNNING, None),
        (RUNNING.replace("= 2", "= 7"), None),
        ("JobStatus = 2", "starting"),
        ("JobStatus = 5\nShadowBday = 100", "vacating"),
        (RUNNING.replace("ExecutingDate = 100", "ExecutingDate = 99"), "starting"),
        (f"{RUNNING}\nTransferringInput = true", "transferring"),
        (f"{RUNNING}\nTransferringOutput = true", "transferring"),
        (f"{RUNNING}\nTransferQueued = true", "transferring"),
        ("JobStatus = 3", "finished"),
        ("JobStatus = 4", "finished"),
        ("JobStatus = 6", "transferring"),
        (RUNNING.replace("\nShadowBday = 100", ""), "starting"),
        (f"{RUNNING}\nJobLastStartDate = 100\nLastRemoteWallClockTime = 0.0", "starting"),
        ("JobStatus = 1\nTerminationPending = true", "finished"),
        ('JobStatus = 5\nIwd = "/spool/7/0/cluster7.proc0.subproc0"', "submitted-with-spool"),
        ("JobStatus = 9", "blocked"),
        ("JobStatus = 99", "bad-ad"),
        ('JobStatus = 1\nJobUniverse = 11\nJanitorSeries = "a{n}"', "parallel-universe"),
    ],
)
def test_when_a_job_may_be_touched(tmp_path, state, reason):
    spool = make_dir(tmp_path / "spool", DAEMON)
    spools.two_generations(job_dir(spool, "7.0"))
    universe = "" if "JobUniverse" in state else "JobUniverse = 13\n"
    ads = write(
        tmp_path / "ads", f'ClusterId = 7\nProcId = 0\n{universe}JobVMType = "VMware"\n{state}'
    )
    swept = Janitor(None, tmp_path).job("7.0", "--spool", spool, "--ads", ads)
    assert swept["skipped"] == reason
    assert bool(swept["remove"]) == (reason is None)
