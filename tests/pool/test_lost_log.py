"""Somebody deletes, moves, replaces or empties job_queue.log while the schedd runs."""

import os
import signal
from pathlib import Path

import pytest

from janitor.inventory.survey import lost_log
from tests.support import second_schedd, spools
from tests.support.faults import children, real_queue
from tests.support.full_volumes import is_running
from tests.support.janitor import Janitor
from tests.support.limits import findings
from tests.support.pool import BACKED_OFF, DAEMON, Pool, make_dir, wait_for
from tests.support.reports import ADMINISTERED, rows_of, shell

pytestmark = [pytest.mark.by_version, pytest.mark.root]

# As under systemd, where the service cannot see the schedd's open files.
CONFINED = ("setpriv", "--bounding-set=-all,+dac_override,+fowner")
WARNING = "Do not stop or restart the schedd yet"
ACCIDENTS = {
    "deleted": "rm LOG",
    "moved": "mv LOG LOG.aside",
    "copied": "cp -p LOG LOG.new && mv LOG.new LOG",
    "another queue": "rm LOG && echo 107 9 CreationTimestamp 5 > LOG",
    "emptied": ": > LOG",
    "cut": 'truncate -s "$(head -2 LOG | wc -c)" LOG',
}


def lost_in_next_sweep(daemon):
    count = len(daemon.events("sweep")) + 1
    daemon.process.send_signal(signal.SIGUSR1)
    daemon.wait_for("sweep", count)
    return daemon.metrics()["queue_log_lost"]


def words(janitor, *arguments):
    return " ".join(janitor.run(*arguments).stdout.split())


@pytest.mark.parametrize("accident", ACCIDENTS)
def test_every_report_warns_and_the_printed_steps_save_the_queue(tmp_path, accident):
    with Pool(ADMINISTERED + BACKED_OFF) as pool:
        janitor, pid = Janitor(pool, tmp_path), pool.schedd_pid()
        jobs = [pool.held_vm_job()]
        spools.write(pool.job_dir("1.7") / "state", when=spools.ago(100))
        janitor.configure("rules.orphans.enabled = true")
        with janitor.serve(prefix=CONFINED) as daemon:
            assert daemon.wait_for("sweep")["jobs"] == 1
            assert daemon.metrics()["queue_log_lost"] == 0
            shell(pool, janitor, ACCIDENTS[accident].replace("LOG", f"{pool.spool}/job_queue.log"))
            assert lost_in_next_sweep(daemon) == 1
            assert daemon.events("left alone", job="1.7", reason="queue-in-doubt")

            assert WARNING in findings(janitor, "queue-log", code=1)[0]
            for report in ("usage", "advise", "--dry-run"):
                assert words(janitor, report).count(WARNING) == 1
            assert janitor.job("1.7", "--commit")["skipped"] == "queue-in-doubt"

            steps = [step["command"] for step in janitor.json("advise")["lost_log"]["rescue"]]
            (stopping,) = [step for step in steps if "condor_off" in step]
            shell(pool, janitor, f"! ({stopping})")  # ELSEWHERE does not exist.
            jobs.append(pool.held_vm_job())
            assert is_running(pid)
            for step in steps:
                if "condor_on" in step and step != stopping:
                    wait_for(lambda: not is_running(pid), "the schedd to end")
                    master_log = pool.home / "log/MasterLog"
                    wait_for(lambda log=master_log: "The SCHEDD (pid" in log.read_text(), "it")
                shell(pool, janitor, step.replace("ELSEWHERE", str(tmp_path)))
            pool.wait_for_schedd()

            assert pool.schedd_pid() != pid
            assert [pool.ad(job).get("JobStatus") for job in jobs] == [5, 5]
            if "/proc/" in stopping:
                later = pool.held_vm_job()
                shell(pool, janitor, f"! ({stopping.replace('ELSEWHERE', str(tmp_path))})")
                assert f"103 {later} " in (pool.spool / "job_queue.log").read_text()
            assert lost_in_next_sweep(daemon) == 0
        assert rows_of(janitor.json("usage", "--by", "state"))["orphan"] == len("data")


def test_only_its_own_schedds_log_counts_even_while_that_schedd_hangs(tmp_path):
    pool = Pool(second_schedd.settings("@HOME@/two"))
    two = make_dir(pool.home / "two", DAEMON)
    with pool:
        janitor = Janitor(pool, tmp_path)
        wait_for((two / ".schedd_address").exists, "the second schedd")
        janitor.configure(local_name="two")
        wait_for(lambda: janitor.run("--dry-run", code=None).returncode == 0, "its answer")
        # This queue is new, and has never had a job.
        assert WARNING not in janitor.run("--dry-run", prefix=CONFINED).stdout
        (pool.spool / "job_queue.log").unlink()
        assert janitor.json("usage")["lost_log"] is None

        janitor.configure(timeout="1s")
        (pid,) = (
            pid
            for pid in children(pool.master.pid)
            if Path(f"/proc/{pid}/cmdline").read_text().strip("\0") == "condor_schedd"
        )
        os.kill(pid, signal.SIGSTOP)
        try:
            save, *_ = janitor.json("advise")["lost_log"]["rescue"]
        finally:
            os.kill(pid, signal.SIGCONT)
        assert f"/proc/{pid}/fd/" in save["command"]


def test_a_schedd_that_keeps_rewriting_its_log_raises_no_alarm(tmp_path):
    with Pool("QUEUE_CLEAN_INTERVAL = 1") as pool:
        janitor, job, log = (
            Janitor(pool, tmp_path),
            pool.held_vm_job(),
            pool.spool / "job_queue.log",
        )
        versions = set()
        with janitor.serve(prefix=CONFINED) as daemon, real_queue(janitor) as queue:
            daemon.wait_for("sweep")
            while len(versions) < 4:
                pool.edit(job, Remark=str(len(versions)))
                versions.add(log.read_text().split()[1])
                assert lost_in_next_sweep(daemon) == 0
                assert not any(lost_log.find(queue) for _ in range(20))
