"""Full, read-only and failing volumes."""

import contextlib
import errno
import itertools
import os
import re
import subprocess
import tempfile
from pathlib import Path

import pytest

from janitor.core import JobId
from janitor.core.control import Control
from janitor.quarantine import by_hand, copying, disk
from janitor.spool.roots import main_root
from tests.support import spools
from tests.support.faults import before_each_change, commit, mounted, real_queue
from tests.support.images import make_image, mounted_image
from tests.support.pool import DAEMON, job_dir
from tests.support.spools import backdate, names, quarantined, snapshot

CHECKPOINTS = """\
executable = /bin/true
transfer_executable = false
checkpoint_exit_code = 85
hold = true
"""


class Volume:
    """A small tmpfs that holds the spool and state_dir, as /var/lib often does."""

    def __init__(self, path, pool, janitor):
        self.path, self.pool = path, pool
        self.keys = {"state_dir": path / "state"}
        (path / "state").mkdir(0o700)
        janitor.env["_CONDOR_SPOOL"] = str(path)
        janitor.env["_CONDOR_SCHEDD_ADDRESS_FILE"] = str(pool.spool / ".schedd_address")
        janitor.configure(**self.keys)

    def job(self):
        job = self.pool.held_vm_job()
        directory = job_dir(self.path, job)
        return job, directory, spools.two_generations(directory)

    def job_that_deleted_files(self, extra=""):
        job = self.pool.submit(CHECKPOINTS + extra)
        directory = job_dir(self.path, job)
        spools.uploads_without_old_steps(self.pool, job, directory, 20_000)
        return job, directory

    def fill(self, what):
        with contextlib.suppress(OSError):
            if what != "inodes":
                (self.path / "filler").write_bytes(bytes(2**21))
        with contextlib.suppress(OSError):
            for number in range(999 if what != "bytes" else 0):
                (self.path / f"filler{number}").touch()
        assert 0 in self.free()

    def free(self):
        status = os.statvfs(self.path)
        return status.f_bavail, status.f_favail


@pytest.fixture
def volume(pool, janitor, tmp_path):
    path = tmp_path / "volume"
    path.mkdir()
    with mounted(
        path, "-t", "tmpfs", "-o", f"size=1m,nr_inodes=200,mode=755,uid={DAEMON.pw_uid}", "none"
    ):
        yield Volume(path, pool, janitor)


def names_in_audit(janitor, job):
    return [n["name"] for each in janitor.json("audit", job)["removals"] for n in each["names"]]


def full(test):
    return pytest.mark.root(pytest.mark.parametrize("what", ["bytes", "inodes", "both"])(test))


@full
@pytest.mark.parametrize("used_before", [False, True])
def test_delete_frees_a_full_volume(janitor, volume, what, used_before):
    janitor.configure(action="delete", **volume.keys)
    if used_before:
        volume.job()
        janitor.run("--commit")
    job, directory, stale = volume.job()
    volume.fill(what)
    assert janitor.json("--commit")["totals"]["files"] == 4
    assert not names(directory) & stale
    assert volume.free()[0] > 0
    assert sorted(names_in_audit(janitor, job)) == sorted(stale)


@full
def test_delete_on_a_full_volume_frees_what_it_may_delete_and_says_why_the_rest_stays(
    janitor, volume, what
):
    # What only the site's rule takes is always quarantined. A core dump is not.
    rules = "rules.deleted-by-job.enabled = true\nrules.core-dumps.enabled = true"
    janitor.configure(rules, action="delete", **volume.keys)
    job, directory = volume.job_that_deleted_files()
    for pid in (1, 2):
        spools.write(directory / f"core.{pid}", spools.CORE, spools.ago(40 - pid))
    volume.fill(what)
    done = janitor.json("--commit")
    assert names(directory) == {"core.2", "step-1", "step-2", "step-3", "step-4"}
    assert done["freed_bytes"] == len(spools.CORE)
    assert f"Job {job}: 40.0 kB stays until there is room" in "".join(done["notices"])
    assert "must be quarantined" in "".join(done["notices"])


@pytest.mark.root
def test_a_series_is_skipped_if_the_volume_is_too_full_to_record_what_must_stay(janitor, volume):
    janitor.configure(action="delete", **volume.keys)
    job, directory = volume.job_that_deleted_files(
        '+JanitorSeries = "step-{n}"\n+JanitorDropDeleted = true'
    )
    before = snapshot(directory)
    volume.fill("bytes")
    assert "too full to record" in janitor.job(job, "--commit", code=3)["detail"]
    assert snapshot(directory) == before


@full
@pytest.mark.parametrize("command", ["quarantine purge --all --commit", "--commit"])
def test_purge_and_min_free_free_a_full_volume(janitor, volume, what, command):
    job, _, _ = volume.job()
    janitor.run("--commit")
    backdate(volume.path, job, 2)
    volume.fill(what)
    janitor.run(*command.split())
    assert quarantined(volume.path) == []
    assert 0 not in volume.free()


@full
def test_quarantining_on_a_full_volume_fails_cleanly(janitor, volume, what):
    job, directory, _ = volume.job()
    before = snapshot(directory)
    volume.fill(what)
    assert janitor.job(job, "--commit", code=3)["skipped"] == "no-space"
    assert snapshot(directory) == before
    assert list(volume.path.glob("janitor-quarantine/*")) == []


@pytest.mark.root
def test_min_free_purges_the_oldest_and_no_more_than_it_must(janitor, volume):
    jobs = [volume.job()[0] for _ in range(3)]
    janitor.run("--commit")
    for job, hours in zip(jobs, (3, 5, 2), strict=True):
        backdate(volume.path, job, hours)
    janitor.configure(
        min_free=f"{volume.free()[0] * os.statvfs(volume.path).f_frsize + 1} B", **volume.keys
    )
    assert [name.split("-")[0] for name in janitor.json("--commit")["purged"]] == [jobs[1]]


@pytest.mark.root
def test_the_quarantine_gives_way_before_keep_free_refuses_a_submission(janitor, volume):
    job = volume.job()[0]
    spools.write(job_dir(volume.path, job) / "vmold000_condor.vmem", bytes(700_000), spools.ago(30))
    janitor.run("--commit")
    backdate(volume.path, job, 2)
    blocks = os.statvfs(volume.path)
    (volume.path / "others").write_bytes(bytes(blocks.f_bavail * blocks.f_frsize - 120_000))
    assert janitor.json("--commit")["purged"] == []
    janitor.configure(keep_free="10%", min_free="0%", **volume.keys)
    assert janitor.json("--commit")["purged"] == []
    janitor.configure(keep_free="10%", **volume.keys)
    assert len(janitor.json("--commit")["purged"]) == 1
    spare = re.search(r"Spare = ([0-9]+)", (volume.path / "janitor-limits").read_text())
    assert int(spare[1]) > 700_000 - (volume.path / "janitor-limits").stat().st_size


@full
@pytest.mark.parametrize("stem", ["x" * 240, "é" * 126 + "x"], ids=["242", "255"])
def test_a_file_with_a_very_long_name_is_deleted_on_a_full_volume(janitor, volume, what, stem):
    janitor.configure(action="delete", **volume.keys)
    job = volume.pool.submit(f'{CHECKPOINTS}+JanitorSeries = "*-{{n}}"')
    directory = job_dir(volume.path, job)
    for step in range(1, 5):
        spools.write(directory / f"{stem}-{step}", bytes(20_000), spools.ago(9 - step))
    volume.fill(what)
    janitor.run("--commit")
    assert names(directory) == {f"{stem}-3", f"{stem}-4"}
    assert sorted(names_in_audit(janitor, job)) == [f"{stem}-1", f"{stem}-2"]
    assert list(volume.path.rglob("janitor-*.*")) == []


@pytest.mark.root
def test_a_read_only_volume_is_reported_per_job(janitor, volume):
    volume.job()
    volume.job()
    janitor.configure()
    subprocess.run(["mount", "-o", "remount,ro", volume.path], check=True)
    jobs = janitor.json("--commit", code=3)["jobs"]
    assert [job["detail"].split(":")[0] for job in jobs] == ["Read-only file system"] * 2


def test_an_io_error_at_any_step_loses_no_file(pool, janitor, monkeypatch):
    jobs = [spools.vm_job(pool) for _ in range(2)]
    with real_queue(janitor) as queue:
        for step in itertools.count():
            steps = itertools.count()

            def fail(*_, step=step, steps=steps):
                if next(steps) == step:
                    raise OSError(errno.EIO, os.strerror(errno.EIO))

            with monkeypatch.context() as patch:
                before_each_change(patch, fail)
                done = commit(janitor, queue)
            if next(steps) <= step:
                break
            assert done.failure or len(done.swept) >= 1
            assert all("Input/output" in plan.skip.detail for plan in done.plans if plan.skip)
            swept = {str(plan.id) for plan in done.swept}
            assert len(quarantined(pool.spool)) == 4 * len(swept)
            for job, directory, stale in jobs:
                assert names(directory) & stale == (set() if job in swept else stale)
                spools.two_generations(directory)
            subprocess.run(["rm", "-rf", pool.spool / "janitor-quarantine"], check=True)
    assert step > 20


def test_a_rename_overwrites_nothing_even_without_renameat2(tmp_path, monkeypatch):
    monkeypatch.setattr(disk, "_libc", object())
    for name in "ab":
        (tmp_path / name).write_text(name)
    fd = os.open(tmp_path, os.O_RDONLY)
    with pytest.raises(FileExistsError):
        disk.rename_new(fd, "a", fd, "b")
    disk.rename_new(fd, "a", fd, "c")
    with pytest.raises(FileExistsError):
        disk.rename_new(fd, "c", fd, "b", source_is_private=True)
    disk.rename_new(fd, "c", fd, "d", source_is_private=True)
    os.close(fd)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"b": "b", "d": "a"}


def test_a_commit_finishes_even_if_stderr_cannot_be_written(pool, janitor):
    spools.vm_job(pool)
    janitor.configure(action="delete")
    with open("/dev/full", "w") as full_disk:
        janitor.start("--commit", "--verbose", stderr=full_disk).communicate()
    assert names(pool.spool / "janitor-quarantine") == set()
    assert [line["event"] for line in janitor.audit()] == ["delete"]


@pytest.mark.parametrize("unreadable", [".vmem", ".vmss", ".iso"])
def test_a_restore_by_copying_leaves_out_only_an_unreadable_file_and_its_vmx(
    pool, janitor, monkeypatch, unreadable
):
    job, _, stale = spools.vm_job(pool)
    janitor.run("--commit")

    def copy_out(source, name, *rest, real=copying.copy_out):
        if name.endswith(unreadable):
            raise OSError(errno.EIO, os.strerror(errno.EIO))
        real(source, name, *rest)

    monkeypatch.setattr(copying, "copy_out", copy_out)
    root, job_id = main_root(str(pool.spool)), JobId(*map(int, job.split(".")))
    with tempfile.TemporaryDirectory(dir="/dev/shm") as target:
        done = by_hand.restore(janitor.config, root, Control(), job_id, None, Path(target))
        assert set(os.listdir(target)) == {n for n in stale if not n.endswith((unreadable, ".vmx"))}
    assert len(done.errors) == 2
    assert set(quarantined(pool.spool)) == stale


def test_a_vmx_is_not_restored_without_its_memory_file(pool, janitor, monkeypatch):
    job, directory, _ = spools.vm_job(pool)
    janitor.run("--commit")

    def rename(source, name, *rest, real=disk.rename_new):
        if name.endswith(".vmem"):
            raise OSError(errno.EIO, os.strerror(errno.EIO))
        real(source, name, *rest)

    monkeypatch.setattr(disk, "rename_new", rename)
    job_id = JobId(*map(int, job.split(".")))
    by_hand.restore(janitor.config, main_root(str(pool.spool)), Control(), job_id, None, None)
    assert len(list(directory.glob("*.vmx"))) == 1
    janitor.run("quarantine", "restore", job)
    assert quarantined(pool.spool) == []


@pytest.mark.root
def test_the_record_and_the_audit_line_of_49_000_long_names_can_be_read(janitor, volume):
    subprocess.run(["mount", "-o", "remount,size=1g,nr_inodes=60k", volume.path], check=True)
    directory = job_dir(volume.path, volume.pool.submit(f'{CHECKPOINTS}+JanitorSeries = "*-{{n}}"'))
    stem, began = "é" * 120, spools.ago(30)
    for step in range(10_000, 59_000):
        spools.write(directory / f"{stem}-{step}", when=began + step)
    assert janitor.json("--commit")["totals"]["files"] == 48_998
    (record,) = volume.path.glob("janitor-quarantine/*/held.json")
    assert record.stat().st_size > 2**26
    janitor.configure(retention="0s", **volume.keys)
    assert janitor.json("quarantine", "purge", "--commit")["totals"]["files"] == 48_998
    found = janitor.json("audit")
    assert (found["damaged_lines"], found["totals"]["purged_bytes"]) == (0, 4 * 48_998)


@pytest.mark.root
@pytest.mark.parametrize("file_system", ["xfs", "ext4"])
@pytest.mark.parametrize("kind", ["reported", "long-names"])
def test_a_delete_works_where_not_even_a_directory_can_grow(
    pool, janitor, tmp_path, file_system, kind
):
    if kind == "reported":
        job, original = spools.reported_job(pool, zeros=False)
    else:
        job, original = spools.vanilla_job(pool, '+JanitorSeries = "*-{n}"')
        for step in range(10, 30):
            spools.write(original / f"{'x' * 239}-{step}", b"x" * 2**20, spools.ago(50 - step))
    going = set(janitor.job(job)["remove"])
    with mounted_image(make_image(tmp_path / "image", file_system), tmp_path / "volume") as path:
        os.chown(path, DAEMON.pw_uid, DAEMON.pw_gid)
        directory = job_dir(path, job)
        subprocess.run(["cp", "-a", "--sparse=always", f"{original}/.", directory], check=True)
        for memory in directory.glob("*.vmem"):
            if memory.name in going:
                spools.write(memory, b"x" * 2**20, memory.stat().st_mtime)
        Volume(path, pool, janitor)
        with open(path / "filler", "wb", buffering=0) as filler:
            for size in (2**20, 4096, 1024):
                with contextlib.suppress(OSError):
                    while filler.write(bytes(size)):
                        pass
            os.fsync(filler.fileno())
        janitor.run("--commit", "--delete")
        assert names(directory) == names(original) - going
        janitor.run("--commit")  # This removes the files that were only emptied.
        assert sorted(names_in_audit(janitor, job)) == sorted(going)
        assert list(path.rglob("janitor-*.*")) == []
