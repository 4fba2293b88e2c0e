"""What needs many jobs: batches, paged queries, the helper process and the progress bar."""

import contextlib
import os
import pty
import re
import shutil
import subprocess
import sys
from pathlib import Path
from unittest import mock

import pytest

from janitor.condor import queue as queues
from janitor.condor.child import Child
from janitor.condor.worker import questions
from janitor.core import JobId, parallel
from janitor.core.control import Control
from janitor.core.errors import SiteError
from janitor.quarantine.stage import Stage
from janitor.sweep import sweeper
from tests.support import spools
from tests.support.faults import commit, real_queue
from tests.support.janitor import Janitor
from tests.support.pool import DAEMON, VM_JOB, Pool, make_dir

NO_QUIET_START = (
    "import sys; from janitor.commands import main; "
    "from janitor.commands.shared.output import terminal;"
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
    assert b"Reading" in os.read(ours, 65536)
    os.close(ours)
    os.close(theirs)


@pytest.mark.parametrize("as_service", [False, True])
@pytest.mark.by_version
def test_a_long_queue_is_queried_in_pages(pool, janitor, monkeypatch, as_service):
    cluster = int(pool.submit(f"{VM_JOB}hold = true", 7).split(".")[0])
    wanted = {JobId(cluster, proc) for proc in (0, 1, 3, 5, 6)}
    with real_queue(janitor) as queue:
        in_one_page = queue.jobs(wanted)
        monkeypatch.setattr(queues, "JOBS_PER_QUERY", 2)
        if as_service:
            queue.refresh()
        assert queue.jobs(wanted | {JobId(cluster, 99)}) == in_one_page
        assert in_one_page.keys() == wanted
        assert queue.recheck(wanted, 60) == in_one_page


def test_an_answer_that_nobody_waited_for_is_not_taken_for_the_next_one(janitor):
    with contextlib.closing(Child(Control(), janitor.env)) as child:
        child.send(questions.settings(["SPOOL"]), 60)
        assert list(child.ask(questions.settings(["LOG"]), 60)) == ["LOG"]


@pytest.mark.parametrize("command", ["usage", "--dry-run", "--commit"])
def test_running_out_of_memory_gives_a_clear_message_and_loses_nothing(pool, janitor, command):
    _, directory, _ = spools.series_job(pool)
    crowded = make_dir(pool.spool / "9999", DAEMON)
    empty = spools.write(crowded / "empty", "")
    for number in range(40_000):
        os.link(empty, f"{crowded}/{number:0200}")  # This is quicker than a new file.
    before = spools.snapshot(directory)
    # The limit is set when janitor has loaded its code and has started its child process.
    program = f"""if True:
        import resource
        from janitor.spool import roots
        from janitor.commands.main import main
        scan = roots.Level.of
        def with_a_limit(*arguments):
            used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
            resource.setrlimit(resource.RLIMIT_AS, (used + 4 * 2**20,) * 2)
            roots.Level.of = scan
            return scan(*arguments)
        roots.Level.of = with_a_limit
        main([{command!r}])
    """
    done = subprocess.run(
        [sys.executable, "-c", program],
        env=janitor.env,
        capture_output=True,
        text=True,
        check=False,
    )
    shutil.rmtree(crowded)
    assert (done.returncode, "Traceback" in done.stderr) == (1, False), done.stderr
    assert "janitor ran out of memory" in done.stderr
    assert spools.snapshot(directory) == before


@pytest.mark.parametrize("action", ["quarantine", "delete"])
def test_a_file_goes_back_if_memory_runs_out_just_after_it_has_moved(
    pool, janitor, monkeypatch, action
):
    job, directory, _ = spools.series_job(pool)
    before, take = spools.snapshot(directory), Stage.take
    janitor.configure(action=action)

    def take_and_fail(*arguments):
        take(*arguments)
        raise MemoryError

    monkeypatch.setattr(Stage, "take", take_and_fail)
    with real_queue(janitor) as queue:
        assert "ran out of memory" in str(commit(janitor, queue).failure)
    assert spools.snapshot(directory) != before
    pool.edit(job, JanitorSkip="true")
    janitor.run("--commit")
    assert spools.snapshot(directory).keys() == before.keys()


def test_a_commit_that_runs_out_of_memory_after_its_moves_is_partly_done(
    pool, janitor, monkeypatch
):
    spools.series_job(pool)
    monkeypatch.setattr(sweeper, "ranked", mock.Mock(side_effect=MemoryError))
    janitor.run_here("--commit", code=3)
    assert spools.quarantined(pool.spool)


def test_a_new_child_must_not_ask_another_schedd(pool, janitor, monkeypatch, tmp_path):
    cluster = int(pool.submit(f"{VM_JOB}hold = true", 3).split(".")[0])
    monkeypatch.setattr(queues, "JOBS_PER_QUERY", 2)
    ids = [JobId(cluster, proc) for proc in range(3)]
    config = janitor.env["CONDOR_CONFIG"] = str(tmp_path / "condor_config")
    shutil.copy(pool.config, config)
    with real_queue(janitor) as queue:
        queue.jobs(ids)  # After several pages, the child has ended.
        with Path(config).open("a") as settings:
            settings.write(f"\nSCHEDD.SCHEDD_ADDRESS_FILE = {tmp_path}/another\n")
        for ask in (lambda: queue.recheck(ids, 60), lambda: queue.jobs(ids)):
            with pytest.raises(SiteError, match="changed while janitor was running"):
                ask()


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("fault", [None, "the helper dies", "no fork"])
def test_parallel_work_gives_each_result_once_and_in_order_even_if_the_helper_fails(
    monkeypatch, fault
):
    if fault == "no fork":
        monkeypatch.setattr(os, "fork", lambda: os.close(-1))
    monkeypatch.setattr(parallel.threading, "active_count", lambda: 1)
    monkeypatch.setattr(parallel.os, "sched_getaffinity", lambda _: {0, 1})
    monkeypatch.setattr(parallel, "_BATCH", 600)
    parent = os.getpid()

    def work(item):
        if fault and os.getpid() != parent:
            os._exit(9)
        return item, os.getpid()

    items, workers = zip(*parallel.map_in_order(work, range(777), Control(), ""), strict=True)
    assert list(items) == list(range(777))
    assert len(set(workers)) == (1 if fault else 2)


@pytest.mark.by_version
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
