"""The current janitor can use the quarantine and audit log that each release wrote."""

import gzip
import os
import signal

import pytest

from tests.compat.releases import RELEASES, released_janitor, releases_from, script
from tests.support import spools
from tests.support.faults import mounted
from tests.support.pool import DAEMON, job_dir
from tests.support.spools import names, quarantined, snapshot

RENAME, REMOVE = "janitor.quarantine.disk.rename_new", "janitor.quarantine.disk.remove"


@pytest.fixture(params=RELEASES)
def old(request, pool, janitor):
    """It shares today's configuration and state_dir, as before an upgrade."""
    return released_janitor(request.param, pool, janitor.home)


@pytest.fixture(params=releases_from("1.1.0"))
def old_with_rules(request, pool, janitor):
    """A release that has the rules for cores, dead transfers and orphans, with those rules on."""
    old = released_janitor(request.param, pool, janitor.home)
    old.configure(spools.ALL_RULES)
    return old


def kill(old, function, call, *arguments):
    done = script("killed.py", old.env["PYTHONPATH"], function, call, *arguments, env=old.env)
    assert done.returncode == -signal.SIGKILL, done.stderr


def states(pool):
    return [path.name for path in pool.spool.glob("janitor-quarantine/*/*.json")]


def recover(janitor):
    assert janitor.json("quarantine", "purge", "--commit")["errors"] == []


@pytest.mark.parametrize("make_job", [spools.vm_job, spools.series_job])
def test_an_old_quarantine_entry_is_listed_and_restored(pool, janitor, old, make_job):
    job, directory, stale = make_job(pool)
    before = snapshot(directory)
    old.run("--commit")
    assert states(pool) == ["held.json"]
    (then,), (now,) = (j.json("quarantine", "list")["entries"] for j in (old, janitor))
    assert then.items() <= now.items()
    assert set(janitor.json("quarantine", "restore", job)["restored"]) == stale
    assert snapshot(directory) == before


def test_an_old_quarantine_entry_is_purged_and_the_old_audit_log_is_appended_to(pool, janitor, old):
    job, _, stale = spools.vm_job(pool)
    old.run("--commit")
    written = old.audit()
    assert janitor.json("quarantine", "purge", job, "--commit")["totals"]["files"] == len(stale)
    assert quarantined(pool.spool) == []
    *earlier, last = janitor.audit()
    assert earlier == written
    assert (last["event"], last["entry"]) == ("purge", written[0]["entry"])


@pytest.mark.parametrize("version", RELEASES)
def test_audit_reads_what_an_old_release_wrote_also_in_rotated_logs(version, pool, janitor):
    old = released_janitor(version, pool, janitor.home)
    log = janitor.state_dir / "audit.jsonl"
    jobs = {state: spools.vm_job(pool) for state in ("quarantined", "restored")}
    jobs["purged"] = spools.series_job(pool)
    size = old.json("--commit")["totals"]["bytes"]
    spools.beside(log, "-20261201.gz").write_bytes(gzip.compress(log.read_bytes()))
    log.unlink()
    old.run("quarantine", "purge", jobs["purged"][0], "--commit")
    old.run("quarantine", "restore", jobs["restored"][0])
    log.rename(spools.beside(log, ".1"))
    jobs["deleted"] = spools.series_job(pool)
    old.configure(action="delete")
    old.run("--commit")
    for state, (job, _, names_taken) in jobs.items():
        (removal,) = janitor.json("audit", job)["removals"]
        states = {each["name"]: each["state"] for each in removal["names"]}
        assert states == dict.fromkeys(names_taken, state)
    found = janitor.json("audit")
    assert (found["totals"]["quarantined_bytes"], found["damaged_lines"]) == (size, 0)
    assert len(found["logs"]) == 3
    names_every_rule = version in releases_from("1.2.0")
    assert ("do not name the rule" not in str(found["notices"])) == names_every_rule


def rubbish_jobs(pool):
    """Each job's directory and the names that go, by its id."""
    made = [make(pool) for make in (spools.core_job, spools.transfer_job, spools.orphan_job)]
    return {job: (directory, stale) for job, directory, stale in made}


def test_old_entries_of_core_dumps_transfers_and_orphans_are_listed_and_restored(
    pool, janitor, old_with_rules
):
    jobs = rubbish_jobs(pool)
    before = {job: snapshot(directory) for job, (directory, _) in jobs.items()}
    old_with_rules.run("--commit")
    then, now = (j.json("quarantine", "list")["entries"] for j in (old_with_rules, janitor))
    assert sorted(entry["origin"] for entry in then) == ["directory", "level", "transfer"]
    for old_entry, entry in zip(then, now, strict=True):
        assert old_entry.items() <= entry.items()
    for job, (directory, stale) in jobs.items():
        assert not stale & names(directory)
        assert set(janitor.json("quarantine", "restore", job)["restored"]) == stale
        assert snapshot(directory) == before[job]
    assert janitor.json("--commit")["totals"]["files"] == 0


def test_old_entries_of_core_dumps_transfers_and_orphans_are_purged(pool, janitor, old_with_rules):
    jobs = rubbish_jobs(pool)
    moved = old_with_rules.json("--commit")["totals"]
    assert set(quarantined(pool.spool)) == set().union(*(stale for _, stale in jobs.values()))
    for job in jobs:
        spools.backdate(pool.spool, job, hours=100)
    purged = janitor.json("quarantine", "purge", "--commit")["totals"]
    assert (purged["entries"], purged["bytes"]) == (3, moved["bytes"])
    assert (quarantined(pool.spool), states(pool)) == ([], [])


def test_an_old_releases_interrupted_move_of_an_orphan_is_undone(pool, janitor, old_with_rules):
    _, level, stale = spools.orphan_job(pool)
    before = snapshot(level)
    kill(old_with_rules, RENAME, 2, "--commit")
    assert (states(pool), len(quarantined(pool.spool))) == (["moving.json"], 1)
    recover(janitor)
    assert (snapshot(level), names(level), states(pool)) == (before, stale, [])


def test_an_old_releases_interrupted_move_is_undone(pool, janitor, old):
    _, directory, _ = spools.vm_job(pool)
    before = snapshot(directory)
    kill(old, RENAME, 3, "--commit")
    assert (states(pool), len(quarantined(pool.spool))) == (["moving.json"], 2)
    recover(janitor)
    assert (snapshot(directory), states(pool)) == (before, [])


def test_an_old_releases_interrupted_restore_can_be_finished(pool, janitor, old):
    job, directory, _ = spools.vm_job(pool)
    before = snapshot(directory)
    old.run("--commit")
    kill(old, RENAME, 2, "quarantine", "restore", job)
    assert states(pool) == ["restoring.json"]
    assert "run it again" in janitor.json("quarantine", "purge", "--commit")["notices"][0]
    janitor.run("quarantine", "restore", job)
    assert (snapshot(directory), states(pool)) == (before, [])


def test_an_old_releases_interrupted_purge_is_finished(pool, janitor, old):
    job, _, _ = spools.vm_job(pool)
    old.run("--commit")
    kill(old, REMOVE, 2, "quarantine", "purge", job, "--commit")
    assert states(pool) == ["purging.json"]
    assert janitor.json("quarantine", "list")["entries"] == []
    recover(janitor)
    assert (quarantined(pool.spool), states(pool)) == ([], [])


def test_an_old_entry_with_a_damaged_record_is_restored(pool, janitor, old):
    job, directory, _ = spools.vm_job(pool)
    before = snapshot(directory)
    old.run("--commit")
    next(pool.spool.glob("janitor-quarantine/*/held.json")).write_text("{")
    assert janitor.json("quarantine", "list")["entries"][0]["damage"]
    janitor.run("quarantine", "restore", job)
    assert snapshot(directory) == before


def test_files_that_an_old_release_restored_are_not_taken_again(pool, janitor, old):
    job, directory, stale = spools.vm_job(pool)
    old.run("--commit")
    old.run("quarantine", "restore", job)
    swept = janitor.job(job, "--commit")
    assert "restored" in {generation["reason"] for generation in swept["generations"]}
    assert stale <= names(directory)


@pytest.mark.root
def test_an_old_releases_interrupted_delete_on_a_full_volume_is_undone(pool, janitor, old):
    job = pool.held_vm_job()
    volume = janitor.home / "volume"
    volume.mkdir()
    old.configure(action="delete")
    old.env["_CONDOR_SPOOL"] = janitor.env["_CONDOR_SPOOL"] = str(volume)
    address = str(pool.spool / ".schedd_address")
    old.env["_CONDOR_SCHEDD_ADDRESS_FILE"] = address
    with mounted(volume, "-t", "tmpfs", "-o", "size=256k,mode=0755", "tmpfs"):
        os.chown(volume, DAEMON.pw_uid, DAEMON.pw_gid)
        directory = job_dir(volume, job)
        spools.two_generations(directory)
        before = snapshot(directory)
        with pytest.raises(OSError, match="No space"):
            (volume / "filler").write_bytes(b"x" * 2**20)
        kill(old, RENAME, 3, "--commit")
        assert len(list(volume.rglob("janitor-staged.*"))) == 2
        recover(janitor)
        assert snapshot(directory) == before
