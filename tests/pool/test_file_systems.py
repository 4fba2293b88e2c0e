"""Quota projects on a real XFS, and stand-ins for NFS. tests/guest has the real NFS."""

import errno
import os
import re

import pytest

from janitor.condor import queue as queues
from janitor.core.errors import SiteError
from tests.support import spools
from tests.support.condor_release import run
from tests.support.faults import WITHOUT_PRIVILEGE, real_queue
from tests.support.full_volumes import small_volume
from tests.support.images import make_image, mounted_image, set_project
from tests.support.janitor import REPOSITORY, Janitor
from tests.support.limits import NEVER_RUNS, findings
from tests.support.pool import DAEMON, Pool, job_dir, make_dir
from tests.support.reports import ADMINISTERED, shell
from tests.support.spools import names, quarantined, snapshot


@pytest.mark.root
def test_a_job_in_its_own_xfs_project_can_be_deleted_from_and_check_says_why_not_more(
    pool, janitor, tmp_path
):
    with mounted_image(make_image(tmp_path / "image", "xfs"), tmp_path / "volume") as volume:
        spool = make_dir(volume / "spool", DAEMON)
        janitor.env["_CONDOR_SPOOL"] = str(spool)
        janitor.env["_CONDOR_SCHEDD_ADDRESS_FILE"] = str(pool.spool / ".schedd_address")
        janitor.env["_CONDOR_JOB_QUEUE_LOG"] = str(pool.spool / "job_queue.log")
        job = pool.held_vm_job()
        directory = job_dir(spool, job)
        stale, before = spools.two_generations(directory), snapshot(directory)
        set_project(spool, 1)
        assert findings(janitor, "quarantine") == []
        run("xfs_io", "-c", "chproj 2", directory)
        for flags in ([], ["--delete"]):
            assert "could not be put back" in janitor.job(job, "--commit", *flags, code=3)["detail"]
        set_project(directory, 2)

        (said,) = findings(janitor, "quarantine")
        assert said.startswith(f"warning: {directory} is in a quota project of its own")
        for message in (said, janitor.job(job, "--commit", code=3)["detail"]):
            assert re.search('quota project.*set policy.action to "delete"', message)
        assert (snapshot(directory), names(spool / "janitor-quarantine")) == (before, set())

        janitor.run("--commit", "--delete")
        assert names(directory) == before.keys() - stale


@pytest.mark.parametrize("make_job", [spools.vm_job, spools.series_job])
def test_a_purge_leaves_a_file_that_nfs_keeps_open_for_later(pool, janitor, monkeypatch, make_job):
    make_job(pool)
    janitor.run("--commit")
    quarantine, kept = pool.spool / "janitor-quarantine", f".nfs{1:024x}"
    is_open = next(p for p in sorted(quarantine.glob("*/files/**/*")) if p.is_file()).stat().st_ino

    def unlink_as_nfs(name, *, dir_fd, unlink=os.unlink):
        if os.lstat(name, dir_fd=dir_fd).st_ino != is_open:
            return unlink(name, dir_fd=dir_fd)
        if name == kept:
            raise OSError(errno.EBUSY, os.strerror(errno.EBUSY))
        return os.rename(name, kept, src_dir_fd=dir_fd, dst_dir_fd=dir_fd)

    with monkeypatch.context() as patch:
        patch.setattr(os, "unlink", unlink_as_nfs)
        purge = "quarantine", "purge", "--all", "--commit"
        first, second = janitor.json_here(*purge), janitor.json_here(*purge)

    assert (len(first["entries"]), first["errors"]) == (1, [])
    assert (second["entries"], second["errors"], second["notices"]) == ([], [], [])
    assert len(list(quarantine.rglob(kept))) == 1
    assert janitor.json()["notices"] == janitor.json("--commit")["notices"] == []
    assert names(quarantine) <= {"notes"}


@pytest.mark.root
def test_root_is_not_told_to_run_as_root(pool, janitor):
    for _ in range(11):  # With two errors each, these are more than a report lists.
        spools.vm_job(pool)
    for command in ("--dry-run", "usage", "check"):
        done = janitor.run(command, code=None, prefix=WITHOUT_PRIVILEGE)
        assert "root_squash" in done.stdout + done.stderr
        assert "Run janitor as root" not in done.stdout + done.stderr


def test_bindings_that_stall_while_loading_point_to_name_resolution(janitor, monkeypatch):
    monkeypatch.setattr(queues, "LOCAL_SECONDS", 1)
    janitor.env["CONDOR_CONFIG"] = "/bin/sleep 5|"
    with (
        real_queue(janitor) as queue,
        pytest.raises(SiteError, match=r"took too long.*does not resolve"),
    ):
        queue.site()


@pytest.mark.root
@pytest.mark.by_version
def test_a_spool_is_moved_with_its_quarantine_as_the_manual_says(tmp_path):
    with small_volume("size=50m") as volume, Pool(ADMINISTERED) as pool:
        janitor = Janitor(pool, tmp_path)
        janitor.configure('reserve.size = "1MB"', min_free="0%")
        swept, directory, stale = spools.vm_job(pool)
        before = snapshot(directory)
        janitor.run("--commit")
        _, _, later = spools.series_job(pool)
        spooled = pool.tool(
            "submit", "-spool", "-terse", "-", as_owner=True, input=f"{NEVER_RUNS}queue\n"
        ).split()[0]
        page = (REPOSITORY / "docs/moving-the-spool.md").read_text()
        for old, new in (
            ("/var/lib/condor/spool", pool.spool),
            ("/srv/spool", volume / "spool"),
            ("/etc/condor/config.d/90-spool.conf", pool.home / "local.conf"),
        ):
            page = page.replace(old, str(new))

        lines = "".join(re.findall(r"```sh\n(.*?)```", page, re.DOTALL)).replace("&&\n", "&&")
        for line in lines.splitlines():
            if line == "systemctl stop janitor 'janitor@*' condor":
                pool.stop()
            elif line == "systemctl start condor":
                pool.spool = volume / "spool"
                pool.__enter__()
            elif line.startswith("diff"):  # An incomplete copy is never put in place.
                (volume / "spool/job_queue.log").rename(volume / "log")
                shell(pool, janitor, f"{line} || true")
                assert not pool.spool.is_symlink()
                (volume / "log").rename(volume / "spool/job_queue.log")
                shell(pool, janitor, line)
            elif not line.startswith(("systemctl", "janitor-setup")):
                shell(pool, janitor, line)

        assert quarantined(pool.spool) == sorted(stale)
        assert os.path.samefile(pool.ad(spooled)["Iwd"], pool.job_dir(spooled))
        assert janitor.json("--commit")["totals"]["files"] == 2 * len(later)
        assert (pool.spool / "janitor-reserve").stat().st_blocks * 512 >= 10**6
        janitor.run("quarantine", "restore", swept)
        after = snapshot(pool.job_dir(swept))
        assert {k: v[1:] for k, v in after.items()} == {k: v[1:] for k, v in before.items()}
