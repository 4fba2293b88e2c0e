"""A real job's schedd loses its queue and gets it back. An unswept copy of the job runs too."""

import re

import pytest

from tests.pool.test_cores_transfers_orphans import restart_with_queue
from tests.support import spools
from tests.support.habits import SETTINGS, Script, ScriptJob, Sweeper
from tests.support.janitor import Janitor
from tests.support.pool import Pool
from tests.support.reports import levers_of, shell

pytestmark = pytest.mark.slow

ORPHANS = 'rules.orphans = {enabled = true, age = "0s"}'
STEPS, HELD_AT = 3, 3
COUNTING = Script("wc -l < steps", "echo $step >> steps", "cp steps result")


def restart(pool, log, **options):
    """New jobs get ids above the old ones, so that the ids alone raise no doubt."""
    (pool.home / "local.conf").write_text(f"{SETTINGS}SCHEDD_CLUSTER_INITIAL_VALUE = 100\n")
    was = restart_with_queue(pool, log, **options)
    pool.held_vm_job()
    (pool.home / "local.conf").write_text(SETTINGS)  # The right queue would not load with it.
    return was


def require_left_and_reported(pool, janitor, job):
    before = spools.snapshot(pool.job_dir(job.id))
    report = janitor.job(job.id, "--commit", "--job", job.id)
    assert (report["skipped"], report["remove"]) == ("queue-in-doubt", [])
    assert spools.snapshot(pool.job_dir(job.id)) == before != {}
    assert "older than the queue" in " ".join(janitor.run("--dry-run").stdout.split())
    assert levers_of(janitor.json("advise"))["sweep"]["bytes"] == 0


def restore_commands(janitor, *arguments):
    words = " ".join(janitor.run(*arguments, code=None).stdout.split())
    return re.findall(r"is back in the queue.*?(janitor quarantine restore \d+\.\d+)", words)


def test_a_job_survives_a_lost_queue_a_copied_spool_and_a_truncated_queue_log(tmp_path):
    with Pool(SETTINGS) as pool:
        janitor = Janitor(pool, tmp_path)
        job, twin = jobs = [
            ScriptJob(pool, name, COUNTING, STEPS, pauses=[HELD_AT]) for name in ("job", "twin")
        ]
        sweeper = Sweeper(janitor, jobs, lambda *_: None)
        sweeper.until_paused(pool, jobs, HELD_AT)
        sweeper.hold(pool, jobs)
        janitor.configure(ORPHANS, retention="0s")

        right_queue = restart(pool, b"")
        require_left_and_reported(pool, janitor, job)
        restart(pool, b"", copy_spool=True)
        require_left_and_reported(pool, janitor, job)

        # A log that lost all but its first line keeps the right queue's date, so nothing shows.
        restart(pool, right_queue.splitlines(keepends=True)[0])
        assert janitor.job(job.id, "--commit", "--job", job.id)["remove"]
        in_quarantine = spools.quarantined(pool.spool)
        assert restore_commands(janitor, "check") == []

        restart_with_queue(pool, right_queue)
        command = f"janitor quarantine restore {job.id}"
        purge = ["quarantine", "purge", "--all"]
        for arguments in (["check"], ["--dry-run"], ["--commit"], ["advise"], [*purge, "--commit"]):
            assert restore_commands(janitor, *arguments) == [command], arguments
        assert levers_of(janitor.json("advise"))["quarantine"]["bytes"] == 0
        assert janitor.json("quarantine", "purge", job.id)["totals"]["files"] > 0
        pool.stop()  # The queue's log alone must be enough to spare it.
        assert restore_commands(janitor, *purge, "--commit") == [command]
        assert spools.quarantined(pool.spool) == in_quarantine

        restart_with_queue(pool, right_queue)
        shell(pool, janitor, command)
        assert restore_commands(janitor, "check") == []
        janitor.configure()
        sweeper.release(pool, jobs, HELD_AT)
        sweeper.finish(pool)
        assert job.events("step") == twin.events("step") == [1, 2, 3]
        assert job.result == twin.result
        assert job.result["result"] == "1\n2\n3\n"
