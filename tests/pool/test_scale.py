"""What needs many jobs: batches, paged queries, the helper process and the progress bar."""

import os
import pty
import re
import sys

import pytest

from janitor import parallel
from janitor.condor import queue as queues
from janitor.control import Control
from janitor.model import JobId
from tests.support import spools
from tests.support.faults import real_queue
from tests.support.janitor import Janitor
from tests.support.pool import VM_JOB, Pool

NO_QUIET_START = (
    "import sys; from janitor.cli import main, terminal;"
    "terminal._QUIET_SECONDS = 0; main.main(sys.argv[2:])"
)


def test_600_jobs_are_planned_counted_and_swept(pool, janitor):
    cluster = pool.submit(f"{VM_JOB}hold = true", 600).split(".")[0]
    for proc in range(600):
        spools.two_generations(pool.job_dir(f"{cluster}.{proc}"))
    plan = janitor.json()
    assert plan["totals"].items() >= {"jobs": 600, "files": 2400, "bytes": 600 * 6063}.items()
    assert janitor.json("usage")["totals"]["reclaimable_bytes"] == 600 * 6063
    assert janitor.json("--commit")["jobs"] == plan["jobs"]
    assert len(spools.quarantined(pool.spool)) == 2400


def test_progress_shows_on_a_terminal(pool, janitor):
    spools.vm_job(pool)
    ours, theirs = pty.openpty()
    prefix = (sys.executable, "-c", NO_QUIET_START)
    process = janitor.start(
        "--json", prefix=prefix, stderr=theirs, env=janitor.env | {"TERM": "xterm"}
    )
    assert process.communicate()[0].startswith('{"version":1')
    assert b"Planning" in os.read(ours, 65536)
    os.close(ours)
    os.close(theirs)


def test_a_long_queue_is_queried_in_pages(pool, janitor, monkeypatch):
    cluster = int(pool.submit(f"{VM_JOB}hold = true", 7).split(".")[0])
    monkeypatch.setattr(queues, "JOBS_PER_QUERY", 2)
    wanted = {JobId(cluster, proc) for proc in (0, 1, 3, 5, 6)}
    with real_queue(janitor) as queue:
        assert queue.jobs(wanted | {JobId(cluster, 99)}).keys() == wanted


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("fault", [None, "the helper dies", "no fork"])
def test_parallel_work_gives_each_result_once_and_in_order_even_if_the_helper_fails(
    monkeypatch, fault
):
    if fault == "no fork":
        monkeypatch.setattr(os, "fork", lambda: os.close(-1))
    monkeypatch.setattr(parallel.threading, "active_count", lambda: 1)
    monkeypatch.setattr(parallel.os, "sched_getaffinity", lambda _: {0, 1})
    parent = os.getpid()

    def work(item):
        if fault and os.getpid() != parent:
            os._exit(9)
        return item, os.getpid()

    items, workers = zip(*parallel.map_in_order(work, range(777), Control(), ""), strict=True)
    assert list(items) == list(range(777))
    assert len(set(workers)) == (1 if fault else 2)


def test_a_commit_of_1000_jobs_asks_the_schedd_20_times_at_most(tmp_path):
    with Pool("SCHEDD_DEBUG = D_COMMAND\nMAX_SCHEDD_LOG = 0") as pool:
        cluster = pool.submit(f"{VM_JOB}hold = true", 1000).split(".")[0]
        for proc in range(1000):
            spools.two_generations(pool.job_dir(f"{cluster}.{proc}"))

        def queries():
            log = (pool.home / "log/SchedLog").read_text()
            return len(re.findall("Calling HandleReq.*QUERY_JOB_ADS", log))

        before = queries()
        assert Janitor(pool, tmp_path).json("--commit")["totals"]["jobs"] == 1000
        assert 8 <= queries() - before <= 20
