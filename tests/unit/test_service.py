"""The service's parts that need no schedd."""

import contextlib
import json
import os
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta

import pytest
from apscheduler.schedulers import base
from structlog.testing import capture_logs

from janitor import sweep
from janitor.condor.without_schedd import FixedQueue
from janitor.config import Address, Config, Mode
from janitor.core import JobId
from janitor.core.control import Control
from janitor.core.errors import JanitorError, LockedError, ScheddError
from janitor.quarantine import disk
from janitor.quarantine.session import Ledger, locked
from janitor.rules.policy import Action
from janitor.service import endpoint, schedule, textfile, turns
from janitor.service.journal import Journal
from janitor.service.metrics import TOP_JOBS, Metrics
from janitor.sweep import Sweep
from tests.support.janitor import LOOPBACK, samples
from tests.support.jobs import make_job
from tests.support.pool import DAEMON, job_dir, make_dir, wait_for
from tests.support.spools import write


@pytest.fixture
def path(tmp_path):
    return tmp_path / "janitor.prom"


def count(metrics, path):
    metrics.count_error("job")
    metrics.write(path)
    return samples(path.read_text())["errors_total{job}"]


def resumed(path):
    metrics = Metrics(Mode.COMMIT)
    metrics.resume(path)
    return metrics


def test_concurrent_writers_of_the_metrics_file_lose_no_count(path):
    def writer(restarts):
        metrics = resumed(path)
        return [count(resumed(path) if restarts else metrics, path) for _ in range(15)]

    with ThreadPoolExecutor(4) as pool:
        runs = list(pool.map(writer, [False, False, True, True]))
    assert all(run == sorted(set(run)) for run in runs)
    assert samples(path.read_text())["errors_total{job}"] == 60


def test_a_failed_write_neither_loses_nor_doubles_a_count(path, monkeypatch):
    service = resumed(path)
    count(service, path)
    count(resumed(path), path)
    with monkeypatch.context() as patch:
        patch.setattr(disk, "write_durably", lambda *_: os.close(-1))
        with pytest.raises(JanitorError):
            count(service, path)
    assert count(service, path) == 4


@pytest.mark.parametrize(
    "text",
    [b"\xff\0{", b'janitor_errors_total{kind="job"} NaN\n', b'janitor_errors_total{x="y"} 3\n'],
)
def test_a_garbled_metrics_file_is_replaced(path, text):
    path.write_bytes(text)
    assert count(resumed(path), path) == 1


def test_a_locked_metrics_file_gives_an_error_instead_of_waiting_forever(path, monkeypatch):
    monkeypatch.setattr(textfile, "LOCK_SECONDS", 0)
    with (
        textfile.directory_of(path) as directory,
        textfile.locked(directory, path.name),
        pytest.raises(JanitorError, match="another janitor"),
    ):
        resumed(path).write(path)


def test_only_the_largest_jobs_get_their_own_metric(path, tmp_path):
    metrics = Metrics(Mode.DRY_RUN)
    for first in (1, 101):
        spool = make_dir(tmp_path / f"spool{first}", DAEMON)
        jobs = [make_job(JobId(first + n, 0), owner="b\udcffb") for n in range(50)]
        for size, job in enumerate(jobs):
            write(job_dir(spool, str(job.id)) / "data", bytes(size))
        metrics.record(sweep.run(Config(), FixedQueue(spool, jobs), Control(), Mode.DRY_RUN))
    metrics.write(path)
    jobs = {k: v for k, v in samples(path.read_text()).items() if k.startswith("job_spool")}
    largest = range(50 - TOP_JOBS, 50)
    assert jobs == {f"job_spool_bytes{{{101 + n}.0}}{{b\\xffb}}": n for n in largest}


def test_idle_clients_get_few_descriptors_and_block_no_scrape(capfd):
    server = endpoint.start(Address("127.0.0.1:0"), Metrics(Mode.DRY_RUN).registry)
    with contextlib.ExitStack() as stack:
        stack.callback(endpoint.stop, server)
        before = len(os.listdir("/proc/self/fd"))
        for _ in range(200):
            stack.enter_context(socket.create_connection(server.server_address)).send(b"GET /")
        with LOOPBACK.open(f"http://127.0.0.1:{server.server_port}/metrics", timeout=60) as answer:
            assert b"janitor_build_info" in answer.read()
        assert len(os.listdir("/proc/self/fd")) <= before + 200 + endpoint.MAX_CONNECTIONS
    assert capfd.readouterr().err == ""


def test_a_dry_run_service_detects_a_second_one_and_does_not_block_a_commit(tmp_path):
    config = Config(state_dir=tmp_path)
    with turns.take_turn(config):
        with pytest.raises(LockedError, match="janitor serve"), turns.take_turn(config):
            pass
        with (
            locked(tmp_path),
            pytest.raises(LockedError, match="the lock"),
            turns.take_turn(config),
        ):
            pass
    with turns.take_turn(config):
        assert os.listdir(tmp_path) == []


@pytest.mark.parametrize(("step", "interval", "sweeps"), [(-3600, 1, 3), (7200, 3600, 1)])
def test_setting_the_clock_neither_stops_nor_adds_sweeps(monkeypatch, step, interval, sweeps):
    class Stepped(datetime):
        @classmethod
        def now(cls, tz=None):
            return datetime.now(tz) + timedelta(seconds=step)

    began, real = [], time.time
    plan = schedule.Schedule(lambda: began.append(time.monotonic()), interval)
    plan.start()
    try:
        wait_for(lambda: began, "the first sweep")
        # After starting, APScheduler looks at its jobs twice. If the second look saw the new
        # time before follow_clock did, it would start one early sweep.
        wait_for(lambda: plan._scheduler._event._cond._waiters, "the scheduler to go to sleep")
        monkeypatch.setattr(time, "time", lambda: real() + step)
        for module in (schedule, base):
            monkeypatch.setattr(module, "datetime", Stepped)
        plan.follow_clock()
        time.sleep(0.5)
        wait_for(lambda: len(began) >= sweeps, "further sweeps", 30)
    finally:
        plan.stop()
    assert len(began) <= 2 + (began[-1] - began[0]) / interval
    assert sweeps > 1 or len(began) == 1


def test_a_job_held_after_a_roll_back_is_logged_even_if_the_sweep_fails():
    ledger, journal = Ledger(notices=["held"]), Journal()
    failed = Sweep(
        Mode.COMMIT,
        Action.DELETE,
        ledger=ledger,
        notices=["held", "standing"],
        failure=ScheddError("gone"),
    )
    with capture_logs() as lines:
        journal.record(failed)
        journal.record(failed)
    assert [e["detail"] for e in lines if e["event"] == "notice"] == ["held", "standing", "held"]


@pytest.mark.parametrize(("is_journal", "prefix"), [(True, "<3>"), (False, "")])
def test_log_lines_get_a_priority_prefix_only_in_the_journal(tmp_path, is_journal, prefix):
    script = "from janitor.core import logs; logs.logger().error('x')"
    with (tmp_path / "log").open("w") as log:
        status = os.stat(log.name if is_journal else tmp_path)
        environment = os.environ | {"JOURNAL_STREAM": f"{status.st_dev}:{status.st_ino}"}
        subprocess.run([sys.executable, "-c", script], stderr=log, env=environment, check=True)
    line = (tmp_path / "log").read_text()
    assert line.startswith(prefix + "{")
    assert json.loads(line.removeprefix(prefix))["level"] == "error"
