"""The audit log knows every removal, also if its volume is full and stays so."""

import contextlib
import os
from collections import Counter

import pytest

from janitor.quarantine import disk
from tests.support import spools
from tests.support.condor_release import run
from tests.support.faults import commit, mounted, real_queue
from tests.support.full_volumes import fill_up, small_volume
from tests.support.pool import OWNER, VM_JOB, job_dir

pytestmark = pytest.mark.root


def sixty_jobs(pool, janitor, spool):
    janitor.env["_CONDOR_SPOOL"] = str(spool)
    janitor.env["_CONDOR_SCHEDD_ADDRESS_FILE"] = str(pool.spool / ".schedd_address")
    cluster = pool.submit(f"{VM_JOB}hold = true", 60).split(".")[0]
    jobs = [f"{cluster}.{proc}" for proc in range(60)]
    return Counter((j, name) for j in jobs for name in spools.two_generations(job_dir(spool, j)))


def logged(janitor, event):
    lines = [line for line in janitor.audit() if line["event"] == event]
    lines = [line for line in lines if line["rule"] != "series"]
    assert {(line["rule"], line["owner"]) for line in lines} <= {("vmware", OWNER.pw_name)}
    return Counter((line["job"], name) for line in lines for name in line["names"])


def reported(janitor, files):
    cluster = next(iter(files))[0].split(".")[0]
    removals = janitor.json("audit", cluster)["removals"]
    return Counter((r["job"], each["name"]) for r in removals for each in r["names"])


@contextlib.contextmanager
def refilled(volume, monkeypatch):
    """Another program takes each block before janitor can."""

    def then_refill(real):
        def free(*arguments):
            real(*arguments)
            fill_up(volume / "filler")

        return free

    fill_up(volume / "filler")
    with monkeypatch.context() as patch:
        for name in ("remove", "empty"):
            patch.setattr(disk, name, then_refill(getattr(disk, name)))
        yield


@pytest.mark.parametrize("has_committed_before", [False, True])
def test_every_deletion_on_a_volume_that_keeps_refilling_is_known_once(
    pool, janitor, monkeypatch, has_committed_before
):
    with small_volume("size=8m") as volume:
        files = sixty_jobs(pool, janitor, volume)
        janitor.state_dir = volume / "state"
        janitor.configure(state_dir=janitor.state_dir, action="delete")
        if has_committed_before:
            janitor.run("quarantine", "purge", "--commit")
        with real_queue(janitor) as queue, refilled(volume, monkeypatch):
            done = commit(janitor, queue)
            assert (done.amount_going.files, os.statvfs(volume).f_bavail) == (240, 0)
            assert bool(done.ledger.errors) != has_committed_before
            assert logged(janitor, "delete") == (files if has_committed_before else {})
            assert reported(janitor, files) == files
            commit(janitor, queue)
        (volume / "filler").unlink()
        for _ in range(2):
            janitor.run("--commit")
            assert logged(janitor, "delete") == reported(janitor, files) == files
        assert list(volume.rglob("janitor-*.*")) == []
        assert janitor.json("audit")["totals"]["deleted_bytes"] == done.amount_freed.size


def test_with_a_full_state_dir_the_quarantine_works_and_the_log_catches_up(pool, janitor):
    with small_volume("size=1m") as volume:
        files = sixty_jobs(pool, janitor, pool.spool)
        restored, purged = (job for job, _ in list(files)[:5:4])
        janitor.state_dir = volume / "state"
        janitor.configure(state_dir=janitor.state_dir)
        fill_up(volume / "filler")
        assert "a later commit adds it" in janitor.json("--commit", code=3)["errors"][0]
        janitor.run("quarantine", "restore", restored, "--to", janitor.home / "out", code=3)
        janitor.run("quarantine", "purge", purged, "--commit", code=3)
        series, _, _ = spools.series_job(pool)
        janitor.run("--commit", code=3)
        janitor.run("quarantine", "restore", series, "step-1", code=3)
        janitor.run("quarantine", "purge", series, "--commit", code=3)
        (removal,) = janitor.json("audit", series)["removals"]
        states = {each["name"]: each["state"] for each in removal["names"]}
        assert states == {"step-1": "restored", "step-2": "purged"}
        assert janitor.json("quarantine", "list")["totals"]["entries"] == 58
        (volume / "filler").unlink()
        for _ in range(2):
            janitor.run("--commit")
            assert logged(janitor, "quarantine") == files
            assert {job for job, _ in logged(janitor, "restore").elements()} == {restored}
            assert logged(janitor, "purge") == {key: 1 for key in files if key[0] == purged}
        assert [path.name for path in pool.spool.glob("*/*/*.json")] == ["held.json"] * 58


def test_a_state_dir_without_inodes_on_another_volume_loses_no_line(pool, janitor):
    job, _, stale = spools.vm_job(pool)
    with small_volume("size=1m,nr_inodes=2") as volume:
        janitor.state_dir = volume / "state"
        janitor.configure(state_dir=janitor.state_dir, action="delete")
        janitor.run("--commit", code=3)
        run("mount", "-o", "remount,nr_inodes=20", volume)
        janitor.run("--commit")
        assert logged(janitor, "delete") == Counter((job, name) for name in stale)


@pytest.mark.parametrize(
    ("make_job", "name"), [(spools.series_job, "step-1"), (spools.vm_job, "isoOLD000.iso")]
)
def test_nothing_behind_a_mount_is_emptied_while_the_log_is_full(pool, janitor, make_job, name):
    make_job(pool)
    janitor.run("--commit")
    (point,) = pool.spool.glob(f"janitor-quarantine/*/files/{name}")
    precious = spools.write(pool.home / "behind/file", "precious")
    source = precious.parent if point.is_dir() else precious
    with small_volume("size=1m") as volume, mounted(point, "--bind", source):
        janitor.configure(state_dir=volume / "state")
        fill_up(volume / "filler")
        done = janitor.run("quarantine", "purge", "--all", "--commit", code=1)
    assert "mount point" in done.stdout
    assert precious.read_text() == "precious"
