"""Reading the queue log and event logs that real HTCondor daemons wrote."""

import os
import re
import signal
import time

import pytest

from janitor.condor.worker import eventlog, queuelog
from janitor.core import Job, JobId, Status
from tests.support.pool import EXECUTE_NODE, Pool, wait_for

pytestmark = pytest.mark.by_version

SLEEP = "executable = /bin/sleep\ntransfer_executable = false\n"
NAMES = """Owner JobStatus QDate EnteredCurrentStatus HoldReason HoldReasonCode Cmd Iwd Args
    JobSetName Shared Own Odd Sum""".split()  # noqa: SIM905 - reads better


def by_condor_q(pool):
    jobs = {}
    for text in pool.tool("q", "-allusers", "-long").strip().split("\n\n"):
        ad = {name.lower(): value for name, value in re.findall(r"(?m)^(\w+) = (.*)$", text)}
        jobs[JobId(int(ad["clusterid"]), int(ad["procid"]))] = ad
    return jobs


def asked(ad):
    return {name: ad.get(name.lower(), "undefined") for name in [*NAMES, "Part"]}


def agrees(pool, expected):
    log = queuelog.read(str(pool.spool / "job_queue.log"), NAMES)
    assert log.damage == ()
    assert {job: asked(ad) for job, ad in log.jobs()} == {
        j: asked(ad) for j, ad in expected.items()
    }
    return log


def test_reading_the_queue_log_gives_the_same_ads_as_condor_q():
    # The master waits before it starts another schedd, so that the dead one's log can be read.
    with Pool(
        "USE_JOBSETS = true\nMASTER_BACKOFF_CONSTANT = 3\nMASTER_BACKOFF_CEILING = 3"
    ) as pool:
        custom = (
            '+Shared = 1\n+Own = $(Process)\n+Part = 2\n+Sum = Part + 1\n+Odd = "é \\"a\\" C:\\x"'
        )
        pool.submit(f"{SLEEP}{custom}\nhold = true\njobset = first", 5)
        pool.submit(f"{SLEEP}max_materialize = 2", 9)
        pool.submit(f"{SLEEP}max_idle = 0\nmax_materialize = 0", 9)
        pool.submit(SLEEP, 2)
        pool.submit(SLEEP, 300)
        pool.edit("1.1", shared='"edited"', Own="Part * 2")
        pool.tool("release", "1.2")  # deletes attributes that its cluster has
        pool.tool("hold", "5.7")
        pool.tool("rm", "1.3", "4", "2.0")
        wait_for(lambda: not (pool.ad("1.3") or pool.ad("4") or pool.ad("2.0")), "the removals")
        wait_for(lambda: pool.ad("2.2"), "the factory's next job")
        expected = by_condor_q(pool)
        assert len(expected) == 306
        # The schedd writes some commits up to 5 s late.
        path = pool.spool / "job_queue.log"
        wait_for(lambda: queuelog.read(str(path), []).ids == sorted(expected), "the log", 30)
        log = agrees(pool, expected)
        assert "holdreason" in log.cluster(1)
        assert log.job(JobId(1, 2))["holdreason"] == "undefined"
        assert (log.cluster_ids, log.cluster(3)["owner"]) == ([1, 2, 3, 5], log.cluster(1)["owner"])

        inode = path.stat().st_ino
        os.kill(pool.schedd_pid(), signal.SIGKILL)
        agrees(pool, expected)

        wait_for(lambda: path.stat().st_ino != inode, "the next schedd to compact the log")
        pool.wait_for_schedd()
        assert agrees(pool, by_condor_q(pool)).cluster_ids == [1, 2, 3, 5]


FORMS = {"text": "", "xml": "log_xml = true", "json": "+UserLogUseXML = 2"}


@pytest.mark.parametrize("dates", ["ISO_DATE", "LEGACY, UTC, SUB_SECOND"])
def test_real_event_logs_give_the_runs_that_happened(dates):
    with Pool(f"{EXECUTE_NODE}DEFAULT_USERLOG_FORMAT_OPTIONS = {dates}") as pool:
        began = time.time() - 1
        hold = 'on_exit_hold = true\non_exit_hold_reason = "a <b> & c"'
        ended, removed = (
            [pool.submit(f"{SLEEP}{how}\nlog = shared.log\n{form}") for form in FORMS.values()]
            for how in (f"arguments = 1\n{hold}", "arguments = 300")
        )
        path = pool.work / "shared.log"

        def runs(job, status=Status.RUNNING):
            with path.open() as stream:
                facts = Job(JobId(*map(int, job.split("."))), status, submitted=int(began))
                found, remarks = eventlog.history_from_stream(stream, facts, time.time())
            assert remarks == []
            return found

        wait_for(lambda: all(map(runs, removed)), "the jobs to run")
        pool.tool("suspend", *removed)
        wait_for(lambda: all(runs(job)[0].suspensions for job in removed), "the suspensions")
        pool.tool("continue", *removed)
        pool.tool("rm", *removed)
        wait_for(lambda: not any(map(pool.ad, removed)), "the removals")
        wait_for(lambda: all(pool.ad(job)["JobStatus"] == 5 for job in ended), "the holds")

        assert all(mark in path.read_text() for mark in ("\n...\n", "\n</c>\n", "\n}\n"))
        assert ("Z Job executing" in path.read_text()) == ("UTC" in dates)
        for jobs, reason in ((ended, "a <b> & c"), (removed, "via condor_rm")):
            for job in jobs:
                (run,) = runs(job, Status.HELD)
                assert reason in run.detail
                assert run.host == "localhost"
                assert began <= run.started <= run.ended <= time.time()
