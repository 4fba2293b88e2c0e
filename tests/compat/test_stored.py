"""Today's janitor can use the quarantine, audit log and metrics file that each release left."""

import gzip
import os

import pytest

from tests.support import spools
from tests.support.faults import mounted
from tests.support.janitor import samples
from tests.support.pool import DAEMON, job_dir
from tests.support.spools import names, quarantined, snapshot

RENAME, REMOVE = "rename_new", "remove"


def states(pool):
    return [path.name for path in pool.spool.glob("janitor-quarantine/*/*.json")]


def recover(janitor):
    assert janitor.json("quarantine", "purge", "--commit")["errors"] == []


def commit(old):
    """Returns the entries, as the release listed them."""
    old.run("--commit")
    return old.json("quarantine", "list")["entries"]


@pytest.mark.parametrize("make_job", [spools.vm_job, spools.series_job])
def test_an_old_quarantine_entry_is_listed_and_restored(pool, janitor, release, make_job):
    job, directory, stale = make_job(pool)
    before = snapshot(directory)
    (then,) = release.did(f"quarantined-{make_job.__name__.replace('_', '-')}", commit)
    assert states(pool) == ["held.json"]
    (now,) = janitor.json("quarantine", "list")["entries"]
    assert then.items() <= now.items()
    assert set(janitor.json("quarantine", "restore", job)["restored"]) == stale
    assert snapshot(directory) == before


def test_an_old_entry_is_purged_and_the_old_audit_log_is_appended_to(pool, janitor, release):
    job, _, stale = spools.vm_job(pool)
    release.did("quarantined-vm-job", commit)
    written = janitor.audit()
    assert janitor.json("quarantine", "purge", job, "--commit")["totals"]["files"] == len(stale)
    assert quarantined(pool.spool) == []
    *earlier, last = janitor.audit()
    assert earlier == written
    assert (last["event"], last["entry"]) == ("purge", written[0]["entry"])


def test_an_old_entry_with_a_damaged_record_is_restored(pool, janitor, release):
    job, directory, _ = spools.vm_job(pool)
    before = snapshot(directory)
    release.did("quarantined-vm-job", commit)
    next(pool.spool.glob("janitor-quarantine/*/held.json")).write_text("{")
    assert janitor.json("quarantine", "list")["entries"][0]["damage"]
    janitor.run("quarantine", "restore", job)
    assert snapshot(directory) == before


def test_audit_reads_what_an_old_release_wrote_also_in_rotated_logs(pool, janitor, release):
    log = janitor.state_dir / "audit.jsonl"
    oldest = spools.beside(log, "-20261201")
    jobs = {state: spools.vm_job(pool) for state in ("quarantined", "restored")}
    jobs["purged"] = spools.series_job(pool)
    jobs["deleted"] = spools.series_job(pool, "+JanitorSkip = true")

    def fill_three_logs(old):
        size = old.json("--commit")["totals"]["bytes"]
        log.rename(oldest)
        old.run("quarantine", "purge", jobs["purged"][0], "--commit")
        old.run("quarantine", "restore", jobs["restored"][0])
        log.rename(spools.beside(log, ".1"))
        pool.edit(jobs["deleted"][0], JanitorSkip="false")
        old.configure(action="delete")
        old.run("--commit")
        return size

    size = release.did("three-audit-logs", fill_three_logs)
    spools.beside(oldest, ".gz").write_bytes(gzip.compress(oldest.read_bytes()))
    oldest.unlink()
    for state, (job, _, names_taken) in jobs.items():
        (removal,) = janitor.json("audit", job)["removals"]
        found = {each["name"]: each["state"] for each in removal["names"]}
        assert found == dict.fromkeys(names_taken, state)
    found = janitor.json("audit")
    assert (found["totals"]["quarantined_bytes"], found["damaged_lines"]) == (size, 0)
    assert len(found["logs"]) == 3
    lacks_some_rules = release.version in ("1.0.0", "1.1.0")
    assert ("do not name the rule" in str(found["notices"])) == lacks_some_rules


def rubbish_jobs(pool, janitor):
    """A job for each of three optional rules: its directory and the names that go, by its id."""
    janitor.configure(spools.ALL_RULES)
    made = [make(pool) for make in (spools.core_job, spools.transfer_job, spools.orphan_job)]
    return {job: (directory, stale) for job, directory, stale in made}


@pytest.mark.since("1.1.0")
def test_old_entries_of_the_optional_rules_are_listed_and_restored(pool, janitor, release):
    jobs = rubbish_jobs(pool, janitor)
    before = {job: snapshot(directory) for job, (directory, _) in jobs.items()}
    then = release.did("quarantined-by-optional-rules", commit)
    now = janitor.json("quarantine", "list")["entries"]
    assert sorted(entry["origin"] for entry in then) == ["directory", "level", "transfer"]
    for old_entry, entry in zip(then, now, strict=True):
        assert old_entry.items() <= entry.items()
    for job, (directory, stale) in jobs.items():
        assert not stale & names(directory)
        assert set(janitor.json("quarantine", "restore", job)["restored"]) == stale
        assert snapshot(directory) == before[job]
    assert janitor.json("--commit")["totals"]["files"] == 0


@pytest.mark.since("1.1.0")
def test_old_entries_of_the_optional_rules_are_purged(pool, janitor, release):
    jobs = rubbish_jobs(pool, janitor)
    size = sum(entry["bytes"] for entry in release.did("quarantined-by-optional-rules", commit))
    assert set(quarantined(pool.spool)) == set().union(*(stale for _, stale in jobs.values()))
    for job in jobs:
        spools.backdate(pool.spool, job, hours=100)
    purged = janitor.json("quarantine", "purge", "--commit")["totals"]
    assert (purged["entries"], purged["bytes"]) == (3, size)
    assert (quarantined(pool.spool), states(pool)) == ([], [])


@pytest.mark.since("1.1.0")
def test_an_old_releases_interrupted_move_of_an_orphan_is_undone(pool, janitor, release):
    janitor.configure(spools.ALL_RULES)
    _, level, stale = spools.orphan_job(pool)
    before = snapshot(level)
    release.did("killed-moving-an-orphan", lambda old: old.kill_before(RENAME, 2, "--commit"))
    assert (states(pool), len(quarantined(pool.spool))) == (["moving.json"], 1)
    recover(janitor)
    assert (snapshot(level), names(level), states(pool)) == (before, stale, [])


def test_an_old_releases_interrupted_move_is_undone(pool, janitor, release):
    _, directory, _ = spools.vm_job(pool)
    before = snapshot(directory)
    release.did("killed-moving", lambda old: old.kill_before(RENAME, 3, "--commit"))
    assert (states(pool), len(quarantined(pool.spool))) == (["moving.json"], 2)
    recover(janitor)
    assert (snapshot(directory), states(pool)) == (before, [])


def test_an_old_releases_interrupted_restore_can_be_finished(pool, janitor, release):
    job, directory, _ = spools.vm_job(pool)
    before = snapshot(directory)

    def die_restoring(old):
        old.run("--commit")
        old.kill_before(RENAME, 2, "quarantine", "restore", job)

    release.did("killed-restoring", die_restoring)
    assert states(pool) == ["restoring.json"]
    assert "run it again" in janitor.json("quarantine", "purge", "--commit")["notices"][0]
    janitor.run("quarantine", "restore", job)
    assert (snapshot(directory), states(pool)) == (before, [])


def test_an_old_releases_interrupted_purge_is_finished(pool, janitor, release):
    job, _, _ = spools.vm_job(pool)

    def die_purging(old):
        old.run("--commit")
        old.kill_before(REMOVE, 2, "quarantine", "purge", job, "--commit")

    release.did("killed-purging", die_purging)
    assert states(pool) == ["purging.json"]
    assert janitor.json("quarantine", "list")["entries"] == []
    recover(janitor)
    assert (quarantined(pool.spool), states(pool)) == ([], [])


@pytest.mark.root
def test_an_old_releases_interrupted_delete_on_a_full_volume_is_undone(pool, janitor, release):
    job = pool.held_vm_job()
    volume = janitor.home / "volume"
    volume.mkdir()
    janitor.configure(action="delete")
    janitor.env["_CONDOR_SPOOL"] = str(volume)
    janitor.env["_CONDOR_SCHEDD_ADDRESS_FILE"] = str(pool.spool / ".schedd_address")
    with mounted(volume, "-t", "tmpfs", "-o", "size=256k,mode=0755", "tmpfs"):
        os.chown(volume, DAEMON.pw_uid, DAEMON.pw_gid)
        directory = job_dir(volume, job)
        spools.two_generations(directory)
        before = snapshot(directory)
        with pytest.raises(OSError, match="No space"):
            (volume / "filler").write_bytes(b"x" * 2**20)
        # Later releases move one file at a time.
        staged = 2 if release.version in ("1.0.0", "1.1.0", "1.2.0") else 1
        release.did(
            "killed-on-a-full-volume", lambda old: old.kill_before(RENAME, staged + 1, "--commit")
        )
        assert len(list(volume.rglob("janitor-staged.*"))) == staged
        recover(janitor)
        assert snapshot(directory) == before


def test_the_counters_in_an_old_metrics_file_go_on(pool, janitor, release):
    path = janitor.state_dir / "metrics.prom"
    janitor.state_dir.mkdir()
    if release.version in ("1.0.0", "1.1.0"):  # Later ones write that file without being told.
        janitor.configure(textfile=path)
    release.records_metrics = True
    spools.vm_job(pool)

    def commit_once(old):
        old.run("--commit")

    def counters():
        found = samples(path.read_text()).items()
        return {name: value for name, value in found if "_total" in name and value}

    release.did("metrics-file", commit_once)
    then = counters()
    assert then["quarantined_bytes_total"] > 0
    spools.vm_job(pool)
    commit_once(janitor)
    assert {name: 2 * value for name, value in then.items()}.items() <= counters().items()
