"""`janitor serve` against a real schedd."""

import os
import signal
import socket
import stat
import sys
import time

import pytest

from janitor.quarantine.session import locked
from tests.support.faults import children, frozen
from tests.support.janitor import free_port, samples
from tests.support.pool import OWNER, wait_for
from tests.support.spools import names, quarantined, snapshot, vm_job


def sweep_now(daemon):
    count = len(daemon.events("sweep"))
    daemon.process.send_signal(signal.SIGUSR1)
    return daemon.wait_for("sweep", count + 1)


def test_from_dry_run_to_commit_by_one_line(pool, janitor):
    _, directory, stale = vm_job(pool)
    size = sum(status[1] for name, status in snapshot(directory).items() if name in stale)
    with janitor.serve() as daemon:
        first = daemon.wait_for("sweep")
        assert (first["mode"], first["bytes"]) == ("dry-run", size)
        assert sweep_now(daemon)["sweep"] != first["sweep"]
        assert len(daemon.events("would quarantine")) == 1
        assert daemon.metrics()["reclaimable_bytes"] == size
        assert stale <= names(directory)
        assert not janitor.state_dir.exists()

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
        assert daemon.process.wait(10) == 0


@pytest.mark.parametrize("keys", [{"interval": "soon"}, {"constraint": "(("}, {"listen": "taken"}])
def test_a_bad_reload_leaves_the_old_configuration(pool, janitor, keys):
    vm_job(pool)
    with janitor.serve() as daemon, socket.create_server(("127.0.0.1", 0)) as taken:
        daemon.wait_for("sweep")
        if "listen" in keys:
            keys = {"listen": f"127.0.0.1:{taken.getsockname()[1]}"}
        janitor.configure(mode="commit", **keys)
        daemon.process.send_signal(signal.SIGHUP)
        daemon.wait_for("reload failed")
        assert sweep_now(daemon)["mode"] == "dry-run"
        assert daemon.metrics()["errors_total{config}"] == 1


def test_a_reload_moves_the_port_and_the_interval(janitor):
    with janitor.serve() as daemon:
        daemon.port = janitor.port = free_port()
        janitor.configure(interval="0.2s")
        daemon.process.send_signal(signal.SIGHUP)
        daemon.wait_for("sweep", 4)
        assert daemon.metrics()["sweeps_total{success}"] >= 4


def test_an_outage_moves_no_success_and_ends_by_itself(pool, janitor):
    janitor.configure(timeout="2s")
    with janitor.serve() as daemon:
        daemon.wait_for("sweep")
        before = daemon.metrics()["last_success_timestamp_seconds"]
        with frozen(pool):
            assert sweep_now(daemon)["result"] == "failure"
        metrics = daemon.metrics()
        assert (metrics["schedd_up"], metrics["errors_total{schedd}"]) == (0, 1)
        assert metrics["last_success_timestamp_seconds"] == before > 0
        assert sweep_now(daemon)["result"] == "success"
        assert daemon.metrics()["schedd_up"] == 1


def test_while_the_schedd_hangs_it_is_scraped_and_stops(pool, janitor):
    janitor.configure(timeout="1h", mode="commit")
    with frozen(pool), janitor.serve() as daemon:
        (query,) = wait_for(
            lambda: janitor.state_dir.exists() and children(daemon.process.pid), "the query"
        )
        assert daemon.metrics()["last_success_timestamp_seconds"] == 0
        assert "holds the lock" in janitor.fails("--commit", code=4)
        daemon.process.terminate()
        assert daemon.process.wait(60) == 0
    assert daemon.events("sweep", result="interrupted")
    assert not os.path.exists(f"/proc/{query}")


def test_a_request_during_a_sweep_is_not_dropped(pool, janitor):
    with frozen(pool), janitor.serve() as daemon:
        wait_for(lambda: children(daemon.process.pid), "the query")
        daemon.process.send_signal(signal.SIGUSR1)
        time.sleep(0.5)
        os.kill(pool.schedd_pid(), signal.SIGCONT)
        assert daemon.wait_for("sweep", 2)["result"] == "success"


@pytest.mark.parametrize("mode", ["dry-run", "commit"])
def test_it_gives_way_to_a_manual_commit(pool, janitor, mode):
    vm_job(pool)
    janitor.configure(mode=mode)
    with locked(janitor.state_dir), janitor.serve() as daemon:
        assert daemon.wait_for("sweep")["result"] == "locked"
    assert quarantined(pool.spool) == []


def test_a_port_in_use_is_a_clear_error(janitor):
    with socket.create_server(("127.0.0.1", janitor.port)):
        assert "metrics.listen" in janitor.fails("serve", code=1)


def test_one_shot_commits_keep_the_text_file(pool, janitor, tmp_path):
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


# A sweep that first crashes, and then blocks as on a dead file server.
FAULTY = """
import sys, threading
from janitor import sweep
from janitor.cli.main import main
faults = [lambda: threading.Event().wait(), lambda: 1 / 0]
sweep.run = lambda *_, **__: faults.pop()()
main(sys.argv[2:])
"""


def test_it_survives_a_crash_and_a_stuck_sweep_starves_the_watchdog(janitor, tmp_path):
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
