"""`janitor serve` against a real schedd."""

import contextlib
import itertools
import os
import resource
import signal
import socket
import stat
import sys
import time

import pytest

from janitor.quarantine.session import locked
from tests.support.faults import children, frozen
from tests.support.janitor import Janitor, samples
from tests.support.pool import OWNER, Pool, wait_for
from tests.support.ports import free_port
from tests.support.spools import (
    backdate,
    core_job,
    names,
    quarantined,
    series_job,
    snapshot,
    vm_job,
)


def sweep_now(daemon):
    count = len(daemon.events("sweep"))
    daemon.process.send_signal(signal.SIGUSR1)
    return daemon.wait_for("sweep", count + 1)


def test_the_service_switches_from_dry_run_to_commit_on_a_reload(pool, janitor):
    _, directory, stale = vm_job(pool)
    size = sum(status[1] for name, status in snapshot(directory).items() if name in stale)
    with janitor.serve(new_process=True) as daemon:
        first = daemon.wait_for("sweep")
        assert (first["mode"], first["bytes"]) == ("dry-run", size)
        assert sweep_now(daemon)["sweep"] != first["sweep"]
        assert len(daemon.events("would quarantine")) == 1
        assert daemon.metrics()["reclaimable_bytes"] == size
        assert stale <= names(directory)
        assert not (janitor.state_dir / "audit.jsonl").exists()

        janitor.configure(mode="commit")
        daemon.process.send_signal(signal.SIGHUP)
        daemon.wait_for("reloaded")
        done = sweep_now(daemon)

        assert [line["sweep"] for line in daemon.events("quarantine")] == [done["sweep"]]
        metrics = daemon.metrics()
        assert metrics["quarantine_bytes"] == metrics["quarantined_bytes_total"] == size
        assert metrics["spool_bytes{quarantine}"] > size
        assert (metrics["reclaimable_bytes"], metrics["freed_bytes_total"]) == (0, 0)
        left = sum(status[1] for status in snapshot(directory).values())
        assert (
            metrics["spool_bytes{held}"] == metrics[f"owner_spool_bytes{{{OWNER.pw_name}}}"] == left
        )
        daemon.process.terminate()
        assert daemon.process.wait(60) == 0


def test_a_reload_with_a_bad_configuration_keeps_the_old_one(pool, janitor):
    vm_job(pool)
    with janitor.serve() as daemon, socket.create_server(("127.0.0.1", 0)) as taken:
        daemon.wait_for("sweep")
        failures = itertools.count(1)

        def refused():
            daemon.process.send_signal(signal.SIGHUP)
            return daemon.wait_for("reload failed", next(failures))["error"]

        for word, keys in {
            "interval": {"interval": "soon"},
            "constraint": {"constraint": "(("},
            "127.0..1": {"listen": "127.0..1:9817"},
            "Cannot serve": {"listen": f"127.0.0.1:{taken.getsockname()[1]}"},
        }.items():
            janitor.configure(mode="commit", **keys)
            assert word in refused()
        janitor.config_file.unlink()
        assert "No such file" in refused()
        os.mkfifo(janitor.config_file)
        assert "pipe" in refused()
        assert sweep_now(daemon)["mode"] == "dry-run"
        assert daemon.metrics()["errors_total{config}"] == 6


def test_a_reload_changes_the_port_and_the_interval(janitor):
    with janitor.serve() as daemon:
        daemon.port = janitor.port = free_port()
        janitor.configure(interval="0.2s")
        daemon.process.send_signal(signal.SIGHUP)
        daemon.wait_for("sweep", 4, result="success")  # The reload may cancel the first.
        assert daemon.metrics()["sweeps_total{success}"] >= 4


def test_a_schedd_outage_is_not_counted_as_a_success_and_the_service_recovers(pool, janitor):
    with janitor.serve() as daemon:
        daemon.wait_for("sweep")
        before = daemon.metrics()["last_success_timestamp_seconds"]
        address, aside = pool.spool / ".schedd_address", pool.home / "address"
        address.rename(aside)
        try:
            assert sweep_now(daemon)["result"] == "failure"
        finally:
            aside.rename(address)
        metrics = daemon.metrics()
        assert (metrics["schedd_up"], metrics["errors_total{schedd}"]) == (0, 1)
        assert metrics["last_success_timestamp_seconds"] == before > 0
        assert sweep_now(daemon)["result"] == "success"
        assert daemon.metrics()["schedd_up"] == 1


def test_the_service_serves_metrics_and_can_be_stopped_while_the_schedd_hangs(pool, janitor):
    janitor.configure(timeout="1h", mode="commit")
    with frozen(pool), janitor.serve(new_process=True) as daemon:
        (query,) = wait_for(
            lambda: janitor.state_dir.exists() and children(daemon.process.pid), "the query"
        )
        assert daemon.metrics()["last_success_timestamp_seconds"] == 0
        assert "holds the lock" in janitor.fails("--commit", code=4)
        daemon.process.terminate()
        assert daemon.process.wait(60) == 0
    assert daemon.events("sweep", result="interrupted")
    assert not os.path.exists(f"/proc/{query}")


def test_a_sweep_requested_during_another_sweep_runs_afterwards(pool, janitor):
    with frozen(pool) as thaw, janitor.serve() as daemon:
        wait_for(lambda: children(daemon.process.pid), "the query")
        daemon.process.send_signal(signal.SIGUSR1)
        # Signals are handled in turn, so this reload shows that the request has been read.
        daemon.process.send_signal(signal.SIGHUP)
        daemon.wait_for("reloaded")
        thaw()
        assert daemon.wait_for("sweep", 2)["result"] == "success"


@pytest.mark.parametrize("mode", ["dry-run", "commit"])
def test_the_service_skips_its_sweep_while_a_manual_commit_holds_the_lock(pool, janitor, mode):
    vm_job(pool)
    janitor.configure(mode=mode)
    with locked(janitor.state_dir), janitor.serve() as daemon:
        assert daemon.wait_for("sweep")["result"] == "locked"
    assert quarantined(pool.spool) == []


def test_manual_commits_keep_adding_to_the_counters_in_the_metrics_file(pool, janitor, tmp_path):
    textfile = tmp_path / "janitor.prom"
    janitor.configure(textfile=textfile)
    total = 0
    for limited in (False, True):
        job = vm_job(pool)[0]
        scope = ["--job", job] if limited else []
        total += janitor.json("--commit", *scope, umask=0o077)["quarantined_bytes"]
    before = samples(textfile.read_text())
    assert before["spool_bytes{orphan}"] == 0
    janitor.env["_CONDOR_SCHEDD_ADDRESS_FILE"] = "/nonexistent"
    janitor.run("--commit", code=1)
    after = samples(textfile.read_text())
    assert (after["quarantined_bytes_total"], after["schedd_up"]) == (total, 0)
    assert after["last_success_timestamp_seconds"] == before["last_success_timestamp_seconds"] > 0
    assert stat.S_IMODE(textfile.stat().st_mode) == 0o644


def bytes_of(directory, tops):
    files = [p for top in tops for p in (directory / top, *(directory / top).rglob("*"))]
    return sum(path.stat().st_size for path in files if path.is_file())


def test_bytes_by_rule_add_up_and_survive_a_restart_and_a_commit_by_hand(pool, janitor):
    series, vmware, cores = (bytes_of(*make(pool)[1:]) for make in (series_job, vm_job, core_job))
    janitor.state_dir.mkdir()
    janitor.configure(max_jobs_per_sweep=1)
    with janitor.serve() as daemon:
        daemon.wait_for("sweep")
        metrics = daemon.metrics()
        assert metrics["rule_reclaimable_bytes{series}"] == series
        assert metrics["rule_reclaimable_bytes{vmware}"] == vmware
        assert metrics["reclaimable_bytes"] == series + vmware
        assert metrics["disabled_rule_bytes{core-dumps}"] == cores
        assert metrics["spool_kind_bytes{superseded}"] == series + vmware
        janitor.configure("rules.core-dumps.enabled = true")
        janitor.run("--commit")
        sweep_now(daemon)
        assert daemon.metrics()["quarantined_bytes_total"] == series + vmware + cores
    with janitor.serve() as daemon:
        metrics = daemon.metrics()
        taken = {"series": series, "vmware": vmware, "core-dumps": cores}
        assert {rule: metrics[f"rule_quarantined_bytes_total{{{rule}}}"] for rule in taken} == taken


def test_the_service_still_measures_and_purges_while_the_schedd_is_down(tmp_path):
    with Pool() as pool:
        janitor = Janitor(pool, tmp_path)
        janitor.configure(mode="commit", min_free="0%")
        job, directory, stale = vm_job(pool)
        _, other, _ = series_job(pool, steps=2)
        size = bytes_of(directory, stale)
        with janitor.serve() as daemon:
            daemon.wait_for("sweep", result="success")
            before = daemon.metrics()
            pool.stop()
            backdate(pool.spool, job, 100)
            (other / "grown").write_bytes(bytes(5000))
            left = snapshot(directory)
            assert sweep_now(daemon)["freed_bytes"] == size
            after = daemon.metrics()
        assert (quarantined(pool.spool), snapshot(directory)) == ([], left)
    assert (after["schedd_up"], after["quarantine_bytes"]) == (0, 0)
    assert after["rule_freed_bytes_total{vmware}"] == before["quarantine_bytes"] == size
    assert after["spool_bytes{held}"] == before["spool_bytes{held}"] + 5000
    measured, succeeded = "last_measurement_timestamp_seconds", "last_success_timestamp_seconds"
    assert after[measured] > before[measured]
    assert after[succeeded] == before[succeeded]


def test_a_purge_by_hand_does_not_wait_for_a_dry_run(pool, janitor):
    vm_job(pool)
    janitor.run("--commit")
    janitor.configure(timeout="1h")
    with frozen(pool), janitor.serve() as daemon:
        wait_for(lambda: children(daemon.process.pid), "the query")
        janitor.run("quarantine", "purge", "--all", "--commit")
        assert (quarantined(pool.spool), daemon.events("sweep")) == ([], [])


def test_idle_connections_to_the_metrics_port_do_not_stop_a_sweep(pool, janitor):
    vm_job(pool)
    with janitor.serve() as daemon, contextlib.ExitStack() as stack:
        daemon.wait_for("sweep")
        resource.prlimit(daemon.process.pid, resource.RLIMIT_NOFILE, (128, 128))
        for _ in range(300):
            stack.enter_context(socket.create_connection(("127.0.0.1", janitor.port)))
        assert sweep_now(daemon)["result"] == "success"
        assert daemon.metrics()["sweeps_total{success}"] == 2


def test_the_service_writes_sizes_to_job_ads_in_dry_run_and_counts_the_edits(pool, janitor):
    job, directory, _ = vm_job(pool)
    janitor.configure('publish.enabled = true\npublish.min_size = "1B"')
    with janitor.serve() as daemon:
        edits = daemon.wait_for("published")["edits"]
        assert pool.ad(job)["JanitorSpoolBytes"] >= bytes_of(directory, names(directory))
        assert daemon.metrics()["published_edits_total"] == edits


# SIGUSR2 sets this process's clock back an hour.
SET_BACK = """
import datetime, signal, sys, time
from apscheduler.schedulers import base
from janitor.commands.main import main
from janitor.service import schedule
real, steps = time.time, []
time.time = lambda: real() - sum(steps)
class Stepped(datetime.datetime):
    now = staticmethod(lambda zone: datetime.datetime.fromtimestamp(time.time(), zone))
base.datetime = schedule.datetime = Stepped
signal.signal(signal.SIGUSR2, lambda *_: steps.append(3600))
main(sys.argv[2:])
"""


def test_sweeps_go_on_when_the_clock_is_set_back(janitor):
    janitor.configure(interval="0.3s")
    with janitor.serve(prefix=(sys.executable, "-c", SET_BACK)) as daemon:
        daemon.wait_for("sweep")
        daemon.process.send_signal(signal.SIGUSR2)
        daemon.wait_for("sweep", len(daemon.events("sweep")) + 5)
        assert daemon.metrics()["last_success_timestamp_seconds"] < time.time() - 3000


# A sweep that first crashes, and then blocks as on a dead file server.
FAULTY = """
import sys, threading
from janitor import sweep
from janitor.commands.main import main
faults = [lambda: threading.Event().wait(), lambda: 1 / 0]
sweep.run = lambda *_, **__: faults.pop()()
main(sys.argv[2:])
"""


def test_the_service_survives_a_crashed_sweep_and_a_stuck_one_stops_the_watchdog_pings(
    janitor, tmp_path
):
    address = str(tmp_path / "notify")
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(address)
        systemd.settimeout(60)
        environment = {"NOTIFY_SOCKET": address, "WATCHDOG_USEC": "1000000"}
        with janitor.serve(prefix=(sys.executable, "-c", FAULTY), **environment) as daemon:
            assert systemd.recv(999) == b"READY=1"
            assert "ZeroDivisionError" in daemon.wait_for("sweep")["exception"]
            assert systemd.recv(999) == b"WATCHDOG=1"
            daemon.process.send_signal(signal.SIGUSR1)
            systemd.settimeout(3)
            with pytest.raises(TimeoutError):
                [systemd.recv(999) for _ in range(200)]
            daemon.process.terminate()
            assert daemon.process.wait(60) == 0
