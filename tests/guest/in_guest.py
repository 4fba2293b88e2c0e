"""A real schedd whose spool is on NFS 4.2, or on XFS with quotas. `boot.py` runs this file."""

import contextlib
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import spools
from tests.support.condor_release import run
from tests.support.faults import mounted
from tests.support.images import make_image
from tests.support.janitor import Janitor
from tests.support.limits import findings
from tests.support.pool import DAEMON, EXECUTE_NODE, OWNER, Pool, make_dir, wait_for
from tests.support.spools import ago, names, quarantined, snapshot, write

# The emulated processor is slow.
PATIENT = "NOT_RESPONDING_TIMEOUT = 36000\nTIMEOUT_MULTIPLIER = 10\n"
# janitor, but for a pause after it has moved the first file.
PAUSING = """\
import os, time
from janitor.commands.main import main
from janitor.quarantine import disk

def rename(*arguments, real=disk.rename_new):
    real(*arguments)
    while os.path.exists("/srv/pause"):
        time.sleep(0.2)

disk.rename_new = rename
main()
"""


@contextlib.contextmanager
def pool_in(volume, more=""):
    pool = Pool(f"SPOOL = {make_dir(volume / 'spool', DAEMON)}\n{PATIENT}{more}")
    pool.spool = volume / "spool"
    with pool:
        yield pool


def export(options):
    Path("/etc/exports").write_text(
        f"/srv/export 127.0.0.1(rw,fsid=0,no_subtree_check,{options})\n"
    )
    run("exportfs", "-ra")


@pytest.fixture(scope="module")
def on_nfs():
    for name in ("/srv/export", "/srv/nfs"):
        os.mkdir(name)
    export("no_root_squash")
    for name in ("nfsv4gracetime", "nfsv4leasetime"):
        Path("/proc/fs/nfsd", name).write_text("10")
    run("rpc.nfsd", "--host", "127.0.0.1", "--no-nfs-version", "3", "4")
    with subprocess.Popen(["rpc.mountd", "--foreground", "--no-nfs-version", "3"]) as daemon:
        try:
            with (
                mounted("/srv/nfs", "-t", "nfs", "-o", "vers=4.2", "127.0.0.1:/"),
                pool_in(Path("/srv/nfs"), EXECUTE_NODE) as pool,
            ):
                assert "vers=4.2" in Path("/proc/mounts").read_text()
                yield pool
        finally:
            daemon.terminate()


@pytest.fixture(scope="module")
def on_xfs():
    image, volume = make_image(Path("/srv/xfs.image"), "xfs"), Path("/srv/xfs")
    volume.mkdir()
    with mounted(volume, "-o", "loop,uquota,prjquota", image), pool_in(volume) as pool:
        quota(f"project -s -p {pool.spool} 1")
        quota("limit -p bhard=200m 1")
        yield pool


def quota(command):
    run("xfs_quota", "-x", "-c", command, "/srv/xfs")


def commit_restore_and_purge(pool, janitor):
    job, directory, stale = spools.vm_job(pool)
    other, _, _ = spools.series_job(pool)
    before = snapshot(directory)
    assert janitor.json("--commit")["totals"]["jobs"] == 2
    assert names(directory) == before.keys() - stale
    janitor.run("quarantine", "restore", job)
    assert snapshot(directory) == before
    assert janitor.json("quarantine", "purge", other, "--commit")["totals"]["entries"] == 1
    assert quarantined(pool.spool) == []


def test_commit_restore_and_purge_on_nfs(on_nfs, tmp_path):
    commit_restore_and_purge(on_nfs, Janitor(on_nfs, tmp_path))


def test_the_watch_sees_a_start_on_nfs(on_nfs, tmp_path):
    pool, janitor, pause = on_nfs, Janitor(on_nfs, tmp_path), Path("/srv/pause")
    job, directory, _ = spools.series_job(
        pool,
        "executable = /bin/sleep\narguments = 3600\nrequest_disk = 1024\nrequest_memory = 32\n"
        "should_transfer_files = YES\nwhen_to_transfer_output = ON_EXIT_OR_EVICT",
    )
    before = snapshot(directory)
    pause.touch()
    command = [sys.executable, "-P", "-c", PAUSING, "--commit", "--job", job]
    environment = os.environ | janitor.env
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as commit:
        try:
            wait_for(lambda: quarantined(pool.spool), "the first move", 300)
            pool.tool("release", job)
            wait_for(lambda: pool.ad(job).get("NumJobStarts"), "the start", 600)
        finally:
            pause.unlink()
        commit.communicate()
    assert "opened its directory" in janitor.audit()[-1]["reason"]
    assert (snapshot(directory), pool.ad(job)["JobStatus"]) == (before, 2)
    pool.tool("rm", job)


def test_a_purge_on_nfs_leaves_an_open_file_for_later(on_nfs, tmp_path):
    janitor, quarantine = Janitor(on_nfs, tmp_path), on_nfs.spool / "janitor-quarantine"
    job, _, _ = spools.series_job(on_nfs)
    janitor.run("--commit", "--job", job)
    with next(quarantine.glob("*/files/step-1/state")).open():
        assert "Freed" in janitor.run("quarantine", "purge", job, "--commit").stdout
        assert len(list(quarantine.rglob(".nfs*"))) == 1
        for mode in ("--dry-run", "--commit"):
            assert janitor.json(mode, "--job", job)["notices"] == []
    wait_for(lambda: not list(quarantine.rglob(".nfs*")), "NFS to delete the file")
    janitor.run("--commit", "--job", job)
    assert names(quarantine) <= {"notes"}


def test_root_squash_is_named(on_nfs, tmp_path):
    janitor = Janitor(on_nfs, tmp_path)
    spools.vm_job(on_nfs)
    export("root_squash")
    Path("/proc/sys/vm/drop_caches").write_text("3")
    try:
        for command in ("--dry-run", "usage", "check"):
            done = janitor.run(command, code=None)
            assert "root_squash" in done.stdout + done.stderr, command
            assert "Run janitor as root" not in done.stdout + done.stderr
    finally:
        export("no_root_squash")


def test_commit_restore_and_purge_on_xfs_for_an_owner_over_quota(on_xfs, tmp_path):
    write(spools.vanilla_job(on_xfs)[1] / "large", bytes(2 * 2**20), ago(5))
    janitor = Janitor(on_xfs, tmp_path)
    commit_restore_and_purge(on_xfs, janitor)
    job, directory, stale = spools.vm_job(on_xfs)
    before = snapshot(directory)
    quota(f"limit -u bhard=1m {OWNER.pw_name}")
    try:
        assert janitor.json("--commit")["totals"]["files"] == len(stale)
        # With all its names, the directory needs a block, and that counts for its owner.
        assert "Raise the quota" in janitor.run("quarantine", "restore", job, code=3).stderr
        assert not any(name.endswith(".vmx") for name in stale & names(directory))
    finally:
        quota(f"limit -u bhard=0 {OWNER.pw_name}")
    janitor.run("quarantine", "restore", job)
    assert snapshot(directory) == before
    assert janitor.json("usage")["roots"][0]["volume_bytes"] == 200 * 2**20


def test_a_job_that_is_an_xfs_project_of_its_own(on_xfs, tmp_path):
    janitor = Janitor(on_xfs, tmp_path)
    job, directory, stale = spools.vm_job(on_xfs)
    quota(f"project -s -p {directory} 2")
    assert "a quota project of its own" in findings(janitor, "quarantine")[0]
    assert "quota project" in janitor.job(job, "--commit", code=3)["detail"]
    janitor.run("--commit", "--delete")
    assert not stale & names(directory)


def test_a_host_name_that_does_not_resolve_is_named_as_the_likely_cause(tmp_path):
    janitor = Janitor(None, tmp_path)
    janitor.env["CONDOR_CONFIG"] = "/etc/condor/condor_config"
    nameless = "unshare", "--uts", "sh", "-c", 'hostname nameless && exec "$@"', "sh"
    assert "name does not resolve" in janitor.fails("usage", code=1, prefix=nameless)
