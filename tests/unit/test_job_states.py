"""The job states in which janitor must not touch a job's directory."""

import pytest

from tests.support import spools
from tests.support.janitor import Janitor
from tests.support.pool import DAEMON, job_dir, make_dir
from tests.support.spools import write

RUNNING = "JobStatus = 2\nJobCurrentStartDate = 100\nJobCurrentStartExecutingDate = 100"
RUNNING += "\nShadowBday = 100"
CASES = [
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
    ('JobStatus = 5\nIwd = "/spool/@.subproc0"', "submitted-with-spool"),
    ("JobStatus = 9", "blocked"),
    ("JobStatus = 99", "bad-ad"),
    ('JobStatus = 1\nJobUniverse = 11\nJanitorSeries = "a{n}"', "parallel-universe"),
]


@pytest.fixture(scope="module")
def swept(tmp_path_factory):
    """One dry run over a job in each state."""
    home = tmp_path_factory.mktemp("states")
    spool, ads = make_dir(home / "spool", DAEMON), []
    for proc, (state, _) in enumerate(CASES):
        spools.two_generations(job_dir(spool, f"7.{proc}"))
        own = state.replace("@", f"cluster7.proc{proc}")
        ads.append(f'ClusterId = 7\nProcId = {proc}\nJobUniverse = 13\nJobVMType = "VMware"\n{own}')
    path = write(home / "ads", "\n\n".join(ads))
    return {j["id"]: j for j in Janitor(None, home).json("--spool", spool, "--ads", path)["jobs"]}


@pytest.mark.parametrize(("state", "reason"), CASES)
def test_a_job_is_swept_only_in_a_safe_state_and_otherwise_skipped_with_a_reason(
    swept, state, reason
):
    job = swept[f"7.{CASES.index((state, reason))}"]
    assert job["skipped"] == reason
    assert bool(job["remove"]) == (reason is None)
