"""The shipped unit, installed by `make install`, under a real systemd and beside a real schedd."""

import re
import shutil

import pytest

from tests.support.condor_release import run
from tests.support.container import OLDER_BINDINGS, SOURCE, require_tools
from tests.support.janitor import REPOSITORY, samples
from tests.support.pool import DAEMON, OWNER, make_dir, wait_for
from tests.support.service import CONFIG, DEBIAN, DROP_INS, FRAGMENT, RPM
from tests.support.spools import names, quarantined, snapshot, two_generations

pytestmark = [pytest.mark.systemd, pytest.mark.root, pytest.mark.xdist_group("systemd")]


def test_the_units_systemd_exposure_score_is_three_or_lower():
    require_tools()
    report = run(
        "systemd-analyze", "security", "--offline=true", REPOSITORY / "systemd/janitor.service"
    )
    assert float(re.search(r"Overall exposure level.*: ([0-9.]+)", report)[1]) <= 3.0


@pytest.mark.parametrize(
    ("spool", "collector"),
    [(DEBIAN, "/var/lib/prometheus/node-exporter"), (RPM, "/var/lib/node_exporter")],
    ids=["debian", "rpm"],
)
def test_the_service_installs_sweeps_in_its_sandbox_and_uninstalls(box, service, spool, collector):
    box.start_condor(spool)
    box.sh(f"install -d -o nobody {collector}")
    directory = box.held_vm_job()
    stale = two_generations(directory)
    before = snapshot(directory)

    assert "condor_reconfig" in service.make("install")
    assert (service.show("ActiveState"), service.show("UnitFileState")) == ("active", "enabled")
    assert box.sh("systemd-analyze verify --man=no janitor.service") == ""
    assert not box.path(DROP_INS).exists()
    first = service.wait_for("sweep")
    assert (first["mode"], first["result"], first["files"]) == ("dry-run", "success", len(stale))
    assert snapshot(directory) == before
    assert service.metrics()["reclaimable_bytes"] == first["bytes"]
    box.sh("janitor check")

    # The hardening is in force, not only written down.
    pid = service.show("MainPID")
    status = box.sh(f"cat /proc/{pid}/status")
    assert {"Seccomp:\t2", "NoNewPrivs:\t1", "CapEff:\t000000000000000a"} <= {*status.split("\n")}
    assert "Read-only" in box.sh(f"nsenter --mount --target {pid} touch /etc/written", code=1)
    assert box.sh(f"cut -d' ' -f19 /proc/{pid}/stat; stat -c%a /var/lib/janitor") == "10\n700\n"

    assert service.commit()["result"] == "success"
    assert quarantined(box.spool) == sorted(stale)
    assert names(directory) == before.keys() - stale
    assert service.show("MainPID") == pid
    assert int(service.show("WatchdogTimestampMonotonic")) > 0
    box.sh("condor_preen -remove")
    assert quarantined(box.spool) == sorted(stale)

    service.edit(CONFIG, "# textfile = ", f'textfile = "{collector}/janitor.prom"\n# ')
    service.reload()
    service.sweep()
    wait_for(box.path(f"{collector}/janitor.prom").exists, "the text file")
    exported = samples(box.sh(f"cat {collector}/janitor.prom", user=OWNER))
    assert exported["quarantine_bytes"] == first["bytes"]

    box.sh("systemctl stop janitor")
    assert (service.show("ActiveState"), service.show("Result")) == ("inactive", "success")

    said = service.make("uninstall")
    assert service.show("LoadState") == "not-found"
    assert box.sh("find /opt /usr/local /etc/systemd -name '*janitor*'") == ""
    for kept in (CONFIG, FRAGMENT, "/var/lib/janitor", f"{spool}/janitor-quarantine"):
        assert kept in said
        assert box.path(kept).exists()
    assert box.path("/var/lib/janitor/audit.jsonl").read_text()
    assert quarantined(box.spool) == sorted(stale)

    shutil.rmtree(box.spool / "janitor-quarantine")
    service.make("uninstall")
    assert not box.path(FRAGMENT).exists()


def test_a_custom_spool_works_at_once_and_an_alternate_root_after_the_advised_override(
    box, service
):
    alternate = 'ALTERNATE_JOB_SPOOL = ifThenElse(ClusterId == 2, "/srv/big", undefined)\n'
    big = make_dir(box.path("/srv/big"), DAEMON)
    box.start_condor("/home/condor/spool", alternate)
    stale = two_generations(box.held_vm_job())
    two_generations(box.held_vm_job(big))

    assert "ALTERNATE_JOB_SPOOL" in service.make("install")
    assert service.commit()["result"] == "partial"
    assert (quarantined(box.spool), quarantined(big)) == (sorted(stale), [])

    (finding,) = service.findings("service", code=1)
    service.override(re.search(r"ReadWritePaths=/srv/big\b", finding)[0])
    assert service.findings("service")[0].startswith("ok")
    assert service.wait_for("sweep")["result"] == "success"
    assert quarantined(big) == sorted(stale)

    said = service.make("uninstall")
    assert "/srv/big/janitor-quarantine" in said
    assert names(box.path(DROP_INS)) == {"override.conf"}


def test_a_schedd_that_demands_authentication_accepts_the_service(box, service):
    demands = "SEC_READ_AUTHENTICATION = REQUIRED\nSEC_READ_AUTHENTICATION_METHODS = {}\n"
    box.start_condor(DEBIAN, demands.format("FS"))
    service.make(f"install BINDINGS={OLDER_BINDINGS}")
    assert service.wait_for("sweep")["result"] == "success"

    # That was FS authentication indeed: it fails without the host's /tmp.
    service.override("InaccessiblePaths=/tmp")
    assert "AUTHENTICATE" in service.wait_for("sweep")["error"]

    box.start_condor(DEBIAN, demands.format("IDTOKENS"))
    box.sh("systemctl restart janitor")
    assert service.wait_for("sweep")["result"] == "success"


def test_a_reinstall_remembers_a_custom_condor_config(box, service):
    box.start_condor(RPM)
    box.sh("mv /etc/condor/condor_config /root/condor_config")
    for arguments in ("install CONDOR_CONFIG=../condor_config", "install"):
        box.sh(f"echo >>{SOURCE}/janitor/core/text.py")
        service.make(arguments)
        assert service.wait_for("sweep")["result"] == "success"
    assert f"Removed {FRAGMENT}" in service.make("uninstall")


def test_check_and_the_installer_notice_htcondor_configuration_in_a_home_directory(box, service):
    included, line = "/home/admin/site.conf", "include : /home/admin/site.conf\n"
    box.write(included, "MAX_JOBS_RUNNING = 7\n")
    box.start_condor(DEBIAN, line)
    service.make("install")
    assert service.wait_for("sweep")["result"] == "success"

    box.write("/etc/condor/config.d/50-site.conf", "")
    box.sh("janitor-setup refresh")
    assert service.show("ProtectHome") == "yes"
    box.write("/etc/condor/config.d/50-site.conf", line)
    assert service.sweep()["result"] == "failure"
    (finding,) = service.findings("service", code=1)
    assert f"cannot see {included}" in finding

    box.sh(re.search("`(.*)`", finding)[1])
    assert service.wait_for("sweep")["result"] == "success"
    assert service.findings("service")[0].startswith("ok")
    box.sh("systemctl stop janitor")
    assert service.findings("service")[0].startswith("warning: janitor is not running")


def test_an_upgrade_keeps_what_the_admin_chose_and_a_failed_one_changes_nothing(box, service):
    box.start_condor(DEBIAN)
    box.sh(f"cd {SOURCE}; umask 077; make install")
    assert "janitor" in box.sh("janitor --version", user=OWNER)
    assert ".TH" in box.path("/usr/local/share/man/man8/janitor.8").read_text()
    assert len(box.sh("grep -rl _JANITOR_COMPLETE /usr/local/share/*sh*").split()) == 3
    box.sh(f"/opt/janitor/bin/pip install htcondor=={OLDER_BINDINGS}")
    service.edit(CONFIG, 'interval = "5m"', 'interval = "7m"')
    service.edit(FRAGMENT, ") janitor-quarantine", ") janitor-quarantine ours")
    edited = box.sh(f"cat {CONFIG} {FRAGMENT}")

    # The version number stays, as it does between two commits.
    daemon = f"{SOURCE}/janitor/service/daemon.py"
    service.edit(daemon, '"started"', '"upgraded"')
    service.make("install")
    assert service.wait_for("upgraded")["interval"] == "7m"
    assert box.sh(f"cat {CONFIG} {FRAGMENT}") == edited
    assert f"htcondor=={OLDER_BINDINGS}" in box.sh("/opt/janitor/bin/pip freeze")

    def installed():
        return box.sh("readlink /opt/janitor; ls /opt/janitor-venvs; systemctl cat janitor")

    working, pid = installed(), service.show("MainPID")
    assert "BINDINGS=25.0.14" in service.make("install BINDINGS=0.0.0", code=2)
    assert (installed(), service.show("MainPID")) == (working, pid)

    service.edit(daemon, '"upgraded"', "1 / 0")
    service.edit(f"{SOURCE}/systemd/janitor.service", "Nice=10", "Nice=11")
    assert "previous version is still installed" in service.make("install", code=2)
    assert (installed(), service.show("ActiveState")) == (working, "active")
    assert service.wait_for("sweep")["result"] == "success"

    service.make("uninstall")
    assert box.sh(f"cat {CONFIG} {FRAGMENT}") == edited


def test_the_installer_changes_and_restarts_nothing_the_second_time(box, service):
    box.start_condor("/srv/spool")
    service.make("install")

    def state():
        files = "find /opt /usr/local /etc -path '*janitor*' -printf '%p %i %C@\\n' | sort"
        return box.sh(f"{files} | grep -v 'venvs [0-9]'"), service.show("InvocationID")

    service.wait_for("sweep")
    before = state()
    for arguments in ("install", "install BINDINGS=latest"):
        assert "installed already" in service.make(arguments)
        assert state() == before
    service.edit(CONFIG, 'mode = "dry-run"', 'mode = "yes"')
    box.sh("systemctl reload janitor", code=1)


def test_the_watchdog_replaces_a_frozen_daemon_but_a_bad_configuration_stays_down(box, service):
    box.start_condor(DEBIAN)
    box.write(f"{DROP_INS}/override.conf", "[Service]\nWatchdogSec=10s\nWatchdogSignal=KILL\n")
    box.write(f"{DROP_INS}/restart.conf", "[Service]\nRestartSec=0\n")
    service.make("install")
    box.sh(f"kill -STOP {service.show('MainPID')}")
    wait_for(lambda: service.show("NRestarts") != "0", "a restart")
    assert service.wait_for("sweep")["result"] == "success"
    assert "Watchdog timeout" in box.sh("journalctl -u janitor")

    service.edit(CONFIG, 'mode = "dry-run"', 'mode = "yes"')
    box.sh("systemctl restart janitor", code=1)
    assert (service.show("ActiveState"), service.show("ExecMainStatus")) == ("failed", "2")


def test_the_installer_refuses_clearly_and_leaves_nothing(box, service):
    box.sh(f"rm -rf /srv/checkout; cp -r {SOURCE} /srv/checkout")
    for target in ("install", "uninstall"):
        assert "Run it with sudo" in box.sh(f"make -C /srv/checkout {target}", 2, OWNER)
    assert "not found" in service.make("install PYTHON=python9", code=2)
    said = service.make("install PYTHON=false", code=2)
    assert all(hint in said for hint in ("3.11 or later", "dnf install", "apt install"))
    box.sh("mkdir -p /root/bin; cp /usr/bin/python3 /root/bin")
    assert "home directory" in service.make("install PYTHON=/root/bin/python3", code=2)
    hidden = f"mount -t tmpfs none /usr/lib/python3.11/ensurepip; make -C {SOURCE} install"
    assert "no venv module" in box.sh(f"unshare --mount sh -ec '{hidden}'", code=2)
    assert box.sh("find /opt /usr/local /etc -name '*janitor*'") == ""


def test_the_installer_skips_a_python_in_a_home_and_the_journal_marks_errors_as_errors(
    box, service
):
    box.sh("systemctl stop condor || true; rm -f /usr/bin/condor_config_val")
    box.sh("mkdir -p /root/bin; cp /usr/bin/python3 /root/bin")
    said = box.sh(f"PATH=/root/bin:$PATH make -C {SOURCE} install")
    assert "Using /usr/bin/python3" in said
    assert "found no HTCondor" in said
    assert service.wait_for("sweep")["result"] == "failure"
    assert service.show("ActiveState") == "active"
    run_id = service.show("InvocationID")
    errors = box.sh(f"journalctl -p err -o cat _SYSTEMD_INVOCATION_ID={run_id}")
    assert '"failure"' in errors
    assert '"started"' not in errors
    assert "may hold a quarantine" in service.make("uninstall")


def test_limits_and_reserves_work_in_the_sandbox_and_the_reserves_go_at_uninstall(box, service):
    options = f"size=50m,mode=755,uid={DAEMON.pw_uid}"
    box.sh(f"mkdir /srv/queue; mount -t tmpfs -o {options} none /srv/queue")
    box.start_condor(RPM, "JOB_QUEUE_LOG = /srv/queue/job_queue.log\n")
    service.make("install")
    with box.path(CONFIG).open("a") as settings:
        settings.write('[limits]\nowner = "1MB"\njob = "1GB"\n[reserve]\nsize = "5MB"\n')
    service.edit(CONFIG, 'min_free = "5%"', 'min_free = "0%"')
    page = (REPOSITORY / "docs/limits.md").read_text()

    box.sh(re.search(r"```sh\n(.*?)```", page, re.DOTALL)[1])

    def in_force():
        return "in force;" in box.sh("janitor check", code=None)

    wait_for(in_force, "the limits")
    assert service.sweep()["result"] == "success"
    for name, count in (("reserve", 2), ("ceiling", 1), ("service", 1)):
        assert [finding[:3] for finding in service.findings(name)] == ["ok:"] * count
    assert service.metrics()["limits_in_force"] == 1
    submit = "cd /srv/work; head -c 2000000 /dev/zero >large; condor_submit -spool -"
    job = "executable = /bin/true\ntransfer_input_files = large\nqueue\n"
    assert "There is no room" in box.sh(submit, code=1, user=OWNER, stdin=job)

    said = service.make("uninstall")

    assert said.count("Released 5.0 MB") == 2
    assert "take them out of /etc/condor/config.d/99-janitor-site.conf" in said
    assert box.sh(f"find {RPM} /srv/queue -name 'janitor-reserve*'") == ""
