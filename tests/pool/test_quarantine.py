"""Listing, restoring and purging the quarantine, its retention, and its stored formats."""

import json
import os
import shutil
import tempfile
import time
from pathlib import Path

import pytest

from tests.support import spools
from tests.support.pool import OWNER, wait_for
from tests.support.spools import OLD, ago, backdate, names, quarantined, snapshot, vm_job, write


@pytest.fixture
def swept(pool, janitor):
    job, directory, stale = vm_job(pool)
    janitor.run("--commit")
    return job, directory, stale


def test_listing_the_quarantine_needs_no_state_dir(janitor, swept):
    shutil.rmtree(janitor.state_dir)
    (entry,) = janitor.json("quarantine", "list")["entries"]
    assert (entry["job"], entry["files"], entry["generations"]) == (swept[0], 4, [OLD])
    assert "in 3d" in janitor.run("quarantine", "list").stdout.replace("2d 23h", "3d")


def test_restoring_one_generation_also_restores_a_disk_that_it_shares(pool, janitor):
    job, directory, _ = vm_job(pool)
    for name in ("d-000001.vmdk", "d-000002.vmdk"):
        write(directory / name, f'RW 1 SPARSE "{name}"')
    spools.generation(directory, spools.NEW, ago(2), 'd = "d-000001.vmdk"')
    spools.generation(directory, OLD, ago(30), 'd = "d-000002.vmdk"')
    oldest = spools.generation(directory, "vmOLDEST", ago(60), 'd = "d-000002.vmdk"')
    janitor.run("--commit")
    assert OLD in janitor.fails("quarantine", "restore", job, "vmNOSUCH", code=1)

    done = janitor.json("quarantine", "restore", job, "vmoldest")

    assert set(done["restored"]) == oldest | {"d-000002.vmdk"}
    assert janitor.json("quarantine", "list")["entries"][0]["generations"] == [OLD]
    janitor.run("quarantine", "purge", "--all", "--commit")
    shutil.rmtree(janitor.state_dir)
    assert janitor.job(job, "--commit")["generations"][1]["reason"] == "restored"


def test_restore_never_overwrites(pool, janitor, swept):
    job, directory, stale = swept
    newcomer = write(directory / f"{OLD}_condor.vmx", "new")
    assert "exists" in janitor.fails("quarantine", "restore", job, code=1)
    assert newcomer.read_text() == "new"
    assert set(quarantined(pool.spool)) == stale


def test_files_of_a_job_that_left_the_queue_can_be_restored_to_another_directory(
    pool, janitor, swept, tmp_path
):
    job, directory, stale = swept
    pool.clear()
    wait_for(lambda: not directory.exists(), "HTCondor to remove the directory")
    assert "--to" in janitor.fails("quarantine", "restore", job, code=1)
    janitor.run("quarantine", "restore", job, "--to", tmp_path / "out")
    assert names(tmp_path / "out") == stale
    assert {path.stat().st_uid for path in (tmp_path / "out").iterdir()} == {OWNER.pw_uid}


@pytest.mark.root
def test_files_are_never_restored_into_another_owners_directory(janitor, swept):
    job, directory, stale = swept
    os.chown(directory, 4242, 4242)
    assert "another owner" in janitor.fails("quarantine", "restore", job, code=1)
    os.chown(directory, OWNER.pw_uid, OWNER.pw_gid)
    assert not names(directory) & stale


def test_a_restore_to_another_file_system_makes_a_sparse_copy(pool, janitor):
    job, directory, stale = spools.series_job(pool)
    write(directory / "step-1/state", "start", ago(5), size=10**9).chmod(0o640)
    before = {k: v[1:] for k, v in snapshot(directory).items() if k.split("/")[0] in stale}
    janitor.run("--commit")
    with tempfile.TemporaryDirectory(dir="/dev/shm") as target:
        assert janitor.json("quarantine", "restore", job, "--to", target)["copied"]
        assert {k: v[1:] for k, v in snapshot(target).items()} == before
        with Path(target, "step-1/state").open("rb") as stream:
            assert stream.read(6) == b"start\0"
            assert os.fstat(stream.fileno()).st_blocks < 10_000
    assert set(quarantined(pool.spool)) == stale


def test_purge_is_a_dry_run_without_commit(pool, janitor, swept):
    other = vm_job(pool)[0]
    janitor.run("--commit")
    assert janitor.json("quarantine", "purge", "--commit")["entries"] == []
    assert janitor.json("quarantine", "purge", "--all")["totals"]["entries"] == 2
    assert len(quarantined(pool.spool)) == 8
    janitor.run("quarantine", "purge", swept[0], "--commit")
    assert [entry["job"] for entry in janitor.json("quarantine", "list")["entries"]] == [other]
    assert janitor.audit()[-1]["event"] == "purge"


@pytest.mark.parametrize(
    ("hours", "min_free", "purged"),
    [(71, "0%", False), (73, "0%", True), (0.9, "100%", False), (1.1, "100%", True)],
)
def test_each_commit_applies_retention_and_min_free(pool, janitor, swept, hours, min_free, purged):
    backdate(pool.spool, swept[0], hours)
    janitor.configure(min_free=min_free)
    planned = janitor.json()
    assert quarantined(pool.spool)
    done = janitor.json("--commit")
    assert planned["purged"] == done["purged"]
    assert (done["freed_bytes"] > 0) == purged
    assert bool(quarantined(pool.spool)) != purged


@pytest.mark.parametrize(
    "damage",
    [
        lambda path: path.write_bytes(path.read_bytes()[:50]),
        lambda path: path.write_text(path.read_text().replace('"version":1', '"version":3')),
        lambda path: path.write_text(
            path.read_text().replace(f'"{OLD}_condor.vmx"', '"..%2F..%2Fx"')
        ),
        lambda path: path.unlink(),
    ],
)
def test_a_damaged_quarantine_record_loses_no_files_and_blocks_no_other_entry(
    pool, janitor, swept, damage
):
    job, directory, stale = swept
    damage(next(pool.spool.glob("janitor-quarantine/*/held.json")))
    vm_job(pool)
    janitor.configure(retention="0s")
    assert janitor.json("--commit")["totals"]["jobs"] == 1

    done = janitor.json("quarantine", "purge", "--all", "--commit")

    assert (len(done["entries"]), [entry["job"] for entry in done["damaged"]]) == (1, [job])
    assert janitor.json("quarantine", "purge", "--damaged")["totals"]["files"] == 4
    janitor.run("quarantine", "restore", job)
    assert stale <= names(directory)
    assert janitor.json("quarantine", "list")["entries"] == []


def test_a_job_is_skipped_if_janitors_note_about_it_is_damaged(pool, janitor, swept):
    job, directory, stale = swept
    janitor.run("quarantine", "restore", job)
    (pool.spool / "janitor-quarantine/notes" / job).write_text("{")
    assert janitor.job(job, "--commit", code=3)["skipped"] == "error"
    assert stale <= names(directory)


def test_janitors_note_about_a_job_is_removed_when_the_job_has_left(pool, janitor, swept):
    janitor.run("quarantine", "restore", swept[0])
    pool.clear()
    wait_for(lambda: not swept[1].exists(), "HTCondor to remove the directory")
    janitor.run("--commit")
    assert names(pool.spool / "janitor-quarantine/notes") == set()


def test_a_quarantine_and_audit_log_in_format_1_can_still_be_used(pool, janitor):
    """Written out in full, so that no change to the code can change it."""
    job, directory, stale = vm_job(pool)
    cluster = int(job.split(".")[0])
    quarantine = pool.spool / "janitor-quarantine"
    entry = quarantine / f"{job}-20261201T000000Z-0123abcd"
    quarantine.mkdir(0o700)
    write(entry / "files" / os.fsdecode(b"a \xff"), "four")
    (entry / "held.json").write_text(
        f'{{"version":1,"job":[{cluster},0],"owner":"x","uid":{OWNER.pw_uid},"submitted":0,'
        f'"flat":false,"time":{time.time()},'
        '"items":[{"name":"a%20%FF","generation":"g","size":4,"allocated":4096}]}\n'
    )
    write(
        quarantine / "notes" / job,
        f'{{"version":1,"submitted":0,"restored":["{OLD}_condor.vmx"],"run":0,"swept":[]}}',
    )
    janitor.state_dir.mkdir()
    (janitor.state_dir / "audit.jsonl").write_text('{"version":1,"event":"purge"}\n{"torn')

    assert janitor.json("quarantine", "list")["entries"][0]["damage"] is None
    janitor.run("quarantine", "restore", job, "g")
    janitor.run("--commit")

    assert stale | {os.fsdecode(b"a \xff")} <= names(directory)
    first, torn, added = (janitor.state_dir / "audit.jsonl").read_text().splitlines()
    assert (first, torn) == ('{"version":1,"event":"purge"}', '{"torn')
    assert json.loads(added)["names"] == ["a%20%FF"]


def test_restoring_a_generation_also_restores_the_isos_that_may_belong_to_it(pool, janitor):
    job, directory = spools.reported_job(pool, zeros=True)
    janitor.run("--commit")
    janitor.run("quarantine", "restore", job, "vm67BAAU")
    assert (len(list(directory.glob("*.vmx"))), len(list(directory.glob("*.iso")))) == (2, 19)


def test_a_shared_file_is_restored_even_if_one_of_its_generations_cannot_be(pool, janitor):
    job, directory, _ = vm_job(pool)
    oldest = spools.generation(directory, "vmOLDEST", ago(60), 'cd = "isoOLD000.iso"')
    janitor.run("--commit")
    write(directory / f"{OLD}_condor.vmx")
    done = janitor.json("quarantine", "restore", job, code=3)
    assert set(done["restored"]) == oldest | {"isoOLD000.iso"}


@pytest.mark.root
def test_restore_does_not_follow_a_symlink_that_a_user_owns(janitor, swept, tmp_path):
    (tmp_path / "private").mkdir()
    link = tmp_path / "link"
    link.symlink_to("private")
    os.lchown(link, OWNER.pw_uid, OWNER.pw_gid)
    assert "link" in janitor.fails("quarantine", "restore", swept[0], "--to", link / "x", code=1)
    os.lchown(link, 0, 0)
    janitor.run("quarantine", "restore", swept[0], "--to", link / "x")
    assert names(tmp_path / "private/x") == swept[2]


def test_purge_all_leaves_orphans_unless_they_are_asked_for(pool, janitor):
    _, _, left = spools.orphan_job(pool)
    spools.vm_job(pool)
    janitor.configure(spools.ALL_RULES)
    janitor.run("--commit")
    assert janitor.json("quarantine", "purge", "--orphans")["totals"]["entries"] == 1
    (notice,) = janitor.json("quarantine", "purge", "--all", "--commit")["notices"]
    assert "add --orphans" in notice
    assert set(quarantined(pool.spool)) == left
    janitor.run("quarantine", "purge", "--orphans", "--commit")
    assert quarantined(pool.spool) == []


def test_a_purge_keeps_orphans_if_neither_the_schedd_nor_its_log_can_be_read(
    pool, janitor, tmp_path
):
    orphan, _, left = spools.orphan_job(pool)
    spools.vm_job(pool)
    janitor.configure(spools.ALL_RULES)
    janitor.run("--commit")
    janitor.env["_CONDOR_SCHEDD_ADDRESS_FILE"] = str(tmp_path / "no-schedd")
    janitor.env["_CONDOR_JOB_QUEUE_LOG"] = str(tmp_path / "no-log")
    (notice,) = janitor.json("quarantine", "purge", "--all", "--orphans", "--commit")["notices"]
    assert "files of orphans therefore stay" in notice
    assert set(quarantined(pool.spool)) == left
    janitor.run("quarantine", "purge", orphan, "--commit")
    assert quarantined(pool.spool) == []
