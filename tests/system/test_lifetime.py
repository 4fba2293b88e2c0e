"""From a wheel or from release 1.0.0, through the gate, to the uninstall."""

import shutil
import sys

import pytest

from tests.compat.releases import RELEASES
from tests.support.condor_release import run
from tests.support.container import SOURCE
from tests.support.janitor import REPOSITORY
from tests.support.pool import DAEMON, EXECUTE_NODE, OWNER, job_dir, make_dir, wait_for
from tests.support.service import CONFIG, DEBIAN, DROP_INS, FRAGMENT, RPM
from tests.support.spools import ago, names, quarantined, snapshot, two_generations, write

pytestmark = [pytest.mark.systemd, pytest.mark.root, pytest.mark.xdist_group("systemd")]

GATE = "/etc/condor/config.d/99-janitor-gate.conf"
CEILING = "/etc/condor/config.d/99-janitor-ceiling.conf"
JOB = """\
executable = /bin/true
transfer_executable = false
should_transfer_files = YES
request_disk = 1024
leave_in_queue = true
"""
# The installed janitor, but for a pause after it has moved a job's first file.
PAUSING = """\
import os, time
from janitor.cli.main import main
from janitor.quarantine import disk

def rename(source, name, *rest, real=disk.rename_new):
    real(source, name, *rest)
    while name.startswith("step-") and os.path.exists("/srv/pause"):
        time.sleep(0.1)

disk.rename_new = rename
main()
"""


def status(box, job):
    return box.sh(f"condor_q {job} -af JobStatus NumHolds").split()


def completes(box, job):
    wait_for(lambda: status(box, job)[0] in "45", "the job to end")
    return status(box, job) == ["4", "undefined"]


def test_a_wheel_alone_installs_everything_and_jobs_start_after_the_uninstall(box, service):
    box.start_condor(RPM, EXECUTE_NODE + 'ALTERNATE_JOB_SPOOL = "/srv/big"\n')
    big = make_dir(box.path("/srv/big"), DAEMON)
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

    box.sh(f"janitor fragment gate >{GATE}; condor_reconfig")
    box.write("/srv/pausing.py", PAUSING)
    box.write("/srv/pause", "")
    command = "/opt/janitor/bin/python /srv/pausing.py serve"
    service.override(f"ReadWritePaths=/srv/big\nExecStart=\nExecStart={command}")
    service.wait_for("sweep")
    job = box.submit(JOB + '+JanitorSeries = "step-{n}"\n+MayRun = false\nrequirements = MY.MayRun')
    directory = job_dir(big, job)
    for step in range(1, 6):
        write(directory / f"step-{step}", when=ago(10 - step))
    before = names(directory)
    service.edit(CONFIG, 'mode = "dry-run"', 'mode = "commit"')
    print(box.sh("janitor check"))
    assert "in place" in service.findings("gate")[0]
    box.sh("systemctl restart janitor")
    wait_for(lambda: names(directory) != before, "the first move")

    box.sh(f"condor_qedit {job} MayRun true; condor_reschedule")
    # The hook is the only sleeper that the job's owner has.
    sleepers = "grep -lsx sleep /proc/[0-9]*/comm | sed 's/comm$//' | xargs -r stat -c %U"
    wait_for(lambda: OWNER.pw_name in box.sh(sleepers, code=None).split(), "the start to wait")
    assert box.sh(f"condor_q {job} -af JobCurrentStartExecutingDate").strip() == "undefined"
    box.path("/srv/pause").unlink()
    assert completes(box, job)
    assert (before - names(directory), quarantined(big)) == (set(), [])

    box.sh(f"janitor fragment ceiling --max 1GB >{CEILING}")
    said = box.sh("janitor-setup uninstall")
    print(said)
    assert f"Kept the start gate in {GATE}" in said
    assert f"take the ceiling out of {CEILING}" in said
    assert box.sh("find /opt /usr/local -name '*janitor*'") == ""
    assert completes(box, box.submit(JOB))


def test_an_upgrade_from_the_first_release_turns_nothing_on(box, service):
    box.start_condor(DEBIAN)
    archive = box.path("/root/release.tar")
    run("git", "archive", "--prefix=release/", "-o", archive, RELEASES["1.0.0"], cwd=REPOSITORY)
    assert "1.0.0" in box.sh("cd /root; tar -xf release.tar; make -C release install")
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
    assert box.sh("ls /opt/janitor/lib/*/site-packages/janitor/gate")
    first = service.wait_for("sweep")
    assert (first["mode"], first["result"], first["files"]) == ("commit", "success", 0)
    assert (snapshot(box.spool / "1"), snapshot(box.spool / "2")) == jobs
    assert box.sh(f"({site}) | grep -v ServerTime") == kept
    assert service.findings("gate")[0].startswith("warning: There is no start gate")
    box.sh("janitor quarantine restore 1.0")
    assert snapshot(directory) == before
