"""Dry run and commit against a real schedd, through the real command."""

import os
import pty
import shutil
import stat
import time

import pytest

from tests.support import spools
from tests.support.janitor import REPOSITORY, Janitor
from tests.support.pool import DAEMON, OWNER, VM_JOB, Pool, job_dir, make_dir
from tests.support.spools import NEW, OLD, ago, names, quarantined, snapshot, vm_job, write

REPORTED = {"jobs": 1, "files": 108, "bytes": 10_058_288_412}


@pytest.mark.parametrize("zeros", [False, True])
def test_a_job_with_19_vmware_generations_is_swept_and_stays_whole_once_restored(
    pool, janitor, zeros
):
    job, directory = spools.reported_job(pool, zeros)
    before = snapshot(directory)

    plan = janitor.json("--dry-run")
    done = janitor.json("--commit")

    assert plan["totals"] == done["totals"]
    assert REPORTED.items() <= done["totals"].items()
    assert plan["jobs"] == done["jobs"]
    assert (done["quarantined_bytes"], done["freed_bytes"]) == (REPORTED["bytes"], 0)
    (swept,) = done["jobs"]
    assert len(swept["generations"]) == 19
    kept = [(g["name"], g["reason"]) for g in swept["generations"] if g["verdict"] == "keep"]
    assert kept == [("vmIFHAAV", "current")]
    assert ("only by file times" in swept["generations"][1]["detail"]) == zeros
    assert names(directory) == before.keys() - set(swept["remove"])
    assert len(names(directory)) == 15
    assert "isoXDFAAW.iso" in names(directory)
    assert stat.S_IMODE((pool.spool / "janitor-quarantine").stat().st_mode) == 0o700
    assert set(janitor.json("--commit")["totals"].values()) == {0}

    janitor.run("quarantine", "restore", job)

    assert snapshot(directory) == before
    assert janitor.json("--commit")["totals"]["files"] == 0
    assert [(line["event"], line["bytes"]) for line in janitor.audit()] == [
        ("quarantine", REPORTED["bytes"]),
        ("restore", REPORTED["bytes"]),
    ]


def test_a_dry_run_writes_nothing(pool, janitor, tmp_path):
    _, directory, _ = vm_job(pool)
    janitor.configure(textfile=tmp_path / "janitor.prom")

    def state():
        paths = [directory, *map(directory.joinpath, files)]
        return [(s.st_atime_ns, s.st_mtime_ns, s.st_ctime_ns) for s in map(os.lstat, paths)]

    files = sorted(names(directory))
    os.utime(directory, (ago(50), ago(40)))
    before = state()
    assert "Would quarantine" in janitor.run().stdout
    assert state() == before
    assert names(tmp_path) == {"janitor.toml"}
    assert not (pool.spool / "janitor-quarantine").exists()


@pytest.mark.parametrize("logged", [True, False])
def test_after_a_resume_all_generations_stay_unless_vmware_log_names_the_current_one(
    pool, janitor, logged
):
    job = pool.held_vm_job()
    directory = pool.job_dir(job)
    stems = ["vmAAAAAA", "vmBBBBBB", "vmCCCCCC"]
    for index, stem in enumerate(stems):
        spools.generation(directory, stem, ago(2) + 60 * index)
        write(directory / f"iso{stem[2:]}.iso", when=ago(50 - index))
    if logged:
        write(directory / "vmware.log", "vmx| Config file: C:\\x\\vmAAAAAA_condor.vmx\r\n")

    janitor.run("--commit")

    assert sorted(p.name[:8] for p in directory.glob("*.vmx")) == (stems[:1] if logged else stems)
    assert (directory / "isoAAAAAA.iso").exists()


def test_the_only_checkpoint_stays_however_old(pool, janitor):
    directory = pool.job_dir(pool.held_vm_job())
    files = spools.generation(directory, OLD, ago(24 * 3650))
    janitor.configure(action="delete")
    assert janitor.json("--commit")["totals"]["files"] == 0
    assert names(directory) == files


def test_kvm_checkpoints_are_recognised_and_kept(pool, janitor):
    job = pool.held_vm_job('MY.JobVMType = "kvm"')
    for name in ("xen.mem.ckpt", "xen.mem.ckpt.timestamp", "xen_vm.config"):
        write(pool.job_dir(job) / name)
    swept = janitor.job(job, "--commit")
    assert swept["remove"] == []
    assert [(g["reason"], len(g["files"])) for g in swept["generations"]] == [("current", 3)]


def test_the_delete_action_frees_space_at_once(pool, janitor):
    _, directory, stale = vm_job(pool)
    janitor.configure(action="delete")
    done = janitor.json("--commit")
    assert (done["quarantined_bytes"], done["freed_bytes"]) == (0, done["totals"]["bytes"])
    assert not names(directory) & stale
    assert names(pool.spool / "janitor-quarantine") == set()
    assert [(line["event"], set(line["names"])) for line in janitor.audit()] == [("delete", stale)]


def test_nothing_is_deleted_on_the_evidence_of_timestamps_alone(pool, janitor):
    job, directory = spools.reported_job(pool, zeros=True)
    janitor.configure(action="delete")
    assert janitor.job(job, "--commit")["skipped"] == "timestamps-only"
    assert len(names(directory)) == 123


@pytest.mark.parametrize(
    ("lines", "reason"),
    [
        ("+JanitorSkip = true", "opted-out"),
        ('+JanitorSkip = "yes"', "opted-out"),
        ("+JanitorSkip = yes", "opted-out"),
        ("+JanitorSkip = Wish\n+Wish = 1 < 2", "opted-out"),
        ("+JanitorSkip = false", None),
        ('+TransferringInput = "no"', "bad-ad"),
        ("+JobVMType = {1, 2}", "bad-ad"),
        ("+TransferInput = [a = 1]", "bad-ad"),
        ("+JobCurrentStartDate = 1.5", "bad-ad"),
        ("+JobVMType = JobVMType", "bad-ad"),
    ],
)
def test_a_job_is_skipped_if_its_ad_opts_out_or_is_malformed(pool, janitor, lines, reason):
    job, directory, stale = vm_job(pool, lines)
    other = vm_job(pool)[0]
    swept = {entry["id"]: entry for entry in janitor.json("--commit")["jobs"]}
    assert swept[job]["skipped"] == reason
    assert (stale <= names(directory)) == bool(reason)
    assert swept[other]["remove"]


@pytest.mark.parametrize(
    ("path", "hours", "reason"),
    [
        (".tmp/.ccommit.con", 9, "commit-pending"),
        (".swap/x", 9, "commit-pending"),
        (".tmp/part", 0.9, "transferring"),
        (".tmp/deep/part", 0.9, "transferring"),
        (".tmp/part", 1.1, None),
    ],
)
def test_a_job_is_skipped_while_its_directories_show_a_transfer_in_progress(
    pool, janitor, path, hours, reason
):
    job, directory, _ = vm_job(pool)
    incoming = write(
        directory.with_name(directory.name + path.split("/")[0]) / path.split("/", 1)[1],
        when=ago(hours),
    )
    assert janitor.job(job, "--commit")["skipped"] == reason
    assert incoming.exists()


def test_by_default_an_orphan_is_only_reported(pool, janitor):
    job = pool.held_vm_job().replace(".0", ".3")
    directory = pool.job_dir(job)
    stale = spools.two_generations(directory)
    swept = janitor.job(job, "--commit")
    assert (swept["skipped"], swept["owner"]) == ("orphan", OWNER.pw_name)
    assert stale <= names(directory)


@pytest.mark.parametrize(
    "attribute", ["TransferInput", "Out", "TransferOutput", "VMPARAM_VMware_VMX_File"]
)
def test_a_file_that_the_ad_names_keeps_its_generation(pool, janitor, attribute):
    job, directory, stale = vm_job(pool, f'+{attribute} = "other, /home/x/{OLD}_condor.vmx"')
    assert janitor.job(job, "--commit")["generations"][1]["reason"] == "named-in-ad"
    assert stale <= names(directory)


def test_a_job_is_skipped_until_its_files_are_older_than_policy_settle(pool, janitor):
    job, directory, _ = vm_job(pool)
    write(directory / "nvram", when=time.time() - 120)
    janitor.configure(settle="1h")
    assert janitor.job(job)["skipped"] == "settling"
    janitor.configure(settle="1m")
    assert janitor.job(job)["remove"]


def test_the_jobs_with_the_most_to_free_are_swept_first(pool, janitor):
    jobs = [vm_job(pool) for _ in range(5)]
    for size, (_, directory, _) in zip((2, 5, 1, 4, 3), jobs, strict=True):
        write(directory / f"{OLD.lower()}_condor.vmem", when=ago(30), size=size * 10**9)
    rows = [line.split() for line in janitor.run().stdout.splitlines() if "1 superseded" in line]
    assert [row[3] for row in rows] == ["5.0", "4.0", "3.0", "2.0", "1.0"]

    janitor.configure(max_jobs_per_sweep=2)
    done = janitor.json("--commit")["jobs"]
    assert [entry["id"] for entry in done[:2]] == [jobs[1][0], jobs[3][0]]
    assert [entry["skipped"] for entry in done] == [None, None, "deferred", "deferred", "deferred"]
    assert len(quarantined(pool.spool)) == 8


def test_constraints_and_job_ids_limit_a_sweep(pool, janitor):
    first, second = (vm_job(pool, f'+Team = Name\n+Name = "{team}"')[0] for team in "ab")

    def swept(*arguments):
        return [entry["id"] for entry in janitor.json(*arguments)["jobs"] if entry["remove"]]

    assert swept("--job", first) == swept("--job", first.split(".")[0]) == [first]
    assert swept("--constraint", 'MY.Team == "b"') == [second]
    assert "matches no job" in janitor.json("--job", "4242.0")["notices"][0]
    janitor.configure(constraint='Team == "a"')
    assert swept("--constraint", 'Team == "b" || false') == []
    assert swept("--commit") == [first]


def test_the_flat_layout_and_high_ids_are_found(pool, janitor):
    first = pool.submit(f"{VM_JOB}hold = true", 2)
    cluster = first.split(".")[0]
    flat = make_dir(pool.spool / f"cluster{cluster}.proc0.subproc0", OWNER, 0o700)
    stale = spools.two_generations(flat)
    assert set(janitor.job(first, "--commit")["remove"]) == stale
    janitor.run("quarantine", "restore", first)
    assert stale <= names(flat)
    pool.job_dir("123456.20001")
    assert "/3456/1/" in janitor.job("123456.20001")["spool"]


@pytest.mark.by_version
def test_alternate_roots_have_their_own_quarantine(tmp_path):
    rule = 'ALTERNATE_JOB_SPOOL = ifThenElse(Big =?= true, "@HOME@/big", undefined)'
    with Pool(rule) as pool:
        janitor = Janitor(pool, tmp_path)
        root = make_dir(pool.home / "big", DAEMON)
        job = pool.held_vm_job("+Big = Size > 3\n+Size = 4")
        stale = spools.two_generations(job_dir(root, job))
        decoy = spools.two_generations(pool.job_dir(job))
        vm_job(pool)

        done = janitor.json("--commit")

        assert [entry["skipped"] for entry in done["jobs"]] == [None, None, "elsewhere"]
        assert set(quarantined(root)) == stale
        assert decoy <= names(pool.job_dir(job))
        pool.stop()
        shutil.rmtree(janitor.state_dir)
        assert janitor.json("quarantine", "list")["totals"]["entries"] == 2
        janitor.run("quarantine", "restore", job)
        assert stale <= names(job_dir(root, job))


@pytest.mark.by_version
def test_a_commit_is_refused_until_condor_preen_is_told_to_spare_the_quarantine(tmp_path):
    with Pool("PREEN = $(SBIN)/condor_preen") as pool:
        janitor = Janitor(pool, tmp_path)
        _, directory, stale = vm_job(pool)
        fragment = (REPOSITORY / "config/99-janitor.conf").read_text()
        line = fragment.splitlines()[-1]
        assert line in janitor.fails("--commit", code=1)
        assert line in janitor.json()["notices"][0]
        assert line in janitor.run("check", code=1).stdout
        assert stale <= names(directory)

        with (pool.home / "local.conf").open("a") as stream:
            stream.write("\n" + fragment)
        janitor.run("--commit")
        stray = write(pool.spool / "stray")
        os.chown(stray, DAEMON.pw_uid, DAEMON.pw_gid)
        pool.tool("preen", "-r")

        assert not stray.exists()
        assert set(quarantined(pool.spool)) == stale
        assert janitor.json("check")["ok"]


def test_colour_appears_only_on_a_terminal(pool, janitor):
    vm_job(pool)
    piped = janitor.run()
    assert "\x1b" not in piped.stdout
    assert piped.stderr == ""
    assert NEW in piped.stdout
    ours, theirs = pty.openpty()
    janitor.start(stdout=theirs, stderr=theirs, env=janitor.env | {"TERM": "xterm"}).wait()
    assert b"\x1b[33m  remove" in os.read(ours, 65536)
    os.close(ours)
    os.close(theirs)


def test_an_attributes_own_name_inside_a_string_is_not_a_circular_reference(pool, janitor):
    job, _, stale = spools.core_job(pool, 'MY.Out = strcat("step.", ClusterId, ".out")')
    janitor.configure("rules.core-dumps.enabled = true")
    swept = janitor.job(job, "--commit")
    assert (swept["skipped"], set(swept["remove"])) == (None, stale)


def test_the_delete_flag_needs_commit_and_never_deletes_what_must_be_quarantined(pool, janitor):
    janitor.configure("rules.orphans.enabled = true")
    _, _, orphaned = spools.orphan_job(pool)
    _, directory, stale = spools.vm_job(pool)
    assert janitor.json("--delete")["action"] == "delete"
    assert stale <= spools.names(directory)
    janitor.run("--commit", "--delete")
    assert not stale & spools.names(directory)
    assert spools.quarantined(pool.spool) == sorted(orphaned)
