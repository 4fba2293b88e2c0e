"""Whose the scratch directories of local-universe jobs are, which lie in the spool."""

import os
import shutil
import signal

import pytest

from tests.support.pool import OTHER_OWNER, OWNER, wait_for
from tests.support.reports import rows_of
from tests.support.spools import write

pytestmark = [pytest.mark.by_version, pytest.mark.root]

MB = 10**6


def test_scratch_counts_for_its_job_until_the_starter_dies_and_is_then_named(pool, janitor):
    job = pool.submit("universe = local\nexecutable = /bin/sleep\narguments = 300")
    (scratch,) = wait_for(lambda: list(pool.spool.glob("local_univ_execute/dir_*")), "its start")
    wait_for(lambda: pool.ad(job).get("NumJobStarts"), "its program")
    unpacked = write(scratch / "unpacked.bin", size=12 * MB)
    write(scratch / ".job.ad", f'ClusterId = 99\nProcId = 0\nOwner = "{OTHER_OWNER.pw_name}"\n')
    try:
        assert rows_of(janitor.json("usage", "--by", "owner"))[OWNER.pw_name] // MB == 12
        assert rows_of(janitor.json("usage"))[job] // MB == 12
        assert janitor.json("usage", "--job", job)["totals"]["bytes"] // MB == 12
        assert janitor.json("usage", "--owner", OWNER.pw_name)["totals"]["bytes"] // MB == 12
        assert janitor.json("usage", "--owner", OTHER_OWNER.pw_name)["totals"]["bytes"] == 0
        assert "Do not delete them" in janitor.run("usage", "--owner", OWNER.pw_name).stdout
        blind = "unshare", "--pid", "--fork", "--mount-proc"  # It sees no starter.
        assert "unused" not in str(janitor.json("usage", prefix=blind)["paths"])

        starter = int(scratch.name.removeprefix("dir_"))
        os.kill(starter, signal.SIGSTOP)
        pool.tool("rm", job)
        os.kill(starter, signal.SIGKILL)
        wait_for(lambda: not pool.ad(job), "the job to leave")

        shown = " ".join(janitor.run("advise").stdout.split())
        assert f"{scratch}: 12.0 MB A local-universe job left this" in shown
        assert "no job uses it any more" in shown
        janitor.run("--commit")
        assert unpacked.exists()
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
