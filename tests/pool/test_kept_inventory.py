"""The kept inventory with a real schedd, its real log, and the service's copy under /run."""

import os
import signal

import pytest

from janitor import sweep
from janitor.condor import log_follower
from janitor.config import Mode
from janitor.core import JobId
from janitor.core.control import Control
from janitor.inventory import changes, known, shared_copy
from janitor.inventory.database import Inventory
from janitor.inventory.query import Of
from janitor.inventory.rows import By
from tests.support import spools
from tests.support.faults import real_queue
from tests.support.janitor import Janitor
from tests.support.pool import Pool, wait_for

HELD = "executable = /bin/true\nrequirements = false\nhold = true"


def with_files(pool, count):
    cluster = int(pool.submit(HELD, count).partition(".")[0])
    jobs = [JobId(cluster, proc) for proc in range(count)]
    for job in jobs:
        spools.write(pool.job_dir(str(job)) / "data", size=1000 * (job.proc + 1))
    return jobs


@pytest.mark.by_version
def test_the_log_names_each_job_whose_ad_changes_and_a_restart_names_all():
    with Pool() as pool:
        log = str(pool.spool / "job_queue.log")
        first, second, third = with_files(pool, 3)
        position = log_follower.read(log, None).position

        def named():
            nonlocal position
            position, jobs = log_follower.read(log, position)
            return jobs and {job for job in jobs if job.cluster}

        pool.tool("release", str(first))
        pool.edit(str(second), JanitorSkip="true")
        assert named() == {first, second}
        pool.tool("qedit", str(first.cluster), "JanitorKeep", "3")
        assert JobId(first.cluster, -1) in (found := named()) or found == {first, second, third}
        pool.tool("rm", str(third))
        assert third in named()
        schedd = pool.schedd_pid()
        os.kill(schedd, signal.SIGKILL)
        wait_for(lambda: pool.schedd_pid() != schedd, "a new schedd")
        pool.wait_for_schedd()
        assert named() is None


def test_a_refresh_asks_the_schedd_only_about_the_jobs_that_changed(pool, janitor, monkeypatch):
    monkeypatch.setattr(changes, "LISTED_EACH_TIME", 0)
    monkeypatch.setattr("janitor.inventory.stamps._RESOLUTION", 0)
    jobs, inventory = with_files(pool, 4), Inventory(is_kept=True)
    janitor.configure('policy.constraint = "Project =!= 7"')
    with real_queue(janitor) as queue:

        def refresh():
            queue.refresh()
            done = sweep.run(janitor.config, queue, Control(), Mode.DRY_RUN, inventory=inventory)
            states = {row.id: row.state for row in inventory.rows(By.JOB, of=Of.JOBS)}
            return done.survey.jobs.keys(), states

        assert refresh() == (set(jobs), dict.fromkeys(jobs, "held"))
        assert not refresh()[0]
        pool.tool("release", str(jobs[1]))
        assert refresh() == ({jobs[1]}, dict.fromkeys(jobs, "held") | {jobs[1]: "idle"})
        for job, name in zip(jobs, ("ImageSize", "PROJECT", "VMPARAM_New", "Out"), strict=True):
            pool.edit(str(job), **{name: 7})
        assert refresh()[0] == set(jobs[1:])


@pytest.mark.root
def test_roots_commands_start_from_the_services_copy_and_survive_a_bad_one(pool, janitor):
    jobs = with_files(pool, 3)

    def sizes(*flags):
        rows = janitor.json("usage", "--by", "job", *flags)["rows"]
        return {row["key"]: row["bytes"] for row in rows if row["key"][0].isdigit()}

    with janitor.serve() as daemon:
        daemon.wait_for("sweep")
        copy = janitor.inventory_copy
        assert copy.stat().st_mode & 0o777 == 0o600
        assert known.ids(shared_copy.load(janitor.config)) == set(jobs)
        spools.write(pool.job_dir(str(jobs[0])) / "data", size=7)
        right = {str(job): size for job, size in zip(jobs, (7, 2000, 3000), strict=True)}
        assert sizes() == sizes("--fresh") == right
        copy.chmod(0o666)
        assert not known.ids(shared_copy.load(janitor.config))
        copy.chmod(0o600)
        for damaged in (copy.read_bytes()[:5000], b"", b"no database"):
            copy.write_bytes(damaged)
            assert sizes() == right


def test_the_service_sweeps_although_it_cannot_write_its_copy(pool, tmp_path):
    janitor = Janitor(pool, tmp_path)
    with janitor.serve(RUNTIME_DIRECTORY="/proc/none") as daemon:
        assert daemon.wait_for("sweep")["result"] == "success"
        assert not janitor.inventory_copy.exists()
