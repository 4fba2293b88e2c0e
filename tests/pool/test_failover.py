"""Two hosts share one spool. The tests use two janitors with different host names."""

import signal
import subprocess
import sys

import pytest

from janitor.quarantine import disk
from tests.support import spools
from tests.support.faults import commit, real_queue
from tests.support.janitor import Janitor
from tests.support.monitoring import ALERTS, scraped, watching
from tests.support.spools import backdate, quarantined, snapshot, vm_job

PUBLISH = '[publish]\nenabled = true\nmin_size = "1B"\n'
PUBLISH += '[limits]\nowner = "1GB"\n[reserve]\nsize = "1MB"'
PAIR = {"_CONDOR_MASTER_HA_LIST": "SCHEDD"}
OTHER_HOST = {"_CONDOR_NETWORK_HOSTNAME": "other.localhost"}
STANDBY = "This host is the standby: the schedd runs on localhost."


@pytest.fixture
def active(janitor):
    janitor.env |= PAIR
    return janitor


@pytest.fixture
def standby(pool, tmp_path_factory):
    janitor = Janitor(pool, tmp_path_factory.mktemp("standby"))
    janitor.env |= PAIR | OTHER_HOST
    return janitor


def files_of(pool):
    """Without the schedd's own, which it writes at any time."""
    found = snapshot(pool.spool)
    return {name: found[name] for name in found if "/" in name or name.startswith("janitor")}


def leave_work_of_every_kind(pool, active):
    """An expired entry, a move that was cut short, and a job that has not been swept."""
    expired, cut_short = vm_job(pool)[0], vm_job(pool)[0]
    active.run("--commit")
    backdate(pool.spool, expired, 100)
    (record,) = pool.spool.glob(f"janitor-quarantine/{cut_short}-*/held.json")
    record.rename(record.with_name("moving.json"))
    return expired, vm_job(pool)[0]


def test_the_standby_refuses_every_command_that_writes(pool, active, standby):
    expired, job = leave_work_of_every_kind(pool, active)
    before = files_of(pool)
    standby.configure(PUBLISH)
    purge, restore = "quarantine purge --all --commit", f"quarantine restore {expired}"
    for command in ("--commit", purge, restore, "reserve release"):
        assert STANDBY in standby.fails(*command.split(), code=1)
    assert STANDBY in standby.json("--dry-run")["notices"][0]
    checks = standby.json("check")["checks"]
    assert [check["status"] for check in checks if STANDBY in check["detail"]] == ["ok"]
    assert standby.json("usage")["totals"]["bytes"]
    assert files_of(pool) == before
    assert "JanitorSpoolBytes" not in pool.ad(job)
    assert active.json("--commit")["totals"]["jobs"] == 2


@pytest.mark.parametrize("mode", ["commit", "dry-run"])
def test_the_standbys_service_writes_nothing_and_raises_no_alert(pool, active, standby, mode):
    _, job = leave_work_of_every_kind(pool, active)
    before = files_of(pool)
    standby.configure(PUBLISH, mode=mode, interval="1s")
    with standby.serve() as daemon, watching(standby) as prometheus:
        assert STANDBY in daemon.wait_for("sweep", 2, result="standby", level="info")["detail"]
        scraped(prometheus, 2, result="standby")
        daemon.wait_for("sweep", 8)  # By now it has also looked at the limits between sweeps.
        assert prometheus.value("janitor_standby") == 1
        assert [name for name, rule in ALERTS.items() if prometheus.query(rule["expr"])] == []
    assert files_of(pool) == before
    assert "JanitorSpoolBytes" not in pool.ad(job)


def test_the_service_takes_over_once_the_schedd_runs_on_its_host(pool, active, tmp_path):
    _, _, stale = vm_job(pool)
    settings = tmp_path / "condor_config"
    settings.write_text(f"include : {pool.config}\nNETWORK_HOSTNAME = other.localhost\n")
    active.configure(mode="commit")
    with active.serve(CONDOR_CONFIG=str(settings)) as daemon:
        daemon.wait_for("sweep", result="standby")
        settings.write_text(f"include : {pool.config}\n")
        daemon.process.send_signal(signal.SIGUSR1)
        daemon.wait_for("sweep", result="success")
        assert daemon.metrics()["standby"] == 0
    assert set(quarantined(pool.spool)) == stale


def test_a_failover_in_mid_move_puts_the_files_back(pool, active, monkeypatch, tmp_path):
    _, directory, _ = vm_job(pool)
    before = snapshot(directory)
    settings = tmp_path / "condor_config"
    settings.write_text(f"include : {pool.config}\n")
    active.env["CONDOR_CONFIG"] = str(settings)
    active.configure(action="delete")
    with real_queue(active) as queue:

        def rename(*arguments, real=disk.rename_new):
            real(*arguments)
            settings.write_text(f"include : {pool.config}\nNETWORK_HOSTNAME = other.localhost\n")
            queue.refresh()

        monkeypatch.setattr(disk, "rename_new", rename)
        done = commit(active, queue)
    assert (str(done.failure).startswith(STANDBY), done.ledger.rollbacks) == (True, 1)
    assert snapshot(directory) == before


def test_with_no_schedd_on_either_host_sweeps_fail_and_only_a_manual_purge_deletes(
    pool, active, tmp_path
):
    job, _, stale = vm_job(pool)
    active.run("--commit")
    backdate(pool.spool, job, 100)
    active.env["_CONDOR_SCHEDD_ADDRESS_FILE"] = str(tmp_path / "nowhere")
    active.env["_CONDOR_SCHEDD_NAME"] = "absent"
    active.configure(mode="commit")
    with active.serve() as daemon:
        assert "either host" in daemon.wait_for("sweep", result="failure")["error"]
        metrics = daemon.metrics()
    assert (metrics["schedd_up"], metrics["standby"]) == (0, 0)
    assert metrics["quarantine_bytes"] > 0
    assert set(quarantined(pool.spool)) == stale
    active.run("quarantine", "purge", "--commit")
    assert quarantined(pool.spool) == []


# The pool has only this host's address, so a stand-in for `bind` says that the host lacks it.
WITHOUT_THE_ADDRESS = """
import errno, socket
from janitor.condor.worker import failover

def bind(*_):
    raise OSError(errno.EADDRNOTAVAIL, "")

socket.socket.bind = bind
print(failover.other_host())
"""


@pytest.mark.parametrize(("forwarding", "other_host"), [("", "127.0.0.1"), ("127.0.0.1", "")])
@pytest.mark.by_version
def test_hosts_with_one_name_are_told_apart_by_the_schedds_address(active, forwarding, other_host):
    env = active.env | {"_CONDOR_TCP_FORWARDING_HOST": forwarding}
    printed = subprocess.check_output([sys.executable, "-c", WITHOUT_THE_ADDRESS], env=env)
    assert printed.decode().strip() == other_host


def test_a_host_without_failover_is_never_a_standby(pool, janitor):
    _, _, stale = spools.vm_job(pool)
    janitor.env |= OTHER_HOST
    janitor.run("--commit")
    assert set(quarantined(pool.spool)) == stale
