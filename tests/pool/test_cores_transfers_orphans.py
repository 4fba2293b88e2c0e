"""Core dumps, dead transfers and orphans, under a real schedd."""

import itertools
import json
import os
import shutil
import time

import pytest

from janitor.quarantine import disk
from tests.support import spools
from tests.support.condor_release import run
from tests.support.janitor import Janitor
from tests.support.pool import DAEMON, OWNER, VM_JOB, Pool, job_dir, make_dir, wait_for
from tests.support.spools import ALL_RULES, CORE, ago, beside, names, quarantined, snapshot, write

MAKERS = [spools.core_job, spools.transfer_job, spools.orphan_job]
RULE_OF = dict(zip(MAKERS, ["core-dumps", "dead-transfers", "orphans"], strict=True))


def test_one_job_loses_exactly_the_right_files_and_is_restored_whole(pool, janitor):
    job, directory, steps = spools.series_job(pool, "transfer_input_files = /etc/core.input")
    for name, hours in (("core.1", 50), ("core.2", 40), ("core.input", 60)):
        write(directory / name, CORE, ago(hours))
    write(directory / "core.py", "import os\n" * 20, ago(60))
    write(beside(directory, ".tmp") / "step-5/state", "torn", ago(30))
    before = snapshot(directory.parent)
    janitor.configure(ALL_RULES)
    expected = {*steps, "core.1", f"../{directory.name}.tmp/step-5"}
    assert set(janitor.job(job)["remove"]) == expected
    assert snapshot(directory.parent) == before

    done = janitor.json("--commit")

    assert set(done["jobs"][0]["remove"]) == expected
    assert names(directory) == {"step-3", "step-4", "core.2", "core.input", "core.py"}
    assert names(beside(directory, ".tmp")) == set()
    by_rule = {"series": 24, "core-dumps": len(CORE), "dead-transfers": 4}
    assert {row["rule"]: row["bytes"] for row in done["rules"]} == by_rule
    assert {line["rule"]: line["bytes"] for line in janitor.audit()} == by_rule
    janitor.run("quarantine", "restore", job)
    assert snapshot(directory.parent) == before
    assert janitor.json("--commit")["totals"]["files"] == 0


@pytest.mark.parametrize("make_job", MAKERS)
def test_an_optional_rule_only_reports_what_it_would_free_until_it_is_turned_on(
    pool, janitor, make_job
):
    job, directory, stale = make_job(pool)
    before, rule = snapshot(directory), RULE_OF[make_job]
    (price,) = janitor.json("--commit")["rules_off"]
    assert snapshot(directory) == before
    line = janitor.run().stdout.splitlines()[-1]
    assert line.startswith(f"The rule {rule} is off, and would free {price['bytes']} B. To ")

    key, table = line.removesuffix(".").partition(", set ")[2].split(" under ")
    janitor.configure(f"{table}\n{key}")
    assert janitor.json("--commit")["totals"]["bytes"] == price["bytes"]
    assert set(quarantined(pool.spool)) == stale
    janitor.run("quarantine", "restore", job)
    assert snapshot(directory) == before
    assert janitor.json("--commit")["totals"]["jobs"] == 0


def test_orphans_are_quarantined_even_under_delete_and_count_towards_the_job_limit(pool, janitor):
    made = [make_job(pool) for make_job in MAKERS]
    janitor.configure(ALL_RULES, action="delete", max_jobs_per_sweep=2)
    assert janitor.json("--commit")["totals"]["jobs"] == 2
    assert janitor.json("--commit")["totals"]["jobs"] == 1
    assert [stale & names(directory) for _, directory, stale in made] == [set()] * 3
    assert set(quarantined(pool.spool)) == made[2][2]


def test_under_delete_only_jobs_that_need_the_quarantine_wait_for_the_preen_setting(pool, janitor):
    orphan, _, _ = spools.orphan_job(pool)
    series, _, _ = spools.series_job(pool)
    janitor.configure(ALL_RULES, action="delete")
    janitor.env["_CONDOR_PREEN"] = "/usr/sbin/condor_preen"
    skipped = {job["id"]: job["skipped"] for job in janitor.json("--commit")["jobs"]}
    assert skipped == {orphan: "preen", series: None}


def test_a_constraint_limits_a_rule(pool, janitor):
    job, _, _ = spools.core_job(pool, '+Team = "a"')
    spools.core_job(pool, '+Team = "b"')
    janitor.configure(f"{ALL_RULES}rules.core-dumps.constraint = 'Team == \"a\"'")
    assert [entry["id"] for entry in janitor.json()["jobs"] if entry["remove"]] == [job]


@pytest.mark.parametrize("make_job", MAKERS)
def test_a_file_that_changes_during_the_move_cancels_it(pool, janitor, monkeypatch, make_job):
    _, directory, stale = make_job(pool)
    janitor.configure(ALL_RULES, action="delete")
    victim = next(path for path in sorted(directory.rglob("*")) if path.is_file())
    with victim.open("a") as stream:

        def rename(*arguments, real=disk.rename_new):
            print("more", file=stream, flush=True)
            real(*arguments)

        monkeypatch.setattr(disk, "rename_new", rename)
        (plan,) = janitor.json_here("--commit")["jobs"]
    assert plan["skipped"] in ("rolled-back", "transferring")
    assert stale <= names(directory)


def test_a_dead_transfer_is_not_put_back_once_its_job_starts(pool, janitor, monkeypatch):
    job, incoming, stale = spools.transfer_job(pool)
    janitor.configure(ALL_RULES, action="delete")
    starts = itertools.count(1)

    def rename(*arguments, real=disk.rename_new):
        real(*arguments)
        pool.edit(job, NumShadowStarts=str(next(starts)))

    monkeypatch.setattr(disk, "rename_new", rename)
    assert janitor.json_here("--commit")["jobs"][0]["skipped"] == "rolled-back"
    assert (names(incoming), set(quarantined(pool.spool))) == (set(), stale)

    # Nor does it stay, if the job starts during a restore.
    pool.edit(job, NumShadowStarts="0")
    assert "has run since" in janitor.run_here("quarantine", "restore", job, code=1).stderr
    assert (names(incoming), set(quarantined(pool.spool))) == (set(), stale)


def test_crash_recovery_does_not_put_files_into_a_later_jobs_directory(pool, janitor):
    _, directory, stale = spools.series_job(pool)
    janitor.run("--commit")
    (record,) = pool.spool.glob("janitor-quarantine/*/held.json")
    record.rename(record.with_name("moving.json"))
    for name in names(directory):
        shutil.rmtree(directory / name)
    janitor.run("--commit")
    assert (names(directory), set(quarantined(pool.spool))) == (set(), stale)


def test_an_orphan_with_directories_in_two_places_takes_two_sweeps(pool, janitor):
    job, _, _ = spools.orphan_job(pool)
    write(pool.spool / pool.job_dir(job).name / "flat", when=ago(100), size=1000)
    janitor.configure(ALL_RULES)
    assert [janitor.json("--commit")["totals"]["bytes"] for _ in range(3)] == [1000, 8, 0]


@pytest.mark.parametrize("obstacle", [".tmp/.ccommit.con", ".swap/state"])
def test_a_transfer_that_htcondor_has_yet_to_commit_is_not_dead(pool, janitor, obstacle):
    job, incoming, _ = spools.transfer_job(pool)
    write(incoming.parent / (incoming.stem + obstacle), when=ago(40))
    janitor.configure(ALL_RULES)
    assert janitor.json("--commit")["totals"]["jobs"] == 0
    assert janitor.json("explain", job)["skipped"] == "commit-pending"


@pytest.mark.parametrize("damaged", [False, True])
def test_a_dead_transfer_is_not_restored_to_a_job_that_has_run_since(
    pool, janitor, tmp_path, damaged
):
    job, incoming, stale = spools.transfer_job(pool)
    janitor.configure(ALL_RULES)
    janitor.run("--commit")
    if damaged:
        next(pool.spool.glob("janitor-quarantine/*/held.json")).write_text("{")
    pool.edit(job, NumShadowStarts="1")
    assert "has run since" in janitor.fails("quarantine", "restore", job, code=1)
    assert names(incoming) == set()
    assert names(pool.job_dir(job)) == {"state"}
    janitor.run("quarantine", "restore", job, "--to", tmp_path / "out")
    assert names(tmp_path / "out") == stale


def test_an_orphan_with_any_recent_file_stays(pool, janitor):
    job, level, _ = spools.orphan_job(pool)
    write(beside(pool.job_dir(job), ".tmp") / "arriving", when=ago(47))
    janitor.configure(ALL_RULES)
    assert "less than 2d ago" in janitor.job(job, "--commit")["detail"]
    assert len(names(level)) == 2


def test_a_clusters_files_are_taken_only_once_the_cluster_has_left_the_queue(pool, janitor):
    job, level, stale = spools.orphan_job(pool)
    factory = pool.submit("executable = /bin/true\nhold = true\nmax_materialize = 0", 3)
    dead, living = (each.split(".")[0] for each in (job, factory))
    files = {f"cluster{dead}.ickpt.subproc0", f"condor_submit.{dead}.items"}
    for name in (*files, f"_condor_creds.{dead}"):
        write(level.parent / name, when=ago(100))
    digest = pool.spool / living / f"condor_submit.{living}.digest"
    os.utime(digest, (ago(100),) * 2)
    spools.vanilla_job(pool)
    janitor.configure(ALL_RULES)
    janitor.run("--commit")
    assert set(quarantined(pool.spool)) == stale | files
    assert digest.exists()

    level.rmdir()  # as HTCondor does with an empty level
    janitor.run("quarantine", "restore", dead)
    assert (names(level), level.stat().st_uid) == (stale, DAEMON.pw_uid)
    assert janitor.json("--commit")["totals"]["jobs"] == 0


def test_no_orphan_is_taken_if_there_are_suspiciously_many(pool, janitor):
    job, _ = spools.vanilla_job(pool)
    cluster = job.split(".")[0]
    janitor.configure(ALL_RULES)
    for proc in range(1, 11):
        write(pool.job_dir(f"{cluster}.{proc}") / "state", when=ago(100))
    assert janitor.json()["totals"]["jobs"] == 10
    write(pool.job_dir(f"{cluster}.11") / "state", when=ago(100))
    write(make_dir(pool.spool / "9999", DAEMON) / "condor_submit.9999.items", when=ago(100))
    assert "not in the queue" in janitor.job("9999.0", "--job", "9999")["detail"]
    for scope in ([], ["--job", f"{cluster}.3"]):
        assert {j["skipped"] for j in janitor.json("--commit", *scope)["jobs"]} == {
            "queue-in-doubt"
        }


def test_no_orphan_is_taken_from_a_spool_that_a_second_schedd_writes_to(pool, janitor):
    job, _, _ = spools.orphan_job(pool)
    janitor.configure(ALL_RULES)
    janitor.env |= {"_CONDOR_DAEMON_LIST": "MASTER SCHEDD TWO", "_CONDOR_TWO": "/x/condor_schedd"}
    assert "another schedd" in janitor.job(job, "--commit")["detail"]


def test_saved_ads_are_not_enough_to_take_an_orphan(pool, janitor, tmp_path):
    job, _, _ = spools.orphan_job(pool)
    (tmp_path / "ads").write_text(pool.tool("q", "-allusers", "-long"))
    janitor.configure(ALL_RULES)
    found = janitor.job(job, "--spool", pool.spool, "--ads", tmp_path / "ads")
    assert found["skipped"] == "queue-in-doubt"


def test_min_free_never_purges_an_orphan_early(pool, janitor):
    orphan, _, stale = spools.orphan_job(pool)
    other, _, _ = spools.core_job(pool)
    janitor.configure(ALL_RULES, min_free="100%")
    janitor.run("--commit")
    for job in (orphan, other):
        spools.backdate(pool.spool, job, 2)
    janitor.run("--commit")
    assert set(quarantined(pool.spool)) == stale
    spools.backdate(pool.spool, orphan, 73)
    janitor.run("--commit")
    assert quarantined(pool.spool) == []


def test_a_purge_reports_the_disk_space_freed_as_well_as_the_file_sizes(pool, janitor):
    _, directory, _ = spools.core_job(pool)
    write(directory / "core.1", CORE, ago(50), size=40 * 10**9)
    on_disk = sum((directory / name).stat().st_blocks * 512 for name in ("core.1", "core.2"))
    janitor.configure(ALL_RULES)
    assert janitor.json("--commit")["totals"]["allocated_bytes"] == on_disk
    assert janitor.json("quarantine", "purge", "--all")["totals"]["allocated_bytes"] == on_disk
    said = janitor.run("quarantine", "purge", "--all", "--commit").stdout
    assert f"Freed {on_disk / 1000:.1f} kB on the disk (40.0 GB in file sizes)" in said


@pytest.mark.by_version
def test_orphans_go_from_an_alternate_root_but_a_lost_queue_stops_moves_and_restores(tmp_path):
    rule = 'ALTERNATE_JOB_SPOOL = ifThenElse(Big =?= true, "@HOME@/big", undefined)'
    with Pool(rule) as pool:
        janitor = Janitor(pool, tmp_path)
        janitor.configure(ALL_RULES)
        swept, directory, _ = spools.series_job(pool)
        spools.vanilla_job(pool)
        later, precious = spools.vanilla_job(pool)
        write(precious / "state", when=ago(100))
        root = make_dir(pool.home / "big", DAEMON)
        orphan = write(job_dir(root, "2.7") / "state", when=ago(100))
        assert janitor.json("--commit")["totals"]["jobs"] == 2
        assert quarantined(root) == [orphan.parent.name, orphan.parent.name + ".tmp"]
        (record,) = root.glob("janitor-quarantine/*/held.json")
        assert json.loads(record.read_text())["version"] == 2
        janitor.run("quarantine", "restore", "2.7")
        assert orphan.exists()

        restart_with_queue(pool, b"")
        before = snapshot(pool.spool / later.split(".")[0])
        assert janitor.job(later, "--commit")["detail"] == "the queue is empty"

        # Ids begin again.
        assert spools.vanilla_job(pool)[0] == swept
        assert "higher than any in the queue" in janitor.job(later, "--commit")["detail"]
        assert snapshot(pool.spool / later.split(".")[0]) == before
        present = names(directory)
        assert "an earlier job" in janitor.fails("quarantine", "restore", swept, code=1)
        wait_for(lambda: "QDate" in (pool.spool / "job_queue.log").read_text(), "the queue's log")
        pool.stop()
        assert "an earlier job" in janitor.fails("quarantine", "restore", swept, code=1)
        assert names(directory) == present


def test_another_schedds_spool_is_refused_as_an_alternate_root(tmp_path):
    with Pool("ALTERNATE_JOB_SPOOL = Root") as pool:
        other = make_dir(pool.home / "other", DAEMON)
        (other / "spool_version").touch()
        job = pool.held_vm_job(f'+Root = "{other}"')
        spools.two_generations(job_dir(other, job))
        assert "another schedd" in Janitor(pool, tmp_path).job(job, "--commit")["detail"]


def test_no_orphan_is_taken_from_a_root_that_only_a_job_ad_names(tmp_path):
    with Pool("ALTERNATE_JOB_SPOOL = Root") as pool:
        root = make_dir(pool.home / "theirs", DAEMON)
        write(job_dir(root, "1.5") / "state", when=ago(100))
        job_dir(root, spools.vanilla_job(pool, f'+Root = "{root}"')[0])
        janitor = Janitor(pool, tmp_path)
        janitor.configure(ALL_RULES)
        assert "does not contain the full path" in janitor.job("1.5", "--commit")["detail"]


def restart_with_queue(pool, log, copy_spool=False):
    """Returns the queue's log as it was. A copy keeps every mtime, and no ctime."""
    pool.stop()
    stopped = int(time.time())
    path = pool.spool / "job_queue.log"
    was = path.read_bytes()
    path.write_bytes(log)
    (pool.spool / ".schedd_address").unlink(missing_ok=True)
    # HTCondor dates a new queue and its jobs in whole seconds.
    wait_for(lambda: int(time.time()) > stopped, "the next second")
    if copy_spool:
        old = pool.spool.rename(pool.home / "old-spool")
        run("cp", "-a", old, pool.spool)
        shutil.rmtree(old)
    pool.__enter__()
    return was


@pytest.mark.by_version
def test_files_of_a_lost_queue_stay_however_many_jobs_the_new_queue_has(tmp_path):
    """Two lost jobs among twenty new ones raise no doubt by their number."""
    with Pool() as pool:
        janitor = Janitor(pool, tmp_path)
        janitor.configure(f'{ALL_RULES}rules.orphans.age = "0s"')
        pool.submit(f"{VM_JOB}hold = true", 2)
        write(pool.job_dir("1.0") / "state", when=ago(100))
        write(pool.job_dir("1.1") / "out/old", when=ago(100))
        (pool.home / "local.conf").write_text("SCHEDD_CLUSTER_INITIAL_VALUE = 100")
        restart_with_queue(pool, b"", copy_spool=True)
        pool.submit(f"{VM_JOB}hold = true", 20)
        for proc in range(20):
            pool.job_dir(f"100.{proc}")
        # Not even a new file beside it makes an old one an orphan's.
        write(pool.job_dir("1.1") / "out/new", when=time.time())
        before = snapshot(pool.spool / "1")
        write(pool.job_dir("99.0") / "state", when=time.time())

        reports = {report["id"]: report for report in janitor.json("--commit")["jobs"]}

        assert snapshot(pool.spool / "1") == before
        for job in ("1.0", "1.1"):
            assert reports[job]["skipped"] == "queue-in-doubt"
            assert "older than the queue" in reports[job]["detail"]
        note = janitor.json("usage", "--owner", OWNER.pw_name)["note"]
        assert "may still be alive" in {item["key"]: item["why"] for item in note}["1.0"]
        assert quarantined(pool.spool) == [f"cluster99.proc0.subproc0{end}" for end in ("", ".tmp")]
