"""Installing from a wheel or upgrading from a release, then committing and uninstalling."""

import shutil
import sys
from functools import partial

import pytest

from tests.support.condor_release import run
from tests.support.container import SOURCE
from tests.support.janitor import REPOSITORY
from tests.support.pool import DAEMON, OWNER, job_dir, make_dir, wait_for
from tests.support.service import CONFIG, DEBIAN, DROP_INS, FRAGMENT, RPM
from tests.support.spools import ago, quarantined, snapshot, two_generations, write

pytestmark = [pytest.mark.systemd, pytest.mark.root, pytest.mark.xdist_group("systemd")]

RELEASES = {"1.0.0": "17994b8", "1.1.0": "4e84a1c"}
CEILING = "/etc/condor/config.d/99-janitor-ceiling.conf"
ALTERNATE = 'ALTERNATE_JOB_SPOOL = ifThenElse(ClusterId == 2, "/srv/big", undefined)\n'
# The installed janitor, but for a pause after it has moved a job's first file.
PAUSING = """\
import os, time
from janitor.commands.main import main
from janitor.quarantine import disk

def rename(source, name, *rest, real=disk.rename_new):
    real(source, name, *rest)
    while name.startswith("vm") and os.path.exists("/srv/pause"):
        time.sleep(0.1)

disk.rename_new = rename
main()
"""


def test_a_wheel_alone_installs_everything_and_can_be_uninstalled(box, service):
    box.start_condor(RPM)
    run(sys.executable, "-m", "pip", "wheel", "--no-deps", "-w", box.path("/root"), REPOSITORY)
    shutil.rmtree(box.path(SOURCE))
    (wheel,) = box.path("/root").glob("*.whl")
    install = f"cd /root; python3 {wheel.name}/janitor/install"
    assert "NAME=VALUE" in box.sh(f"{install} --commit", code=2)
    assert "python9 was not found" in box.sh(f"{install} PYTHON=python9", code=1)

    print(box.sh(f"{install}; condor_reconfig; janitor check"))
    assert service.wait_for("sweep")["result"] == "success"
    for path in (CONFIG, FRAGMENT, "/usr/local/share/man/man8/janitor.8"):
        assert box.path(path).read_text()
    box.sh("cd /opt/janitor/share/janitor/config; test -s grafana/janitor.json -a -d prometheus")

    box.sh(f"janitor fragment ceiling --max 1GB >{CEILING}")
    said = box.sh("janitor-setup uninstall")
    print(said)
    assert f"take the ceiling out of {CEILING}" in said
    assert box.sh("find /opt /usr/local -name '*janitor*'") == ""


def test_opening_a_jobs_directory_cancels_a_move_under_systemd_on_every_root(box, service):
    box.start_condor(RPM, ALTERNATE)
    big = make_dir(box.path("/srv/big"), DAEMON)
    service.make("install")
    box.write("/srv/pausing.py", PAUSING)
    service.edit(CONFIG, 'mode = "dry-run"', 'mode = "commit"')
    command = "/opt/janitor/bin/python /srv/pausing.py serve"
    service.override(f"ReadWritePaths=/srv/big\nExecStart=\nExecStart={command}")
    service.wait_for("sweep")

    for root in (box.spool, big):
        directory = box.held_vm_job(root)
        stale = two_generations(directory)
        before, sweeps = snapshot(directory), len(service.events("sweep"))
        box.write("/srv/pause", "")
        service.ask_for_a_sweep()
        wait_for(partial(quarantined, root), "the first move")
        # The ad and the files stay as they are, so only the watch can notice this.
        box.sh(f"ls /{directory.relative_to(box.root)}", user=OWNER)
        box.path("/srv/pause").unlink()
        assert service.wait_for("sweep", sweeps)["files"] == 0
        assert "opened its directory" in service.events("rollback")[-1]["reason"]
        assert (snapshot(directory), quarantined(root)) == (before, [])

        assert service.sweep()["files"] == len(stale)
        assert quarantined(root) == sorted(stale)


def install_release(box, version):
    archive = box.path("/root/release.tar")
    run("git", "archive", "--prefix=release/", "-o", archive, RELEASES[version], cwd=REPOSITORY)
    unpack = "cd /root; rm -rf release; tar -xf release.tar"
    assert version in box.sh(f"{unpack}; make -C release install")


def test_an_upgrade_from_the_first_release_turns_nothing_on(box, service):
    box.start_condor(DEBIAN)
    install_release(box, "1.0.0")
    directory = box.held_vm_job()
    stale = two_generations(directory)
    before = snapshot(directory)
    service.override("Nice=11")
    service.commit()
    assert quarantined(box.spool) == sorted(stale)

    # Each is for a rule that is off.
    other = box.held_vm_job()
    write(other.with_name(f"{other.name}.tmp") / "half-sent", when=ago(100))
    orphan = job_dir(box.spool, "1.7")
    write(orphan / "results", when=ago(100))
    jobs = snapshot(box.spool / "1"), snapshot(box.spool / "2")
    site = (
        f"tail /etc/condor/config.d/* {DROP_INS}/*; cat {CONFIG}; condor_q -allusers -long | sort"
    )
    kept = box.sh(f"({site}) | grep -v ServerTime")

    print(service.make("install"))
    assert box.sh("ls /opt/janitor/lib/*/site-packages/janitor/quarantine/watch.py")
    first = service.wait_for("sweep")
    assert (first["mode"], first["result"], first["files"]) == ("commit", "success", 0)
    assert (snapshot(box.spool / "1"), snapshot(box.spool / "2")) == jobs
    assert box.sh(f"({site}) | grep -v ServerTime") == kept
    box.sh("janitor quarantine restore 1.0")
    assert snapshot(directory) == before
