"""The .deb on bare Debian systems, and under a real systemd beside a real schedd."""

import json
import re
import shutil
from functools import partial

import pytest

from janitor import __version__
from tests.support import packages
from tests.support.condor_release import run
from tests.support.container import SOURCE, Container, base_tree, require_tools
from tests.support.janitor import REPOSITORY
from tests.support.pool import OWNER, VM_JOB, job_dir, make_dir, wait_for
from tests.support.service import CONFIG, DEBIAN, FRAGMENT, Service
from tests.support.spools import names, quarantined, snapshot, two_generations
from tests.system.test_lifetime import CEILING, PAUSING, install_release

pytestmark = [pytest.mark.systemd, pytest.mark.root, pytest.mark.xdist_group("systemd")]


def install(box, deb):
    shutil.copy(deb, box.path("/root/janitor.deb"))
    return box.sh("dpkg -i /root/janitor.deb")


def test_lintian_has_no_error_or_warning_and_each_exception_is_needed(deb):
    require_tools(lintian="lintian")
    assert "unused-override" not in run(
        "lintian", "--allow-root", "--fail-on=error,warning", "-I", deb
    )


@pytest.mark.parametrize("suite", ["bookworm", "trixie"])
def test_the_deb_installs_without_a_network_on_a_bare_debian_and_leaves_nothing(
    deb, tmp_path, suite
):
    root = packages.bare_debian(suite, tmp_path / "root")
    shutil.copy(deb, root / "janitor.deb")

    def inside(script):
        return packages.beside(root, "chroot", root, "sh", "-ec", script)

    inside("dpkg -i /janitor.deb; rm /janitor.deb")

    assert json.loads(inside("janitor demo --json"))["identical"]
    (root / "bad.toml").write_text('policy.constraint = "1 +"')
    assert "is not a ClassAd" in inside("! janitor check --config-only --config /bad.toml")
    complete = "COMP_WORDS='janitor quar' COMP_CWORD=1 _JANITOR_COMPLETE=bash_complete janitor"
    assert "quarantine" in inside(complete)
    for shipped in ("prometheus/janitor.rules.yml", "grafana/janitor.json"):
        assert (root / "usr/share/janitor/config" / shipped).read_text()
    assert list(root.glob("usr/share/doc/janitor/licenses/click-*/LICENSE*"))
    inside("dpkg --purge janitor")
    assert inside("find /usr /etc -name '*janitor*'") == f"{FRAGMENT}\n"


def test_a_configuration_that_is_written_during_the_install_is_not_replaced(box, deb):
    box.write(CONFIG, 'mode = "commit"\n')
    shutil.copy(deb, box.path("/root/janitor.deb"))
    box.sh("dpkg --unpack /root/janitor.deb")
    box.write(CONFIG, 'mode = "dry-run"\n')
    box.sh("dpkg --force-confold --configure janitor")
    assert box.sh(f"cat {CONFIG} {CONFIG}.dpkg-bak") == 'mode = "dry-run"\nmode = "commit"\n'


def test_the_deb_sweeps_is_upgraded_during_a_commit_and_is_removed(box, service, deb, tmp_path):
    box.start_condor("/srv/spool")
    directory = box.held_vm_job()
    stale, before = two_generations(directory), snapshot(directory)
    install(box, deb)
    first = service.wait_for("sweep")
    assert (first["mode"], first["result"], first["files"]) == ("dry-run", "success", len(stale))
    assert service.show("UnitFileState") == "enabled"
    assert box.sh("systemd-analyze verify --man=no janitor.service") == ""
    assert "bundled with janitor" in service.findings("bindings")[0]
    for command in (f"make -C {SOURCE} install", "janitor-setup uninstall"):
        assert "installed as a package" in box.sh(f"! {command}")

    with box.path(CONFIG).open("a") as settings:
        settings.write('[limits]\njob = "1GB"\n[reserve]\nsize = "5MB"\n')
    service.edit(CONFIG, 'min_free = "5%"', 'min_free = "0%"')
    service.edit(CONFIG, 'mode = "dry-run"', 'mode = "commit"')
    edited = box.path(CONFIG).read_text()
    box.sh(f"janitor fragment all >{CEILING}")
    box.write("/srv/pausing.py", PAUSING)
    box.write("/srv/pause", "")
    service.override("ExecStart=\nExecStart=/usr/lib/janitor/bin/python /srv/pausing.py serve")
    wait_for(partial(quarantined, box.spool), "the first move")
    box.sh("rm /etc/systemd/system/janitor.service.d/override.conf")

    install(box, packages.next_release(deb, tmp_path))

    box.path("/srv/pause").unlink()
    assert service.wait_for("upgraded")["mode"] == "commit"
    assert service.wait_for("sweep")["result"] == "success"
    box.sh("janitor quarantine restore 1.0")
    assert (snapshot(directory), box.path(CONFIG).read_text()) == (before, edited)
    assert two_generations(box.held_vm_job()) == stale
    assert service.sweep()["files"] == len(stale)

    said = box.sh("dpkg --remove janitor")

    assert service.show("LoadState") == "not-found"
    assert not box.path("/usr/lib/janitor").exists()
    assert "Released 5.0 MB" in said
    assert f"take the ceiling out of {CEILING}" in said
    for kept in (CONFIG, FRAGMENT, "/var/lib/janitor", "/srv/spool/janitor-quarantine"):
        assert re.search(f"Kept .*{kept}", said)
    assert "The service was not started" in install(box, deb)
    assert (service.show("ActiveState"), service.show("UnitFileState")) == ("inactive", "disabled")
    assert box.path(CONFIG).read_text() == edited
    box.sh("dpkg --purge janitor")
    assert quarantined(box.spool) == sorted(stale)
    assert box.path(FRAGMENT).exists()
    assert box.path("/var/lib/janitor/audit.jsonl").read_text()


def test_an_upgrade_from_the_deb_of_1_2_0_keeps_its_quarantine_and_its_limits(box, service, deb):
    box.start_condor(DEBIAN)
    install(box, packages.released("2007386"))
    assert "1.2.0" in box.sh("janitor --version")
    directory = box.held_vm_job()
    stale, before = two_generations(directory), snapshot(directory)
    with box.path(CONFIG).open("a") as settings:
        settings.write('[limits]\nowner = "1GB"\njob = "1GB"\n')
    box.sh(f"janitor fragment all >{CEILING}; systemctl restart condor")
    box.wait_for_schedd("")
    service.commit()
    assert quarantined(box.spool) == sorted(stale)
    edited = box.path(CONFIG).read_text()

    shutil.copy(deb, box.path("/root/janitor.deb"))
    box.sh("dpkg --force-confold -i /root/janitor.deb")

    assert service.wait_for("started")["version"] == __version__
    assert (service.sweep()["result"], box.path(CONFIG).read_text()) == ("success", edited)
    assert "lines of an older janitor" in service.findings("fragment")[0]
    box.sh(f"janitor fragment all >{CEILING}; condor_reconfig")
    assert service.findings("fragment") == service.findings("wait") == []
    assert stale <= set(box.sh("janitor audit 1.0").split())
    box.sh("janitor quarantine restore 1.0")
    assert snapshot(directory) == before


def test_a_host_moves_from_the_installer_of_1_1_0_to_the_package(box, service, deb):
    box.start_condor(DEBIAN)
    box.start_condor("/var/lib/condor-ce/spool", name="condor-ce")
    install_release(box, "1.1.0")
    box.sh("janitor-setup add ce --condor-config /etc/condor-ce/condor_config")
    directory, ce = box.held_vm_job(), Service(box, "ce")
    two_generations(directory)
    before = snapshot(directory)
    service.commit()
    kept = "cat /etc/janitor/*.toml /var/lib/janitor/audit.jsonl; ls /etc/janitor"
    then = box.sh(kept)

    # The first attempt fails after the old install has gone.
    box.sh(f"rm {FRAGMENT}; mount --bind -o ro /etc/condor/config.d /etc/condor/config.d")
    shutil.copy(deb, box.path("/root/janitor.deb"))
    try:
        box.sh("dpkg -i /root/janitor.deb", code=1)
    finally:
        box.sh("umount /etc/condor/config.d")
    box.sh("dpkg --configure janitor")

    assert box.sh(kept) == then
    assert box.sh("find /opt /usr/local -name '*janitor*'; find /etc/systemd -xtype l") == ""
    assert box.sh("command -v janitor; janitor --version").split()[::3] == [
        "/usr/bin/janitor",
        __version__,
    ]
    for each, mode in ((service, "commit"), (ce, "dry-run")):
        done = each.wait_for("sweep")
        assert (done["mode"], done["result"], each.show("UnitFileState")) == (
            mode,
            "success",
            "enabled",
        )
        assert "/usr/bin/janitor serve" in each.show("ExecStart")
        assert each.findings("service")[0].startswith("ok")
    assert (
        box.sh("grep -las 'serv[e]' /proc/[0-9]*/cmdline | xargs grep -las janito[r] | wc -l")
        == "2\n"
    )
    box.sh("janitor quarantine restore 1.0")
    assert snapshot(directory) == before


def test_a_reload_fails_visibly_on_a_bad_configuration(box, service, deb):
    box.start_condor(DEBIAN)
    install(box, deb)
    good, pid = box.path(CONFIG).read_text(), service.show("MainPID")
    for old, new, cause in (
        ('mode = "dry-run"', 'mode = "yes"', "mode"),
        ('constraint = "true"\n', 'constraint = "1 +"\n', "not a ClassAd expression"),
        ("127.0.0.1:9817", "192.0.2.1:9817", "Cannot serve metrics"),
    ):
        box.write(CONFIG, good.replace(old, new, 1))
        box.sh("systemctl reload janitor", code=1)
        said = f"The old configuration stays in force.*{cause}"
        wait_for(lambda said=said: re.search(said, box.sh("journalctl -u janitor -o cat")), cause)
    box.write(CONFIG, good)
    box.sh("systemctl reload janitor")
    assert (service.show("MainPID"), service.sweep()["result"]) == (pid, "success")


def test_check_fails_and_names_the_command_after_the_spool_has_moved(box, service, deb):
    box.start_condor(DEBIAN)
    install(box, deb)
    box.start_condor("/srv/spool")
    (finding,) = service.findings("service", code=1)
    box.sh(re.search("`(.*)`", finding)[1])
    stale = two_generations(box.held_vm_job())
    assert service.commit()["result"] == "success"
    assert quarantined(box.spool) == sorted(stale)
    assert service.findings("service")[0].startswith("ok")


@pytest.fixture(scope="module")
def debian_13():
    """It runs Debian's own condor package, with that package's paths and unit."""
    with Container(base_tree("trixie", packages.WITH_CONDOR)) as box:
        loopback = "NETWORK_INTERFACE = 127.0.0.1\nCONDOR_HOST = 127.0.0.1\n"
        daemons = "DAEMON_LIST = MASTER, COLLECTOR, SCHEDD\nBASE_CGROUP =\n"
        box.write("/etc/condor/config.d/50-site.conf", loopback + daemons)
        box.sh("systemctl restart condor")
        box.wait_for_schedd("")
        make_dir(box.path("/srv/work"), OWNER)
        yield box


def test_ansible_sets_janitor_up_beside_debians_condor_and_then_changes_nothing(debian_13, deb):
    box, service = debian_13, Service(debian_13)
    job = box.submit(f"{VM_JOB}hold = true")
    spool = box.path(box.sh("condor_config_val SPOOL").strip())
    directory = job_dir(spool, job)
    box.sh(f"cd /{spool.relative_to(box.root)}; chown condor: 1 1/0")
    stale = two_generations(directory)
    shutil.copy(deb, box.path("/root/janitor.deb"))
    shutil.copy(REPOSITORY / "config/ansible/janitor.yml", box.path("/root"))
    box.write("/root/hosts", "[access_points]\nlocalhost ansible_connection=local\n")
    box.write("/root/janitor.toml", 'mode = "commit"\n[limits]\njob = "1GB"\n')
    play = (
        "cd /root; ansible-playbook -i hosts janitor.yml -e janitor_package=/root/janitor.deb | cat"
    )

    assert re.search("changed=[1-9].*failed=0", said := box.sh(play)), said
    assert re.search("changed=0.*failed=0", said := box.sh(play)), said

    assert service.sweep()["result"] == "success"
    assert quarantined(spool) == sorted(stale)
    # Debian's own bindings are 23.9.6, which is too old.
    assert service.findings("bindings")[0].startswith("ok: 24.0.21, bundled")
    box.sh("logrotate --force /etc/logrotate.d/janitor")
    assert "audit.jsonl.1" in names(box.path("/var/lib/janitor"))
    assert stale <= set(box.sh(f"janitor audit {job}").split())

    box.write("/root/janitor.toml", 'mode = "yes"')
    assert "failed to validate" in box.sh(play)
    assert "commit" in box.path(CONFIG).read_text()


def test_the_confined_service_shows_its_mode_and_notices_a_replaced_queue_log(box, service, deb):
    box.start_condor(DEBIAN)
    install(box, deb)
    service.sweep()
    service.edit(CONFIG, 'mode = "dry-run"', 'mode = "commit"')
    assert 'runs with mode = "dry-run"' in service.findings("running")[0]
    assert service.findings("metrics")[0].startswith("ok: janitor answers")
    assert service.metrics()["queue_log_lost"] == 0
    box.sh(f"cd {DEBIAN} && cp -p job_queue.log copy && mv copy job_queue.log")
    service.sweep()
    assert service.metrics()["queue_log_lost"] == 1
    assert "Do not stop or restart" in service.findings("queue-log", code=1)[0]
